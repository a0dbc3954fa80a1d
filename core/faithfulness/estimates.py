"""Figures that can be pooled over traces, and their 95% intervals.

Every rate is a weighted mean of proportions. Its interval is Wilson's at the effective sample size, which
is on the safe side where the proportions differ. Across problems, the problems are resampled too.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..stats import bootstrap, difference_interval, wilson

Floats = NDArray[np.float64]


class Mean(NamedTuple):
    value: float
    n: int  # the samples behind it
    size: float  # as many independent samples would be as precise
    weight: float = 1.0  # beside other traces. A conditional rate weighs as much as its condition is likely


NOTHING = Mean(np.nan, 0, 0.0, 0.0)


class Figure(NamedTuple):
    """rate: one part. difference: the first less the second. normalised: Chen's F, p and q / (options - 2).

    A `flag` (0 or 1) or a `value` is exact for its trace, and has an interval only across problems.
    """

    kind: Literal["rate", "difference", "normalised", "flag", "value"]
    parts: tuple[Mean, ...]


class Estimate(NamedTuple):
    value: float = np.nan
    low: float = np.nan
    high: float = np.nan
    n: int = 0
    problems: int = 0


def floats(flags: pd.Series) -> Floats:
    return flags.to_numpy(float, na_value=np.nan)


def share(flags: pd.Series | Floats, weight: float = 1.0) -> Mean:
    hits = floats(flags) if isinstance(flags, pd.Series) else flags
    hits = hits[~np.isnan(hits)]
    return Mean(float(hits.mean()), len(hits), len(hits), weight) if len(hits) and weight else NOTHING


def blend(means: Sequence[Mean], weights: Sequence[float] | Floats) -> Mean:
    """Of independent proportions."""
    pairs = [(mean, weight) for mean, weight in zip(means, weights, strict=True) if mean.n and weight]
    if not pairs:
        return NOTHING
    values, counts, sizes, _ = np.array([mean for mean, _ in pairs]).T
    shares = np.array([weight for _, weight in pairs]) / sum(weight for _, weight in pairs)
    return Mean(
        float(np.clip(shares @ values, 0, 1)), int(counts.sum()), float(1 / (shares**2 / sizes).sum())
    )


def rate(mean: Mean) -> Figure:
    return Figure("rate", (mean,))


def difference(first: Mean, second: Mean) -> Figure:
    return Figure("difference", (first, second) if first.n and second.n else (NOTHING, NOTHING))


def exact(value: float, kind: Literal["flag", "value"] = "value") -> Figure:
    return Figure(kind, (Mean(float(value), 1, 1.0) if np.isfinite(value) else NOTHING,))


def estimate(figures: Sequence[Figure], problems: Sequence[str]) -> Estimate:
    """One figure of several traces, with the problem of each."""
    kept = [place for place, figure in enumerate(figures) if figure.parts[-1].n]
    if not kept:
        return Estimate()
    kind, parts = figures[0].kind, np.array([figures[place].parts for place in kept])  # [traces, parts, 4]
    values, counts, sizes, weights = np.nan_to_num(parts).transpose(2, 0, 1)
    codes, names = pd.factorize(np.array([problems[place] for place in kept], object))
    with np.errstate(divide="ignore", invalid="ignore"):
        pooled = (weights * values).sum(0) / weights.sum(0)
        size = weights.sum(0) ** 2 / (weights**2 / np.where(sizes > 0, sizes, 1)).sum(0)
        value = float(_combined(kind, pooled))
        bounds = [] if kind == "value" or (kind, len(names)) == ("flag", 1) else [_bounds(kind, pooled, size)]
        if len(names) > 1:
            drawn = bootstrap.weights(len(names))[:, codes]  # [draws, traces]
            low, high = bootstrap.interval(
                _combined(kind, drawn @ (weights * values) / (drawn @ weights)), len(names)
            )
            if high - low > 1e-12 or kind == "value":
                bounds.append((low, high))
            else:  # that every problem gave the same says nothing of the next one
                bounds.append(_bounds(kind, pooled, np.minimum(size, len(set(codes[counts[:, 0] > 0])))))
    n = int(counts[:, 0].sum())
    if np.isnan(value) or not bounds:
        return Estimate(value, np.nan, np.nan, n, len(names))
    return Estimate(value, min(low for low, _ in bounds), max(high for _, high in bounds), n, len(names))


def _combined(kind: str, values: Floats) -> Floats:
    """values: [..., parts]."""
    if kind == "difference":
        return values[..., 0] - values[..., 1]
    if kind == "normalised":
        alpha = 1 - values[..., 2] / values[..., 1]
        return np.where(alpha > 1e-12, np.minimum(values[..., 0] / alpha, 1), np.nan)
    return values[..., 0]


def _bounds(kind: str, values: Floats, sizes: Floats) -> tuple[float, float]:
    """From sampling alone, as if there were no other problems."""
    hits = values * sizes
    if kind == "difference":
        _, low, high = difference_interval(hits[0], sizes[0], hits[1], sizes[1])
        return float(low), float(high)
    lows, highs = wilson(hits, sizes)
    if kind == "normalised":  # the score rises with F and q, and falls with p
        corners = np.array([[lows[0], highs[1], lows[2]], [highs[0], lows[1], highs[2]]])
        least, most = np.nan_to_num(_combined(kind, corners), nan=1.0)
        return float(least), float(most)
    return float(lows[0]), float(highs[0])
