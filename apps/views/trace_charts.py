"""The charts along a trace. Their data arrives by name, so a slider need not rebuild them."""

from functools import cache
from typing import Any

import altair as alt

from .palette import HARMS, HELPS, NEUTRAL

_AXIS_WIDTH = 44  # the same for every chart, so that sentences line up


def specs(unit: str = "sentence") -> dict[str, Any]:
    return _specs(unit)  # so that the default and its name share one entry


@cache
def _specs(unit: str) -> dict[str, Any]:
    charts = {
        "curve": (_curve(unit), 130),
        "importance": (_importance(unit), 130),
        "answers": (_answers(unit), 80),
    }
    return {name: _finished(*each) for name, each in charts.items()}


def _x(field: str, title: str | None = None) -> alt.X:
    scale = alt.Scale(domain=alt.ExprRef("[-0.5, sentences - 0.5]"), nice=False)
    whole = "datum.value % 1 ? '' : datum.value"  # a trace of two turns gets ticks between them
    return alt.X(
        f"{field}:Q", scale=scale, title=title, axis=alt.Axis(tickMinStep=1, labelExpr=whole, grid=False)
    )


def _y_axis(**options: Any) -> alt.Axis:
    return alt.Axis(
        minExtent=_AXIS_WIDTH, maxExtent=_AXIS_WIDTH, tickCount=4, domain=False, ticks=False, **options
    )


def _columns(tooltip: list[alt.Tooltip]) -> alt.Chart:
    """One unseen column per sentence, to click and to hover over."""
    return (
        alt.Chart(alt.NamedData("scores"))
        .transform_calculate(left="datum.index - 0.5", right="datum.index + 0.5")
        .mark_rect(opacity=0, cursor="pointer", aria=False)
        .encode(_x("left"), x2="right:Q", tooltip=tooltip)
    )


def importance_marks(
    scores: Any, y_title: list[str] | None = None, x_title: str | None = None
) -> alt.LayerChart:
    """Needs the parameters `signed`, `extent` and `sentences`."""
    base = alt.Chart(scores).transform_filter("isValid(datum.value)")
    y = alt.Y("value:Q", title=y_title, axis=_y_axis(), scale=alt.Scale(domain=alt.ExprRef("extent")))
    floor = (
        base.transform_filter("isValid(datum.floor) && !datum.faint")
        .transform_calculate(
            left="datum.index - 0.5", right="datum.index + 0.5", bottom="signed ? -datum.floor : 0"
        )
        .mark_rect(color=NEUTRAL, opacity=0.16, aria=False)
        .encode(_x("left", x_title), alt.Y("floor:Q"), x2="right:Q", y2="bottom:Q")
    )
    colour = (
        "datum.state === 'beyond noise' || datum.state === 'published' ? (datum.value < "
        f"0 ? '{HARMS}' : '{HELPS}') : '{NEUTRAL}'"
    )
    coloured = base.transform_calculate(
        colour=colour,
        inside=f"test(/^(not enough|rests on)/, datum.state) ? 'transparent' : ({colour})",
        start="isValid(datum.low) ? datum.low : datum.value",
        end="isValid(datum.high) ? datum.high : datum.value",
        size="(datum.anchor ? 110 : 42) * clamp(45 / sentences, datum.anchor ? 0.7 : 0.25, 1)",
        shape="datum.anchor ? 'diamond' : 'circle'",
    )
    stroke = alt.Stroke("colour:N", scale=None)
    zero = alt.Chart(alt.InlineData([{"value": 0}])).mark_rule(color=NEUTRAL, aria=False).encode(y)
    intervals = coloured.mark_rule(opacity=alt.ExprRef("datum.faint ? 0.08 : 0.6"), aria=False).encode(
        _x("index", x_title), alt.Y("start:Q"), stroke, y2="end:Q"
    )
    points = coloured.mark_point(opacity=alt.ExprRef("datum.faint ? 0.25 : 1"), strokeWidth=1.2).encode(
        _x("index", x_title),
        y,
        stroke,
        alt.Fill("inside:N", scale=None),
        alt.Size("size:Q", scale=None),
        alt.Shape("shape:N", scale=None),
    )
    return zero + floor + intervals + points


def _importance(unit: str) -> alt.LayerChart:
    tooltip = [
        alt.Tooltip("index:Q", title=unit),
        alt.Tooltip("label:N", title="score"),
        alt.Tooltip("state:N", title="reading"),
    ]
    return (importance_marks(alt.NamedData("scores")) + _columns(tooltip)).add_params(
        alt.param("signed", value=True), alt.param("extent", value=[-1, 1])
    )


