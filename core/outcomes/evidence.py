"""The outcomes that scores are computed from, read from a study without any rollout's text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import AnchorlabError, Damaged
from ..stats import Floats
from ..study import Study, Table, damaged
from .episodes import STOPPED, has_status
from .groups import answer_groups
from .ratings import is_graded, outcome_in_force, read_ratings
from .tables import BRANCHES, FORCED, ROLLOUTS
from .unanswered import unanswered

NO_ANSWER = "(no answer)"
BANDS = ("0 to 0.2", "0.2 to 0.4", "0.4 to 0.6", "0.6 to 0.8", "0.8 to 1")  # the groups of numbers


@dataclass(frozen=True)
class Evidence:
    """`rollouts` and `forced` have cut, index, group, hit, cut_off and empty; `rollouts` also similarity.

    Where the outcome is a number from 0 to 1, `hit` is that number and `group` its band.
    """

    num_sentences: int
    rollouts: pd.DataFrame
    forced: pd.DataFrame
    has_target: bool  # without one, distributions can be compared but nothing is a hit
    outcome: str | None = None  # None stands for the answer

    @property
    def graded(self) -> bool:
        """Whether the outcome is a number."""
        return bool(self.rollouts["hit"].dtype == float)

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

    def tally(self, table: pd.DataFrame, flag: str = "hit") -> tuple[NDArray[Any], NDArray[np.int64]]:
        """At each cut, the rollouts that have the flag (or the sum of a number), and all of them."""
        count = partial(np.bincount, minlength=self.num_sentences + 1)
        cuts = table["cut"].to_numpy(int)
        if table[flag].dtype == float:
            return count(cuts, table[flag].to_numpy()).astype(float), count(cuts)
        return count(cuts[table[flag].to_numpy(bool)]), count(cuts)

    def squares(self, table: pd.DataFrame) -> Floats | None:
        """At each cut, the sum of the squares of an outcome that is a number, which its intervals need."""
        return self.tally(table.assign(hit=table["hit"] ** 2))[0] if self.graded else None

    def by_cut(self, table: pd.DataFrame) -> list[Floats]:
        """The hits of each cut, as numbers."""
        hits = table.sort_values(["cut", "index"])["hit"].to_numpy(float)
        return np.split(hits, self.tally(table)[1].cumsum()[:-1])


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
    if outcome is not None:
        return with_ratings(study, rows, read_ratings(study, outcome), table.name)
    rows = rows[:0] if study.manifest.settings.open_ended and table is not BRANCHES else rows
    group = rows["answer"].map(answer_groups(study)).astype("str")
    if (group.isna() & rows["answer"].notna()).any():
        raise Damaged(
            f"the table answers of {study.path} lacks some of the answers in {table.name}: "
            "`anchorlab judge` makes it again"
        )
    return with_outcomes(rows, group, group == study.manifest.target)


def with_ratings(study: Study, rows: pd.DataFrame, ratings: pd.DataFrame, table: str) -> pd.DataFrame:
    """Those of `rows` that `ratings` hold under that table's name, with their outcomes."""
    rated = _usable(ratings[ratings["table"] == table])
    rows = rows.merge(rated[[*rated.columns.intersection(rows.columns), "number"]])
    if study.manifest.settings.task:  # a later turn may have been stopped, though this one ended
        rows["finish"] = rows["finish"].mask(has_status(study, table, rows, STOPPED), "length")
    return with_outcomes(rows, *_groups_and_hits(rows.pop("number"), is_graded(ratings["number"])))


def with_outcomes(rows: pd.DataFrame, group: pd.Series, hit: pd.Series) -> pd.DataFrame:
    return rows.assign(group=group.fillna(NO_ANSWER), hit=hit, **unanswered(rows["finish"], group))


def _groups_and_hits(numbers: "pd.Series[float]", graded: bool) -> tuple[pd.Series, pd.Series]:
    """A rollout with no outcome is no yes, and so counts as 0."""
    if not graded:
        return numbers.map({1: "yes", 0: "no"}).astype("str"), numbers == 1
    bands = np.floor(numbers * len(BANDS) + 1e-9).clip(upper=len(BANDS) - 1)
    return bands.map(dict(enumerate(BANDS))).astype("str"), numbers.fillna(0)


def _usable(rated: pd.DataFrame) -> pd.DataFrame:
    # A failed rating is no evidence. Only answered rollouts can fail, so as large a share of the unanswered
    # ones goes with them, or failures would pull accuracy down.
    cuts = [rated["cut"], rated["edit"].fillna("")]
    answered = rated["answered"]
    succeeded = rated["number"].notna()
    kept = succeeded.groupby(cuts).transform("sum") / answered.groupby(cuts).transform("sum").astype(float)
    others = (~answered).groupby(cuts)
    return rated[
        succeeded | (~answered & (others.cumsum() <= (kept.fillna(1) * others.transform("sum")).round()))
    ]
