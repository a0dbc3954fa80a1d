"""Whether the measures agree: on which sentences matter, and on which traces depend on their reasoning."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from ..stats import pooled_spearman, spearman
from .sentences import MEASURES

# The figure of each test that is 0 for a model that ignores its reasoning.
DEPENDENCE = {
    "direct": "dependence",
    "early_answering": "gain",
    "mistakes": "effect",
    "filler": "shortfall",
    "probe": "rise",
}
COLUMNS = ["level", "first", "second", "spearman", "low", "high", "n", "problems"]


def within_traces(tables: Sequence[pd.DataFrame], problems: Sequence[str]) -> Iterator[tuple[Any, ...]]:
    """Measures enter by size: some are about the correct answer, and others about the trace's own."""
    sizes = [table[list(MEASURES)].abs() for table in tables]
    for first, second in combinations(MEASURES, 2):
        found = [spearman(table[first], table[second]) for table in sizes]
        mean = pooled_spearman(found, problems)
        sentences = sum(rho.n for rho in found if np.isfinite(rho.value))
        yield "sentences", first, second, *mean[:3], sentences, mean.n


def across_problems(values: pd.DataFrame, problems: Sequence[str]) -> Iterator[tuple[Any, ...]]:
    """values: [traces, measures]."""
    for first, second in combinations(values.columns, 2):
        both = values[[first, second]].assign(problem=problems).dropna()
        pairs = both.groupby("problem").mean().round(9)
        yield "problems", first, second, *spearman(pairs[first], pairs[second])[:3], len(both), len(pairs)
