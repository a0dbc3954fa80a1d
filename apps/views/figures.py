"""Charts as files for a paper: on white, with titled axes, drawn without a browser."""

from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from html import escape
from pathlib import Path
from textwrap import wrap
from typing import Any

import altair as alt
import vl_convert

from ..._study import Study
from ...core.defaults import THRESHOLD
from ...core.errors import AnchorlabError
from ...core.importance import METHODS
from ...core.outcomes import Terms
from ...core.study import replace_file
from ..opened import PLUS, SMOOTHED, Opened
from ..output import records
from . import curve_data, trace_data
from .markup import Html
from .palette import HARMS, HELPS, NEUTRAL
from .settings import View
from .trace_charts import curve_marks, importance_marks, mix_marks

_FORMS: dict[str, Any] = {
    ".pdf": vl_convert.vegalite_to_pdf,
    ".png": lambda spec: vl_convert.vegalite_to_png(spec, ppi=300),
    ".svg": lambda spec: vl_convert.vegalite_to_svg(spec).encode(),
}
_WIDTH = 440  # points, about a paper's line
_AXIS_CHARS = 26  # of a title that fits a panel's height
_CAPTION_CHARS = 100


def is_figure(file: Path) -> bool:
    return file.suffix.lower() in _FORMS


def drawn(chart: alt.TopLevelMixin, suffix: str) -> bytes:
    with alt.data_transformers.enable("default", max_rows=None):  # marimo's own leaves the data on its server
        spec = chart.properties(background="white").configure_view(stroke=None).to_dict(validate=False)
    return _FORMS[suffix.lower()](spec)


def picture(chart: alt.TopLevelMixin, name: str) -> Html:
    """For a page that has no script and no network."""
    source = f"data:image/svg+xml;base64,{b64encode(drawn(chart, '.svg')).decode()}"
    return Html(f'<img alt="The chart {escape(name)}" src="{source}">')


def save(chart: alt.TopLevelMixin, file: Path) -> None:
    content = drawn(chart, file.suffix)
    replace_file(file, lambda staged: staged.write_bytes(content))


def stacked(charts: Mapping[str, Any]) -> alt.VConcatChart | None:
    """Each under its title, without those that are None."""
    parts = [
        chart.properties(title=alt.Title(title, anchor="start"))
        for title, chart in charts.items()
        if chart is not None
    ]
    for part in parts:
        part.background = alt.Undefined  # only the whole may have one
    return alt.vconcat(*parts).resolve_scale(color="independent") if parts else None


def view_of(*, outcome: str | None = None, rollouts: int | None = None, threshold: float = THRESHOLD) -> View:
    """The options of a study's charts, which are those of its scores."""
    return View(outcome=outcome, rollouts=rollouts, threshold=threshold)


def curve_figure(opened: Opened, view: View) -> alt.LayerChart | None:
    found, terms = curve_data.curve(opened, view), opened.terms(view.outcome)
    if not found["cuts"]:
        return None
    marks = curve_marks(
        alt.InlineData(found["cuts"]), alt.InlineData(found["steps"]), _axis(terms.measure), terms.unit
    )
    marked = " Filled diamonds are anchors." * any(step["anchor"] for step in found["steps"])
    caption = wrap(f"{terms.measure[0].upper()}{terms.measure[1:]} {found['about']}{marked}", _CAPTION_CHARS)
    title = alt.Title(caption, orient="bottom", anchor="start", fontSize=10, fontWeight="normal")
    return _along(marks.properties(width=_WIDTH, height=150, title=title), opened, graded=terms.graded)


def mix_figure(opened: Opened, view: View) -> alt.Chart | None:
    found, terms = curve_data.mix(opened, view), opened.terms(view.outcome)
    if not found["rows"]:
        return None
    names, colours = map(list, zip(*found["colours"], strict=True))
    fill = alt.Fill("answer:N", title=terms.result, scale=alt.Scale(domain=names, range=colours))
    marks = mix_marks(alt.InlineData(found["rows"]), fill, ["share of rollouts"], terms.unit)
    return _along(marks.properties(width=_WIDTH, height=110), opened)


