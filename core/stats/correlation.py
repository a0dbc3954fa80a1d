"""Correlations, with 95% intervals on Fisher's scale."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .estimates import Estimate, Floats, Z
from .pooling import jackknife, pooled_mean

_FEWEST = 4


def spearman(first: pd.Series, second: pd.Series) -> Estimate:
    """Of independent pairs, with Bonett and Wright's interval."""
    # Rounding keeps 0.3 - 0.1 and 0.5 - 0.3 tied.
    pairs = pd.concat([first, second], axis=1).dropna().astype(np.float32).rank().to_numpy()
    if (n := len(pairs)) < _FEWEST:
        return Estimate(n=n)
    rho = _pearson(*pairs.T)
    return _around(rho, Z * np.sqrt((1 + rho**2 / 2) / (n - 3)), n)


def pooled_spearman(within_traces: Sequence[Estimate], problems: ArrayLike) -> Estimate:
    values, lows, highs, _ = np.array(within_traces).T
    return pooled_mean(values, problems, own=(lows, highs), within=(-1, 1))


def pooled_pearson(first: Floats, second: Floats, problems: ArrayLike) -> Estimate:
    """Within one problem, the pairs are taken as independent."""
    r, (codes, names) = _pearson(first, second), pd.factorize(np.asarray(problems, object))
    if len(names) < 2:
        return _around(r, Z / np.sqrt(len(first) - 3) if len(first) >= _FEWEST else np.nan, len(names))
    left_out = [_pearson(first[codes != code], second[codes != code]) for code in range(len(names))]
    return _around(r, float(jackknife(_fisher(left_out))), len(names))


def split_half(first: pd.DataFrame, second: pd.DataFrame) -> Estimate:
    """Pearson's r between the column means of two [problems, columns] tables."""

    def between(one: pd.DataFrame, other: pd.DataFrame) -> float:
        return _pearson(one.mean().to_numpy(), other.mean().to_numpy())

    halves = [(first, second), (second, first)]
    left_out = [between(half.drop(problem), other) for half, other in halves for problem in half.index]
    margin = float(jackknife(_fisher(left_out))) if min(len(first), len(second)) > 1 else np.nan
    return _around(between(first, second), margin, len(left_out))


def _pearson(first: Floats, second: Floats) -> float:
    both = np.isfinite(first) & np.isfinite(second)
    first, second = first[both], second[both]
    if len(first) < 3 or np.ptp(first) == 0 or np.ptp(second) == 0:
        return np.nan
    return float(np.corrcoef(first, second)[0, 1])


def _fisher(r: ArrayLike) -> Floats:
    return np.arctanh(np.where(np.abs(r) < 1 - 1e-9, r, np.nan))


def _around(r: float, margin: float, n: int) -> Estimate:
    return Estimate(r, float(np.tanh(_fisher(r) - margin)), float(np.tanh(_fisher(r) + margin)), n)
