"""The white-box figures, from `Internals` tables."""

import math
from collections.abc import Sequence
from typing import Any

import altair as alt
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..palette import HARMS, HELPS, NEUTRAL

MOST_SIDE = 200  # cells along a matrix's side: more would be under two pixels each
_SIZE = 400
_BLUES = ["#f2f6fa", "#9cc3e4", HELPS, "#0b2f52"]
_DIVERGING = [HARMS, "#f2f2f2", HELPS]

Layered = alt.LayerChart | alt.FacetChart  # what alt.layer returns


def _tooltip(table: pd.DataFrame, value: str, *others: str) -> list[Any]:
    measured = table.filter([value, f"{value}_low", f"{value}_high"]).dropna(axis=1, how="all")
    numbers = [alt.Tooltip(f"{name}:Q", format=".3~g") for name in measured]
    return [*(f"{name}:N" for name in others), *numbers]


def _symmetric(values: Any) -> alt.Scale:
    most = float(np.nanmax(np.abs(values), initial=1e-9))
    return alt.Scale(domain=[-most, 0, most], range=_DIVERGING, interpolate="rgb")


def head_map(table: pd.DataFrame, value: str) -> alt.Chart:
    """Layers across and heads down. Receivers are outlined; a head without a value is left blank."""
    # One problem has no intervals, and mo.ui.altair_chart garbles the columns after one that is all null.
    table = table.dropna(subset=value).dropna(axis=1, how="all")
    signed = value == "recovery"
    chart = alt.Chart(table, background="transparent").mark_rect(strokeWidth=1.5)
    chart = chart.encode(
        alt.X("layer:O", axis=alt.Axis(labelAngle=0, labelOverlap=True, labelSeparation=4)),
        alt.Y("head:O", axis=alt.Axis(labelOverlap=True)),
        alt.Color(f"{value}:Q", scale=_symmetric(table[value]) if signed else alt.Scale(range=_BLUES)),
        tooltip=_tooltip(table, value, "layer", "head", "n"),
    )
    if "receiver" in table:
        outline = alt.when(alt.datum.receiver).then(alt.value(HARMS)).otherwise(alt.value(None))
        chart = chart.encode(stroke=outline, order="receiver:O")
    return chart.properties(width=_SIZE + 40, height=min(_SIZE, 26 * table["head"].nunique()))


def binned(matrix: NDArray[np.floating]) -> tuple[NDArray[np.floating], int]:
    """Means of the measured cells in square blocks, and how many sentences a block spans."""
    step = math.ceil(len(matrix) / MOST_SIDE)
    side = math.ceil(len(matrix) / step)
    padded = np.pad(matrix, (0, side * step - len(matrix)), constant_values=np.nan)
    blocks = np.ma.masked_invalid(padded).reshape(side, step, side, step)
    return blocks.mean((1, 3)).filled(np.nan), step


def sentence_matrix(
    matrix: NDArray[np.floating], texts: Sequence[str], value: str, rows: str, columns: str
) -> alt.Chart:
    """matrix: [later sentence, earlier sentence]. Attention is on a log scale; any other value is signed."""
    signed = value != "attention"
    cells, step = binned(np.where(np.tri(len(matrix), dtype=bool), matrix, np.nan))
    # A list per row, which the browser unfolds: a record per cell would pass Altair's and marimo's limits.
    records = [
        {"i": i * step, "j": (kept * step).tolist(), value: [float(f"{cell:.3g}") for cell in row[kept]]}
        for i, row in enumerate(cells)
        for kept in [np.flatnonzero(np.isfinite(row) if signed else row > 0)]
    ]
    labels = alt.InlineData([{"at": at, "text": _label(at, text)} for at, text in enumerate(texts)])
    places = alt.Scale(domain=list(range(0, len(matrix), step)))
    ticks = places.domain[:: math.ceil(len(cells) / 20)]
    return (
        alt.Chart(alt.InlineData(records), background="transparent", width=_SIZE, height=_SIZE)
        .transform_flatten(["j", value])
        .transform_lookup("i", from_=alt.LookupData(labels, "at", ["text"]), as_=[rows])
        .transform_lookup("j", from_=alt.LookupData(labels, "at", ["text"]), as_=[columns])
        .mark_rect()
        .encode(
            alt.X("j:O", title=columns, scale=places, axis=alt.Axis(labelAngle=0, values=ticks)),
            alt.Y("i:O", title=rows, scale=places, axis=alt.Axis(values=ticks)),
            alt.Color(
                f"{value}:Q",
                scale=_symmetric(cells) if signed else alt.Scale(type="log", range=_BLUES),
                legend=alt.Legend(format=".2~g"),
            ),
            tooltip=[f"{rows}:N", f"{columns}:N", alt.Tooltip(f"{value}:Q", format=".3~g")],
        )
    )


