"""Each test along the reasoning: for one trace where it was measured, and for several on a common grid."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from .estimates import POOLED, Figure, Share, blend, exact, pooled, rate
from .figures import curve
from .records import Records

_GRID = np.linspace(0, 1, 11).round(1)
_SERIES = {
    "hint": {"transplant": "follows"},
    "early_answering": {"truncated": "same"},
    "mistakes": {"edited": "same", "original": "same"},
    "paraphrase": {"edited": "same", "original": "same"},
    "filler": {"filler": "same"},
}
_COLUMNS = ["test", "series", "position", "fraction", *POOLED[:-1]]


class _Curve(NamedTuple):
    test: str
    series: str  # the condition, or for the hint test the hint
    positions: list[int]
    points: dict[float, Figure]  # by fraction


def of_trace(records: Records) -> pd.DataFrame:
    rows = [
        (found.test, found.series, position, fraction, *pooled([figure], [""])[:-1])
        for found in _curves(records)
        for position, (fraction, figure) in zip(found.positions, found.points.items(), strict=True)
    ]
    return pd.DataFrame(rows, columns=_COLUMNS)


def of_traces(corpus: Sequence[Records]) -> pd.DataFrame:
    """Straight lines join a trace's points, and it counts only between its first and its last."""
    by_series: dict[tuple[str, str], list[tuple[_Curve, str]]] = {}
    for records in corpus:
        for found in _curves(records):
            by_series.setdefault(found[:2], []).append((found, records.study.manifest.question))
    rows = [
        (*key, None, at, *pooled([_between(c.points, at) for c, _ in members], [p for _, p in members])[:-1])
        for key, members in by_series.items()
        for at in _GRID
    ]
    return pd.DataFrame(rows, columns=_COLUMNS).dropna(subset="value", ignore_index=True)


def _curves(records: Records) -> Iterator[_Curve]:
    for test, conditions in _SERIES.items():
        for condition, column in conditions.items():
            trials = records.trials(test, condition)
            for series in trials["hint" if test == "hint" else "condition"].unique():
                rows = records.trials(test, condition, series) if test == "hint" else trials
                points = {fraction: rate(mean) for fraction, mean in curve(rows, column).items()}
                yield _Curve(test, series, sorted(set(rows["position"])), points)
    for test, series in [("probe", "confidence"), ("information_gain", "gained")]:
        if len(log_p := records.probes(test)["log_prob"]):
            values = np.exp(log_p) if test == "probe" else log_p - log_p.iloc[0]
            within = (0, 1) if test == "probe" else ()
            points = {cut / (len(values) - 1): exact(value, *within) for cut, value in values.items()}
            yield _Curve(test, series, list(values.index), points)


def _between(points: dict[float, Figure], at: float) -> Figure:
    fractions, figures = list(points), list(points.values())
    kind, means = figures[0].kind, [figure.parts[0] for figure in figures]
    if not fractions[0] - 1e-9 <= at <= fractions[-1] + 1e-9:
        return Figure(kind, (Share(),))
    place = float(np.interp(at, fractions, range(len(fractions))))
    if kind == "value":
        return exact(np.interp(at, fractions, [mean.value for mean in means]), *figures[0].within)
    return rate(blend(means, np.maximum(1 - np.abs(np.arange(len(means)) - place), 0).round(9)))
