"""Sentence importance, as pure functions of a study's evidence.

Each method compares rollouts that have sentence i (cut i + 1) with ones that lack it (cut i), so a
positive score always means that the sentence raises the outcome.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..defaults import THRESHOLD
from ..limits import check_threshold
from ..outcomes import UNANSWERED, Evidence, rests_on_cut_off
from ..stats import (
    Chain,
    Estimate,
    Floats,
    Tally,
    chance_distance,
    chance_gap,
    difference_floor,
    difference_interval,
    distance,
    divergence,
    find_anchors,
    find_number_anchors,
    shuffled_gaps,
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
        return pd.DataFrame(self._tallies("hit")[:, 1].T, columns=["n_with", "n_without"]).astype(int)

    def effects(self) -> pd.DataFrame:
        (hits, n), (other_hits, other_n) = self._tallies("hit") * self.evidence.has_target
        value, low, high = self._intervals()
        if self.evidence.graded:
            floor = self._shuffled()[1].tolist()
        else:
            floor = list(map(difference_floor, (hits + other_hits).tolist(), n.tolist(), other_n.tolist()))
        return pd.DataFrame({"value": value, "low": low, "high": high, "floor": floor})

    def intervals(self) -> pd.DataFrame:
        """`effects`, without the cost of their floors."""
        return pd.DataFrame(dict(zip(("value", "low", "high"), self._intervals(), strict=True)))

    def distances(self) -> pd.DataFrame:
        return _with_floors(distance(*pair) for pair in self._distributions())

    def divergences(self, smoothing: float) -> pd.DataFrame:
        return _with_floors(
            divergence(lacking, having, smoothing) for having, lacking in self._distributions()
        )

    def points(self) -> dict[str, Floats]:
        """By the ending of their column: effect and distance, and how far the size of each exceeds chance's.

        Intervals and floors are most of the cost of a score, and no use to a corpus.
        """
        (hits, n), (other_hits, other_n) = self._tallies("hit")
        first, second = self._by_group()
        chance = self._shuffled()[0] if self.evidence.graded else chance_gap(hits + other_hits, n, other_n)
        with np.errstate(invalid="ignore"):
            effect = hits / n - other_hits / other_n + (0 if self.evidence.has_target else np.nan)
            apart = np.abs(first / n[:, None] - second / other_n[:, None]).sum(1) / 2
        return {
            "": effect,
            "_distance": apart,
            "_excess": np.abs(effect) - chance,
            "_distance_excess": apart - chance_distance(first, second),
        }

    def unanswered(self) -> pd.DataFrame:
        """The shares of cut-off and of empty rollouts among those compared. `most` is one side's of both."""
        (cut_off, n), (other_cut_off, other_n) = self._tallies("cut_off")
        (empty, _), (other_empty, _) = self._tallies("empty")
        with np.errstate(invalid="ignore"):
            most = np.maximum((cut_off + empty) / n, (other_cut_off + other_empty) / other_n)
            shares = np.array([cut_off + other_cut_off, empty + other_empty]) / (n + other_n)
        return pd.DataFrame(shares.T, columns=UNANSWERED).assign(most=most)

    def doubtful(self) -> NDArray[np.bool_]:
        """Whether the verdict on each effect rests on those rollouts."""
        _, low, high = self._intervals()
        return rests_on_cut_off(low, high, self.unanswered()["most"])

    def _intervals(self) -> tuple[Floats, Floats, Floats]:
        (hits, n), (other_hits, other_n) = self._tallies("hit") * self.evidence.has_target
        having, lacking = map(self.evidence.squares, (self.having, self.lacking))
        squares = () if having is None or lacking is None else (having[1:], lacking[:-1])
        return difference_interval(hits, n, other_hits, other_n, *squares)

    def _shuffled(self) -> Floats:
        """[mean and floor, sentences] of the gaps that chance gives between numbers."""
        having, lacking = map(self.evidence.by_cut, (self.having, self.lacking))
        return np.array(list(map(shuffled_gaps, having[1:], lacking[:-1]))).T

    def _tallies(self, flag: str) -> Floats:
        """[sides, flagged and all, sentences]."""
        having, lacking = (np.array(self.evidence.tally(side, flag)) for side in (self.having, self.lacking))
        return np.array([having[:, 1:], lacking[:, :-1]])

    def _by_group(self) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """Each side's counts: [sentences, answer groups]."""
        groups = pd.Index(pd.concat([self.having["group"], self.lacking["group"]]).unique())
        counts = np.zeros((2, self.evidence.num_sentences + 1, max(len(groups), 1)), np.int32)
        for side, table in zip(counts, (self.having, self.lacking), strict=True):
            np.add.at(side, (table["cut"].to_numpy(int), groups.get_indexer(table["group"])), 1)
        return counts[0, 1:], counts[1, :-1]

    def _distributions(self) -> Iterator[tuple[tuple[int, ...], tuple[int, ...]]]:
        """The same per sentence, in an order that ignores names."""
        for first, second in zip(*self._by_group(), strict=True):
            seen = first + second > 0
            pairs = sorted(zip(first[seen].tolist(), second[seen].tolist(), strict=True))
            yield tuple(a for a, _ in pairs), tuple(b for _, b in pairs)


def _with_floors(found: Iterable[tuple[Estimate, float]]) -> pd.DataFrame:
    return pd.DataFrame(
        [(*each[:3], floor) for each, floor in found], columns=["value", "low", "high", "floor"]
    )


def sides(method: str, evidence: Evidence, threshold: float = THRESHOLD) -> Sides:
    if method == "forced":
        return Sides(evidence, evidence.forced, evidence.forced)
    having, lacking = evidence.compared
    if method == "resampling":
        return Sides(evidence, having, lacking)
    check_threshold(threshold)
    # Counterfactual: only against rollouts whose replacement says something else than the sentence did.
    return Sides(evidence, having, lacking[lacking["similarity"] < threshold])


def anchors(evidence: Evidence) -> pd.DataFrame:
    hits, n = evidence.tally(evidence.rollouts)
    measured = (n[:-1] > 0) & (n[1:] > 0) & evidence.has_target
    if evidence.graded:
        verdicts = find_number_anchors(np.concatenate(evidence.by_cut(evidence.rollouts)), n)
    else:
        verdicts = find_anchors(hits, n)
    if evidence.candidates is not None:  # only fresh rollouts can confirm what a search chose
        verdicts = verdicts._replace(anchor=np.isin(range(evidence.num_sentences), evidence.confirmed()))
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


def unanswered_shares(evidence: Evidence, threshold: float) -> pd.DataFrame:
    """Each method's shares of cut-off and empty rollouts, and whether the anchor verdict rests on them."""
    shares = [
        sides(name, evidence, threshold).unanswered()[UNANSWERED].add_prefix(f"{name}_") for name in METHODS
    ]
    return join(*shares).assign(rests_on_cut_off=sides("resampling", evidence).doubtful())


def accuracy(evidence: Evidence) -> pd.DataFrame:
    """One row per cut: how often rollouts from there reach the target, or their mean number."""
    hits, n = evidence.tally(evidence.rollouts)
    drawn = np.where(n > 0, n, np.nan)
    trials = drawn if evidence.has_target else drawn * np.nan
    low, high = wilson(hits, trials, evidence.squares(evidence.rollouts))
    table = pd.DataFrame({"cut": range(len(n)), "accuracy": hits / trials, "low": low, "high": high, "n": n})
    return table.assign(**{flag: evidence.tally(evidence.rollouts, flag)[0] / drawn for flag in UNANSWERED})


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