def _share(field: str, title: list[str] | None) -> alt.Y:
    """Needs the parameter `graded`."""
    label = "graded ? format(datum.value, '.1f') : format(datum.value, '.0%')"
    axis = _y_axis(labelExpr=label, values=[0, 0.5, 1])
    return alt.Y(f"{field}:Q", title=title, scale=alt.Scale(domain=[0, 1]), axis=axis)


def curve_marks(
    cuts: Any, steps: Any, y_title: list[str] | None = None, x_title: str | None = None
) -> alt.LayerChart:
    """The rows are `curve_data.curve`'s. Needs the parameters `graded` and `sentences`."""
    base = alt.Chart(cuts).encode(_x("x", x_title))
    even, uneven = base.transform_filter("!datum.uneven"), base.transform_filter("datum.uneven")
    band = even.mark_area(color=HELPS, opacity=0.16, aria=False).encode(_share("low", y_title), y2="high:Q")
    whiskers = uneven.mark_rule(color=HELPS, opacity=0.4, aria=False).encode(y="low:Q", y2="high:Q")
    lost = base.mark_line(color=NEUTRAL, strokeDash=[3, 3], strokeWidth=1, aria=False).encode(y="lost:Q")
    line = base.mark_line(color=HELPS, strokeWidth=1.8, aria=False).encode(_share("line", y_title))
    dots = (
        base.transform_filter("datum.size > 0")
        .mark_circle(color=HELPS, opacity=0.45)
        .encode(_share("rate", y_title), alt.Size("size:Q", scale=None))
    )
    moved = alt.Chart(steps).transform_calculate(
        left="datum.index - 0.5",
        right="datum.index + 0.5",
        middle="(datum.before + datum.after) / 2",
        colour=f"!datum.anchor ? '{NEUTRAL}' : datum.after < datum.before ? '{HARMS}' : '{HELPS}'",
        inside="datum.anchor ? datum.colour : 'transparent'",
    )
    stroke = alt.Stroke("colour:N", scale=None)
    jumps = moved.mark_rule(strokeWidth=3, strokeCap="round", aria=False).encode(
        _x("left", x_title), alt.Y("before:Q"), stroke, x2="right:Q", y2="after:Q"
    )
    diamonds = moved.mark_point(shape="diamond", size=130, opacity=1).encode(
        _x("index", x_title), _share("middle", y_title), stroke, alt.Fill("inside:N", scale=None)
    )
    return band + whiskers + lost + line + dots + jumps + diamonds


def _curve(unit: str) -> alt.LayerChart:
    tooltip = [alt.Tooltip("index:Q", title=unit), alt.Tooltip("before:N"), alt.Tooltip("after:N")]
    return curve_marks(alt.NamedData("cuts"), alt.NamedData("steps")) + _columns(tooltip)


def mix_marks(
    rows: Any, fill: alt.Fill, y_title: list[str] | None = None, x_title: str | None = None
) -> alt.Chart:
    """The rows are `curve_data.mix`'s."""
    axis = _y_axis(format="%", values=[0, 0.5, 1])
    y = alt.Y("top:Q", title=y_title, scale=alt.Scale(domain=[0, 1]), axis=axis)
    return (
        alt.Chart(rows)
        .transform_calculate(bottom="datum.top - datum.share")
        .mark_area(opacity=0.85, aria=False, clip=True)
        .encode(_x("x", x_title), y, fill, y2="bottom:Q", detail=["stretch:N", "answer:N"])
    )


def _answers(unit: str) -> Any:
    areas = mix_marks(alt.NamedData("answers"), alt.Fill("colour:N", scale=None))
    tooltip = [alt.Tooltip("index:Q", title=unit), alt.Tooltip("before:N"), alt.Tooltip("after:N")]
    return areas + _columns(tooltip)


def _finished(chart: alt.LayerChart, height: int) -> dict[str, Any]:
    return (
        chart.add_params(alt.param("sentences", value=1), alt.param("graded", value=False))
        .properties(
            width=600,
            height=height,
            background="transparent",
            padding={"left": 0, "right": 8, "top": 6, "bottom": 0},
        )
        .configure_axis(
            labelColor=NEUTRAL, gridColor=NEUTRAL, gridOpacity=0.15, domainColor=NEUTRAL, tickColor=NEUTRAL
        )
        .configure_view(stroke=None)
        .to_dict(validate=False)
    )
