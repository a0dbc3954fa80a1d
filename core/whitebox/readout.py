"""The answer that a model writes into an open box, and how likely it stays under an intervention.

The input is the prompt, the reasoning and the answer cue, without closing sentences that mark an answer. A
study in which the model then closes no box has no result.
"""

from collections.abc import Collection
from typing import NamedTuple

from torch import Tensor

from ..models.local.tokens import Tokens
from ..outcomes import ANSWER_TOKENS
from ..traces import box_content
from .recording import Recording


class Answer(NamedTuple):
    text: str
    tokens: list[int]  # the last one closes the box
    closers: list[int]  # every token that would close it on the same text: "}", "}.", "}$"


def greedy_answer(recording: Recording, codec: Tokens, stop_tokens: Collection[int]) -> Answer | None:
    """None if the model leaves the box open or empty. The recording ends just inside the box."""
    before, model = recording.tokens, recording.model
    drawn: list[int] = []
    while (text := box_content(codec.text(before, drawn))) is None:
        hidden = recording.rerun(len(before) - 1, drawn)[0] if drawn else recording.hidden
        drawn.append(int(model.logits(hidden[-1]).argmax()))
        if drawn[-1] in stop_tokens or len(drawn) > ANSWER_TOKENS:
            return None
    closers = {
        token
        for piece, token in codec.tokenizer.get_vocab().items()
        if "}" in piece and box_content(codec.text(before, [*drawn[:-1], token])) == text
    }
    return Answer(text, drawn, sorted(closers | {drawn[-1]})) if text else None


def read(answer: Answer, logits: Tensor) -> tuple[float, bool]:
    """The answer's log-probability, and whether greedy decoding gives it. logits: [tokens, vocabulary]."""
    log_p, best = logits.log_softmax(-1), logits.argmax(-1).tolist()
    total = sum(float(log_p[at, token]) for at, token in enumerate(answer.tokens[:-1]))
    total += float(log_p[-1, answer.closers].logsumexp(0))
    return total, best[:-1] == answer.tokens[:-1] and best[-1] in answer.closers
