"""The one rule for pooling traces, which are not independent where they share a problem.

A problem's rows share one vote between them, however many there are. The 95% interval is Student's t on the
jackknife that leaves out one problem at a time; for a plain mean, that is the ordinary t interval. It is
never narrower than sampling within the traces allows, and never of no width. `n` counts the problems.

Rows are traces, or finer. One whose value is NaN is left out. `weights` make a mean conditional: a share of
sentences weighs a trace by its sentences, and a row of weight 0 still takes its part of its problem's vote.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from .estimates import Estimate, Floats, Z, difference_interval, wilson


def jackknife(left_out: Floats, problems: int | None = None) -> Floats:
    """An interval's half-width, from a statistic without each problem in turn: [problems, ...].

    `problems` are those that it rests on, if some of the rows have no say in it.
    """
    left = np.ma.masked_invalid(left_out)
    n = left.count(0)
    margin = stdtrit((n if problems is None else problems) - 1, 0.975) * np.sqrt(
        np.ma.filled((n - 1) * left.var(0), np.nan)
    )
    return np.where(margin > 1e-9, margin, np.nan)  # that all gave the same says nothing of the next


def among(estimate: Estimate, tests: int) -> Estimate:
    """A pooled estimate with its interval widened, so that all of so many hold together (Bonferroni)."""
    value, low, high, n = estimate
    # One problem's interval comes from its own samples, and is a normal one.
    wider, usual = (stdtrit(n - 1 if n > 1 else np.inf, 1 - 0.025 / count) for count in (max(tests, 1), 1))
    factor = float(wider / usual)
    return Estimate(value, value - factor * (value - low), value + factor * (high - value), n)


def column_means(values: ArrayLike) -> pd.DataFrame:
    """An estimate for each column of [problems, columns]."""
    table = pd.DataFrame(np.asarray(values, float))
    mean, n = table.mean(), table.count()
    margin = jackknife(((table.sum() - table) / (n - 1)).to_numpy())
    return pd.DataFrame({"value": mean, "low": mean - margin, "high": mean + margin, "n": n})


class _Pool:
    def __init__(self, values: ArrayLike, problems: ArrayLike, weights: ArrayLike) -> None:
        self._kept = np.isfinite(numbers := _floats(values))
        codes = pd.factorize(np.asarray(problems, object)[self._kept])[0]
        self._weights = self._of_rows(weights) / np.bincount(codes)[codes]
        votes, sums = (np.bincount(codes, self._weights * part) for part in (1, numbers[self._kept]))
        votes, sums = votes[votes > 0], sums[votes > 0]
        self.n, self.value, self.margin, self.votes = len(votes), np.nan, np.nan, np.nan
        if self.n:
            self._weights /= votes.sum()
            self.value, self.votes = float(sums.sum() / votes.sum()), votes.sum() ** 2 / (votes**2).sum()
        if self.n > 1:
            self.margin = float(jackknife((sums.sum() - sums) / (votes.sum() - votes)))

    def _of_rows(self, given: ArrayLike) -> Floats:
        return np.broadcast_to(np.asarray(given, float), self._kept.shape)[self._kept]

    def variance(self, own: ArrayLike) -> float:
        """Of the pooled value, from those of independent rows."""
        return float((self._weights**2 * self._of_rows(own))[self._weights > 0].sum())

    def size(self, sizes: ArrayLike) -> float:
        """As many independent samples would be as precise, if there were no other problems."""
        with np.errstate(divide="ignore"):
            return float(np.divide(1, self.variance(1 / np.asarray(sizes, float))))


def pooled_mean(
    values: ArrayLike,
    problems: ArrayLike,
    weights: ArrayLike = 1,
    *,
    own: tuple[ArrayLike, ArrayLike] | None = None,
    within: tuple[float, float] = (-np.inf, np.inf),
) -> Estimate:
    """`own` are the ends of the rows' own intervals, and `within` the ends of what the mean can be."""
    pool = _Pool(values, problems, weights)
    below = above = pool.margin
    if own is not None and pool.n:
        below, above = (
            np.fmax(pool.margin, pool.variance(np.subtract(end, values) ** 2) ** 0.5) for end in own
        )
    low, high = np.clip([pool.value - below, pool.value + above], *within).tolist()
    return Estimate(pool.value, low, high, pool.n)


def pooled_rate(
    values: ArrayLike, problems: ArrayLike, weights: ArrayLike = 1, sizes: ArrayLike = 1
) -> Estimate:
    """Wilson's interval at the sample size that the spread between problems implies (Korn and Graubard).

    Each row is the share of so many samples: 1 for a single outcome, and infinite for an exact share.
    """
    pool = _Pool(values, problems, weights)
    if not pool.n:
        return Estimate()
    value, size = min(max(pool.value, 0.0), 1.0), pool.size(sizes)
    if pool.n > 1:  # no values from 0 to 1 spread more than one outcome a problem would
        size = np.fmax(np.minimum(size, value * (1 - value) * (Z / pool.margin) ** 2), pool.votes)
    low, high = wilson(value * size, size) if np.isfinite(size) else (np.nan, np.nan)
    return Estimate(value, float(low), float(high), pool.n)


def pooled_difference(
    first: ArrayLike, second: ArrayLike, problems: ArrayLike, sizes: tuple[ArrayLike, ArrayLike] = (1, 1)
) -> Estimate:
    """Of two rates, paired by row. For one problem it is Newcombe's interval."""
    sides = np.array([_floats(first), _floats(second)])
    sides[:, np.isnan(sides).any(0)] = np.nan
    gaps = _Pool(sides[0] - sides[1], problems, 1)
    if not gaps.n:
        return Estimate()
    counts = []
    for side, size in zip(sides, map(gaps.size, sizes), strict=True):
        size = min(size, gaps.n) if gaps.n > 1 and np.isnan(gaps.margin) else size
        counts += [min(_Pool(side, problems, 1).value, 1) * size, size]
    _, low, high = difference_interval(*counts)
    low, high = np.fmin(low, gaps.value - gaps.margin), np.fmax(high, gaps.value + gaps.margin)
    return Estimate(gaps.value, max(float(low), -1.0), min(float(high), 1.0), gaps.n)


def _floats(values: ArrayLike) -> Floats:
    return pd.Series(values).to_numpy(float, na_value=np.nan)
