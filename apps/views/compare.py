"""The Compare page: two explorers with one method, one scale and one colour for each answer.

An answer is blue only if it counts as success wherever it occurs.
"""

from collections.abc import Sequence

import marimo as mo

from ...core.errors import AnchorlabError
from .. import site
from ..opened import Opened
from . import explorer, page, settings
from .controls import Controls
from .explorer import Explorer
from .place import PARTNER, Place
from .settings import View

Side = Opened | str  # or why it cannot be shown, which spares the other side


def opened_pair(names: Sequence[str | None]) -> list[Side]:
    mo.stop(None in names, page.no_studies())

    def side(name: str) -> Side:
        try:
            (opened := site.current().open(name)).evidence(None, None)
        except AnchorlabError as error:
            return site.current().explain(error)
        return opened

    return [side(name or "") for name in names]


def score_controls(place: Place, pair: Sequence[Side]) -> Controls:
    return settings.score_controls(place, *sound) if (sound := _sound(pair)) else Controls(place)


def caveat(pair: Sequence[Side]) -> mo.Html:
    measures = list(dict.fromkeys(each.terms().measure for each in _sound(pair)))
    said = "These studies count different outcomes by default: {} on the left, and {} on the right."
    return page.note(*[said.format(*measures)] if len(measures) > 1 else [])


def explorers(place: Place, pair: Sequence[Side]) -> list[Explorer | str]:
    def side(opened: Side, prefix: str, other: Side) -> Explorer | str:
        if isinstance(opened, str):
            return opened
        try:
            return explorer.placed(
                place, opened, prefix, within="compare", beside=next(iter(_sound([other])), None)
            )
        except AnchorlabError as error:
            return site.current().explain(error)

    left, right = map(side, pair, ["", f"{PARTNER}_"], pair[::-1])
    if isinstance(left, Explorer) and isinstance(right, Explorer):
        explorer.share_method(left, right)
    return [left, right]


def side_by_side(widgets: Sequence[Explorer | str]) -> mo.Html:
    def side(widget: Explorer | str) -> mo.Html:
        if isinstance(widget, str):
            return page.empty(widget)
        link = page.link(f"{widget.opened.name}: open its own page", "trace", widget.opened.name)
        return mo.vstack([page.html(link), mo.ui.anywidget(widget)])

    return page.columns(*map(side, widgets), least=480)


@page.section
def show(widgets: Sequence[Explorer | str], pair: Sequence[Side], view: View, more: bool) -> None:
    for widget, opened, other in zip(widgets, pair, pair[::-1], strict=True):
        if isinstance(widget, Explorer) and isinstance(opened, Opened):
            widget.show(opened, view, beside=next(iter(_sound([other])), None), more=more)


def _sound(pair: Sequence[Side]) -> list[Opened]:
    return [each for each in pair if isinstance(each, Opened)]
