"""Telling that an account can pay for no more calls, which vendors report under 400, 402, 403 or 429."""

import re

from .errors import AnchorlabError

# Not "exceeded your current quota" or "billing": some vendors say so of a limit per minute.
_SPENT = re.compile(
    r"(?:credit|balance)s? (?:is |are )?(?:too low|insufficient|exhausted|depleted)"
    r"|insufficient[ _](?:credit|balance|funds|quota)|(?:out of|not enough|all available) credits"
    r"|(?:billing[ _]hard|spend(?:ing)?|credit)[ _]limit|specified (?:\w+ )?API usage limits"
    r"|billing_(?:error|not_active)",
    re.IGNORECASE,
)
_OWN_WORDS = 200  # characters; further on, a message may be quoting the prompt
ADVICE = "add credit or raise the account's limit, and the same command resumes"


class OutOfCredit(AnchorlabError):
    """Every later call would fail too, so it ends the whole run."""


def credit_is_spent(status: int, error: object) -> bool:
    """`error` is the body of the reply."""
    if isinstance(error, dict):
        error = error.get("error", error)
    said = [error.get(name) for name in ("code", "type", "message")] if isinstance(error, dict) else [error]
    texts = [text[:_OWN_WORDS] for text in said if isinstance(text, str)]
    return status == 402 or (status in (400, 403, 429) and any(map(_SPENT.search, texts)))
