"""A chart on a page. It scrolls where the window is too narrow, and is saved on white in either theme."""

from typing import Any

import marimo as mo
import vl_convert

from . import page
from .markup import Html, tag


def bare(chart: Any) -> Any:
    """Without Vega's menu, which leads to an editor on another site and saves a dark theme's pale text."""
    return chart.properties(background="transparent", usermeta={"embedOptions": {"actions": False}})


def framed(chart: Any, name: str, shown: mo.Html | None = None) -> mo.Html:
    """`shown` stands for the chart on the page, where it is to be clickable."""

    def svg() -> bytes:
        return vl_convert.vegalite_to_svg(
            chart.properties(background="white").to_dict(validate=False)
        ).encode()

    drawn = mo.as_html(bare(chart)) if shown is None else shown
    # marimo refuses to download anything of SVG's own type.
    save = mo.download(svg, f"{name}.svg", "application/octet-stream", label="SVG")
    return page.html(tag("div", tag("div", Html(drawn.text)), tag("div", Html(save.text)), class_="al-chart"))