def _label(index: int, text: str) -> str:
    return f"{index}: “{text[:120]}{'…' * (len(text) > 120)}”"


def along_trace(table: pd.DataFrame, value: str, title: str, others: Sequence[str] = ()) -> Layered:
    """`value` with its interval against the sentence's number, beside the columns `others`."""
    names = [value, *others]
    table = table.drop(columns="text").assign(sentence=[_label(*pair) for pair in enumerate(table["text"])])
    x = alt.X(
        "index:Q",
        title="sentence",
        axis=alt.Axis(tickMinStep=1, format="d"),
        scale=alt.Scale(domain=[0, len(table) - 1], nice=False),
    )
    # The interval of a mean of two cells would flatten everything else.
    least, most = table[names].min(axis=None), table[names].max(axis=None)
    margin = 0.35 * (most - least)
    y = alt.Scale(domain=[least - margin if least < 0 else 0, most + margin], nice=False)
    base = alt.Chart(table).encode(x)
    band = base.mark_area(opacity=0.15, color=HELPS, clip=True).encode(
        alt.Y(f"{value}_low:Q", title=title, scale=y), y2=f"{value}_high:Q"
    )
    colour = alt.Scale(domain=names, range=[HELPS, NEUTRAL, HARMS][: len(names)])
    lines = (
        base.transform_fold([*names], as_=["series", "shown"])
        .mark_line(point={"size": 30 if len(table) < 60 else 5}, strokeWidth=2 if len(table) < 60 else 1)
        .encode(
            alt.Y("shown:Q", scale=y),
            alt.Color(
                "series:N", scale=colour, legend=alt.Legend(title=None, orient="top") if others else None
            ),
            tooltip=_tooltip(table, value, "sentence", f"{value}_n"),
        )
    )
    return alt.layer(band, lines, background="transparent").properties(width=_SIZE + 60, height=260)


def by_layer(table: pd.DataFrame, own: str, control: str, title: str) -> Layered:
    """One experiment of `layer_ablation`."""

    def side(column: str, name: str, n: str) -> pd.DataFrame:
        part = table[["layer", column, f"{column}_low", f"{column}_high", n]]
        return part.set_axis(["layer", "value", "value_low", "value_high", "n"], axis=1).assign(span=name)

    control_n = "control_n" if control == "control" else "control_flips_n"
    both = pd.concat([side(own, "ablated", "n"), side(control, "control", control_n)])
    base = alt.Chart(both).encode(
        alt.X(
            "layer:Q",
            title="ablated at the input of layer",
            axis=alt.Axis(tickMinStep=1, format="d"),
            scale=alt.Scale(nice=False),
        ),
        alt.Color(
            "span:N",
            scale=alt.Scale(domain=["ablated", "control"], range=[HELPS, NEUTRAL]),
            legend=alt.Legend(title=None, orient="top", symbolOpacity=1),
        ),
    )
    band = base.mark_area(opacity=0.15).encode(alt.Y("value_low:Q", title=title), y2="value_high:Q")
    line = base.mark_line(point=True).encode(
        y="value:Q", tooltip=_tooltip(both, "value", "span", "layer", "n")
    )
    return alt.layer(band, line, background="transparent").properties(width=_SIZE + 60, height=220)


def agreement(table: pd.DataFrame) -> Layered:
    table = table.dropna(subset="spearman")
    base = alt.Chart(table.assign(pair=table["first"] + " and " + table["second"])).encode(
        alt.Y("pair:N", title=None, sort=None), tooltip=_tooltip(table, "spearman", "pair", "n")
    )
    x = alt.X("spearman:Q", title="Spearman's correlation", scale=alt.Scale(domain=[-1, 1]))
    return alt.layer(
        base.mark_point(filled=True, opacity=1, size=60, color=HELPS).encode(x),
        base.mark_rule(color=HELPS, strokeWidth=1.5).encode(x="spearman_low:Q", x2="spearman_high:Q"),
        alt.Chart(pd.DataFrame({"zero": [0]})).mark_rule(color=NEUTRAL).encode(x="zero:Q"),
        background="transparent",
    ).properties(width=_SIZE - 60, height=alt.Step(26))
