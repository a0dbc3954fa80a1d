"""Comparing two sets of rollouts: the size of the difference, its interval, and what chance alone gives."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Z = 1.959963984540054  # 95%
_DRAWS = 500
# Uncorrected, coverage dips to 90% near accuracies of 0 and 1; the textbook 0.5 passes 98% in between.
_CONTINUITY = 0.2


class Estimate(NamedTuple):
    value: float
    low: float
    high: float
    floor: float  # reshuffling the two sets gives more than this at most 5% of the time


UNMEASURED = Estimate(np.nan, np.nan, np.nan, np.nan)


def wilson(hits: ArrayLike, n: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The 95% interval of one proportion; NaN without trials."""
    hits, n = np.asarray(hits, float), np.where(np.asarray(n) > 0, n, np.nan)
    centre = (hits + Z**2 / 2) / (n + Z**2)
    margin = Z * np.sqrt(hits * (n - hits) / n + Z**2 / 4) / (n + Z**2)
    return np.where(hits == 0, 0 * n, centre - margin), np.where(hits == n, 1.0, centre + margin)


def difference_interval(
    hits: ArrayLike, n: ArrayLike, other_hits: ArrayLike, other_n: ArrayLike
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """hits/n - other_hits/other_n and Newcombe's score interval around it; NaN without trials."""
    n, other_n = (np.where(np.asarray(count) > 0, count, np.nan) for count in (n, other_n))
    p, q = np.asarray(hits) / n, np.asarray(other_hits) / other_n
    (p_low, p_high), (q_low, q_high) = wilson(hits, n), wilson(other_hits, other_n)
    slack = _CONTINUITY * (1 / n + 1 / other_n)
    low = np.maximum(p - q - np.hypot(p - p_low, q_high - q) - slack, -1.0)
    high = np.minimum(p - q + np.hypot(p_high - p, q - q_low) + slack, 1.0)
    return p - q, low, high


def difference(hits: int, n: int, other_hits: int, other_n: int) -> Estimate:
    """The difference of two proportions, with its interval and its floor."""
    value, low, high = map(float, difference_interval(hits, n, other_hits, other_n))
    return Estimate(value, low, high, difference_floor(hits + other_hits, n, other_n))


@lru_cache(maxsize=50_000)
def difference_floor(total: int, n: int, other_n: int) -> float:
    """Exact, over every way of dealing `total` hits between the two sets."""
    if not (n and other_n):
        return np.nan
    shuffled = np.arange(max(total - other_n, 0), min(total, n) + 1)  # hits that could fall in the first set
    k = shuffled[:-1]
    log_odds = np.log((total - k) * (n - k)) - np.log((k + 1) * (other_n - total + k + 1))
    log_chance = np.concatenate([[0], log_odds.cumsum()])  # hypergeometric, up to a constant
    gaps = np.abs(shuffled / n - (total - shuffled) / other_n)
    weights = np.exp(log_chance - log_chance.max())
    return float(np.quantile(gaps, 0.95, weights=weights, method="inverted_cdf"))


@lru_cache(maxsize=50_000)
def distance(counts: tuple[int, ...], other_counts: tuple[int, ...]) -> Estimate:
    """Total variation between two answer distributions: 0 if they are the same, 1 if they share nothing.

    The estimate is biased upward, so percentiles of a bootstrap would miss a true 0. By the triangle
    inequality it is off by at most the total variation of the sampling error, and that is what we
    bootstrap. With many distinct answers the interval is conservative.
    """
    first, second = np.array(counts, int), np.array(other_counts, int)
    n, other_n = first.sum(), second.sum()
    if not (n and other_n):
        return UNMEASURED
    rng = np.random.default_rng(0)  # the same counts always give the same figures
    pooled = first + second
    shuffled = rng.multivariate_hypergeometric(pooled, n, _DRAWS)
    floor = _upper(shuffled / n - (pooled - shuffled) / other_n)

    def error(observed: NDArray[np.int64]) -> NDArray[np.float64]:
        # As in Agresti and Caffo: one more of the commonest answer, and one of an answer not yet seen.
        padded = np.append(observed + (np.arange(len(pooled)) == pooled.argmax()), 1) / (observed.sum() + 2)
        return rng.multinomial(observed.sum(), padded, _DRAWS) / observed.sum() - padded

    # Where most answers occur once, the bootstrap understates the error and the floor does not.
    margin = max(_upper(error(first) - error(second)), floor)
    value = float(np.abs(first / n - second / other_n).sum() / 2)
    return Estimate(value, max(value - margin, 0.0), min(value + margin, 1.0), floor)


@lru_cache(maxsize=50_000)
def divergence(counts: tuple[int, ...], other_counts: tuple[int, ...], smoothing: float) -> Estimate:
    """KL(first || second), with `smoothing` added to each count. So biased that it has only a floor."""
    first, second = np.array(counts, int), np.array(other_counts, int)
    if not (first.sum() and second.sum()):
        return UNMEASURED
    shuffled = np.random.default_rng(0).multivariate_hypergeometric(first + second, first.sum(), _DRAWS)
    rows = np.vstack([first, shuffled])  # [1 + draws, answers]
    p, q = (
        (side + smoothing) / (side + smoothing).sum(1, keepdims=True)
        for side in (rows, first + second - rows)
    )
    values = (p * np.log(p / q)).sum(1).clip(0)
    return Estimate(float(values[0]), np.nan, np.nan, float(np.sort(values[1:])[int(0.95 * _DRAWS)]))


def _upper(differences: NDArray[np.float64]) -> float:
    """The 95th percentile of total variation. differences: [draws, answers]."""
    return float(np.sort(np.abs(differences).sum(1))[int(0.95 * _DRAWS)] / 2)
