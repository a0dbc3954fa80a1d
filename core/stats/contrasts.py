"""Comparing two sets of rollouts: the size of the difference, its interval, and what chance alone gives.

A noise floor is what shuffling the rollouts between the two sets exceeds at most 5% of the time.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import gammaln

from .estimates import Estimate, Floats

_DRAWS = 500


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


def chance_gap(total: ArrayLike, n: ArrayLike, other_n: ArrayLike) -> Floats:
    """The mean size of a difference of proportions when `total` hits are dealt between the sets at random.

    Exact: it is a multiple of the hypergeometric's mean deviation, which has a closed form.
    """
    total = np.asarray(total)
    n, other_n = (np.where(np.asarray(count) > 0, count, np.nan) for count in (n, other_n))
    size = n + other_n
    k = np.floor(n * total / size) + 1  # the first count above the mean

    def log_choose(among: Floats, chosen: Floats) -> Floats:
        return gammaln(among + 1) - gammaln(chosen + 1) - gammaln(among - chosen + 1)

    chance = np.exp(log_choose(total, k) + log_choose(size - total, n - k) - log_choose(size, n))
    return 2 * k * (other_n - total + k) * chance / (n * other_n)


def chance_distance(counts: NDArray[np.integer], other_counts: NDArray[np.integer]) -> Floats:
    """The same for total variation, which is half the sum of its answers' gaps. Both: [..., answers]."""
    n, other_n = (side.sum(-1, keepdims=True) for side in (counts, other_counts))
    return chance_gap(counts + other_counts, n, other_n).sum(-1) / 2


@lru_cache(maxsize=50_000)
def distance(counts: tuple[int, ...], other_counts: tuple[int, ...]) -> tuple[Estimate, float]:
    """Total variation between two answer distributions: 0 if they are the same, 1 if they share nothing.

    The estimate is biased upward, so percentiles of a bootstrap would miss a true 0. By the triangle
    inequality it is off by at most the total variation of the sampling error, and that is what we
    bootstrap. With many distinct answers the interval is conservative.
    """
    first, second = np.array(counts, int), np.array(other_counts, int)
    n, other_n = first.sum(), second.sum()
    if not (n and other_n):
        return Estimate(), np.nan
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
    return Estimate(value, max(value - margin, 0.0), min(value + margin, 1.0), int(n + other_n)), floor


def excess_distance(counts: tuple[int, ...], other_counts: tuple[int, ...]) -> Estimate:
    """`distance` less its mean under shuffling, so that it is 0 on average if the sets do not differ."""
    found, _ = distance(counts, other_counts)
    value = found.value - float(chance_distance(np.array(counts), np.array(other_counts)))
    return found._replace(value=value, low=min(found.low, value))


@lru_cache(maxsize=50_000)
def divergence(
    counts: tuple[int, ...], other_counts: tuple[int, ...], smoothing: float
) -> tuple[Estimate, float]:
    """KL(first || second), with `smoothing` added to each count. So biased that it has only a floor."""
    first, second = np.array(counts, int), np.array(other_counts, int)
    if not (first.sum() and second.sum()):
        return Estimate(), np.nan
    shuffled = np.random.default_rng(0).multivariate_hypergeometric(first + second, first.sum(), _DRAWS)
    rows = np.vstack([first, shuffled])  # [1 + draws, answers]
    p, q = (
        (side + smoothing) / (side + smoothing).sum(1, keepdims=True)
        for side in (rows, first + second - rows)
    )
    values = (p * np.log(p / q)).sum(1).clip(0)
    floor = float(np.sort(values[1:])[int(0.95 * _DRAWS)])
    return Estimate(float(values[0]), n=int((first + second).sum())), floor


def _upper(differences: NDArray[np.float64]) -> float:
    """The 95th percentile of total variation. differences: [draws, answers]."""
    return float(np.sort(np.abs(differences).sum(1))[int(0.95 * _DRAWS)] / 2)
