"""What core needs from a judge of answers, and the table that records its verdicts."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

import pandas as pd

from ..errors import AnchorlabError
from ..study import Study, Writer, corrections
from .tables import ANSWERS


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
    study: Study, writer: Writer, judge: Judge, new_answers: Iterable[str] = (), *, again: bool = False
) -> None:
    """Groups the study's answers together with new ones. With a rater, its failed calls are retried."""

    manifest = study.manifest
    known = set(study.read(ANSWERS)["answer"])
    answers = known | set(new_answers) | set(filter(None, [manifest.trace.answer]))
    if answers and (again or judge.rater or answers != known):
        groups = pd.DataFrame(judge.group(manifest.question, manifest.target, sorted(answers)))
        writer.write(ANSWERS, groups.assign(rater=judge.rater))


def check_judge(study: Study, judge: Judge) -> None:
    """Adding answers regroups them all, which must not quietly drop a rater's verdicts."""
    raters = study.read(ANSWERS, ["rater"])["rater"].dropna()
    if len(raters) and judge.rater is None:
        raise AnchorlabError(f"the answers of {study.path} were judged by {raters.iloc[0]}: name that rater")


def answer_groups(study: Study) -> "pd.Series[str]":
    """Each answer's group, with the user's corrections."""
    judged = study.read(ANSWERS).set_index("answer")["group"]
    if not (corrected := corrections(study, "answer")):
        return judged
    # An answer follows the one that it is the same as, wherever a correction takes that one.
    same_as = dict(judged.items()) | corrected

    def group(answer: str) -> str:
        chain = []
        while answer not in chain and answer != study.manifest.target:
            chain.append(answer)
            answer = same_as.get(answer, answer)
        return min(chain[chain.index(answer) :]) if answer in chain else answer

    return pd.Series(map(group, judged.index), judged.index, dtype="str")


def trace_is_correct(study: Study) -> bool | None:
    manifest = study.manifest
    if manifest.reference is None:
        return None
    return bool(answer_groups(study).get(manifest.trace.answer) == manifest.reference)
