"""Sentence importance, as pure functions of a study's evidence.

Each method compares rollouts that have sentence i (cut i + 1) with ones that lack it (cut i), so a
positive score always means that the sentence helps.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..defaults import THRESHOLD
from ..limits import check_threshold
from ..outcomes import Evidence
from ..stats import (
    Chain,
    Tally,
    difference_floor,
    difference_interval,
    distance,
    divergence,
    find_anchors,
    wilson,
)

METHODS = ("resampling", "counterfactual", "forced")
_PARTS = ("", "_low", "_high", "_floor")


@dataclass(frozen=True)
class Sides:
    """Per sentence i, the rollouts of `having` at cut i + 1 against those of `lacking` at cut i.

    Each measure has one row per sentence, with value, low, high and floor.
    """

    evidence: Evidence
    having: pd.DataFrame
    lacking: pd.DataFrame

    def counts(self) -> pd.DataFrame:
        (_, n), (_, other_n) = self.evidence.tally(self.having), self.evidence.tally(self.lacking)
        return pd.DataFrame({"n_with": n[1:], "n_without": other_n[:-1]})

    def effects(self) -> pd.DataFrame:
        hits, n = (counts[1:] * self.evidence.has_target for counts in self.evidence.tally(self.having))
        other_hits, other_n = (counts[:-1] for counts in self.evidence.tally(self.lacking))
        value, low, high = difference_interval(hits, n, other_hits, other_n)
        floor = list(map(difference_floor, (hits + other_hits).tolist(), n.tolist(), other_n.tolist()))
        return pd.DataFrame({"value": value, "low": low, "high": high, "floor": floor})

    def distances(self) -> pd.DataFrame:
        return pd.DataFrame([distance(*pair) for pair in self._distributions()])

    def divergences(self, smoothing: float) -> pd.DataFrame:
        return pd.DataFrame(
            [divergence(lacking, having, smoothing) for having, lacking in self._distributions()]
        )

    def _distributions(self) -> Iterator[tuple[tuple[int, ...], tuple[int, ...]]]:
        """Per sentence, the counts of each answer group on both sides, in an order that ignores names."""
        groups = pd.Index(pd.concat([self.having["group"], self.lacking["group"]]).unique())
        counts = np.zeros((2, self.evidence.num_sentences + 1, len(groups)), np.int32)
        for side, table in zip(counts, (self.having, self.lacking), strict=True):
            np.add.at(side, (table["cut"].to_numpy(int), groups.get_indexer(table["group"])), 1)
        for first, second in zip(counts[0, 1:], counts[1, :-1], strict=True):
            seen = first + second > 0
            pairs = sorted(zip(first[seen].tolist(), second[seen].tolist(), strict=True))
            yield tuple(a for a, _ in pairs), tuple(b for _, b in pairs)


def sides(method: str, evidence: Evidence, threshold: float = THRESHOLD) -> Sides:
    if method == "forced":
        return Sides(evidence, evidence.forced, evidence.forced)
    if method == "resampling":
        return Sides(evidence, evidence.rollouts, evidence.rollouts)
    check_threshold(threshold)
    # Counterfactual: only against rollouts whose replacement says something else than the sentence did.
    return Sides(evidence, evidence.rollouts, evidence.rollouts[evidence.rollouts["similarity"] < threshold])


def anchors(evidence: Evidence) -> pd.DataFrame:
    hits, n = evidence.tally(evidence.rollouts)
    measured = (n[:-1] > 0) & (n[1:] > 0) & evidence.has_target
    verdicts = find_anchors(hits, n)
    return pd.DataFrame(
        {
            "anchor": pd.Series(verdicts.anchor, dtype="boolean").where(measured),
            "anchor_probability": np.where(measured, verdicts.probability, np.nan),
        }
    )


def smoothed(tally: Tally, has_target: bool) -> pd.DataFrame:
    """The effect that `resampling` measures, estimated with the help of every other cut."""
    chain = Chain(tally)
    low, high = chain.intervals()
    table = pd.DataFrame({"smoothed": chain.effects(), "smoothed_low": low, "smoothed_high": high})
    return table.where(table["smoothed_low"].notna() & has_target, axis=0)


def accuracy(evidence: Evidence) -> pd.DataFrame:
    """One row per cut: how often rollouts from there reach the target."""
    hits, n = evidence.tally(evidence.rollouts)
    trials = np.where((n > 0) & evidence.has_target, n, np.nan)
    low, high = wilson(hits, trials)
    return pd.DataFrame({"cut": range(len(n)), "accuracy": hits / trials, "low": low, "high": high, "n": n})


def join(*parts: pd.DataFrame) -> pd.DataFrame:
    return pd.concat(parts, axis=1)


def all_scores(evidence: Evidence, threshold: float = THRESHOLD) -> pd.DataFrame:
    return join(anchors(evidence), *(importance(name, sides(name, evidence, threshold)) for name in METHODS))


def importance(method: str, compared: Sides) -> pd.DataFrame:
    return join(
        compared.effects().set_axis([method + part for part in _PARTS], axis=1),
        compared.counts().add_prefix(f"{method}_"),
        compared.distances().set_axis([f"{method}_distance{part}" for part in _PARTS], axis=1),
    )
