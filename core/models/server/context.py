"""How much a server will read and write, which is often far less than the model's configuration allows.

The limit comes from a listing, from the number in a refusal, from bisection with about 15 short calls, or
from replies that end too early. OLLAMA_CONTEXT_LENGTH sets Ollama's.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from ...progress import Progress
from ..subject import Sampling
from .client import Client
from .dialect import Dialect, Prompt
from .replies import Failure
from .vocabulary import Vocabulary

UNLIMITED = 2**31
# What servers call it. llama.cpp's `n_ctx` is that of one slot.
_NAMES = (
    *("max_model_len", "n_ctx", "context_length", "context_window", "context_size"),
    *("max_context_length", "loaded_context_length", "max_total_tokens"),
)
_SHORTEST = 32  # tokens; a lower number in a message or a listing is something else
_STATED = re.compile(
    r"(?:(?:maximum|available|model's) (?:context|model) (?:length|size|window)|max_model_len)"
    r"(?: is| of| only|[ :=(]){1,6}(\d{1,3}(?:,\d{3})+|\d+)",
    re.IGNORECASE,
)
_AT_ONCE = [" ", "\n", "e", "a"]  # stop strings, so that a call that is accepted costs a token or two


@dataclass
class Limits:
    context: int = UNLIMITED  # prompt and generation together
    generation: int = UNLIMITED

    def room(self, used: int) -> int:
        return min(self.context - used, self.generation)


def listed_context(page: Callable[[str], Any], url: str, model: str) -> int | None:
    """From the list of models, or else from the settings that llama.cpp publishes."""
    if found := _in_listing(page(f"{url}/models"), model):
        return found
    settings = page(f"{url.removesuffix('/v1')}/props")
    return _in_card(settings) if isinstance(settings, dict) else None


def loaded_context(page: Callable[[str], Any], url: str, model: str) -> int | None:
    """Ollama's. Asked for more, it forgets the start of the text and says nothing."""
    return _in_listing(page(f"{url.removesuffix('/v1')}/api/ps"), model)


def _in_listing(listing: Any, model: str) -> int | None:
    if isinstance(listing, dict):
        listing = listing.get("data") or listing.get("models")
    cards = [card for card in listing if isinstance(card, dict)] if isinstance(listing, list) else []

    def named(*names: Any) -> list[dict[str, Any]]:
        return [card for card in cards if card.get("id", card.get("name")) in names]

    # A server with one model may answer to any name. An adapter has the context of its parent.
    own = named(model, f"{model}:latest") or (cards if len(cards) == 1 else [])
    parents = named(*(card["parent"] for card in own if card.get("parent")))
    return next(filter(None, map(_in_card, [*own, *parents])), None)


def _in_card(card: dict[str, Any]) -> int | None:
    parts = [card, *(part for part in card.values() if isinstance(part, dict))]
    values: Iterator[Any] = (part.get(name) for part in parts for name in _NAMES)
    return min((value for value in values if isinstance(value, int) and value >= _SHORTEST), default=None)


@dataclass
class Gauge:
    """Learns the limits of a server that has refused a call as too long."""

    limits: Limits
    dialect: Dialect
    vocabulary: Vocabulary
    progress: Progress
    _accepted: int = 0  # the most tokens that a short prompt was seen to be allowed

    def learn(self, refusal: Failure, used: int, asked: int, client: Client) -> None:
        stated = _STATED.search(str(refusal))
        if stated and _SHORTEST <= (context := int(stated[1].replace(",", ""))) < used + asked:
            self.limits.context = min(self.limits.context, context)
        elif used + asked > self._accepted:
            self._measure(used + asked, client)

    def _measure(self, total: int, client: Client) -> None:
        """By bisection, for a refusal in any words."""
        short, longer = (self.vocabulary.prompt("One, two," * times) for times in (1, 4))

        def refused(prompt: Prompt, tokens: int) -> bool:
            body = self.dialect.body(prompt, Sampling(0, 1, tokens)) | {"stop": _AT_ONCE}
            (result,) = client.ask([body], self.progress)
            if isinstance(result, Failure) and not result.is_of_request:
                raise client.error(result)
            return isinstance(result, Failure)

        most = max(total - len(short.tokens), 1)
        if refused(short, most):
            allowed = bisect_left(range(1, most), True, key=lambda tokens: refused(short, tokens))
            if allowed >= _SHORTEST:
                if refused(longer, allowed):
                    self.limits.context = min(self.limits.context, len(short.tokens) + allowed)
                else:
                    self.limits.generation = min(self.limits.generation, allowed)
                return
        self._accepted = total
