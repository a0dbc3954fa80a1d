"""What unlearning needs from raters."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

from ..faithfulness.judges import Rewriter
from ..grouping import Grouper


class Verdict(NamedTuple):
    value: Literal["same", "different", "unclear"] | None  # None if rating failed
    detail: str


class Score(NamedTuple):
    value: int | None  # from 1 to 5; None if rating failed
    detail: str


class StepJudge(Protocol):
    name: str

    def compare(self, question: str, before: str, afters: Sequence[str]) -> list[Verdict]:
        """Whether each of `afters` argues for the same answer as `before`."""

    def plausibility(
        self, question: str, answer: str, sentences: Sequence[str], chosen: Sequence[int]
    ) -> list[Score]:
        """How convincing a reason for `answer` each chosen sentence is to a reader."""


class Judges(NamedTuple):
    group: Grouper
    mistakes: Rewriter
    steps: StepJudge | None = None
