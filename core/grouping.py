"""What core needs from a judge of answers, and the table that records its verdicts."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol


class AnswerGroup(NamedTuple):
    answer: str  # as the model wrote it
    group: str  # the answer that stands for all those equivalent to it
    decided_by: str  # who placed it there: "match", "math-verify", a rater's name, ...


class Grouper(Protocol):
    def __call__(self, question: str, reference: str | None, answers: Sequence[str]) -> list[AnswerGroup]:
        """One record per answer, in order. Answers equivalent to `reference` get it as their group."""
