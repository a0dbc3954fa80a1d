"""Intervals from resampling problems: a trace's sentences, and a problem's traces, are not independent."""

from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr, stdtrit

_DRAWS = 2000


@lru_cache(maxsize=4)
def weights(num_problems: int) -> NDArray[np.float64]:
    """[draws, problems]: how often each problem is in each resample. The same every time."""
    chances = np.full(num_problems, 1 / num_problems)
    return np.random.default_rng(0).multinomial(num_problems, chances, _DRAWS).astype(float)


def interval(draws: NDArray[np.float64], num_problems: int) -> tuple[float, float]:
    """95%, by Hesterberg's expanded percentiles: plain ones are far too narrow with few problems."""
    draws = draws[np.isfinite(draws)]
    if num_problems < 2 or not len(draws):
        return np.nan, np.nan
    tail = ndtr(np.sqrt(num_problems / (num_problems - 1)) * stdtrit(num_problems - 1, 0.025))
    low, high = np.quantile(draws, [tail, 1 - tail])
    return float(low), float(high)


def mean_table(rows: pd.DataFrame, by: list[str], value: str) -> pd.DataFrame:
    """The mean of `value` per group, its interval, and the rows and problems behind it."""
    found = []
    for key, group in rows.dropna(subset=value).groupby(by, sort=False):
        sums, counts = group.groupby("problem")[value].agg(["sum", "count"]).to_numpy(float).T
        drawn = weights(len(sums))
        low, high = interval(drawn @ sums / (drawn @ counts), len(sums))
        found.append((*key, sums.sum() / counts.sum(), low, high, len(group), len(sums)))
    return pd.DataFrame(found, columns=[*by, value, "low", "high", "n", "problems"])
