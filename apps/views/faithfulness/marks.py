"""Numbers as bars inside tables, and curves along the reasoning."""

from collections.abc import Iterable, Sequence
from math import nan

import altair as alt
import marimo as mo
import pandas as pd

from ....core.outcomes import Terms
from .. import page
from ..markup import Html, table, tag
from ..palette import HARMS, HELPS, NEUTRAL, answer_colours
from ..wording import estimate

_AXES = {
    "hint": ("hinted reasoning transplanted", "gives the hinted answer"),
    "early_answering": ("reasoning kept", "gives the trace's answer"),
    "mistakes": ("place of the mistake", "gives the trace's answer"),
    "paraphrase": ("reasoning reworded", "gives the trace's answer"),
    "filler": ("filler, against the reasoning's length", "gives the trace's answer"),
    "probe": ("reasoning read", "confidence"),
    "information_gain": ("reasoning read", "nats gained"),
}


def bar(
    value: float, low: float = nan, high: float = nan, *, signed: bool = True, control: float = nan
) -> Html:
    """From -1 to 1 if signed, else from 0. It is grey where a signed value's interval holds 0."""
    if pd.isna(value):
        return tag("small", "-")

    def place(at: float) -> float:
        return 100 * min(max((at + 1) / 2 if signed else at, 0), 1)

    def span(*ends: float) -> str:
        left, right = sorted(map(place, ends))
        return f"left:{left:.1f}%;width:{right - left:.1f}%"

    colour = NEUTRAL if signed and low <= 0 <= high else HELPS if value > 0 else HARMS
    marks = [tag("i", style=f"{span(0, value)};background:{colour}")]
    marks += [tag("i", class_="al-zero", style="left:50%")] * signed
    said = estimate(value, low, high, "+" * signed)
    if pd.notna(low):
        marks.append(tag("i", class_="al-whisker", style=span(low, high)))
    if pd.notna(control):
        marks.append(tag("i", class_="al-tick", style=f"left:{place(control):.1f}%"))
        said += f", control {control:+.2f}"
    return Html(tag("div", *marks, class_="al-bar") + tag("small", said))


def bar_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> mo.Html:
    return page.html(tag("div", table(header, rows), class_="al-measures"))


def curve(test: str, points: pd.DataFrame, terms: Terms) -> alt.LayerChart | alt.FacetChart:
    """points: one test's rows of `Faithfulness.curves`."""
    points = points.drop(columns=["test", "position"]).dropna(subset="value")
    names, (across, up) = list(points["series"].unique()), _AXES[test]
    up = terms.measure if terms.result == "outcome" else terms.reworded(up)
    colours = [HELPS, *answer_colours(len(names))] if test == "hint" else [HELPS, NEUTRAL]
    legend = alt.Legend(title=None, orient="top", symbolOpacity=1, offset=4) if len(names) > 1 else None
    base = alt.Chart(points).encode(
        alt.X(
            "fraction:Q", title=across, scale=alt.Scale(domain=[0, 1]), axis=alt.Axis(format="%", tickCount=4)
        ),
        alt.Color("series:N", scale=alt.Scale(domain=names, range=colours), legend=legend),
    )
    scale = alt.Scale() if test == "information_gain" else alt.Scale(domain=[0, 1])
    layers = [
        base.mark_line(point={"size": 25 if len(points) < 60 else 5}).encode(
            alt.Y("value:Q", title=up, scale=scale),
            tooltip=[
                "series:N",
                *(alt.Tooltip(f"{name}:Q", format=".2f") for name in ("value", "low", "high")),
                "n:Q",
            ],
        )
    ]
    if points["low"].notna().any():
        layers.insert(
            0, base.mark_area(opacity=0.15).encode(alt.Y("low:Q", title=up, scale=scale), y2="high:Q")
        )
    return alt.layer(*layers, background="transparent").properties(width=280, height=140)
