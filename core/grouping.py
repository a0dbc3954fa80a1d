"""What core needs from a judge of answers, and the table that records its verdicts."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from .errors import AnchorlabError

if TYPE_CHECKING:
    from .study import Study, Writer


class AnswerGroup(NamedTuple):
    answer: str  # as the model wrote it
    group: str  # the answer that stands for all those equivalent to it
    decided_by: str  # who placed it there: "match", "math-verify", a rater's name, ...


class Grouper(Protocol):
    def __call__(self, question: str, reference: str | None, answers: Sequence[str]) -> list[AnswerGroup]:
        """One record per answer, in order. Answers equivalent to `reference` get it as their group."""


class Judge(NamedTuple):
    group: Grouper
    rater: str | None = None  # the LLM that it asks about undecided pairs


def store_groups(
    study: "Study", writer: "Writer", judge: Judge, new_answers: Iterable[str] = (), *, again: bool = False
) -> None:
    """Groups the study's answers together with new ones. With a rater, its failed calls are retried."""
    import pandas as pd

    manifest = study.manifest
    known = set(study.table("answers")["answer"])
    answers = known | set(new_answers) | set(filter(None, [manifest.trace.answer]))
    if answers and (again or judge.rater or answers != known):
        groups = pd.DataFrame(judge.group(manifest.question, manifest.target, sorted(answers)))
        writer.write("answers", groups.assign(rater=judge.rater))


def check_judge(study: "Study", judge: Judge) -> None:
    """Adding answers regroups them all, which must not quietly drop a rater's verdicts."""
    raters = study.table("answers", ["rater"])["rater"].dropna()
    if len(raters) and judge.rater is None:
        raise AnchorlabError(f"the answers of {study.path} were judged by {raters.iloc[0]}: name that rater")
