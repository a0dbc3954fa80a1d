"""What unlearning needs from raters."""

from typing import NamedTuple

from ..outcomes import Grouper, Rewriter, StepJudge


class Judges(NamedTuple):
    group: Grouper
    mistakes: Rewriter
    steps: StepJudge | None = None
