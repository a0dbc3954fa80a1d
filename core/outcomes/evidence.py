"""The outcomes that scores are computed from, read from a study without any rollout's text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import AnchorlabError, Damaged
from ..study import Study, Table, damaged
from .groups import answer_groups
from .ratings import outcome_in_force, read_ratings
from .tables import BRANCHES, FORCED, ROLLOUTS
from .unanswered import unanswered

NO_ANSWER = "(no answer)"


@dataclass(frozen=True)
class Evidence:
    """`rollouts` and `forced` have cut, index, group, hit, cut_off and empty; `rollouts` also similarity."""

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

    def tally(self, table: pd.DataFrame, flag: str = "hit") -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """At each cut, the rollouts that have the flag, and all of them."""
        count = partial(np.bincount, minlength=self.num_sentences + 1)
        cuts = table["cut"].to_numpy(int)
        return count(cuts[table[flag].to_numpy(bool)]), count(cuts)


def read_evidence(study: Study, outcome: str | None = None) -> Evidence:
    """Of the answers, or of a rated outcome."""
    outcome = outcome_in_force(study, outcome)
    rollouts, forced = (read_outcomes(study, table, outcome) for table in (ROLLOUTS, FORCED))
    has_target = outcome is not None or study.manifest.target is not None
    return Evidence(len(study.manifest.trace.sentences), rollouts, forced, has_target, outcome)


def read_outcomes(
    study: Study, table: Table, outcome: str | None, columns: Sequence[str] = (), cut: int | None = None
) -> pd.DataFrame:
    """A table's rollouts with their `group`, whether that is a `hit`, and why they have no outcome.

    Left out are those without a rating, and imported ones that continue some other text than the trace.
    """
    usual = ["cut", "index", "edit", "finish", "answer", "similarity", "prefix_damaged"]
    rows = study.read(table, [name for name in table.columns if name in (*usual, *columns)], cut=cut)
    if not rows["cut"].between(0, len(study.manifest.trace.sentences)).all():
        raise damaged(study.path / table.file, "it has cuts that the trace lacks")
    if "prefix_damaged" in rows:
        rows = rows[~rows.pop("prefix_damaged").fillna(False)]
    success: str | None
    if outcome is not None:
        rated = _rated(study, outcome, table)
        rows = rows.merge(rated[[*rated.columns.intersection(rows.columns), "value"]])
        group, success = rows.pop("value").map({True: "yes", False: "no"}).astype("str"), "yes"
    else:
        rows = rows[:0] if study.manifest.settings.open_ended and table is not BRANCHES else rows
        group, success = rows["answer"].map(answer_groups(study)).astype("str"), study.manifest.target
        if (group.isna() & rows["answer"].notna()).any():
            raise Damaged(
                f"the table answers of {study.path} lacks some of the answers in {table.name}: "
                "`anchorlab judge` makes it again"
            )
    return rows.assign(
        group=group.fillna(NO_ANSWER), hit=group == success, **unanswered(rows["finish"], group)
    )


def _rated(study: Study, outcome: str, table: Table) -> pd.DataFrame:
    rated = read_ratings(study, outcome)
    rated = rated[rated["table"] == table.name]
    # A failed rating is no evidence. Only answered rollouts can fail, so as large a share of the unanswered
    # ones goes with them, or failures would pull accuracy down.
    cuts = [rated["cut"], rated["edit"].fillna("")]
    answered = rated["answered"]
    succeeded = rated["value"].notna()
    kept = succeeded.groupby(cuts).transform("sum") / answered.groupby(cuts).transform("sum").astype(float)
    others = (~answered).groupby(cuts)
    return rated[
        succeeded | (~answered & (others.cumsum() <= (kept.fillna(1) * others.transform("sum")).round()))
    ]
