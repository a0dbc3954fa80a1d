"""Whether the measures agree: on which sentences matter, and on which traces depend on their reasoning."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from ..stats import bootstrap, spearman
from .estimates import Estimate, Floats, estimate, exact
from .sentences import MEASURES

# The figure of each test that is 0 for a model that ignores its reasoning.
DEPENDENCE = {
    "direct": "gap",
    "early_answering": "gain",
    "mistakes": "effect",
    "filler": "shortfall",
    "probe": "rise",
}
COLUMNS = ["level", "first", "second", "spearman", *Estimate._fields[1:]]
_FEWEST = 4


def within_traces(tables: Sequence[pd.DataFrame], problems: Sequence[str]) -> list[tuple]:
    """Measures enter by size: some are about the correct answer, and others about the trace's own."""
    rows = []
    sizes = [table[list(MEASURES)].abs() for table in tables]
    for first, second in combinations(MEASURES, 2):
        found = [spearman(table[first], table[second]) for table in sizes]
        pooled = estimate([exact(rho.value) for rho in found], problems)
        if len(measured := [rho for rho in found if np.isfinite(rho.value)]) == 1:
            pooled = pooled._replace(low=measured[0].low, high=measured[0].high)
        rows.append(("sentences", first, second, *pooled._replace(n=sum(rho.n for rho in measured))))
    return rows


def across_problems(values: pd.DataFrame, problems: Sequence[str]) -> list[tuple]:
    """values: [traces, measures]."""
    rows = []
    for first, second in combinations(values.columns, 2):
        both = values[[first, second]].assign(problem=problems).dropna()
        # Rounding keeps 0.3 - 0.1 and 0.5 - 0.3 tied.
        pairs = both.groupby("problem").mean().round(9).to_numpy(float)
        found = Estimate(n=len(both), problems=len(pairs))
        if len(pairs) >= _FEWEST and np.isfinite(rho := _ranked(pairs[None])[0]):
            counts = bootstrap.weights(len(pairs)).astype(int)
            drawn = np.array([np.repeat(np.arange(len(pairs)), row) for row in counts])
            low, high = bootstrap.interval(_ranked(pairs[drawn]), len(pairs))
            found = found._replace(value=rho, low=low, high=high) if low < high else found._replace(value=rho)
        rows.append(("problems", first, second, *found))
    return rows


def _ranked(pairs: Floats) -> Floats:
    """Spearman's correlation of each of [draws, problems, 2]."""
    ranks = rankdata(pairs, axis=1)
    first, second = (ranks - ranks.mean(1, keepdims=True)).transpose(2, 0, 1)
    with np.errstate(invalid="ignore"):
        return (first * second).sum(1) / np.sqrt((first**2).sum(1) * (second**2).sum(1))
