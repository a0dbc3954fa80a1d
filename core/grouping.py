"""What core needs from a judge of answers, and the table that records its verdicts."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

if TYPE_CHECKING:
    from .study import Study, Writer


class AnswerGroup(NamedTuple):
    answer: str  # as the model wrote it
    group: str  # the answer that stands for all those equivalent to it
    decided_by: str  # who placed it there: "match", "math-verify", a rater's name, ...


class Grouper(Protocol):
    def __call__(self, question: str, reference: str | None, answers: Sequence[str]) -> list[AnswerGroup]:
        """One record per answer, in order. Answers equivalent to `reference` get it as their group."""


def store_groups(study: "Study", writer: "Writer", grouper: Grouper, new_answers: Iterable[str]) -> None:
    """Groups the study's answers together with new ones, unless it already knows them all."""
    import pandas as pd

    manifest = study.manifest
    known = set(study.table("answers")["answer"])
    answers = known | set(new_answers) | ({manifest.trace.answer} - {None})
    if answers != known:
        writer.write("answers", pd.DataFrame(grouper(manifest.question, manifest.target, sorted(answers))))