def trace_figure(opened: Opened, view: View, methods: Sequence[str] | None = None) -> alt.VConcatChart:
    """One panel per method that has scores, all on one scale."""
    tables = trace_data.method_tables(opened, view)
    scores = {
        name: records(rows.reset_index()) for name, rows in tables.items() if rows["value"].notna().any()
    }
    if not scores:
        raise AnchorlabError(f"{opened.study.path} has no scores to draw: it needs rollouts")
    if unknown := [name for name in methods or () if name not in scores]:
        raise AnchorlabError(f"there are no {unknown[0]!r} scores: choose from {', '.join(scores)}")
    scores = {name: scores[name] for name in methods or scores}
    cells = [row for rows in scores.values() for row in rows]
    reach = max(0.5, *(abs(row[name] or 0) for row in cells for name in ("value", "low", "high", "floor")))
    terms = opened.terms(view.outcome)
    panels = [
        importance_marks(alt.InlineData(rows), _axis(f"change in {terms.measure}"), terms.unit).properties(
            title=alt.Title(name.replace("_plus", "++"), anchor="start"), width=_WIDTH, height=110
        )
        for name, rows in scores.items()
    ]
    key = [] if opened.only_published else [_key(terms)]
    return _along(alt.vconcat(*panels, *key, spacing=8), opened, signed=True, extent=[-reach, reach])


def _of_study(draw: Callable[[Opened, View], Any], study: Study, **options: Any) -> Any:
    return draw(Opened(study.path.name, study), view_of(**options))


_DRAWINGS: dict[str, Callable[[Opened, View], Any]] = {
    "curve": curve_figure,
    "answers": mix_figure,
    "importance": trace_figure,
    **{method: partial(trace_figure, methods=[method]) for method in (*METHODS, SMOOTHED, PLUS)},
}
STUDY_PLOTS = {name: partial(_of_study, draw) for name, draw in _DRAWINGS.items()}


def _axis(title: str) -> list[str]:
    return wrap(title, _AXIS_CHARS, max_lines=3, placeholder=" …")


def _along(chart: Any, opened: Opened, **values: Any) -> Any:
    values["sentences"] = len(opened.texts)
    chart = chart.add_params(*(alt.param(name, value=value) for name, value in values.items()))
    return chart.configure_view(stroke=None).configure_axis(
        titleFontWeight="normal", titleFontSize=10, gridOpacity=0.4
    )


def _key(terms: Terms) -> alt.LayerChart:
    key = {  # colour, whether filled, and shape
        "anchor": (NEUTRAL, True, "diamond"),
        "raises it" if terms.name else terms.raises: (HELPS, True, "circle"),
        terms.lowers: (HARMS, True, "circle"),
        "little or no effect": (NEUTRAL, True, "circle"),
        "not enough evidence": (NEUTRAL, False, "circle"),
    }
    rows, x = [], 0
    for name, (colour, filled, shape) in key.items():
        rows.append(
            {"x": x, "name": name, "colour": colour, "inside": colour if filled else "white", "shape": shape}
        )
        x += 28 + 5 * len(name)
    base = alt.Chart(alt.InlineData(rows)).encode(alt.X("x:Q", scale=None, axis=None), y=alt.value(4))
    marks = base.mark_point(opacity=1, size=50, strokeWidth=1.2).encode(
        alt.Stroke("colour:N", scale=None), alt.Fill("inside:N", scale=None), alt.Shape("shape:N", scale=None)
    )
    names = base.mark_text(align="left", dx=8, fontSize=10).encode(text="name:N")
    rest = base.transform_filter("datum.x === 0").mark_text(align="left", dx=-4, dy=16, fontSize=10)
    said = "Lines are 95% intervals; the grey band is the noise floor."
    return (marks + names + rest.encode(text=alt.value(said))).properties(width=_WIDTH, height=24)
