"""Charts as files for a paper: on white, with titled axes, drawn without a browser."""

from collections.abc import Sequence
from pathlib import Path
from textwrap import wrap
from typing import Any

import altair as alt
import vl_convert

from ...core.errors import AnchorlabError
from ...core.outcomes import Terms
from ...core.study import replace_file
from ..opened import Opened
from . import trace_data
from .palette import HARMS, HELPS, NEUTRAL
from .settings import View
from .trace_charts import importance_marks

_FORMS: dict[str, Any] = {
    ".pdf": vl_convert.vegalite_to_pdf,
    ".png": lambda spec: vl_convert.vegalite_to_png(spec, ppi=300),
    ".svg": lambda spec: vl_convert.vegalite_to_svg(spec).encode(),
}
_WIDTH = 440  # points, about a paper's line
_AXIS_CHARS = 26  # of a title that fits a panel's height


def is_figure(file: Path) -> bool:
    return file.suffix.lower() in _FORMS


def save(chart: alt.TopLevelMixin, file: Path) -> None:
    spec = chart.properties(background="white").configure_view(stroke=None).to_dict(validate=False)
    content = _FORMS[file.suffix.lower()](spec)
    replace_file(file, lambda partial: partial.write_bytes(content))


def trace_figure(opened: Opened, view: View, methods: Sequence[str] | None = None) -> alt.VConcatChart:
    """One panel per method that has scores, all on one scale."""
    scores = trace_data.scores(opened, view)["methods"]
    scores = {name: rows for name, rows in scores.items() if any(row["value"] is not None for row in rows)}
    if not scores:
        raise AnchorlabError(f"{opened.study.path} has no scores to draw: it needs rollouts")
    if unknown := [name for name in methods or () if name not in scores]:
        raise AnchorlabError(f"there are no {unknown[0]!r} scores: choose from {', '.join(scores)}")
    scores = {name: scores[name] for name in methods or scores}
    cells = [row for rows in scores.values() for row in rows]
    reach = max(0.5, *(abs(row[name] or 0) for row in cells for name in ("value", "low", "high", "floor")))
    terms = opened.terms(view.outcome)
    measured = wrap(f"change in {terms.measure}", _AXIS_CHARS, max_lines=3, placeholder=" …")
    panels = [
        importance_marks(alt.InlineData(rows), measured, terms.unit).properties(
            title=alt.Title(name.replace("_plus", "++"), anchor="start"), width=_WIDTH, height=110
        )
        for name, rows in scores.items()
    ]
    key = [] if opened.only_published else [_key(terms)]
    return (
        alt.vconcat(*panels, *key, spacing=8)
        .add_params(
            alt.param("signed", value=True),
            alt.param("extent", value=[-reach, reach]),
            alt.param("sentences", value=len(opened.texts)),
        )
        .configure_axis(titleFontWeight="normal", titleFontSize=10, gridOpacity=0.4)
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
