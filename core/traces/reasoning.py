"""One account of a turn's reasoning, out of all the fields, parts and markers that hold some."""

import re
from typing import NamedTuple

from .caveats import REDACTED, SUMMARY, WITHHELD
from .markers import in_think_tags, separated, tagged
from .parts import REASONING, Part, joined
from .thinking import CLOSE, OPEN
from .turns import Turn

# These models' APIs give a summary in the field where others give the reasoning.
_SUMMARISING = re.compile(r"(?:^|[/.])(?:claude-(?!3)|gemini-)")


class Response(NamedTuple):
    text: str  # with any reasoning in think tags
    caveats: tuple[str, ...]
    unused: list[str]


def response_of(turn: Turn, model: str) -> Response:
    """`model` stands in where the turn names none."""
    reasoning, is_summary, unused = _reasoning(turn.parts)
    response = _response(reasoning, turn.text)
    redacted = bool(turn.held("redacted"))
    if reasoning and _SUMMARISING.search(turn.model or model):
        is_summary = True
    if _has_think_tags(response):
        caveats = [SUMMARY] * is_summary + [REDACTED] * redacted
    else:
        caveats = [WITHHELD] * (redacted or turn.reasoned)
    return Response(response, (*caveats, *turn.caveats), unused)


def _reasoning(parts: list[Part]) -> tuple[str, bool, list[str]]:
    """The fullest account that the message gives, whether it is a summary, and the others that differ."""
    accounts: dict[tuple[str, str], str] = {}
    for kind in ("reasoning", "summary"):
        for field in (*REASONING, "content", "row"):
            if text := joined([part for part in parts if (part.kind, part.field) == (kind, field)]):
                accounts[kind, field] = text
    summaries = [text for (kind, _), text in accounts.items() if kind == "summary"]
    # OpenRouter copies a summary into `reasoning`. Only the field that holds both can tell them apart.
    own = [
        text
        for (kind, field), text in accounts.items()
        if kind == "reasoning"
        and (("summary", field) in accounts or not any(_within(text, s) for s in summaries))
    ]
    if not (candidates := own or summaries):
        return "", False, []
    chosen = candidates[0]
    for text in candidates[1:]:
        if _within(chosen, text) and not _within(text, chosen):
            chosen = text
    unused = [
        "a summary of the reasoning" if kind == "summary" else f"other reasoning in {field}"
        for (kind, field), text in accounts.items()
        if not _within(text, chosen)
    ]
    return chosen, not own, unused


def _response(reasoning: str, content: str) -> str:
    if not reasoning:
        return in_think_tags(content)
    reasoning = "\n\n".join(filter(None, separated(reasoning)))
    inline, answer = separated(content)
    if not (_has_think_tags(content) or _within(reasoning, inline)):
        return tagged(reasoning, content)  # any other markers are the reply's own layout
    if inline and _within(reasoning, inline):  # some servers give the reasoning in both places
        return in_think_tags(content)
    if not _within(inline, reasoning):
        reasoning = f"{reasoning}\n\n{inline}".strip()
    return tagged(reasoning, answer)


def _has_think_tags(text: str) -> bool:
    return text.startswith(OPEN) or CLOSE in text


def _within(part: str, whole: str) -> bool:
    return "".join(part.split()) in "".join(whole.split())
