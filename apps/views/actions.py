"""The trace page's buttons and downloads. A read-only app gets only the downloads."""

from collections.abc import Callable, Mapping
from typing import Any

import marimo as mo

from ..._intervening import intervene
from ..._rating import label, label_calls
from ..._scoring import links
from ..._topping_up import top_up
from ...core.importance import accuracy_table, score_table
from ...core.outcomes import outcome_in_force, rating_item
from ...core.progress import Progress
from ...core.study import correct, corrections
from ...raters.taxonomy import TAXONOMIES
from .. import jobs, site
from ..opened import Opened
from . import page
from .evidence_data import SIDES
from .interventions import interventions_at
from .job_panel import JobPanel, button
from .settings import View

_RATER_SAYS = "as the rater says"
_TENTHS = [str(tenth / 10) for tenth in range(11)]


def downloads(opened: Opened, view: View, link_choices: Mapping[str, Any]) -> list[object]:
    """Each table is computed when its button is pressed."""
    study, evidence = opened.study, opened.evidence(view.outcome, view.rollouts)
    tables: dict[str, Callable[[], Any]] = {
        "scores": lambda: score_table(study, evidence, view.threshold),
        "curve" if opened.terms(view.outcome).name else "accuracy": lambda: accuracy_table(study, evidence),
    }
    if method := link_choices.get("method"):
        tables["links"] = lambda: opened.links(method, view.threshold)
    return [page.download(name, compute) for name, compute in tables.items()]


def study_actions(opened: Opened, panel: JobPanel) -> mo.ui.dictionary:
    if not site.current().can_change(opened.study):
        return mo.ui.dictionary({})
    study, unit = opened.study, opened.terms().unit
    usual = {"as suits the rater": None} if study.manifest.conversation else {}

    def labelling(progress: Progress) -> None:
        rater = controls["rater"].value.strip()
        label(study, rater=rater, taxonomy=controls["taxonomy"].value, progress=progress)

    def counting(progress: Progress) -> None:
        calls = label_calls(study, controls["rater"].value.strip(), controls["taxonomy"].value)
        progress.tell(f"Labelling would make {calls} API calls.")

    elements: dict[str, Any] = {
        "rater": mo.ui.text("local", label="Rater", placeholder="local, rules, openai/MODEL", debounce=False),
        "taxonomy": page.menu(usual | {name: name for name in TAXONOMIES}, "Taxonomy"),
        "count": button(panel, "Count API calls", counting),
        "label": button(panel, f"Label {unit}s", labelling),
    }
    if "rollouts" in study.tables and not study.manifest.settings.chat:
        elements["links"] = button(panel, "Compute links", lambda progress: links(study, progress=progress))
    controls: Any = mo.ui.dictionary(elements)
    return controls


def sentence_actions(
    opened: Opened, view: View, chosen: Mapping[str, Any], panel: JobPanel
) -> mo.ui.dictionary:
    """`chosen` is the explorer's value: its selected sentence, and the rollout being read."""
    if not site.current().can_change(opened.study):
        return mo.ui.dictionary({})
    study, sentence = opened.study, chosen["selected"]
    elements: dict[str, Any] = {}

    def correction(label: str, options: list[str], value: str | None, *key: Any) -> mo.ui.dropdown:
        def change(picked: Any) -> None:
            corrected = None if picked == _RATER_SAYS else picked
            panel.start("Saving the correction", lambda _: correct(study, key[0], key[1], key[2], corrected))

        return page.menu([_RATER_SAYS, *options], label, value, change)

    def sampling(edited: bool) -> jobs.Work:
        def work(progress: Progress) -> None:
            count = int(controls["count"].value or 0)
            model = controls["model"].value.strip() or None if "model" in controls.elements else None
            shared: dict[str, Any] = {"rollouts": count, "outcome": view.outcome, "model": model}
            if edited:
                intervene(study, sentence, replace=controls["edit"].value, progress=progress, **shared)
            else:
                top_up(study, sentence, progress=progress, **shared)

        return work

    if opened.label_set and opened.labels is not None:
        row = opened.labels.iloc[sentence]
        own = row["category"] if row["corrected"] else None
        elements["category"] = correction(
            "Correct its category", opened.categories, own, "label", opened.label_set.taxonomy, str(sentence)
        )
    match outcome_in_force(study, view.outcome), chosen["wanted"]:
        case str(outcome), [int(read), str(side), int(index)] if read == sentence and side in SIDES:
            item = rating_item(SIDES[side][0], sentence + SIDES[side][1], index)
            own = corrections(study, "outcome", outcome).get(item)
            offered = _TENTHS if opened.terms(outcome).graded else ["yes", "no"]
            offered = list(dict.fromkeys(filter(None, [*offered, own])))
            elements["rating"] = correction(
                f"Correct rollout {index}'s rating", offered, own, "outcome", outcome, item
            )
    if not study.manifest.settings.task:
        if not study.manifest.model.fingerprint:
            elements["model"] = mo.ui.text(label="Model", placeholder="hub name or folder", debounce=False)
        elements["count"] = mo.ui.number(1, 10_000, 1, 20, label="Rollouts")
        elements["top_up"] = button(panel, "Top up this sentence", sampling(edited=False))
        elements["branch"] = button(panel, "Branch from the edit", sampling(edited=True))
        elements["edit"] = mo.ui.text_area(opened.texts[sentence], rows=2, full_width=True, debounce=False)
    controls: Any = mo.ui.dictionary(elements)
    return controls


def sentence_section(opened: Opened, view: View, sentence: int, controls: mo.ui.dictionary) -> mo.Html:
    parts: list[object] = []
    if len(controls):
        held = opened.study.manifest.model
        model = held.label if held.fingerprint else "the model that you name"
        advice = (
            f"Draw more rollouts on both sides of it, or edit it and sample from there. Both run {model}."
        )
        parts += [
            page.heading(
                f"Work on {opened.terms().unit} {sentence}", advice if "edit" in controls.elements else None
            )
        ]
        parts += [controls["edit"]] if "edit" in controls.elements else []
        parts += [page.row(*(element for name, element in controls.items() if name != "edit"))]
    if opened.study.manifest.settings.task and site.current().can_change(opened.study):
        parts += [page.note("The app runs no task. To add episodes, repeat the command that made the study.")]
    return mo.vstack([*parts, *interventions_at(opened, sentence, view.outcome)], gap=0.5)
