"""The outcomes that scores are computed from, read from a study without any rollout's text."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .corrections import corrections
from .errors import AnchorlabError
from .outcomes import outcome_in_force, ratings
from .study import Study

NO_ANSWER = "(no answer)"


@dataclass(frozen=True)
class Evidence:
    """`rollouts` and `forced` have cut, index, group and hit; `rollouts` also has similarity."""

    num_sentences: int
    rollouts: pd.DataFrame
    forced: pd.DataFrame
    has_target: bool  # without one, distributions can be compared but nothing is a hit

    @property
    def most_rollouts(self) -> int:
        return int(self.rollouts["cut"].value_counts().max()) if len(self.rollouts) else 0

    def first(self, count: int | None) -> "Evidence":
        """Only the first `count` rollouts and forced answers of each cut."""
        if count is None:
            return self
        if count < 1:
            raise AnchorlabError(f"rollouts must be at least 1, not {count}")
        rollouts, forced = (table.groupby("cut").head(count) for table in (self.rollouts, self.forced))
        return Evidence(self.num_sentences, rollouts, forced, self.has_target)

    def tally(self, table: pd.DataFrame) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Hits and trials at each cut."""
        cuts, size = table["cut"].to_numpy(int), self.num_sentences + 1
        return np.bincount(cuts[table["hit"].to_numpy(bool)], minlength=size), np.bincount(
            cuts, minlength=size
        )


def read_evidence(study: Study, outcome: str | None = None) -> Evidence:
    """Of the answers, or of a rated outcome."""
    outcome = outcome_in_force(study, outcome)
    return _of_answers(study) if outcome is None else _of_outcome(study, outcome)


def answer_groups(study: Study) -> "pd.Series[str]":
    """Each answer's group, with the user's corrections."""
    judged = study.table("answers").set_index("answer")["group"]
    groups = judged.copy()
    for answer, same_as in corrections(study, "answer").items():
        alone = answer == same_as or same_as == study.manifest.target
        groups[answer] = same_as if alone else judged.get(same_as, same_as)
    return groups


def trace_is_correct(study: Study) -> bool | None:
    manifest = study.manifest
    if manifest.reference is None:
        return None
    return bool(answer_groups(study).get(manifest.trace.answer) == manifest.reference)


def _of_answers(study: Study) -> Evidence:
    manifest, group_of = study.manifest, answer_groups(study)

    def read(name: str, *extra: str) -> pd.DataFrame:
        table = _usable(study, name, "answer", *extra)
        if manifest.settings.open_ended:
            table = table[:0]
        group = table["answer"].map(group_of).astype("str")
        if (group.isna() & table["answer"].notna()).any():
            raise AnchorlabError(f"the table answers of {study.path} lacks some of the answers in {name}")
        return table.assign(group=group.fillna(NO_ANSWER), hit=group == manifest.target)

    num_sentences = len(manifest.trace.sentences)
    return Evidence(
        num_sentences, read("rollouts", "similarity"), read("forced"), manifest.target is not None
    )


def _of_outcome(study: Study, outcome: str) -> Evidence:
    rated = ratings(study, outcome)
    rated = rated[rated["value"].notna() | ~rated["answered"]]  # a failed rating is no evidence
    group = rated["value"].map({True: "yes", False: "no"}).astype("str").fillna(NO_ANSWER)
    rated = rated[["table", "cut", "index"]].assign(group=group, hit=group == "yes")

    def read(name: str, *extra: str) -> pd.DataFrame:
        return _usable(study, name, *extra).merge(rated[rated["table"] == name], on=["cut", "index"])

    return Evidence(len(study.manifest.trace.sentences), read("rollouts", "similarity"), read("forced"), True)


def _usable(study: Study, name: str, *columns: str) -> pd.DataFrame:
    """Without imported rollouts that continue some other text than the trace's own."""
    table = study.table(name, ["cut", "index", *columns, "prefix_damaged"])
    return table[~table.pop("prefix_damaged").fillna(False)]
