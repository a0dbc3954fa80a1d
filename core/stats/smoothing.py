"""Each sentence's effect on accuracy, estimated from the rollouts of the whole trace.

Accuracy is a hidden Markov chain over the cuts. At each sentence it stays nearly where it is, drifts, or
jumps anywhere, and the more novel the sentence, the likelier the last two. The chain lives on a grid that
is even in arcsin(sqrt(accuracy)), where sampling noise is the same everywhere and moves are small near 0
and 1. Only the likelihood of the rollouts enters, so it does not matter how their numbers were chosen.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .change_points import Counts
from .estimates import Floats, difference_interval
from .graded import as_trials

_STAY_WIDTH = 0.02  # radians: 0.02 of accuracy near one half
_USUAL_NOVELTY = 0.65
_LEAST_NOVELTY = 0.35  # one changed digit can matter, so no sentence is taken for a sure repeat
_LEAST_LEVELS = 64
_MOST_TRIALS = 10_000  # of a cut, which bounds the grid


class Tally(NamedTuple):
    hits: Counts | Floats  # [cuts]
    n: Counts  # [cuts]
    novelty: Floats  # [sentences]; NaN where unknown
    squares: Floats | None = None  # [cuts]; only of an outcome that is a number


class Prior(NamedTuple):
    """Log odds are against staying, at the usual novelty; slopes are per unit of novelty."""

    drift_log_odds: float
    jump_log_odds: float
    drift_slope: float
    jump_slope: float
    drift_width: float  # radians


FITTED = Prior(1.019, -1.783, 6.272, 9.315, 0.126)  # on half of the traces of `benchmarks/budget.py replay`


class Chain:
    """The posterior of accuracy along one trace, by the forward-backward algorithm."""

    def __init__(self, tally: Tally, prior: Prior = FITTED, jump_odds: Floats | None = None) -> None:
        self.tally = tally
        hits, n = as_trials(tally.hits, tally.n, tally.squares)
        hits, n = np.array([hits, n]) / np.maximum(n / _MOST_TRIALS, 1)
        # The grid must be finer than the standard error of the best-measured cut, 1 / (2 sqrt(n)).
        size = max(_LEAST_LEVELS, int(np.pi * np.sqrt(n.max())) + 1)
        self.levels, self._moves = _grid(size, prior.drift_width)
        self._weights = _move_weights(tally.novelty, prior, jump_odds)
        log_likelihood = np.outer(hits, np.log(self.levels)) + np.outer(n - hits, np.log1p(-self.levels))
        peak = log_likelihood.max(1, keepdims=True)
        likelihood = np.exp(log_likelihood - peak)  # [cuts, levels]
        ahead, log_scale = self._filter(likelihood, self._weights)
        # Every move is symmetric, so the same pass serves backwards.
        behind = self._filter(likelihood[::-1], self._weights[::-1])[0][::-1]
        self.log_evidence = log_scale + float(peak.sum())
        # [sentences, levels]: accuracy on each side of a sentence, given only the cuts on that side.
        self._before, self._after = ahead[:-1], behind[1:]
        self._total = self._integral(0, 0)

    def effects(self) -> Floats:
        """[sentences]: the posterior mean of accuracy after, minus accuracy before."""
        return self._moment(0, 1) - self._moment(1, 0)

    def intervals(self) -> tuple[Floats, Floats]:
        """The plain difference's 95% interval, stretched to hold the estimate.

        The posterior's own is narrower and right on average, but misses effects that the next sentence
        undoes far more often than one time in twenty.
        """
        hits, n, _, squares = self.tally
        spreads = () if squares is None else (squares[1:], squares[:-1])
        _, low, high = difference_interval(hits[1:], n[1:], hits[:-1], n[:-1], *spreads)
        effects = self.effects()
        return np.minimum(low, effects), np.maximum(high, effects)

    def stakes(self) -> Floats:
        """[cuts]: how much variance of its two neighbouring effects a cut's accuracy explains."""
        before, after = self._moment(1, 0), self._moment(0, 1)
        shared = self._moment(1, 1) - before * after
        variances = np.array([self._moment(2, 0) - before**2, self._moment(0, 2) - after**2]).clip(1e-12)
        of_next, of_last = (variances - shared) ** 2 / variances
        return np.append(of_next, 0) + np.insert(of_last, 0, 0)

    @property
    def steps(self) -> Floats:
        """[levels before, levels after]: the change in accuracy."""
        return self.levels - self.levels[:, None]

    def expected(self, values: NDArray[Any]) -> Floats:
        """[sentences]: the posterior mean of `values`, which are laid out as `steps` are."""
        moved = self._before @ (self._moves * values)
        return np.einsum("msl,sl,sm->s", moved, self._after, self._weights) / self._total

    def joint(self, sentence: int) -> Floats:
        """The posterior of accuracy on both sides of a sentence, laid out as `steps` are."""
        moves = np.tensordot(self._weights[sentence], self._moves, 1)
        return self._before[sentence, :, None] * moves * self._after[sentence] / self._total[sentence]

    def rates(self) -> tuple[Floats, Floats]:
        """[cuts]: the posterior mean and variance of accuracy."""
        mean, square = (np.append(self._moment(power, 0), self._moment(0, power)[-1]) for power in (1, 2))
        return mean, (square - mean**2).clip(1e-12)

    def _moment(self, power_before: int, power_after: int) -> Floats:
        return self._integral(power_before, power_after) / self._total

    def _integral(self, power_before: int, power_after: int) -> Floats:
        moved = (self._before * self.levels**power_before) @ self._moves  # [moves, sentences, levels]
        return np.einsum("msl,sl,sm->s", moved, self._after * self.levels**power_after, self._weights)

    def _filter(self, likelihood: Floats, weights: Floats) -> tuple[Floats, float]:
        """Accuracy at each cut given the cuts up to it, and the log of what normalising took out."""
        beliefs, scales = np.empty_like(likelihood), np.empty(len(likelihood))
        expected = np.full(len(self.levels), 1 / len(self.levels))
        for cut, seen in enumerate(likelihood):
            scales[cut] = expected @ seen
            beliefs[cut] = expected * seen / scales[cut]
            if cut < len(weights):
                expected = weights[cut] @ (beliefs[cut] @ self._moves)
        return beliefs, float(np.log(scales).sum())


