"""The difference between one pooled figure under two conditions, paired by problem.

The jackknife leaves a problem out of both sides at once, so what makes a problem easy or hard cancels. As in
`pooling`, the interval is never narrower than sampling within the traces allows, and never of no width.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .estimates import Estimate
from .pooling import jackknife, pooled_mean


class Pooled(NamedTuple):
    estimate: Estimate
    left_out: "pd.Series[float]"  # its value without each problem in turn, by problem
    sampling: Estimate = Estimate()  # with the interval that sampling within its traces gives


def left_out(values: ArrayLike, problems: ArrayLike, weights: ArrayLike = 1) -> "pd.Series[float]":
    """The value of `pooled_mean` or `pooled_rate` without each problem."""
    numbers = np.asarray(values, float)
    return _without_each(numbers * weights, np.where(np.isfinite(numbers), weights, np.nan), problems)


def pooled_ratio(above: ArrayLike, below: ArrayLike, problems: ArrayLike) -> Pooled:
    """Of two means. It is null unless the one below is clearly positive, as it could else be anything."""
    top, bottom = pooled_mean(above, problems), pooled_mean(below, problems)
    others = _without_each(above, below, problems)
    if bottom.n < 2 or not bottom.value > 0 or bottom.low <= 0:
        return Pooled(Estimate(n=bottom.n), others * np.nan)
    value, margin = top.value / bottom.value, float(jackknife(others.to_numpy()))
    return Pooled(Estimate(value, value - margin, value + margin, bottom.n), others)


def influences(first: Pooled, second: Pooled) -> "pd.Series[float]":
    """By problem: how much smaller the difference would be without it."""
    one, other = (side.estimate.value - side.left_out for side in (first, second))
    problems = one.index.union(other.index)
    return other.reindex(problems, fill_value=0) - one.reindex(problems, fill_value=0)


def paired_difference(first: Pooled, second: Pooled) -> Estimate:
    """The second less the first. `n` is the problems of the side that rests on fewer."""
    value, n = second.estimate.value - first.estimate.value, min(first.estimate.n, second.estimate.n)
    if np.isnan(value):
        return Estimate(n=n)
    margin = float(jackknife(influences(first, second).to_numpy(), n)) if n > 1 else np.nan
    # Without a spread of differences, each side's own uncertainty is all that is known.
    one, other = (side.estimate if np.isnan(margin) else side.sampling for side in (first, second))
    below = np.hypot(other.value - other.low, one.high - one.value)
    above = np.hypot(other.high - other.value, one.value - one.low)
    return Estimate(value, float(value - np.fmax(below, margin)), float(value + np.fmax(above, margin)), n)


def _without_each(sums: ArrayLike, votes: ArrayLike, problems: ArrayLike) -> "pd.Series[float]":
    rows = pd.DataFrame({"sum": np.asarray(sums, float), "vote": np.asarray(votes, float)})
    each = rows.set_axis(np.asarray(problems, object)).dropna().groupby(level=0).mean()
    rest = each.sum() - each
    return rest["sum"] / rest["vote"].where(rest["vote"].abs() > 1e-12)
