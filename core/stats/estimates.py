"""A measured value with its 95% interval, and the intervals of proportions and of means from 0 to 1.

For a mean, half a rollout is added at each end, so the interval keeps a width where all the numbers are the
same.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

Z = 1.959963984540054  # 95%
# Uncorrected, coverage dips to 90% near accuracies of 0 and 1; the textbook 0.5 passes 98% in between.
_CONTINUITY = 0.2
_NUMBER_CONTINUITY = 0.5


class Estimate(NamedTuple):
    """NaN where unmeasurable. A value may lack an interval: one observation has no spread."""

    value: float = np.nan
    low: float = np.nan
    high: float = np.nan
    n: int = 0


def named(name: str, estimate: Estimate) -> dict[str, float]:
    """As the columns NAME, NAME_low and NAME_high."""
    return {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}


def wilson(
    hits: ArrayLike, n: ArrayLike, squares: ArrayLike | None = None, z: float = Z
) -> tuple[Floats, Floats]:
    """The 95% interval of one proportion; NaN without trials.

    For the mean of numbers from 0 to 1, `hits` is their sum and `squares` that of their squares.
    """
    hits, n = np.asarray(hits, float), np.where(np.asarray(n) > 0, n, np.nan)
    if squares is not None:
        mean = hits / n
        variance = (np.asarray(squares) / n - mean**2).clip(0)
        return mean - _reach(mean, variance, n, z), mean + _reach(1 - mean, variance, n, z)
    centre = (hits + z**2 / 2) / (n + z**2)
    margin = z * np.sqrt(hits * (n - hits) / n + z**2 / 4) / (n + z**2)
    return np.where(hits == 0, 0 * n, centre - margin), np.where(hits == n, 1.0, centre + margin)


def _reach(room: Floats, variance: Floats, n: Floats, z: float) -> Floats:
    """How far the mean may lie towards an end of the scale that is `room` away.

    A rare extreme value may not have been drawn, so the variance under each hypothesis is that of the sample
    with enough weight moved to that end. For 0s and 1s this is Wilson's equation.
    """
    k = z**2 / n
    slope = k * (room - variance / room.clip(1e-12))
    root = (slope + np.sqrt(slope**2 + 4 * (1 + k) * k * variance)) / (2 * (1 + k))
    return np.minimum(root + _NUMBER_CONTINUITY / n, room.clip(0))


def difference_interval(
    hits: ArrayLike,
    n: ArrayLike,
    other_hits: ArrayLike,
    other_n: ArrayLike,
    squares: ArrayLike | None = None,
    other_squares: ArrayLike | None = None,
    z: float = Z,
) -> tuple[Floats, Floats, Floats]:
    """hits/n - other_hits/other_n and Newcombe's score interval around it; NaN without trials."""
    n, other_n = (np.where(np.asarray(count) > 0, count, np.nan) for count in (n, other_n))
    p, q = np.asarray(hits) / n, np.asarray(other_hits) / other_n
    (p_low, p_high), (q_low, q_high) = (
        wilson(hits, n, squares, z),
        wilson(other_hits, other_n, other_squares, z),
    )
    slack = _CONTINUITY * (1 / n + 1 / other_n)
    low = np.maximum(p - q - np.hypot(p - p_low, q_high - q) - slack, -1.0)
    high = np.minimum(p - q + np.hypot(p_high - p, q - q_low) + slack, 1.0)
    return p - q, low, high


def rate(hits: float, n: int, squares: float | None = None) -> Estimate:
    low, high = wilson(hits, n, squares)
    return Estimate(hits / (n or np.nan), float(low), float(high), n)
