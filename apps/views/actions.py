"""The trace page's buttons and downloads. A read-only app gets only the downloads."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import marimo as mo

from ..._rating import label, label_calls
from ..._scoring import links
from ...core.errors import AnchorlabError, count_of
from ...core.importance import accuracy_table, score_table
from ...core.outcomes import outcome_in_force, rating_item
from ...core.progress import Progress
from ...core.study import Study, correct, corrections
from ...raters.taxonomy import TAXONOMIES
from .. import site
from ..opened import Opened
from . import page
from .controls import Controls
from .evidence_data import SIDES
from .job_panel import JobPanel, button
from .place import Place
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


def labelling(place: Place, study: Study, panel: JobPanel) -> Controls:
    """The rater, and the buttons that use it."""
    controls = Controls(place.drafts("labelling"))
    if not site.current().can_change(study):
        return controls

    def counting(progress: Progress, rater: str, taxonomy: str | None) -> None:
        progress.tell(f"{rater} would get {count_of(label_calls(study, rater, taxonomy), 'API call')}.")

    usual = {"as suits the rater": None} if study.manifest.conversation else {}
    unit = "turn" if study.manifest.settings.chat else "sentence"
    controls.text("rater", "Rater", "local", placeholder="local, rules, openai/MODEL")
    taxonomies = usual | {name: name for name in TAXONOMIES}
    controls.menu("taxonomy", "Taxonomy", taxonomies, next(iter(taxonomies.values())))
    controls.elements |= {
        "count": button(panel, "Count API calls", counting, study, controls),
        "label": button(panel, f"Label {unit}s", partial(_label, study), study, controls),
    }
    return controls


def _label(study: Study, progress: Progress, rater: str, taxonomy: str | None) -> None:
    errors = label(study, rater=rater, taxonomy=taxonomy, progress=progress)["error"]
    if len(failed := errors.dropna()):
        raise AnchorlabError(
            f"{rater} gave no label for {len(failed):,} of {count_of(len(errors), 'sentence')}: "
            f"{failed.iloc[0].rstrip('.')}. Labelling again retries them."
        )


def study_actions(place: Place, opened: Opened, panel: JobPanel) -> Controls:
    study, controls = opened.study, labelling(place, opened.study, panel)
    if controls.elements and "rollouts" in study.tables and not study.manifest.settings.chat:
        controls.elements["links"] = button(
            panel, "Compute links", lambda progress: links(study, progress=progress), study
        )
    return controls


def study_section(controls: Controls) -> mo.Html | None:
    about = "Labels colour the transcript by what each part does. Links show among the other methods."
    return mo.vstack([page.heading("The whole study", about), controls.row()]) if controls.elements else None


def correction_menus(
    opened: Opened, view: View, sentence: int, wanted: Sequence[Any], panel: JobPanel
) -> list[mo.ui.dropdown]:
    """Of the sentence's category, and of the rating of the rollout being read, which is `wanted`."""
    study, menus = opened.study, list[mo.ui.dropdown]()
    if not site.current().can_change(study):
        return menus

    def offer(label: str, what: str, options: list[str], value: str | None, *key: Any) -> None:
        def change(picked: str) -> None:
            corrected = None if picked == _RATER_SAYS else picked
            panel.correct(
                f"{what} is {picked}", lambda: correct(study, key[0], key[1], key[2], corrected), study
            )

        offered = dict.fromkeys(filter(None, [_RATER_SAYS, *options, value]))
        menus.append(page.menu(list(offered), label, value, change))

    if opened.label_set and opened.labels is not None:
        row, what = opened.labels.iloc[sentence], f"the category of {opened.terms().unit} {sentence}"
        own, key = row["category"] if row["corrected"] else None, (opened.label_set.taxonomy, str(sentence))
        offer("Correct its category", what, opened.categories, own, "label", *key)
    match outcome_in_force(study, view.outcome), wanted:
        case str(outcome), [int(read), str(side), int(index)] if read == sentence and side in SIDES:
            item = rating_item(SIDES[side][0], sentence + SIDES[side][1], index)
            own, what = corrections(study, "outcome", outcome).get(item), f"rollout {index}'s rating"
            options = _TENTHS if opened.terms(outcome).graded else ["yes", "no"]
            offer(f"Correct {what}", what, options, own, "outcome", outcome, item)
    return menus
