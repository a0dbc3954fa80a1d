"""The explorer: charts, transcript, graph and evidence in one widget, so that a click links them at once."""

from collections.abc import Callable
from functools import cache
from typing import Any

import anywidget
import marimo as mo
import traitlets

from ..opened import Opened
from . import evidence_data, trace_data, vega
from .page import static
from .place import Place
from .settings import View
from .trace_charts import specs

# What the browser keeps in `kept`, and so in the address.
_KEPT = ("method", "find", "category", "layout", "direction", "depth", "zoom")
_PARTS = ("dom", "charts", "transcript", "graph", "details", "explorer")


@cache
def script() -> str:
    """A module whose default export renders the explorer."""
    ours = "\n".join(static(f"{part}.js") for part in _PARTS)
    return f"(() => {{\n{vega.bundle().result().decode()}\n}})();\n{ours}"


def styles() -> str:
    return static("page.css") + static("explorer.css")


def first_selection(scores: trace_data.Data) -> int:
    """The likeliest anchor, or else the sentence with the largest effect."""
    rows = zip(scores["methods"]["resampling"], scores["anchor_probability"], strict=True)
    return max(rows, key=lambda pair: (pair[0]["anchor"] and pair[1], abs(pair[0]["value"] or 0)))[0]["index"]


class Explorer(anywidget.AnyWidget):
    """One per visitor. The browser sets `selected`, `wanted` and `kept`; everything else flows to it."""

    options = traitlets.Dict().tag(sync=True)
    transcript = traitlets.Dict().tag(sync=True)
    scores = traitlets.Dict().tag(sync=True)
    graph = traitlets.Dict().tag(sync=True)
    evidence = traitlets.Dict().tag(sync=True)
    rollout = traitlets.Dict().tag(sync=True)
    selected = traitlets.Int(-1).tag(sync=True)
    wanted = traitlets.List[Any]().tag(sync=True)  # sentence, side and index of the rollout to read
    kept = traitlets.Dict().tag(sync=True)  # the explorer's own tabs and fields, as text by name

    def __init__(self, opened: Opened, sentence: object = None, *, compact: bool = False) -> None:
        self._esm, self._css = script(), styles()
        self._opened, self._view = opened, View()
        scores = trace_data.scores(opened, self._view)
        known = (
            str(sentence).isdecimal() and len(str(sentence)) < 9 and int(str(sentence)) < len(opened.texts)
        )
        selected = int(str(sentence)) if known else first_selection(scores)
        super().__init__(
            options={"specs": specs(opened.terms().unit), "compact": compact},
            transcript=trace_data.transcript(opened),
            scores=scores,
            graph={} if compact else trace_data.graph(opened, self._view.threshold),
            evidence={} if compact else evidence_data.evidence_of(opened, self._view, selected),
            selected=selected,
        )
        self._compact = compact
        self.observe(self._send_evidence, "selected")
        self.observe(self._send_rollout, "wanted")

    def show(self, opened: Opened, view: View) -> None:
        """`opened` is the same study, perhaps with newer tables. Only what has changed is sent."""
        if opened is not self._opened:
            self.transcript = trace_data.transcript(opened)
        self._opened, self._view = opened, view
        with self.hold_sync():
            self.scores = trace_data.scores(opened, view)
            self._send_evidence()
            self._send_rollout()

    def show_links(self, opened: Opened, view: View, choices: dict[str, Any]) -> None:
        self.graph = trace_data.graph(opened, view.threshold, **choices)

    def _send_evidence(self, _: object = None) -> None:
        if not self._compact and 0 <= self.selected < len(self._opened.texts):
            self.evidence = evidence_data.evidence_of(self._opened, self._view, self.selected)

    def _send_rollout(self, _: object = None) -> None:
        match self.wanted:
            case [int(sentence), str(side), int(index)] if side in evidence_data.SIDES:
                self.rollout = evidence_data.rollout_of(self._opened, self._view, sentence, side, index)


def placed(place: Place, opened: Opened, prefix: str = "", *, compact: bool = False) -> Explorer:
    """An explorer that starts where the address says, and keeps its place there."""
    explorer = Explorer(opened, place.get(f"{prefix}sentence"), compact=compact)
    explorer.kept = {name: text for name in _KEPT if (text := place.get(prefix + name))}
    side, _, index = (place.get(f"{prefix}rollout") or "").partition(".")
    listed = explorer.evidence.get("rollouts", {}).get(side, [])
    if index in (str(row[0]) for row in listed):
        explorer.wanted = [explorer.selected, side, int(index)]

    def record(_: object = None) -> None:
        read = explorer.wanted[1:] if explorer.wanted[:1] == [explorer.selected] else []
        texts = {name: explorer.kept.get(name) for name in _KEPT}
        texts |= {"sentence": explorer.selected, "rollout": ".".join(map(str, read))}
        place.update(
            {prefix + name: None if text in (None, "") else str(text) for name, text in texts.items()}
        )

    explorer.observe(record, ["selected", "wanted", "kept"])
    record()
    return explorer


def watched(explorer: Explorer, trait: str) -> Callable[[], Any]:
    """Cells that call it run again when that trait changes, and not with the others."""
    current, announce = mo.state(getattr(explorer, trait))
    explorer.observe(lambda change: announce(change["new"]), trait)
    return current
