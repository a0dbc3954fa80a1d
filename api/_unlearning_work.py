"""Unlearning in one study, in the form that a worker takes. Each task says whether its result is final."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from ._rating import _llm
from ._study import Study
from ._whitebox_work import open_bench
from .core.models.local.model import LocalModel
from .core.problems import Problem
from .core.unlearning import Judges, Plan
from .core.unlearning.measuring import Unlearner
from .raters.equivalence import AnswerJudge
from .raters.mistake_rule import MistakeRule
from .raters.rewriters import RaterRewriter
from .raters.service import Rater
from .raters.unlearning import RaterStepJudge


class Session(NamedTuple):
    subject: LocalModel
    unlearner: Unlearner
    rater: Rater | None

    @property
    def failures(self) -> int:
        return self.rater.usage.failures if self.rater else 0


@contextmanager
def open_session(model: Any, options: Mapping[str, Any]) -> Iterator[Session]:
    with (
        open_bench(model, options) as bench,
        _llm(options["rater"], bench.inspector.memo, options["progress"]) as rater,
    ):
        judges = Judges(bench.grouper, MistakeRule())
        if rater:
            group = AnswerJudge(bench.inspector.memo, rater)
            judges = Judges(group, RaterRewriter(rater, "mistakes"), RaterStepJudge(rater))
        yield Session(bench.subject, Unlearner(bench.inspector, judges), rater)


def check(session: Session, folder: Path, plan: dict[str, Any]) -> bool:
    session.unlearner.check(Study(folder), _plan(plan))
    return True


def sweep(session: Session, folder: Path, plan: dict[str, Any], rates: list[float]) -> bool:
    failures = session.failures
    session.unlearner.sweep(Study(folder), _plan(plan), rates)
    return session.failures == failures


def measure(session: Session, folder: Path, plan: dict[str, Any]) -> bool:
    failures = session.failures
    session.unlearner.measure(Study(folder), _plan(plan))
    return session.failures == failures


def _plan(fields: dict[str, Any]) -> Plan:
    """From the form that `asdict` gives it."""
    problems: dict[str, Any] = {
        name: tuple(Problem(**problem) for problem in fields[name])
        for name in ("held_out", "capability")
        if fields[name] is not None
    }
    return Plan(**fields | problems)
