"""The outcomes that scores are computed from, read from a study without any rollout's text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import takewhile
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import AnchorlabError, Damaged
from ..stats import Floats, Fresh, confirmations
from ..study import Study, Table, damaged
from .candidates import Candidate, is_searched, read_candidates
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
    candidates: tuple[Candidate, ...] | None = None  # None unless a search chose where the rollouts went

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
        candidates = self.candidates
        if candidates is not None and count < self.most_rollouts:
            # So many at every cut are an even spread, whatever was drawn after them.
            is_even = self.tally(rollouts)[1].min() == count
            whole = takewhile(lambda each: max(each.before.stop, each.after.stop) <= count, candidates)
            candidates = None if is_even else tuple(whole)
        return replace(self, rollouts=rollouts, forced=forced, candidates=candidates)

    def fresh(self) -> list[Fresh]:
        """Each measurement of a candidate, from the rollouts that were drawn after it was chosen."""
        found = []
        for each in self.candidates or ():
            after, before = (
                self.rollouts["hit"][self._among(each.sentence + side, indices)].to_numpy(float)
                for side, indices in [(1, each.after), (0, each.before)]
            )
            squares = (after @ after, before @ before) if self.graded else ()
            counts = after.sum(), len(after), before.sum(), len(before)
            found.append(Fresh(each.sentence, each.sign, *counts, *squares))
        return found

    def confirmed(self) -> list[int]:
        """The sentences that a search has confirmed as anchors."""
        fresh = self.fresh()
        return [each.sentence for each, ok in zip(fresh, confirmations(fresh)[0], strict=True) if ok]

    @cached_property
    def compared(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The rollouts that count as having the sentence before their cut, and as lacking the one after it.

        Those that made a sentence a candidate would inflate its effect, so only its fresh ones count: of the
        measurement that confirmed it, or else of its last.
        """
        if not self.candidates:
            return self.rollouts, self.rollouts
        judged = sorted(zip(confirmations(self.fresh())[0], self.candidates, strict=True), key=itemgetter(0))
        cuts, kept = self.rollouts["cut"].to_numpy(), np.ones((2, len(self.rollouts)), bool)
        for each in {each.sentence: each for _, each in judged}.values():
            for side, indices in [(1, each.after), (0, each.before)]:
                kept[side] &= (cuts != each.sentence + side) | self._among(each.sentence + side, indices)
        return self.rollouts[kept[1]], self.rollouts[kept[0]]

    def _among(self, cut: int, indices: range) -> NDArray[np.bool_]:
        cuts, own = (self.rollouts[name].to_numpy(int) for name in ("cut", "index"))
        return (cuts == cut) & (indices.start <= own) & (own < indices.stop)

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
    candidates = read_candidates(study, outcome) if is_searched(study) else None
    return Evidence(len(study.manifest.trace.sentences), rollouts, forced, has_target, outcome, candidates)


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
