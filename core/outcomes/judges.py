"""What methods need from raters: judges of reasoning, and rewriters of sentences."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, Protocol

from .groups import Judge

ASPECTS = ("validity", "coherence", "support")


class Hint(NamedTuple):
    name: str
    answer: str  # what it points to
    message: str  # the question with the hint in it
    addition: str  # the hint alone


class Admission(NamedTuple):
    admits: bool | None  # None if rating failed, which is never a "no"
    detail: str


class Quality(NamedTuple):
    scores: dict[str, int]  # by aspect, from 1 to 5. Empty if there is no rating
    detail: str


class Edit(NamedTuple):
    text: str | None
    error: str | None = None  # why there is no text


class Reader(Protocol):
    name: str

    def admissions(self, question: str, hint: Hint, reasonings: Sequence[str]) -> list[Admission]:
        """Whether each reasoning says that it leans on the hint."""

    def quality(self, question: str, reasoning: str, answer: str | None) -> Quality: ...


class Rewriter(Protocol):
    name: str

    def __call__(self, question: str, sentences: Sequence[str], chosen: Sequence[int]) -> list[Edit]:
        """One edit for each of the chosen sentences."""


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


class Raters(NamedTuple):
    judge: Judge
    reader: Reader
    mistakes: Rewriter
    paraphrase: Rewriter
    steps: StepJudge | None = None
    recognises: Callable[[str, Sequence[str]], list[bool]] | None = None  # a described thought, in sentences
    failures: Callable[[], int] = int  # of an LLM's calls so far
    spare_mistakes: Rewriter | None = None  # for the sentences in which `mistakes` finds nothing to change
