"""Outcomes that are numbers from 0 to 1.

Their sum takes the place of the hits. `squares` is the sum of their squares, and None for a yes/no outcome.

A number counts as up to 100 yes/no rollouts, so a small shift in steady numbers is found with few. Distances
group the numbers into fifths. Numbers that are all 0 or 1 give the same results as a yes/no outcome.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .estimates import Floats

_SHUFFLES = 999
_LEAST_DISPERSION = 0.01
_COIN = 0.25  # the variance of one


def as_trials(sums: ArrayLike, n: ArrayLike, squares: ArrayLike | None) -> tuple[Floats, Floats]:
    """[cuts]: the hits and trials of a yes/no outcome that would be as precise (a quasi-binomial likelihood).

    A cut is taken to vary as much as the whole trace does within cuts, or more if its own numbers do.
    """
    sums, n = np.asarray(sums, float), np.asarray(n, float)
    if squares is None:
        return sums, n
    centre = sums**2 / n.clip(1)
    spread, most = np.asarray(squares) - centre, sums - centre  # as it is, and if every number were 0 or 1
    spread, most = spread * (n > 1), most * (n > 1)
    shared = (spread.sum() + _COIN) / (most.sum() + _COIN)
    dispersion = np.maximum((spread + _COIN * shared) / (most + _COIN), shared).clip(_LEAST_DISPERSION, 1)
    return sums / dispersion, n / dispersion


def shuffled_gaps(first: Floats, second: Floats) -> tuple[float, float]:
    """The mean and the noise floor of the gap between two means, when the numbers are dealt at random."""
    if not (len(first) and len(second)):
        return np.nan, np.nan
    both = np.concatenate([first, second])
    dealt = np.einsum("sr,r->s", _deals(len(first), len(second)), both)
    gaps = np.abs(dealt / len(first) - (both.sum() - dealt) / len(second))
    return float(gaps.mean()), float(np.quantile(gaps, 0.95, method="higher"))


@lru_cache(maxsize=4)
def _deals(n: int, other_n: int) -> NDArray[np.bool_]:
    """[shuffles, rollouts]: which go to the first set."""
    return np.random.default_rng(0).permuted(np.tile(np.arange(n + other_n) < n, (_SHUFFLES, 1)), axis=1)
