"""What the Trace page offers to do with the selected sentence."""

from collections.abc import Callable
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import marimo as mo
import pandas as pd

from ..._intervening import alternatives, intervene
from ..._topping_up import top_up
from ...core.defaults import ROLLOUTS, THRESHOLD
from ...core.interventions import REDRAWING, rarity
from ...core.limits import MAX_ROLLOUTS
from ...core.progress import Progress
from ...core.stats import written_rate
from ...core.study import Study
from .. import site
from ..opened import Opened
from . import page, quotes
from .controls import Controls
from .job_panel import JobPanel, button
from .markup import table, tag, typeset
from .place import Place
from .settings import chosen_outcome

# By sentence and outcome. Grouping takes the embedder and no study stores it, so it is kept from its job.
_meanings = WeakKeyDictionary[Opened, dict[tuple[int, str | None], pd.DataFrame]]()


def model_fields(controls: Controls, study: Study) -> None:
    """An import names no weights, and a study's server is contacted only if the user names it too."""
    if study.manifest.model.server:
        controls.text("base_url", "Base URL", placeholder="of the model's server")
    elif not study.manifest.model.fingerprint:
        controls.text("model", "Model", placeholder="hub name or folder")


def model_keywords(typed: dict[str, Any]) -> dict[str, Any]:
    return {name: typed.get(name) or None for name in ("model", "base_url")}


def controls_for(place: Place, opened: Opened, sentence: int, panel: JobPanel) -> Controls:
    """Its cell must not run again when a job ends or a rollout is read: that would cut typing short."""
    study, controls = opened.study, Controls(place.drafts("sentence", opened.name))
    if not site.current().can_change(study) or study.manifest.settings.task:
        return controls
    edit = f"edit of {sentence}"

    def drawing(draw: Callable[..., object], way: str | None, progress: Progress, **typed: Any) -> None:
        chosen = {way: typed[edit] if way in ("replace", "prefer") else True} if way else {}
        chosen |= {"threshold": typed["threshold"]} if way in REDRAWING else {}
        outcome, model = chosen_outcome(place, opened), model_keywords(typed)
        draw(
            study, sentence, rollouts=typed["rollouts"], outcome=outcome, progress=progress, **chosen, **model
        )

    def grouping(progress: Progress, threshold: float, **_: Any) -> None:
        now, outcome = site.current().open(opened.name), chosen_outcome(place, opened)
        found = alternatives(study, sentence, threshold=threshold, outcome=outcome, progress=progress)
        _meanings.setdefault(now, {})[sentence, outcome] = found

    controls.text(edit, default=opened.texts[sentence], rows=2)
    model_fields(controls, study)
    controls.number("rollouts", "Rollouts", ROLLOUTS, 1, MAX_ROLLOUTS)
    controls.number("threshold", "Threshold", THRESHOLD, 0, 1)
    ways: list[tuple[str, Callable[..., object], str | None]] = [
        ("Top up this sentence", top_up, None),
        ("Remove this sentence", intervene, "remove"),
        ("Ban its thought", intervene, "ban"),
        ("Branch from the edit", intervene, "replace"),
        ("Prefer the edit's meaning", intervene, "prefer"),
    ]
    for title, draw, way in ways:
        controls.elements[title] = button(panel, title, partial(drawing, draw, way), study, controls)
    if "rollouts" in study.tables:
        controls.elements["group"] = button(panel, "Group its alternatives", grouping, study, controls)
    return controls


def section(opened: Opened, sentence: int, controls: Controls) -> mo.Html | None:
    manifest = opened.study.manifest
    if manifest.settings.task and site.current().can_change(opened.study):
        return page.note("The app runs no task. To add episodes, repeat the command that made the study.")
    if not controls.elements:
        return None
    model = manifest.model.label if manifest.model.fingerprint else "the model that you name"
    advice = (
        "Remove has the model say something else in its place, and Ban does so whenever the thought comes "
        "back. Branch puts your edit there, and Prefer waits for the model to say the like of it. "
        "Two sentences count as the same if their similarity reaches the threshold. "
        f"These and Top up run {model}."
    )
    edit, *others = controls.elements
    title = page.heading(f"Work on sentence {sentence}", advice)
    return mo.vstack([title, controls.elements[edit], controls.row(*others)], gap=0.5)


@page.section
def quote(opened: Opened, sentence: int, controls: Controls) -> mo.Html | None:
    if not controls.elements:
        return None
    study, each = opened.study, controls["rollouts"]
    more, edited = [sentence, sentence + 1], [sentence, sentence + 1, sentence + 1]
    return page.note(
        f"Top up draws {quotes.drawing(study, more, each)}. An intervention draws up to "
        f"{quotes.drawing(study, edited, each)}: for itself, its control and the sentence as it is. "
        "Sentences that it rejects come on top.",
        *([str(rare)] if (rare := rarity(study, sentence, controls["threshold"])) else []),
        *quotes.loading(study, controls.value.get("model")),
    )


def meanings(opened: Opened, sentence: int, outcome: str | None) -> mo.Html | None:
    if (found := _meanings.get(opened, {}).get((sentence, outcome))) is None:
        return None
    terms = opened.terms(outcome)

    def shown(row: dict[Any, Any], name: str, graded: bool = False) -> str:
        value, low, high = (written_rate(row[name + end], graded) for end in ("", "_low", "_high"))
        return value if pd.isna(row[name]) else f"{value} [{low}, {high}]"

    rows = [
        [
            tag("div", typeset(row["sentence"]), tag("small", "the trace's own") if row["own"] else None),
            *(row["n"], row["wordings"], shown(row, "share"), shown(row, "rate", terms.graded)),
        ]
        for row in found.to_dict("records")
    ]
    listed = table(["A typical sentence", "Rollouts", "Wordings", "Share", f"Then {terms.measure} is"], rows)
    about = "What the model said there, grouped by meaning. To test one, copy it into the edit and prefer it."
    title = f"Alternatives to sentence {sentence}"
    return page.titled(title, about, "alternatives", found, page.html(tag("div", listed, class_="al-scroll")))
