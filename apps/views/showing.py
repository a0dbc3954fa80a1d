"""What `core.showing` calls: a result as a chart, as a file, and as a notebook's output."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import altair as alt
import marimo as mo
import pandas as pd

from ..._study import Study
from ...core.errors import AnchorlabError, AnchorlabWarning, Damaged
from ...core.study import replace_file
from ..opened import Opened
from . import export, figures
from .explorer import Explorer
from .finding import finding, finding_card
from .markup import Html, table, tag
from .page import static
from .results import SHOWN, Showing
from .settings import View
from .whitebox.wording import for_the_eye

_MOST_ROWS = 200
# The other entries of a chart's menu lead to Vega's online editor, and would take its data there.
_MENU = {"embedOptions": {"actions": {"export": True, "source": False, "compiled": False, "editor": False}}}


def plot(result: object, name: str | None, options: dict[str, Any]) -> alt.TopLevelMixin:
    return _named_plot(result, name, options)[1]


def _named_plot(result: object, name: str | None, options: dict[str, Any]) -> tuple[str, alt.TopLevelMixin]:
    plots, refusals = _showing(result).plots, []
    if name is not None and name not in plots:
        raise AnchorlabError(f"there is no chart {name!r:.40}: choose from {', '.join(plots)}")
    for each in [name] if name else plots:
        try:
            if (chart := plots[each](result, **options)) is not None:
                return each, chart.properties(usermeta=_MENU)
        except AnchorlabError as error:
            if isinstance(error, Damaged) or options:
                raise
            refusals.append(error)
    raise next(
        iter(refusals), AnchorlabError(f"{result!r:.80} holds nothing to draw{f' as {name}' * bool(name)}")
    )


def save(result: object, file: Path, name: str | None, options: dict[str, Any]) -> Path:
    if figures.is_figure(file):
        figures.save(plot(result, name, options), file)
        return file
    if file.suffix.lower() not in (".html", ".htm"):
        raise AnchorlabError(f"{file} does not end in .html, .pdf, .svg or .png")
    if not isinstance(result, Study):
        chosen = _named_plot(result, name, options) if name or options else None
        page = export.page(_showing(result).title, _report(result, chosen))
    elif name is None:
        page = export.export_page(Opened(result.path.name, result), figures.view_of(**options))
    else:
        raise AnchorlabError("a chart's name is for a figure; a study's page holds them all")
    replace_file(file, lambda partial: partial.write_text(page, "utf-8"))
    return file


def for_marimo(result: object) -> object:
    shown = _shown(result)
    return mo.ui.anywidget(shown) if isinstance(shown, Explorer) else mo.Html(shown)


def for_jupyter(result: object) -> Any:
    """A notebook that is read without its kernel still shows a study's finding."""
    if not isinstance(shown := _shown(result), Explorer):
        return {"text/plain": repr(result), "text/html": shown}
    found = finding(shown.opened, View())
    data, metadata = shown._repr_mimebundle_() or ({}, {})
    return data | {
        "text/plain": f"{result!r}\n{found!r}",
        "text/html": _styled(finding_card(found)),
    }, metadata


def _shown(result: object) -> Explorer | str:
    """An error is part of the output, as a traceback would hide that the cell itself went well."""
    try:
        if isinstance(result, Study):
            return Explorer(Opened(result.path.name, result))
        return _styled(_report(result))
    except AnchorlabError as error:
        return str(tag("p", f"{type(result).__name__} cannot be shown: {error}."))


def _showing(result: object) -> Showing:
    for kind in type(result).__mro__:
        if kind in SHOWN:
            return SHOWN[kind]
    raise AnchorlabError(f"{type(result).__name__} has no charts")


def _report(result: object, chosen: tuple[str, alt.TopLevelMixin] | None = None) -> Html:
    showing = _showing(result)
    with warnings.catch_warnings(action="ignore", category=AnchorlabWarning):  # they are among its words
        parts = [tag("p", line) for line in showing.words(result)]
        parts += _pictured(result, chosen)
        parts += _tabled(showing.table(result)) if showing.table else []
    return tag("div", tag("h3", showing.title), *parts, class_="al-report")


def _pictured(result: object, chosen: tuple[str, alt.TopLevelMixin] | None) -> Iterator[Html]:
    """As a picture, which needs no script and no network."""
    try:
        name, chart = chosen or _named_plot(result, None, {})
    except Damaged:
        raise
    except AnchorlabError as error:
        yield tag("p", f"There is no chart: {error}.")
        return
    yield figures.picture(chart, name)
    others = ", ".join(each for each in _showing(result).plots if each != name)
    yield tag("p", tag("small", f"This is plot({name!r})." + f" The others: {others}." * bool(others)))


def _tabled(rows: pd.DataFrame) -> Iterator[Html]:
    if len(rows):
        named = rows.rename(columns={"low": "value_low", "high": "value_high"} if "value" in rows else {})
        shown = (
            for_the_eye(named.dropna(axis=1, how="all").head(_MOST_ROWS).round(12)).astype(object).fillna("")
        )
        header = [name.replace("_", " ") for name in shown.columns]
        yield tag("div", table(header, shown.to_numpy().tolist()), class_="al-scroll")
        yield from [tag("p", f"The first {_MOST_ROWS} of {len(rows):,} rows.")] * (len(rows) > _MOST_ROWS)


def _styled(markup: Html) -> str:
    """Jupyter would typeset whatever lies between two prices."""
    return (
        f"<style>{static('finding.css')}</style>{tag('div', markup, class_='tex2jax_ignore mathjax_ignore')}"
    )
