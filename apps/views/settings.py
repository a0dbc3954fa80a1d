"""The explorer's sliders and menus. None of them reaches a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import marimo as mo

from ...core.defaults import THRESHOLD
from ...core.outcomes import Terms, outcome_names
from ..opened import Opened
from . import page

_SMOOTHINGS = [1e-9, 0.01, 0.1, 0.5, 1.0]
_LINKS = {
    "resampling": "resampling",
    "attention suppression": "suppression",
    "the labeller's dependencies": "labels",
}


@dataclass(frozen=True)
class View:
    measure: str = "accuracy"
    outcome: str | None = None
    rollouts: int | None = None
    threshold: float = THRESHOLD
    smoothing: float = 0.5


def score_controls(*opened: Opened) -> mo.ui.dictionary:
    """Only those that can change what these studies show."""
    most = max(each.evidence(None, None).most_rollouts for each in opened)
    outcomes, terms = _outcomes(opened), {each.terms() for each in opened}
    # The menu of measures stays as it is when another outcome is chosen.
    own = terms.pop() if len(terms) == 1 and len(outcomes) < 2 else None
    measure, result = (own.measure, own.result) if own else ("the outcome", "outcome")
    measures = {f"change in {measure}": "accuracy", f"distance between {result}s": "distance"}
    measures = {name: key for name, key in measures.items() if most or key != "distance"}
    controls: dict[str, Any] = {"measure": page.menu(measures | {"KL divergence": "kl"}, "Measure")}
    if outcomes:
        controls["outcome"] = page.menu(outcomes, "Outcome")
    if most and not all(each.study.manifest.settings.chat for each in opened):  # turns are alike or not
        controls["threshold"] = mo.ui.slider(
            0, 1, 0.05, THRESHOLD, label="Similarity threshold", show_value=True, debounce=True
        )
    if most:
        controls["smoothing"] = mo.ui.slider(
            steps=_SMOOTHINGS, value=0.5, label="KL smoothing", show_value=True, debounce=True
        )
    if most > 1:
        controls["rollouts"] = mo.ui.slider(
            1, most, 1, most, label="Rollouts used", show_value=True, debounce=True
        )
    return mo.ui.dictionary(controls)


def _outcomes(opened: Sequence[Opened]) -> dict[str, str | None]:
    """Those that all the studies were rated on, and before them the one that needs no rating."""
    manifest, held = opened[0].study.manifest, [outcome_names(each.study) for each in opened]
    rated: dict[str, str | None] = {name: name for name in held[0] if all(name in names for names in held)}
    if not rated or manifest.settings.task:
        return dict(sorted(rated.items(), key=lambda item: item[0] != manifest.settings.scorer))
    own = {} if manifest.settings.open_ended else {Terms.of(manifest).name or "the answer": None}
    return own | dict(reversed(rated.items()))


def view_of(values: Mapping[str, Any]) -> View:
    # A slider's steps add up to 0.8500000000000001.
    return View(**{**values, "threshold": round(values.get("threshold", THRESHOLD), 6)})


def link_controls(opened: Opened) -> mo.ui.dictionary:
    if not opened.link_methods:
        return mo.ui.dictionary({})
    methods = {name: key for name, key in _LINKS.items() if key in opened.link_methods}
    top_k = mo.ui.slider(1, 10, 1, 3, label="Top k", show_value=True, debounce=True)
    return mo.ui.dictionary({"method": page.menu(methods, "Links from"), "top_k": top_k})
