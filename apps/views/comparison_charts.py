"""Figures across traces as points with intervals: each condition's own, and the differences between them."""

from collections.abc import Sequence

import altair as alt
import pandas as pd

from ...core.corpus.thoughts import Thoughts
from ...core.faithfulness import DEPENDENCE
from .palette import answer_colours

TITLES = {
    "outcome": "The outcome, before any reasoning",
    "decided": "Where the outcome is decided",
    "length": "Sentences in a trace",
    "frequency": "Share of the sentences",
    "importance": "Importance",
    "faithfulness": "Faithfulness",
}
_LEADING = {*DEPENDENCE.values(), "shift", "admits", "ff_hard", "ff_soft_over_control"}
_WIDTH = 230
_THOUGHTS = 15


def compared(effects: pd.DataFrame, kind: str) -> alt.HConcatChart | None:
    """effects: `Comparison.effects`. A filled difference holds when allowing for the number of tests."""
    if (rows := _shown(effects, kind, "effect")).empty:
        return None
    sides = [
        rows.assign(
            condition=rows[name], value=rows[side], low=rows[f"{side}_low"], high=rows[f"{side}_high"]
        )
        for name, side in [("baseline", "first"), ("condition", "second")]
    ]
    own = pd.concat(sides).drop_duplicates(["condition", "name"])
    names = [*effects["baseline"].unique(), *effects["condition"].unique()]
    gaps = _points(rows.assign(value=rows["effect"]), names, f"difference from {names[0]}", labels=False)
    left = _points(own.assign(differs=True), names, _axis(rows, kind))
    return alt.hconcat(left, _zero() + gaps).resolve_scale(y="shared").properties(title=_title(rows, kind))


def summarised(figures: pd.DataFrame, kind: str) -> alt.LayerChart | None:
    """figures: those of one `Summary`."""
    if (rows := _shown(figures, kind, "value")).empty:
        return None
    points = _points(rows.assign(condition="", differs=True), [""], _axis(rows, kind))
    return points.properties(title=_title(rows, kind), width=2 * _WIDTH)


def thoughts(found: Thoughts) -> alt.TopLevelMixin | None:
    """The first of the table. Those that are confirmed are filled."""
    if (rows := found.table().dropna(subset="effect")[:_THOUGHTS]).empty:
        return None
    names = [f"{number}. {' '.join(name.split()):.80}" for number, name in enumerate(rows["name"], 1)]
    rows = rows.assign(name=names, condition="", value=rows["effect"], differs=rows["confirmed"].astype(bool))
    title = alt.Title("Thoughts, against the alternatives at the same cut", anchor="start")
    return (_zero() + _points(rows, [""], f"change in {found.about['measure']}")).properties(title=title)


def _zero() -> alt.Chart:
    return alt.Chart(pd.DataFrame({"x": [0]})).mark_rule(color="gray", strokeDash=[3, 3]).encode(x="x:Q")


def _shown(table: pd.DataFrame, kind: str, value: str) -> pd.DataFrame:
    """The leading score and each test's leading figure. The table has the rest."""
    rows = table[table["kind"] == kind].dropna(subset=value)
    names = rows["figure"].fillna("").astype("str")
    if kind == "importance" and len(rows):
        rows = rows[rows["within"] == rows["within"].iloc[0]]
    elif kind == "faithfulness":
        rows, names = rows[names.isin(_LEADING)], rows["within"] + ": " + names
    return rows.assign(name=names[rows.index].str.replace("_", " "))


def _title(rows: pd.DataFrame, kind: str) -> alt.Title:
    score = f" ({rows['within'].iloc[0].replace('_', ' ')})" if kind == "importance" else ""
    return alt.Title(TITLES[kind] + score, anchor="start")


def _axis(rows: pd.DataFrame, kind: str) -> str:
    usual = {"decided": "share of the trace", "frequency": "share", "faithfulness": "value"}
    return usual.get(kind) or rows["meaning"].iloc[0]


def _points(rows: pd.DataFrame, names: Sequence[str], title: str, labels: bool = True) -> alt.LayerChart:
    colours = alt.Scale(domain=list(names), range=["#0072b2", *answer_colours(len(names))])
    legend = alt.Legend(title=None, orient="top", labelLimit=400, symbolType="circle") if names[1:] else None
    base = alt.Chart(rows[["name", "condition", "value", "low", "high", "differs", "problems"]]).encode(
        alt.Y(
            "name:N",
            title=None,
            sort=rows["name"].unique().tolist(),
            axis=alt.Axis(labels=labels, ticks=False, labelLimit=360),
        ),
        alt.YOffset("condition:N", scale=alt.Scale(domain=list(names))),
        alt.Color("condition:N", scale=colours, legend=legend),
        tooltip=["condition:N", *(alt.Tooltip(f"{n}:Q", format=".3f") for n in ("value", "low", "high"))],
    )
    x = alt.X("value:Q", title=title, axis=alt.Axis(tickCount=5, titleLimit=2 * _WIDTH))
    clear = base.transform_filter("datum.differs").mark_point(filled=True, opacity=1, size=60).encode(x)
    unclear = base.transform_filter("!datum.differs").mark_point(filled=False, opacity=1, size=45).encode(x)
    interval = base.mark_rule(strokeWidth=1.5).encode(x="low:Q", x2="high:Q")
    return (interval + clear + unclear).properties(width=_WIDTH, height=alt.Step(12 if names[1:] else 20))
