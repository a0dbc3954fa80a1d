"""What every page has: styles, the navigation bar, layout, and empty states."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from importlib.resources import files
from typing import Any, ParamSpec
from urllib.parse import urlencode

import marimo as mo
import pandas as pd

from ...core.errors import AnchorlabError
from .. import site
from ..opened import Opened
from ..output import to_csv
from .markup import Html, tag

# Path, and name in the navigation bar. The notebook is named as the path is.
PAGES = {
    "": "Studies",
    "trace": "Trace",
    "compare": "Compare",
    "attention": "Attention",
    "faithfulness": "Faithfulness",
    "corpus": "Corpus",
    "findings": "Findings",
    "audit": "Audit",
    "run": "New run",
}
_WRITING = {"run"}
P = ParamSpec("P")


def static(name: str) -> str:
    return (files(__package__) / "static" / name).read_text("utf-8")


def pages() -> dict[str, str]:
    return {
        path: title for path, title in PAGES.items() if not (site.current().read_only and path in _WRITING)
    }


def url(page: str, study: str | None = None, **more: object) -> str:
    query = urlencode(({"study": study} if study else {}) | more)
    return f"{site.current().base_url}/{page}{'/' * bool(page)}{'?' * bool(query)}{query}"


def link(text: str, page: str, study: str | None = None) -> Html:
    return tag("a", text, href=url(page, study), target="_self", class_="al-link")


def header(active: str, study: str | None = None) -> mo.Html:
    links = [
        tag(
            "a",
            title,
            href=url(path, study if path not in ("", "corpus", "findings", "run") else None),
            target="_self",
            aria_current="page" if path == active else None,
        )
        for path, title in pages().items()
    ]
    shown = site.current()
    mode = tag("small", "read-only") if shown.read_only else None
    if shown.examples and study and shown.is_example(shown.names().get(study, shown.folder)):
        mode = tag("small", "an example, which cannot be changed")
    return html(Html(tag("nav", tag("b", "anchorlab"), *links, mode, class_="al-nav") + damage(study).text))


def damage(study: str | None) -> mo.Html:
    """Names the study's damaged tables, which every view takes for missing. `header` includes it."""
    shown = site.current()
    with suppress(AnchorlabError):  # `open_study` says why
        if faults := site.faults(shown.open(study or "").study):
            lines = [f"Part of {study} is left out, as {shown.explain(fault)}." for fault in faults]
            lines += ["Until then, the app changes nothing in it."] * (not shown.read_only)
            return warning(*lines)
    return warning()


def heading(title: str, help_text: str | None = None) -> mo.Html:
    return html(
        tag(
            "div",
            tag("div", title, role="heading", aria_level=2),
            help_text and tag("p", help_text),
            class_="al-heading",
        )
    )


def note(*lines: str) -> mo.Html:
    return html(tag("div", *(tag("p", line) for line in lines), class_="al-note"))


def warning(*lines: str) -> mo.Html:
    """Nothing, if there are no lines."""
    return html(
        tag("div", *(tag("p", line) for line in lines), class_="al-warning", role="alert")
        if lines
        else Html()
    )


def empty(message: str, command: str | None = None) -> mo.Html:
    """Says what is missing, and which command fills it."""
    return html(tag("div", tag("p", message), command and tag("code", command), class_="al-empty"))


def folded(title: str, *parts: mo.Html | None, opened: bool = False) -> mo.Html:
    inside = (Html(part.text) for part in parts if part is not None)
    return html(
        tag("details", tag("summary", title), *inside, class_="al-folded", open="" if opened else None)
    )


def titled(title: str, help_text: str, name: str, table: pd.DataFrame, *parts: object) -> mo.Html:
    """A section under its heading, with its table to download."""
    top = (Html(mo.as_html(part).text) for part in (heading(title, help_text), download(name, lambda: table)))
    return mo.vstack([html(tag("div", *top, class_="al-titled")), *parts])


def download(name: str, compute: Callable[[], pd.DataFrame]) -> object:
    file = f"{name}.csv"
    return mo.download(lambda: to_csv(compute()).encode("utf-8-sig"), file, "text/csv", label=file)


def menu(
    options: Any, label: str, value: str | None = None, on_change: Callable[[Any], None] | None = None
) -> mo.ui.dropdown:
    """Of a list, or of values by name. Something is always chosen: by default, the first."""
    value = next(iter(options)) if value is None else value
    return mo.ui.dropdown(options, value, label=label, allow_select_none=False, on_change=on_change)


def html(markup: Html) -> mo.Html:
    return mo.Html(str(markup))  # marimo sends a subclass of str as an empty object


def row(*items: object) -> mo.Html:
    """Controls side by side, wrapping where the window is narrow."""
    shown = [Html(mo.as_html(item).text) for item in items if item is not None]
    return html(tag("div", *shown, class_="al-row"))


def columns(*items: mo.Html, least: int = 420) -> mo.Html:
    """Side by side while each has `least` pixels, and else one under the other."""
    parts = (tag("div", Html(item.text)) for item in items)
    return html(tag("div", *parts, class_="al-columns", style=f"--least:{least}px"))


def open_study(name: str | None) -> Opened:
    """Stops the cell, and those that depend on it, with an empty state if there is nothing to open."""
    mo.stop(name is None, no_studies())
    with explained():
        return site.current().open(name or "")


def no_studies() -> mo.Html:
    start = None if site.current().read_only else link("Start one under New run.", "run")
    return html(tag("div", "This folder holds no studies. ", start, class_="al-empty"))


@contextmanager
def explained() -> Iterator[None]:
    """Turns one of our errors into the cell's output."""
    try:
        yield
    except AnchorlabError as error:
        mo.stop(True, empty(site.current().explain(error)))


def section(draw: Callable[P, Any]) -> Callable[P, Any]:
    """A damaged table costs only the sections that read it."""

    @wraps(draw)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> Any:
        with explained():
            return draw(*args, **kwargs)

    return guarded
