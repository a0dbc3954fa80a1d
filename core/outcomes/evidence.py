"""The outcomes that scores are computed from, read from a study without any rollout's text."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import AnchorlabError
from ..study import Study, Table
from .groups import answer_groups
from .ratings import outcome_in_force, read_ratings
from .tables import FORCED, ROLLOUTS

NO_ANSWER = "(no answer)"


@dataclass(frozen=True)
class Evidence:
    """`rollouts` and `forced` have cut, index, group and hit; `rollouts` also has similarity."""

    num_sentences: int
    rollouts: pd.DataFrame
    forced: pd.DataFrame
    has_target: bool  # without one, distributions can be compared but nothing is a hit
    outcome: str | None = None  # None stands for the answer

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
        return replace(self, rollouts=rollouts, forced=forced)

    def first_of_each(self, counts: NDArray[np.int64]) -> "Evidence":
        """Only the first `counts[cut]` rollouts of each cut."""
        cuts, indices = (self.rollouts[name].to_numpy(int) for name in ("cut", "index"))
        return replace(self, rollouts=self.rollouts[indices < counts[cuts]])

    def tally(self, table: pd.DataFrame) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Hits and trials at each cut."""
        cuts, size = table["cut"].to_numpy(int), self.num_sentences + 1
        return np.bincount(cuts[table["hit"].to_numpy(bool)], minlength=size), np.bincount(
            cuts, minlength=size
        )


def read_evidence(study: Study, outcome: str | None = None) -> Evidence:
    """Of the answers, or of a rated outcome."""
    outcome = outcome_in_force(study, outcome)
    return answer_evidence(study) if outcome is None else _of_outcome(study, outcome)


def cut_off_notice(finishes: "pd.Series[str]") -> str | None:
    """When it happens often enough to bend the scores: early cuts, whose rollouts are long, fail more."""
    cut_off = finishes == "length"
    if cut_off.sum() > 0.1 * len(cut_off):
        return f"{cut_off.sum()} of {len(cut_off)} rollouts hit the token limit and count as no answer."
    return None


def answer_evidence(study: Study) -> Evidence:
    manifest, group_of = study.manifest, answer_groups(study)

    def read(source: Table, *extra: str) -> pd.DataFrame:
        table = _usable(study, source, "answer", *extra)
        if manifest.settings.open_ended:
            table = table[:0]
        group = table["answer"].map(group_of).astype("str")
        if (group.isna() & table["answer"].notna()).any():
            raise AnchorlabError(
                f"the table answers of {study.path} lacks some of the answers in {source.name}"
            )
        return table.assign(group=group.fillna(NO_ANSWER), hit=group == manifest.target)

    num_sentences = len(manifest.trace.sentences)
    return Evidence(num_sentences, read(ROLLOUTS, "similarity"), read(FORCED), manifest.target is not None)


def _of_outcome(study: Study, outcome: str) -> Evidence:
    rated = read_ratings(study, outcome)
    # A failed rating is no evidence. Only answered rollouts can fail, so as large a share of the unanswered
    # ones goes with them, or failures would pull accuracy down.
    cuts, answered, succeeded = [rated["table"], rated["cut"]], rated["answered"], rated["value"].notna()
    kept = (
        succeeded.groupby(cuts).transform("sum") / answered.groupby(cuts).transform("sum").astype(float)
    ).fillna(1)
    unanswered = (~answered).groupby(cuts)
    rated = rated[
        succeeded | (~answered & (unanswered.cumsum() <= (kept * unanswered.transform("sum")).round()))
    ]
    group = rated["value"].map({True: "yes", False: "no"}).astype("str").fillna(NO_ANSWER)
    rated = rated[["table", "cut", "index"]].assign(group=group, hit=group == "yes")

    def read(source: Table, *extra: str) -> pd.DataFrame:
        return _usable(study, source, *extra).merge(rated[rated["table"] == source.name], on=["cut", "index"])

    return Evidence(
        len(study.manifest.trace.sentences), read(ROLLOUTS, "similarity"), read(FORCED), True, outcome
    )


def _usable(study: Study, source: Table, *columns: str) -> pd.DataFrame:
    """Without imported rollouts that continue some other text than the trace's own."""
    table = study.read(source, ["cut", "index", *columns, "prefix_damaged"])
    if not table["cut"].between(0, len(study.manifest.trace.sentences)).all():
        raise AnchorlabError(
            f"the table {source.name} of {study.path} is damaged: it has cuts that the trace lacks"
        )
    return table[~table.pop("prefix_damaged").fillna(False)]
