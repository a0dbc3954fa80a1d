"""A test's figures for one trace, in a form that can be pooled over traces.

An area's interval is Wilson's at its effective sample size. That of `dependence` is conservative, as for any
distance.
"""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..outcomes import UNANSWERED, rests_on_cut_off
from ..stats import Estimate, Pooled, left_out, pooled_difference, pooled_mean, pooled_rate

POOLED = ["value", "low", "high", "n", "problems", *UNANSWERED, "rests_on_cut_off"]


class Share(NamedTuple):
    value: float = np.nan
    n: int = 0  # the samples behind it
    size: float = 0.0  # as many independent samples would be as precise
    weight: float = 1.0  # beside other traces. A conditional rate weighs as much as its condition is likely
    cut_off: float = np.nan  # of those samples
    empty: float = np.nan


class Figure(NamedTuple):
    """rate: one part. difference: the first less the second. normalised: Chen's F, p and q / (options - 2).

    A `value` is the first part's, with an interval of its own or else exact for its trace.
    """

    kind: Literal["rate", "difference", "normalised", "value"]
    parts: tuple[Share, ...]
    own: tuple[float, float] = (np.nan, np.nan)
    within: tuple[float, float] = (-np.inf, np.inf)  # what it can be


def share(trials: pd.DataFrame, hits: str | pd.Series, weight: float = 1.0) -> Share:
    """`hits` is a column, or its name. Its nulls are left out."""
    values = (trials[hits] if isinstance(hits, str) else hits).to_numpy(float, na_value=np.nan)
    if not (weight and (n := int((known := ~np.isnan(values)).sum()))):
        return Share()
    return Share(
        values[known].mean(), n, n, weight, *(trials[name].to_numpy()[known].mean() for name in UNANSWERED)
    )


def blend(shares: Sequence[Share], weights: ArrayLike) -> Share:
    """Of independent proportions."""
    rows, weights = np.array(shares, float).reshape(-1, len(Share._fields)), np.asarray(weights, float)
    if not (kept := (rows[:, 1] > 0) & (weights > 0)).any():
        return Share()
    (values, counts, sizes, _, cut_off, empty), parts = rows[kept].T, weights[kept] / weights[kept].sum()
    return Share(
        np.clip(parts @ values, 0, 1),
        int(counts.sum()),
        1 / (parts**2 / sizes).sum(),
        1,
        parts @ cut_off,
        parts @ empty,
    )


def rate(found: Share) -> Figure:
    return Figure("rate", (found,))


def difference(first: Share, second: Share) -> Figure:
    return Figure("difference", (first, second) if first.n and second.n else (Share(), Share()))


def exact(value: float, least: float = -np.inf, most: float = np.inf) -> Figure:
    found = Share(float(value), 1, np.inf) if np.isfinite(value) else Share()
    return Figure("value", (found,), within=(least, most))


def pooled(figures: Sequence[Figure], problems: Sequence[str]) -> tuple[Any, ...]:
    """The columns `POOLED` of one figure of several traces, given the problem of each."""
    kept = [place for place, figure in enumerate(figures) if figure.parts[-1].n]
    if not kept:
        return np.nan, np.nan, np.nan, 0, 0, np.nan, np.nan, False
    kind, among = figures[0].kind, [problems[place] for place in kept]
    # Each is [parts, traces].
    values, counts, sizes, weights, *shares = np.array([figures[place].parts for place in kept], float).T
    if kind == "value":
        lows, highs = np.array([figures[place].own for place in kept]).T
        found = pooled_mean(values[0], among, own=(lows, highs), within=figures[kept[0]].within)
    elif kind == "difference":
        found = pooled_difference(values[0], values[1], among, (sizes[0], sizes[1]))
    else:
        rates = [pooled_rate(part, among, *rest) for part, *rest in zip(values, weights, sizes, strict=True)]
        found = rates[0] if kind == "rate" else _normalised(*rates)
    cut_off, empty = (np.array([pooled_mean(part, among).value for part in each]) for each in shares)
    marked = len(values) == 2 and bool(rests_on_cut_off(found.low, found.high, (cut_off + empty).max()))
    return *found[:3], int(counts[0].sum()), len(set(among)), cut_off.mean(), empty.mean(), marked


def for_pairing(figures: Sequence[Figure], problems: Sequence[str]) -> Pooled:
    """The same figure, as it is set against that of another condition. All of `figures` are measured."""
    whole, as_one = pooled(figures, problems), pooled(figures, [""] * len(figures))
    values, _, _, weights, *_ = np.array([figure.parts for figure in figures], float).T
    first, *others = (left_out(part, problems, own) for part, own in zip(values, weights, strict=True))
    if figures[0].kind == "difference":
        first -= others[0]
    elif figures[0].kind == "normalised":
        p, q = others
        first = first.reindex(q.index).fillna(pooled_mean(values[0], problems, weights[0]).value)
        first = (first / (1 - q / p)).clip(upper=1).where(q < p)
    return Pooled(Estimate(*whole[:3])._replace(n=whole[4]), first, Estimate(*as_one[:3]))


def _normalised(admits: Estimate, p: Estimate, q: Estimate) -> Estimate:
    """The score rises with F and q, and falls with p."""
    with np.errstate(divide="ignore", invalid="ignore"):
        alpha = 1 - np.array(q[:3]) / np.array([p.value, p.high, p.low])
        scores = np.where(alpha > 1e-12, np.minimum(np.array(admits[:3]) / alpha, 1), np.nan)
    return Estimate(*np.nan_to_num(scores, nan=1.0)) if np.isfinite(scores[0]) else Estimate()
