"""Where a visitor is: the address, which holds all that decides what is shown, and their drafts.

Controls own no state. They are built from a store and write every change back to it, so a cell may run again
at any time, and a reload, Back or a copied link gives the same page.

A setting at its default is left out of the address, so "Rollouts used" follows a top-up. Drafts are what is
typed for a button. They last until the app stops, and are never put in the address.
"""

from collections.abc import Mapping
from typing import Any, Protocol

import anywidget
import marimo as mo
import traitlets

from .page import static

# What still makes sense of another study. The rest, such as the selected sentence, is left behind.
_CARRIED = {"study", "measure", "outcome", "threshold", "smoothing", "method", "links", "top_k", "theme"}
_CARRIED |= {"layout", "direction", "depth", "over", "gap", "k", "depth_control", "all", "from", "more"}
PARTNER = "other"  # names a page's second study, and begins the names of what belongs to it

# Only an app that can write has drafts, and it has one user. They are kept out of the address, and so out of
# the browser's history, since one may hold a password.
_latest_drafts: dict[tuple[object, ...], str] = {}


class Store(Protocol):
    def get(self, name: str) -> str | None: ...

    def update(self, changes: Mapping[str, str | None]) -> None:
        """None removes one."""


class _AddressBar(anywidget.AnyWidget):
    _esm = static("place.js")
    shown = traitlets.Dict().tag(sync=True)


class Place:
    """One per page in a browser. Cells that call `here` run again after another study is picked, or Back."""

    def __init__(self, query: Mapping[str, object] | None = None) -> None:
        self._query = {name: text for name, text in (query or {}).items() if isinstance(text, str)}
        self._drafts = dict(_latest_drafts)  # so that typing in another tab changes nothing in this one
        self._steps = self._returns = 0
        self.here, self._arrive = mo.state(self, allow_self_loops=True)
        self.bar = _AddressBar()
        self.bar.on_msg(self._returned)

    def get(self, name: str) -> str | None:
        return self._query.get(name)

    def update(self, changes: Mapping[str, str | None]) -> None:
        """Rewrites the address, and adds no step to the history."""
        self._query = {name: text for name, text in (self._query | dict(changes)).items() if text is not None}
        self.bar.shown = {"query": self._query, "steps": self._steps, "returns": self._returns}

    def go(self, study: str | None, parameter: str = "study") -> None:
        """A step to another study or run, which Back undoes."""
        own = [name for name in self._query if name.startswith(PARTNER) == (parameter == PARTNER)]
        self._steps += 1
        self.update({name: None for name in own if name not in _CARRIED} | {parameter: study})
        self.redraw()

    def redraw(self) -> None:
        self._arrive(self)

    def drafts(self, *about: object) -> Store:
        """What is typed or chosen for an action. It outlives a reload, until the app stops."""
        return _Drafts(self._drafts, about)

    def _returned(self, _: object, message: Any, buffers: object) -> None:
        match message:
            case {"query": dict(query), "returns": int(returns)}:
                self._query, self._returns = {str(name): str(text) for name, text in query.items()}, returns
                self.redraw()


class _Drafts:
    def __init__(self, own: dict[tuple[object, ...], str], about: tuple[object, ...]) -> None:
        self._own, self._about = own, about

    def get(self, name: str) -> str | None:
        return self._own.get((*self._about, name))

    def update(self, changes: Mapping[str, str | None]) -> None:
        for held in (self._own, _latest_drafts):
            for name, text in changes.items():
                if text is None:
                    held.pop((*self._about, name), None)
                else:
                    held[*self._about, name] = text
