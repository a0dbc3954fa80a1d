"""The explorer's sliders and menus. None of them reaches a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import marimo as mo

from ...core.defaults import THRESHOLD
from ...core.outcomes import Terms, outcome_names
from ..opened import Opened
from . import page
from .controls import Controls, chosen_among
from .place import Place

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


def score_controls(place: Place, *opened: Opened) -> Controls:
    """Only those that can change what these studies show."""
    most = max(each.evidence(None, None).most_rollouts for each in opened)
    outcomes, terms = _outcomes(opened), {each.terms() for each in opened}
    # The menu of measures stays as it is when another outcome is chosen.
    own = terms.pop() if len(terms) == 1 and len(outcomes) < 2 else None
    measure, result = (own.measure, own.result) if own else ("the outcome", "outcome")
    measures = {f"change in {measure}": "accuracy", f"distance between {result}s": "distance"}
    measures = {name: key for name, key in measures.items() if most or key != "distance"}
    controls = Controls(place)
    controls.menu("measure", "Measure", measures | {"KL divergence": "kl"}, View.measure)
    if outcomes:
        controls.menu("outcome", "Outcome", outcomes, next(iter(outcomes.values())))
    if most and not all(each.study.manifest.settings.chat for each in opened):  # turns are alike or not
        controls.slider("threshold", "Similarity threshold", [step / 20 for step in range(21)], THRESHOLD)
    if most:
        controls.slider("smoothing", "KL smoothing", _SMOOTHINGS, View.smoothing)
    if most > 1:
        controls.slider("rollouts", "Rollouts used", range(1, most + 1), most)
    return controls


def more_switch(place: Place) -> Controls:
    controls = Controls(place)
    controls.checkbox("more", "Show the other methods and their settings")
    return controls


def settings_row(place: Place, switch: Controls, *others: Controls) -> mo.Html:
    """The settings are behind the switch, but for the outcome and for any that is not at its default."""
    shown = [
        element
        for controls in others
        for name, element in controls.elements.items()
        if switch["more"] or name == "outcome" or (name in View.__annotations__ and place.get(name))
    ]
    return page.row(*switch.elements.values(), *shown)


def chosen_outcome(place: Place, opened: Opened) -> Any:
    """What the menu of `score_controls` shows, for a cell that must not run again with it."""
    outcomes = list(_outcomes([opened]).values()) or [None]
    return chosen_among(place, "outcome", outcomes, outcomes[0])


def _outcomes(opened: Sequence[Opened]) -> dict[str, str | None]:
    """Those that all the studies were rated on, and before them the one that needs no rating."""
    manifest, held = opened[0].study.manifest, [outcome_names(each.study) for each in opened]
    rated: dict[str, str | None] = {name: name for name in held[0] if all(name in names for names in held)}
    if not rated or manifest.settings.task:
        return dict(sorted(rated.items(), key=lambda item: item[0] != manifest.settings.scorer))
    own = {} if manifest.settings.open_ended else {Terms.of(manifest).name or "the answer": None}
    return own | dict(reversed(rated.items()))


def view_of(controls: Controls) -> View:
    """All the rollouts are None however they are asked for, so that what was computed of them is found."""
    view = View(**controls.value)
    return view if controls.changed("rollouts") else replace(view, rollouts=None)


def link_controls(place: Place, opened: Opened) -> Controls:
    controls = Controls(place)
    if opened.link_methods:
        methods = {name: key for name, key in _LINKS.items() if key in opened.link_methods}
        controls.menu("links", "Links from", methods, opened.link_methods[0])
        controls.slider("top_k", "Top k", range(1, 11), 3)
    return controls


def link_choices(controls: Controls) -> dict[str, Any]:
    """As the graph takes them."""
    return {"method": controls["links"], "top_k": controls["top_k"]} if controls.elements else {}
