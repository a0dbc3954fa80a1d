"""95% intervals. Traces of one problem are not independent, so the problem is the unit."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

from .contrasts import Z, wilson


class Interval(NamedTuple):
    """NaN where unmeasurable. A value may lack an interval: one observation has no spread."""

    value: float
    low: float
    high: float
    n: int


def t_intervals(values: ArrayLike) -> pd.DataFrame:
    """value, low, high and n of the mean of each column of [observations, columns], skipping NaN."""
    frame = pd.DataFrame(np.asarray(values, float))
    mean, n = frame.mean(), frame.count()
    margin = stdtrit(n - 1, 0.975) * frame.sem()
    return pd.DataFrame({"value": mean, "low": mean - margin, "high": mean + margin, "n": n})


def mean(values: pd.Series, problems: pd.Series) -> Interval:
    """Every problem counts once, however many values it has."""
    value, low, high, n = t_intervals(values.astype(float).groupby(problems).mean()).iloc[0]
    return Interval(value, low, high, int(n))


def share(hits: pd.Series, problems: pd.Series) -> Interval:
    """Wilson's interval at the sample size that the spread between problems implies (Korn and Graubard)."""
    hits = hits.astype(float)
    shares = hits.groupby(problems).mean().dropna()
    n, value = len(shares), shares.mean()
    if n < 2:
        size = hits.count()
    elif shares.var() > 0 and hits.count() > n:
        size = min(value * (1 - value) / shares.sem() ** 2 * (Z / stdtrit(n - 1, 0.975)) ** 2, hits.count())
    else:
        size = n
    low, high = wilson(value * size, size)
    return Interval(value, float(low), float(high), n)


def share_difference(hits: pd.Series, other: pd.Series) -> Interval:
    """Paired. Both are indexed by problem, with any number of outcomes for each."""
    sides = [side.astype(float).dropna() for side in (hits, other)]
    both = sides[0].index.intersection(sides[1].index)
    sides = [side[side.index.isin(both)] for side in sides]
    gaps = sides[0].groupby(level=0).mean() - sides[1].groupby(level=0).mean()
    if gaps.var() > 1e-12:
        value, low, high, n = mean(gaps, gaps.index.to_series())
        return Interval(value, max(low, -1.0), min(high, 1.0), n)
    # Identical differences do not mean certainty. Newcombe's interval needs no spread.
    first, second = (share(side, side.index.to_series()) for side in sides)
    value = first.value - second.value
    below = np.hypot(first.value - first.low, second.high - second.value)
    above = np.hypot(first.high - first.value, second.value - second.low)
    return Interval(value, value - below, value + above, len(gaps))


def pearson(first: NDArray[np.floating], second: NDArray[np.floating]) -> float:
    both = np.isfinite(first) & np.isfinite(second)
    first, second = first[both], second[both]
    if len(first) < 3 or np.ptp(first) == 0 or np.ptp(second) == 0:
        return np.nan
    return float(np.corrcoef(first, second)[0, 1])


def spearman(first: pd.Series, second: pd.Series) -> Interval:
    """With Bonett and Wright's interval, which takes the pairs as independent."""
    # Rounding keeps 0.3 - 0.1 and 0.5 - 0.3 tied.
    pairs = pd.concat([first, second], axis=1).dropna().astype(np.float32).rank().to_numpy()
    n = len(pairs)
    rho = pearson(*pairs.T) if n > 3 else np.nan
    if not abs(rho) < 1 - 1e-9:
        return Interval(rho, np.nan, np.nan, n)
    margin = Z * np.sqrt((1 + rho**2 / 2) / (n - 3))
    return Interval(rho, np.tanh(np.arctanh(rho) - margin), np.tanh(np.arctanh(rho) + margin), n)


def split_half(first: pd.DataFrame, second: pd.DataFrame) -> Interval:
    """Pearson's r between the column means of two [problems, heads] tables; jackknifed over problems."""

    def fisher(a: pd.DataFrame, b: pd.DataFrame) -> float:
        return np.arctanh(np.clip(pearson(a.mean().to_numpy(), b.mean().to_numpy()), -1 + 1e-12, 1 - 1e-12))

    n, z = len(first) + len(second), fisher(first, second)
    if min(len(first), len(second)) < 2:
        return Interval(np.tanh(z), np.nan, np.nan, n)
    variance = sum(
        (len(half) - 1) * np.var([fisher(half.drop(problem), other) for problem in half.index])
        for half, other in [(first, second), (second, first)]
    )
    margin = stdtrit(n - 2, 0.975) * np.sqrt(variance)
    return Interval(np.tanh(z), np.tanh(z - margin), np.tanh(z + margin), n)


def columns(name: str, interval: Interval) -> dict[str, float]:
    return {name: interval.value, f"{name}_low": interval.low, f"{name}_high": interval.high}


def named(name: str, intervals: pd.DataFrame) -> pd.DataFrame:
    return intervals.rename(columns=lambda part: name if part == "value" else f"{name}_{part}")
