"""Log-probabilities of given text, from a server that echoes those of its prompt."""

import math

from ...errors import Unavailable
from ..subject import Query, Sampling
from .connection import Body
from .dialect import Dialect, Prompt
from .drawing import Prompts
from .replies import Reply
from .vocabulary import Vocabulary

_UNSCALED = Sampling(temperature=1, top_p=1, max_tokens=1)  # not every server will write no token at all
_ALTERNATIVES = 5  # the most that OpenAI's protocol allows


class Echo:
    """One query's call, and how to read the reply."""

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
        self._continuation, self._span = query.continuation, slice(len(tokens) - len(scored), len(tokens))
        self.body: Body = dialect.body(Prompt(text, tokens), _UNSCALED)
        self.body |= {"echo": True, "logprobs": _ALTERNATIVES}

    def read(self, reply: Reply) -> float | None:
        """None unless the reply scores the very tokens that were asked about."""
        match reply.logprobs:
            case {"tokens": list(pieces), "token_logprobs": list(values)} if len(values) >= self._span.stop:
                pieces, values = pieces[self._span], values[self._span]
            case _:
                return None
        # The pieces of a character's bytes are spelt differently by every server.
        same = not self._continuation.isascii() or "".join(pieces).strip() == self._continuation.strip()
        if not same or not all(isinstance(value, int | float) and value <= 0 for value in values):
            return None
        likeliest = (reply.logprobs.get("top_logprobs") or [])[self._span]
        longer = [
            value
            for piece, value in (likeliest[-1] or {} if likeliest else {}).items()
            if pieces[-1] and piece != pieces[-1] and piece.startswith(pieces[-1])
        ]
        top = max([values[-1], *longer])
        return sum(values[:-1]) + top + math.log(sum(math.exp(each - top) for each in [values[-1], *longer]))
