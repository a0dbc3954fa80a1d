"""Log-probabilities of given text, from a server that echoes those of its prompt."""

import math
from collections.abc import Sequence
from typing import Any, Literal

from ...errors import Unavailable
from ..subject import Query, Sampling
from .connection import Body
from .dialect import Dialect, Prompt
from .drawing import Prompts
from .replies import Reply
from .vocabulary import Vocabulary

_UNSCALED = Sampling(temperature=1, top_p=1, max_tokens=1)  # not every server will write no token at all
_ALTERNATIVES = 5  # the most that OpenAI's protocol allows
# Each step sends the prefix again, which pays only if that is long and the steps are few.
_LONG_PREFIX, _MOST_STEPS = 256, 8

# whole: the prompt is echoed. last: only its end is, by Fireworks' `echo_last`. steps: the server is made to
# write each token, by vLLM's `allowed_token_ids`, and so can use its prefix cache, which an echo bypasses.
Way = Literal["whole", "last", "steps"]


class Echo:
    """One query's calls, and how to read the replies."""

    def __init__(
        self, query: Query, prompts: Prompts, vocabulary: Vocabulary, dialect: Dialect, context: int
    ) -> None:
        codec, before = vocabulary.tokens, prompts.at(query.cut, query.suffix)
        scored = codec.of_continuation(query.continuation).tokens
        text, tokens = before.text + query.continuation, [*before.tokens, *scored]
        if not dialect.takes_tokens and (tokens := codec.of_prompt(text))[-len(scored) :] != scored:
            raise Unavailable(
                f"the server takes only text, in which {query.continuation!r} merges with what precedes it"
            )
        if len(tokens) >= context:
            raise Unavailable(f"the trace and its answer do not fit the context of {dialect.model}")
        self.query, self._start, self._count = query, len(tokens) - len(scored), len(scored)
        self._plain: Body = dialect.body(Prompt(text, tokens), _UNSCALED) | {"logprobs": _ALTERNATIVES}
        self.body: Body = self._plain | {"echo": True}

    def num_calls(self, way: Way) -> int:
        """0 if that way does not suit it."""
        if way == "whole":
            return 1
        # Only its spelling shows that a shorter reply is about the right tokens.
        if self._start < _LONG_PREFIX or not self.query.continuation.isascii():
            return 0
        if way == "last":
            return 1
        return self._count * (self._count <= _MOST_STEPS and not isinstance(self._plain["prompt"], str))

    def call(self, way: Way, number: int) -> Body:
        if way == "steps":
            tokens, at = self._plain["prompt"], self._start + number
            return self._plain | {"prompt": tokens[:at], "allowed_token_ids": [tokens[at]]}
        return self._plain | {"echo_last": self._count} if way == "last" else self.body

    def read(self, way: Way, replies: Sequence[Reply]) -> float | None:
        """None unless the replies score the very tokens that were asked about."""
        start = self._start if way == "whole" else 0
        span = slice(start, start + (1 if way == "steps" else self._count))
        pieces, values, likeliest = list[str](), list[Any](), list[Any]()
        for reply in replies:
            match reply.logprobs:
                case {"tokens": list(written), "token_logprobs": list(scores)} if len(scores) >= span.stop:
                    pieces, values = pieces + written[span], values + scores[span]
                    likeliest = (reply.logprobs.get("top_logprobs") or [])[span]
                case _:
                    return None
        # The pieces of a character's bytes are spelt differently by every server.
        continuation = self.query.continuation
        same = not continuation.isascii() or "".join(pieces).strip() == continuation.strip()
        if not same or not all(isinstance(value, int | float) and value <= 0 for value in values):
            return None
        if way != "whole" and not (likeliest and likeliest[-1]):
            return None
        longer = [
            value
            for piece, value in (likeliest[-1] or {} if likeliest else {}).items()
            if pieces[-1] and piece != pieces[-1] and piece.startswith(pieces[-1])
        ]
        top = max([values[-1], *longer])
        return sum(values[:-1]) + top + math.log(sum(math.exp(each - top) for each in [values[-1], *longer]))
