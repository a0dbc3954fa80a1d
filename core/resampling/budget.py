"""Drawing a run's rollouts: as many at every cut, or a budget in rounds. A long run starts with a pilot."""

from collections.abc import Sequence

import numpy as np

from ..defaults import SEARCH
from ..errors import Refused
from ..outcomes import NO_ANSWER, ROLLOUTS, grouped, read_evidence
from ..stats import Counts, Tally
from ..study import Study
from . import allocation, pilot
from .cost import search_offer
from .extending import Extendable, Extension, Place
from .novelty import tally
from .search_plan import WIDTH


def held_counts(study: Study) -> Counts:
    cuts = study.read(ROLLOUTS, ["cut"])["cut"].to_numpy(int)
    return np.bincount(cuts, minlength=study.manifest.trace.num_cuts)


def spend_evenly(extension: Extendable, rollouts: int, sentences: Sequence[int] | None = None) -> int:
    """Returns how many rollouts the run is made of, new or not."""
    wanted = even_places(extension.study.manifest.trace.num_cuts, rollouts, sentences)
    missing = extension.missing(ROLLOUTS, wanted)
    _pilot(extension, missing, len(missing), 0)
    extension.top_up(wanted)
    extension.report_refusals()
    return len(wanted)


def spend_budget(extension: Extendable, budget: int, most: int) -> int:
    """Tops the study up to `budget` rollouts, with at most `most` at a cut. Returns how many it holds."""
    study, progress = extension.study, extension.progress
    manifest, held = study.manifest, held_counts(study)
    has_answer = manifest.target is not None and not manifest.settings.open_ended
    has_outcome = has_answer or manifest.settings.task is not None
    if held.sum() > budget:
        progress.note(f"The study already has {held.sum():,} rollouts, more than the budget of {budget:,}.")
    elif held.sum() < budget:
        extension.writer.record_budget(budget)
        if not has_outcome:
            progress.note("With no answer to count as success, the budget is spread evenly.")

    def observe(n: Counts) -> Tally:
        return tally(study, read_evidence(study).first_of_each(n))

    piloted, total = False, 0
    for n in allocation.rounds(budget, held, observe if has_outcome else None, most):
        wanted, total = _places(n), int(n.sum())
        if not piloted and (missing := extension.missing(ROLLOUTS, wanted)):
            piloted = True
            _pilot(extension, missing, budget - int(held.sum()), allocation.rounds_left(budget, n))
        extension.top_up(wanted, f"Resampling, to {total:,} of {budget:,}")
    extension.report_refusals()
    return total


def even_places(num_cuts: int, rollouts: int, sentences: Sequence[int] | None) -> set[Place]:
    """A sentence needs the cuts on both of its sides."""
    cuts = {sentence + side for sentence in sentences for side in (0, 1)} if sentences else range(num_cuts)
    return {(cut, index) for cut in cuts for index in range(rollouts)}


def _places(n: Counts) -> set[Place]:
    return {(cut, index) for cut, count in enumerate(n.tolist()) for index in range(count)}


def _pilot(extension: Extendable, this_round: set[Place], in_all: int, later_rounds: int) -> None:
    # Episodes take far more than the turn that a pilot would measure.
    if extension.study.manifest.settings.task or not isinstance(extension, Extension):
        return
    if not (places := pilot.choose(this_round, in_all)):
        return
    manifest, progress = extension.study.manifest, extension.session.progress
    rounds = later_rounds + (len(places) < len(this_round))
    try:
        forecast, rollouts = pilot.fly(extension, places, len(places) == len(this_round))
    except Refused:  # the run itself finds out which cuts can be had
        return
    # A top-up's pilot may lie where the answer is settled, and the study's first run has had its warning.
    if not manifest.settings.open_ended and ROLLOUTS not in extension.study:
        groups = grouped(
            extension.session.raters.judge.of(manifest),
            manifest.question,
            manifest.target,
            rollouts["answer"],
        )
        if reason := pilot.futility(groups.fillna(NO_ANSWER), manifest.target, manifest.settings.actions):
            verdict = "may show nothing" if manifest.settings.actions else "is not worth finishing"
            progress.note(f"Judging by the pilot, this run {verdict}. {reason}")
    if offer := search_offer(in_all, forecast(SEARCH, -(-SEARCH // WIDTH)).cost):
        progress.tell(offer)
    progress.start(str(forecast(in_all - len(places), rounds)))
