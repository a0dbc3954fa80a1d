"""The explorer: charts, transcript, graph and evidence in one widget, so that a click links them at once."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, Literal

import anywidget
import marimo as mo
import traitlets

from ..opened import Opened
from . import evidence_data, trace_data, vega
from .finding import finding
from .page import static
from .place import Place
from .settings import View
from .trace_charts import specs

# What the browser keeps in `kept`, and so in the address.
_KEPT = ("method", "find", "category", "layout", "direction", "depth", "zoom")
MORE = "Show the other methods"
_PARTS = ("dom", "charts", "transcript", "graph", "details", "explorer")


@cache
def script() -> str:
    """A module whose default export renders the explorer."""
    ours = "\n".join(static(f"{part}.js") for part in _PARTS)
    return f"(() => {{\n{vega.bundle().result().decode()}\n}})();\n{ours}"


def styles() -> str:
    """Jupyter puts a widget's styles on the whole page, so those with everyday names are kept within it."""
    return f"{static('page.css')}{static('finding.css')}.al-explorer {{\n{static('explorer.css')}}}"


def first_selection(opened: Opened, view: View) -> int:
    """The sentence that the finding quotes, or else a search's last candidate, or else the first."""
    candidates = opened.evidence(view.outcome, view.rollouts).candidates
    quoted = finding(opened, view).sentence
    return quoted if quoted is not None else candidates[-1].sentence if candidates else 0


class Explorer(anywidget.AnyWidget):
    """One per visitor. The browser sets `selected`, `wanted`, `kept` and `more`; the rest flows to it."""

    options = traitlets.Dict().tag(sync=True)
    transcript = traitlets.Dict().tag(sync=True)
    scores = traitlets.Dict().tag(sync=True)
    graph = traitlets.Dict().tag(sync=True)
    evidence = traitlets.Dict().tag(sync=True)
    rollout = traitlets.Dict().tag(sync=True)
    selected = traitlets.Int(-1).tag(sync=True)
    wanted = traitlets.List[Any]().tag(sync=True)  # sentence, side and index of the rollout to read
    kept = traitlets.Dict().tag(sync=True)  # the explorer's own tabs and fields, as text by name
    more = traitlets.Bool(False).tag(sync=True)  # whether the other methods show

    def __init__(
        self,
        opened: Opened,
        sentence: object = None,
        *,
        within: Literal["notebook", "trace", "compare"] = "notebook",
        beside: Opened | None = None,
        more: bool = False,
        outcome: str | None = None,
    ) -> None:
        """On the app's pages the switch for `more` is the page's, and on Trace so is the finding."""
        self._esm, self._css = script(), styles()
        self.opened, self._view, self._beside, self._within = (
            opened,
            (view := View(outcome=outcome)),
            beside,
            within,
        )
        self._links: dict[str, Any] = {}
        known = (
            str(sentence).isdecimal() and len(str(sentence)) < 9 and int(str(sentence)) < len(opened.texts)
        )
        selected = int(str(sentence)) if known else first_selection(opened, view)
        options = {
            "opening": within != "trace",
            "toggle": within == "notebook" and MORE,
            "arrows": within == "trace",
        }
        super().__init__(
            options=options | {"specs": specs(opened.terms().unit)},
            transcript=trace_data.transcript(opened),
            scores=self._scores(more),
            graph=self._graph(more),
            evidence=evidence_data.evidence_of(opened, view, selected),
            selected=selected,
            more=more,
        )
        self.observe(self._send_evidence, "selected")
        self.observe(self._send_rollout, "wanted")
        self.observe(self._send_all, "more")

    def show(
        self,
        opened: Opened,
        view: View,
        *,
        beside: Opened | None = None,
        links: dict[str, Any] | None = None,
        more: bool | None = None,
    ) -> None:
        """`opened` is the same study, perhaps with newer tables. Only what has changed is sent."""
        asked = opened, view, beside, links or {}
        with self.hold_sync():
            if opened is not self.opened:
                self.transcript = trace_data.transcript(opened)
            held = self.opened, self._view, self._beside, self._links
            changed = asked[:3] != held[:3] or (self.more and asked != held)
            self.opened, self._view, self._beside, self._links = asked
            if more is not None and more != self.more:
                self.more = more  # which sends them
            elif changed:
                self._send_all()

    def _scores(self, more: bool) -> trace_data.Data:
        if self._within == "notebook":  # every method at once, as its kernel may be busy when one is wanted
            return trace_data.scores(self.opened, self._view, folder=str(self.opened.study.path))
        # A page has buttons for the next step, and its visitors need not learn where the study is kept.
        return trace_data.scores(self.opened, self._view, self._beside, None, more)

    def _graph(self, more: bool) -> trace_data.Data:
        return trace_data.graph(self.opened, self._view.threshold, **self._links) if more else {}

    def _send_all(self, _: object = None) -> None:
        with self.hold_sync():
            self.scores, self.graph = self._scores(self.more), self._graph(self.more)
            self._send_evidence()
            self._send_rollout()

    def _send_evidence(self, _: object = None) -> None:
        if 0 <= self.selected < len(self.opened.texts):
            self.evidence = evidence_data.evidence_of(self.opened, self._view, self.selected)

    def _send_rollout(self, _: object = None) -> None:
        match self.wanted:
            case [int(sentence), str(side), int(index)] if side in evidence_data.SIDES:
                self.rollout = evidence_data.rollout_of(self.opened, self._view, sentence, side, index)


def placed(place: Place, opened: Opened, prefix: str = "", **options: Any) -> Explorer:
    """An explorer that starts where the address says, and keeps its place there."""
    explorer = Explorer(opened, place.get(f"{prefix}sentence"), more=place.get("more") == "yes", **options)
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


def share_method(left: Explorer, right: Explorer) -> None:
    """A method that is chosen on either side shows on both."""

    def follow(leader: Explorer, other: Explorer, _: object = None) -> None:
        if (method := leader.kept.get("method")) != other.kept.get("method"):
            other.kept = other.kept | {"method": method}

    follow(left, right)
    left.observe(partial(follow, left, right), "kept")
    right.observe(partial(follow, right, left), "kept")


def watched(explorer: Explorer, trait: str) -> Callable[[], Any]:
    """Cells that call it run again when that trait changes, and not with the others."""
    current, announce = mo.state(getattr(explorer, trait))
    explorer.observe(lambda change: announce(change["new"]), trait)
    return current
