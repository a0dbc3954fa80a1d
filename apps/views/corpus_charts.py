"""The paper's figures, from `Corpus` tables of one group."""

from collections.abc import Callable, Mapping
from typing import Any

import altair as alt
import pandas as pd

from .palette import HARMS, HELPS, NEUTRAL, category_scale

_SPACED = "replace(datum.label, /_/g, ' ')"


def frequency(table: pd.DataFrame) -> alt.LayerChart:
    return _bars(table, alt.X("share:Q", title="share of sentences", axis=alt.Axis(format="%"))).properties(
        width=600
    )


def positions(table: pd.DataFrame) -> alt.FacetChart:
    base = alt.Chart().encode(
        alt.X(
            "position:Q",
            title="position in the trace",
            axis=alt.Axis(format="%", values=[0, 0.5, 1]),
            scale=alt.Scale(domain=[0, 1]),
        ),
        _colour(table),
    )
    band = base.mark_area(opacity=0.25).encode(
        alt.Y("low:Q", title="share", axis=alt.Axis(format="%", tickCount=3)), y2="high:Q"
    )
    line = base.mark_line(point=True).encode(y="share:Q", tooltip=_tooltip("share"))
    facet = alt.Facet("category:N", title=None, sort=_order(table), header=alt.Header(labelExpr=_SPACED))
    return (
        alt.layer(band, line, data=table).properties(width=250, height=80).facet(facet, columns=4, spacing=12)
    )


def by_group(
    draw: Callable[[pd.DataFrame], Any], table: pd.DataFrame, captions: Mapping[str, str]
) -> alt.TopLevelMixin:
    several, charts = table["group"].nunique() > 1, []
    for label, rows in table.groupby("group"):
        title = list(filter(None, [several and label, captions.get(label)]))
        charts.append(draw(rows).properties(title=title) if title else draw(rows))
    return alt.vconcat(*charts) if several else charts[0]


def importance(table: pd.DataFrame) -> alt.FacetChart:
    table, title = leading(table, "value")
    return _by_score(_bars(table, _size("value", title)), table)


def by_correctness(table: pd.DataFrame) -> alt.FacetChart:
    table, title = leading(table, "value")
    table = table.assign(trace=table["correct"].map({True: "correct", False: "incorrect"}))
    colour = alt.Color(
        "trace:N", scale=alt.Scale(domain=["correct", "incorrect"], range=[HELPS, HARMS]), title=None
    )
    base = alt.Chart(table).encode(_category(table), colour, yOffset="trace:N", tooltip=_tooltip("value"))
    points = base.mark_point(filled=True, opacity=1, size=50).encode(_size("value", title))
    return _by_score(
        (base.mark_rule().encode(x="low:Q", x2="high:Q") + points).properties(height=alt.Step(13)),
        table,
    )


def controlled(table: pd.DataFrame) -> alt.FacetChart:
    table, title = leading(table, "adjusted")
    tooltip = [*_tooltip("adjusted"), alt.Tooltip("unadjusted:Q", title="raw size", format=".3f")]
    base = alt.Chart(table).encode(_category(table), _colour(table), tooltip=tooltip)
    points = base.mark_point(filled=True, opacity=1, size=60).encode(_size("adjusted", title))
    interval = base.mark_rule(strokeWidth=1.5).encode(x="low:Q", x2="high:Q")
    return _by_score((interval + points).properties(height=alt.Step(24)), table)


def leading(table: pd.DataFrame, value: str) -> tuple[pd.DataFrame, str]:
    """The excess in the value's place. Published scores have none."""
    if table["excess"].isna().any():
        return table, "size of the score, noise included"
    excess = {value: table["excess"], "low": table["excess_low"], "high": table["excess_high"]}
    return table.assign(**excess), "size of the score beyond noise"


def _bars(table: pd.DataFrame, x: alt.X) -> alt.LayerChart:
    base = alt.Chart(table).encode(_category(table), tooltip=_tooltip(x.shorthand.removesuffix(":Q")))
    interval = base.mark_rule(color=NEUTRAL, strokeWidth=2).encode(x="low:Q", x2="high:Q")
    return (base.mark_bar().encode(x, _colour(table)) + interval).properties(height=alt.Step(24))


def _by_score(chart: alt.LayerChart, table: pd.DataFrame) -> alt.FacetChart:
    header = alt.Header(labelExpr=_SPACED, labelFontSize=12)
    facet = alt.Facet("score:N", title=None, sort=table["score"].unique().tolist(), header=header)
    return chart.properties(width=290).facet(facet, columns=3).resolve_scale(x="independent")


def _size(field: str, title: str) -> alt.X:
    return alt.X(f"{field}:Q", title=title, axis=alt.Axis(tickCount=4))


def _order(table: pd.DataFrame) -> list[str]:
    return table["category"].unique().tolist()


def _category(table: pd.DataFrame) -> alt.Y:
    return alt.Y("category:N", title=None, sort=_order(table), axis=alt.Axis(labelExpr=_SPACED))


def _colour(table: pd.DataFrame) -> alt.Color:
    return alt.Color("category:N", scale=category_scale(_order(table)), legend=None)


def _tooltip(value: str) -> list[alt.Tooltip]:
    return [
        *(alt.Tooltip(f"{name}:Q", format=".3f") for name in (value, "low", "high")),
        alt.Tooltip("n:Q"),
        alt.Tooltip("problems:Q"),
    ]
