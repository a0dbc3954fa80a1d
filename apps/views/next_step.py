"""How the Trace page opens: the finding, and a button that takes its next step."""

from collections.abc import Callable
from functools import partial
from typing import Any

import marimo as mo

from ..._intervening import intervene
from ..._methods import faithfulness
from ..._rating import rate
from ..._topping_up import extend, top_up
from ...core import defaults, limits
from ...core.errors import AnchorlabError, count_of
from ...core.finding import Step
from ...core.outcomes import planned_places, search_rounds
from ...core.progress import Progress
from ...core.resampling import Extension, Findings, spend_searching
from .. import site
from ..opened import Opened
from . import page, quotes
from .controls import Controls
from .finding import finding, finding_card, next_step
from .job_panel import JobPanel, button
from .place import Place
from .sentence_actions import model_fields, model_keywords
from .settings import View
from .trace_data import question_card

_TITLES = {
    "remove": "Remove it",
    "ban": "Ban it",
    "top up": "Draw more",
    "resample": "Resample the trace",
    "search": "Search on",
    "continue": "Continue them",
    "faithfulness": "Run the faithfulness tests",
    "rate": "Rate the rollouts",
}


def step_controls(place: Place, opened: Opened, view: View, panel: JobPanel) -> Controls:
    """None where the app cannot take the step."""
    study, step = opened.study, finding(opened, view).step
    controls, settings = Controls(place.drafts("step", opened.name, step.action)), study.manifest.settings
    outcome = opened.evidence(view.outcome, None).outcome
    # A search rates its rollouts as it goes, which takes the run's own outcome.
    beyond = settings.task or step.action not in _TITLES or (step.action == "search" and outcome)
    if beyond or not site.current().can_change(study):
        return controls
    if step.action == "rate":
        controls.text("question", "Question", placeholder="Does it threaten anyone?")
        controls.text("rater", "Rater", placeholder="openai/MODEL")
    else:
        model_fields(controls, study)
    if step.action == "continue":
        limit = settings.max_tokens or defaults.MAX_TOKENS
        controls.number(
            "count", "Token limit", min(2 * limit, limits.MAX_TOKENS), limit + 1, limits.MAX_TOKENS
        )
    elif step.action == "search":
        held = len(planned_places(search_rounds(study, None)))
        controls.number(
            "count",
            "Rollouts in all",
            min(held + defaults.SEARCH, limits.MAX_SEARCH),
            held + 1,
            limits.MAX_SEARCH,
        )
    elif step.action not in ("rate", "faithfulness"):
        usual = defaults.INTERVENTION_ROLLOUTS if step.action in ("remove", "ban") else defaults.ROLLOUTS
        controls.number("count", "Rollouts", usual, 1, limits.MAX_ROLLOUTS)
    work = partial(_take, step, opened, outcome)
    controls.elements["button"] = button(panel, _TITLES[step.action], work, study, controls)
    return controls


def _take(
    step: Step, opened: Opened, outcome: str | None, progress: Progress, count: int = 0, **typed: Any
) -> None:
    study = opened.study
    shared: dict[str, Any] = model_keywords(typed) | {"progress": progress}
    counted: dict[str, Any] = shared | {"outcome": outcome}
    redrawn = partial(intervene, study, step.sentence, rollouts=count, threshold=step.threshold, **counted)
    searched = partial(_search, opened, count)
    work: dict[str, Callable[[], object]] = {
        "remove": lambda: redrawn(remove=True),
        "ban": lambda: redrawn(ban=True),
        "top up": lambda: top_up(study, step.sentence or 0, rollouts=count, **counted),
        "resample": lambda: top_up(study, rollouts=count, **counted),
        "search": lambda: extend(study, searched, counted),
        "continue": lambda: extend(study, lambda extension: extension.raise_limit(count), counted),
        "faithfulness": lambda: faithfulness(study, **shared),
        "rate": lambda: _rate(opened, progress, **typed),
    }
    work[step.action]()


def _search(opened: Opened, total: int, extension: Extension) -> None:
    """Among the sentences that it has covered, which a run may have chosen, until those are settled."""
    found = Findings.of(opened.evidence(None, None))
    spend_searching(extension, total, None if found.ruled_out else found.searched)


def _rate(opened: Opened, progress: Progress, question: str, rater: str) -> None:
    if not (question and rater):
        raise AnchorlabError("give a question, and the rater that is to answer it")
    if failed := rate(opened.study, question, rater=rater, progress=progress)["failed"].sum():
        raise AnchorlabError(f"{count_of(failed, 'rating')} failed. Rating again retries them.")


@page.section
def opening(opened: Opened, view: View, controls: Controls) -> mo.Html:
    """Only a step that no button can take is given as a command, and only to someone who can type it."""
    found, typed = finding(opened, view), site.current().can_change(opened.study) and not controls.elements
    step = page.html(next_step(found, str(opened.study.path) if typed else None))
    return mo.vstack(
        [page.html(finding_card(found, None)), page.row(step, *controls.elements.values())], gap=0.3
    )


@page.section
def question(opened: Opened) -> mo.Html:
    return page.html(question_card(opened))


@page.section
def step_quote(opened: Opened, view: View, controls: Controls) -> mo.Html | None:
    if not controls.elements:
        return None
    study, step, typed = opened.study, finding(opened, view).step, controls.value
    at, count, cuts = step.sentence or 0, typed.get("count", 0), range(study.manifest.trace.num_cuts)
    if step.action == "rate":
        held = sum(len(study.table(name, ["cut"])) for name in ("rollouts", "forced"))
        return page.note(f"That makes up to {count_of(held, 'call')} to the rater.")
    if step.action == "continue":
        cut_off = sum(
            (study.table(name, ["finish"])["finish"] == "length").sum() for name in ("rollouts", "forced")
        )
        more = cut_off * (count - (study.manifest.settings.max_tokens or 0))
        said = f"That continues {count_of(cut_off, 'rollout')}, for at most {more:,} tokens."
    elif step.action == "search":
        more = count - len(planned_places(search_rounds(study, None)))
        said = f"That draws at most {count_of(more, 'rollout')} more."
    elif step.action == "faithfulness":
        said = f"That draws {defaults.SAMPLES} samples for each condition. See the Faithfulness page after."
    elif step.action == "remove":
        said = f"That draws {quotes.drawing(study, [at, at + 1], count)}, with its baseline."
    elif step.action == "ban":
        arms = [at, at + 1, at + 1]
        said = f"That draws up to {quotes.drawing(study, arms, count)}, with its baseline and control."
    else:
        said = (
            f"That draws {quotes.drawing(study, [at, at + 1] if step.action == 'top up' else cuts, count)}."
        )
    return page.note(" ".join([said, *quotes.loading(study, typed.get("model"))]))
