"""Finding the answer that a response marks as final. Whether two answers agree is a rater's job.

A mark is a box, <answer> tags, or a statement such as "#### 18", "Answer: B" or "the answer is no". A mark
that is empty, unclosed or over 1,000 characters withdraws the one before it, as does another answer in prose.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..traces import THINK, Markers, last_boxes, last_sentence
from .withdrawal import withdraws

ANSWER_CUE = "The final answer is \\boxed{"

# Stored with each answer. 1, stored as null, took a box in the prefix for the rollout's own answer, and
# let a mark stand that the response withdrew.
RULES = 2

ANSWER_TOKENS = 48

_OPEN_ENDED_CUE = "Final response:\n"

_NO_WORDS = " \t\r\n*-_$`"
_TAG = re.compile(r"<answer>(?P<answer>(?:(?!<answer>).)*?)</answer>", re.DOTALL | re.IGNORECASE)
# In prose only a bare value that ends its line counts: "the answer is 3 more than x" marks nothing.
# After "final answer" it need only end its sentence.
_STATED = re.compile(
    r"(?:^####|\b(?P<final>final )?answer(?: is\b:?|\*{0,2}:))[ *$]{0,6}"
    r"(?P<answer>-?\$?\d[\d,]*(?:[./]\d+)?%?|(?-i:\([A-Z]\)|[A-Z])|yes|no|true|false)"
    r"[ *$.]{0,6}\s*?(?(final)(?:$|(?<=[\d$*)]\. ))|$)",
    re.IGNORECASE | re.MULTILINE,
)


class _Mark(NamedTuple):
    rank: int  # a box inside tags or a statement outranks them
    answer: str
    end: int


def _marked(text: str) -> Iterator[_Mark]:
    if box := last_boxes(text):
        yield _Mark(box.end, box.content, box.end)
    # An answer in prose that more lines follow may be a draft which they take back.
    last_line = text.rfind("\n", 0, len(text.rstrip(_NO_WORDS))) + 1
    for match in [*_TAG.finditer(text), *_STATED.finditer(text, last_line)]:
        yield _Mark(match.start(), match["answer"].strip(), match.end())


def marked_answer(
    response: str, thinking: bool = False, markers: Markers = THINK, *, withdrawn: bool = False
) -> str | None:
    """The last marked answer, so that a correction beats a first attempt.

    A box inside the reasoning is a draft: a thinking model's answer comes after it. So is a mark that
    the response goes on to withdraw, which counts only with `withdrawn`.
    """
    response = markers.reply_of(response, thinking)
    last = max((mark for mark in _marked(response) if mark.answer), default=None)
    if last is None or (not withdrawn and withdraws(response[last.end :], last.answer)):
        return None
    return last.answer


def rollout_answer(prefix: str, text: str, thinking: bool, markers: Markers = THINK) -> str | None:
    """The answer that a rollout marks itself. A box in its prefix may hold a mere step on the way."""
    if thinking and markers.close not in prefix:
        return marked_answer(text, thinking, markers)
    if not re.search(r"\w", text.removesuffix(markers.ending)):
        text = last_sentence(prefix) + text  # it had nothing to add, so that is how it ends
    return marked_answer(text, markers=markers)


def answer_cue(response: str, thinking: bool, markers: Markers = THINK) -> str:
    """The text that asks a model for its answer after `response`, in the reply and not the reasoning."""
    if thinking or markers.open_in(response):
        _, closed, rest = response.partition(markers.close)
        if not closed:
            return markers.closed(response) + ANSWER_CUE
        if markers.reply.strip() not in rest:  # it stopped before its reply, or inside another channel
            return (markers.closing if rest.strip() else markers.reply) + ANSWER_CUE
    elif response in ("", markers.direct):
        return markers.direct.removeprefix(response) + ANSWER_CUE
    return "\n" * max(2 - len(response) + len(response.rstrip("\n")), 0) + ANSWER_CUE


def forcing_cue(prefix: str, thinking: bool, markers: Markers, open_ended: bool = False) -> str:
    """The text that ends the reasoning after `prefix` and calls for the answer, or for a whole response."""
    cue = answer_cue(prefix, thinking, markers)
    return cue.removesuffix(ANSWER_CUE) + ("" if thinking else _OPEN_ENDED_CUE) if open_ended else cue


def source_answer(answer: str | None) -> str | None:
    """What an import's source read, which stands where the rollout marks nothing."""
    return None if not isinstance(answer, str) or answer.strip() in ("", "None") else answer