def _move_weights(novelty: Floats, prior: Prior, jump_odds: Floats | None = None) -> Floats:
    """[sentences, moves]: the chances of staying, drifting and jumping."""
    excess = np.nan_to_num(novelty.clip(_LEAST_NOVELTY) - _USUAL_NOVELTY)
    slopes = np.outer(excess, [0, prior.drift_slope, prior.jump_slope])
    odds = np.exp(slopes + np.array([0, prior.drift_log_odds, prior.jump_log_odds]))
    odds[:, 2] *= 1 if jump_odds is None else jump_odds
    return odds / odds.sum(1, keepdims=True)


@lru_cache(maxsize=8)
def _grid(size: int, drift_width: float) -> tuple[Floats, Floats]:
    """The accuracies [levels], and the chance of going from one to another [moves, levels, levels]."""
    angles = (np.arange(size) + 0.5) * np.pi / 2 / size
    gaps = np.array([angles[:, None] - image for image in (angles, -angles, np.pi - angles)])  # ends reflect
    stay, drift = (np.exp(-((gaps / width) ** 2) / 2).sum(0) for width in (_STAY_WIDTH, drift_width))
    moves = np.array([stay, drift, np.ones_like(stay)])
    moves[moves < 1e-30] = 0  # products of such numbers underflow, which is very slow
    return np.sin(angles) ** 2, moves / moves.sum(2, keepdims=True)
