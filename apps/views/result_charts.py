"""Charts of results that the pages show as tables: interventions, unlearning, dependence and confusion."""

from textwrap import shorten

import altair as alt
import pandas as pd

from ...core.faithfulness import DEPENDENCE, Faithfulness
from ...core.interventions import Interventions, doing
from ...core.labels import Audit
from ...core.stats import written
from ...core.unlearning import Unlearning
from .faithfulness.wording import TITLES
from .interventions import ARMS
from .palette import HARMS, HELPS, NEUTRAL

_WIDTH = 360
_ARM_COLOURS = alt.Scale(domain=[label for label, _ in ARMS.values()], range=[NEUTRAL, HELPS, "#e69f00"])
_LEGEND = alt.Legend(title=None, orient="top", symbolOpacity=1)


def arms(found: Interventions) -> alt.LayerChart | None:
    """The outcome under each intervention, beside its baseline and its control."""
    rows, measure = [], ""
    for number, (row, own) in enumerate(found.by_summary(), 1):
        last, measure = own["sentence"].max(), found.terms(own["study"].iloc[0]).measure
        where = "the start" if last < 0 else f"sentence {last}" if row["sentences"] == 1 else row["chosen"]
        name = f"{number}. {doing(row | {'what': shorten(row['what'], 40, placeholder='…')}, where)}"
        rows += _arm_rows(row, name=name)
    if not rows:
        return None
    base = alt.Chart(pd.DataFrame(rows)).encode(
        alt.Y("name:N", title=None, sort=None, axis=alt.Axis(labelLimit=340)),
        alt.YOffset("arm:N", sort=None),
        alt.Color("arm:N", scale=_ARM_COLOURS, legend=_LEGEND),
        tooltip=["arm:N", "estimate:N", "n:Q"],
    )
    x = alt.X("value:Q", title=measure, scale=alt.Scale(domain=[0, 1]))
    return _with_interval(base, x).properties(width=_WIDTH, height=alt.Step(14))


def arms_along(found: Interventions) -> alt.FacetChart | None:
    """The same by sentence, where one study has an intervention at several: a transplant's curve."""
    effects = found.effects()
    effects = effects[effects.groupby(["study", "intervention"])["sentence"].transform("size") > 1]
    rows = [
        arm
        for row in effects.to_dict("records")
        for arm in _arm_rows(
            row,
            sentence=row["sentence"],
            name=f"{row['study']}: {doing(row, 'each sentence')}",
        )
    ]
    if not rows:
        return None
    base = alt.Chart().encode(
        alt.X("sentence:Q", axis=alt.Axis(tickMinStep=1, format="d")),
        alt.Color("arm:N", scale=_ARM_COLOURS, legend=_LEGEND),
    )
    y = alt.Y("value:Q", title=found.terms(effects["study"].iloc[0]).measure, scale=alt.Scale(domain=[0, 1]))
    band = base.mark_area(opacity=0.12).encode(y="low:Q", y2="high:Q")
    line = base.mark_line(point=True).encode(y, tooltip=["arm:N", "sentence:Q", "estimate:N", "n:Q"])
    layers = alt.layer(band, line, data=pd.DataFrame(rows)).properties(width=_WIDTH, height=140)
    return layers.facet(alt.Facet("name:N", title=None), columns=1)


def _arm_rows(row: dict, **names: object) -> list[dict[str, object]]:
    return [
        {**names, "arm": label, "n": row[f"{column}_n"]}
        | _estimate(row[column], row[f"{column}_low"], row[f"{column}_high"], "")
        for label, column in ARMS.values()
        if pd.notna(row[column])
    ]


def dependence(found: Faithfulness) -> alt.LayerChart | None:
    """Each test's leading figure, which is 0 for a model that ignores its reasoning."""
    rows = [
        {"test": TITLES[row.test], "meaning": row.meaning, "n": row.n}
        | _estimate(row.value, row.low, row.high)
        for row in found.figures().dropna(subset="value").itertuples()
        if DEPENDENCE.get(row.test) == row.figure
    ]
    if not rows:
        return None
    base = alt.Chart(pd.DataFrame(rows)).encode(
        alt.Y("test:N", title=None, sort=None, axis=alt.Axis(labelLimit=240)),
        color=alt.value(HELPS),
        tooltip=["meaning:N", "estimate:N", "n:Q"],
    )
    x = alt.X("value:Q", title="dependence on the reasoning", scale=alt.Scale(domain=[-1, 1]))
    return _with_interval(base, x).properties(width=_WIDTH, height=alt.Step(26))


def unlearned(found: Unlearning) -> alt.FacetChart | None:
    """What erasing each step does to the direct answer, beside what erasing an unrelated sentence does."""
    steps = found.sentences().dropna(subset="ff_soft")
    if steps.empty:
        return None
    kinds = {"flips the answer": HARMS, "does not flip it": HELPS, "an unrelated sentence": NEUTRAL}
    flips, keeps, unrelated = kinds
    steps = steps.assign(
        kind=steps["flipped"].fillna(False).map({True: flips, False: keeps}), control=unrelated
    )
    base = alt.Chart().encode(alt.X("index:O", title="sentence", axis=alt.Axis(labelAngle=0)))
    colours = alt.Scale(domain=list(kinds), range=list(kinds.values()))
    bars = base.mark_bar().encode(
        alt.Y("ff_soft:Q", title="FF-SOFT"),
        alt.Color("kind:N", scale=colours, legend=_LEGEND),
        tooltip=["text:N", alt.Tooltip("ff_soft:Q", format=".3f")],
    )
    ticks = base.mark_tick(thickness=2, opacity=1).encode(
        y="control_ff_soft:Q", color=alt.Color("control:N", scale=colours)
    )
    columns = ["study", "index", "text", "ff_soft", "control_ff_soft", "kind", "control"]
    layers = alt.layer(bars, ticks, data=steps[columns]).properties(width=_WIDTH, height=140)
    return layers.facet(alt.Facet("study:N", title=None), columns=2).resolve_scale(x="independent")


def confusion(audit: Audit) -> alt.LayerChart | None:
    if (cells := audit.confusion).empty:
        return None
    first, second = audit.summary[["first", "second"]].iloc[0]
    order, spaced = cells["first"].unique().tolist(), "replace(datum.label, /_/g, ' ')"
    base = alt.Chart(cells).encode(
        alt.X("second:N", sort=order, title=second, axis=alt.Axis(labelExpr=spaced, labelAngle=-40)),
        alt.Y("first:N", sort=order, title=first, axis=alt.Axis(labelExpr=spaced)),
    )
    # Opaque, so that the figures have their own ground in a dark notebook too.
    scale = alt.Scale(type="sqrt", range=["#f2f6fa", "#6aaad9"])
    shades = base.mark_rect().encode(alt.Color("count:Q", scale=scale, legend=None))
    counts = base.transform_filter("datum.count > 0").mark_text(color="black").encode(text="count:Q")
    return (shades + counts).properties(width=alt.Step(34), height=alt.Step(34))


def _estimate(value: float, low: float, high: float, sign: str = "+") -> dict[str, object]:
    return {"value": value, "low": low, "high": high, "estimate": written(value, low, high, sign)}


def _with_interval(base: alt.Chart, x: alt.X) -> alt.LayerChart:
    points = base.mark_point(filled=True, opacity=1, size=60).encode(x)
    return points + base.mark_rule(strokeWidth=1.5).encode(x="low:Q", x2="high:Q")
