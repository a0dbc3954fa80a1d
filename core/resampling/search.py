"""A search: round after round is planned from the evidence, recorded, and then drawn.

The record is what makes a candidate's rollouts fresh, and a run that was stopped finishes it first.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..errors import AnchorlabError
from ..outcomes import (
    ROLLOUTS,
    SEARCH,
    Evidence,
    Terms,
    outcome_names,
    planned_places,
    read_candidates,
    read_evidence,
    search_rounds,
)
from ..stats import Counts
from ..study import Study
from .extending import Extendable, Place
from .findings import counts_of
from .search_plan import Round, next_round, posterior

_LOST = 8  # rollouts at a cut, none with an outcome, after which the search leaves that cut alone


def spend_searching(
    extension: Extendable,
    total: int,
    sentences: Sequence[int] | None = None,
    outcome: str | None = None,
    rate: Callable[[], None] = lambda: None,
) -> int:
    """Draws until the search has `total` rollouts or its answer is clear. Returns how many it has.

    `rate` gives the new rollouts their `outcome`.
    """
    study, progress = extension.study, extension.progress
    manifest, terms = study.manifest, Terms.of(study.manifest)
    outcome = outcome or manifest.settings.scorer
    if outcome is None and (manifest.target is None or manifest.settings.open_ended):
        raise AnchorlabError(
            f"a search needs an outcome to count, and {study.path} has none: give --answer or --outcome"
        )
    sought = np.isin(every := range(len(manifest.trace.sentences)), sentences or every)
    planned = planned_places(search_rounds(study, outcome))
    if len(planned) > total:
        progress.note(f"The search already has {len(planned):,} rollouts, more than {total:,}.")
        return len(planned) - len(extension.missing(ROLLOUTS, planned))

    stage, new = "Searching, from where it stopped", set[Place]()
    while True:
        extension.top_up(planned, stage, forced=False)
        rate()
        evidence = searched_evidence(study, outcome)
        if new and new.isdisjoint(zip(evidence.rollouts["cut"], evidence.rollouts["index"], strict=True)):
            extension.report_refusals()
            raise AnchorlabError("no rollout of the last round has an outcome, so the search stops")
        tally, fresh = counts_of(evidence), evidence.fresh()
        # A server may refuse a cut, or a replay may fail there.
        lost = (tally.n == 0) & (np.bincount([cut for cut, _ in planned], minlength=len(tally.n)) >= _LOST)
        found = next_round(posterior(tally), fresh, len(planned), total, sought & ~lost[:-1] & ~lost[1:])
        if found is None:
            break
        planned |= (new := _record(extension, outcome, found))
        doing = "Searching" if found.sentence is None else f"Measuring {terms.unit} {found.sentence} afresh"
        stage = f"{doing}, to {len(planned):,} of at most {total:,}"
    extension.report_refusals()
    return len(planned)


def searched_evidence(study: Study, outcome: str | None) -> Evidence:
    """With the search's candidates, even if an even spread has overtaken it. Empty if none is rated."""
    if outcome is not None and outcome not in outcome_names(study):
        evidence = read_evidence(study)
        return replace(evidence, rollouts=evidence.rollouts[:0], candidates=())
    evidence = read_evidence(study, outcome)
    return replace(evidence, candidates=read_candidates(study, evidence.outcome))


def _record(extension: Extendable, outcome: str | None, planned: Round) -> set[Place]:
    study, writer = extension.study, extension.writer
    earlier, cuts = study.read(SEARCH), np.flatnonzero(planned.counts)
    start = _next_indices(study, earlier)[cuts]
    rows = pd.DataFrame({"cut": cuts, "start": start, "stop": start + planned.counts[cuts]}).assign(
        outcome=outcome, round=earlier["round"].nunique(), sentence=planned.sentence, sign=planned.sign
    )
    writer.require_format(2)  # earlier readers would judge these rollouts as if they were spread evenly
    writer.write_parts(SEARCH, [earlier, rows])
    return planned_places(rows)


def _next_indices(study: Study, rounds: pd.DataFrame) -> Counts:
    """[cuts]: beyond every rollout that has been seen or planned."""
    held, found = study.read(ROLLOUTS, ["cut", "index"]), np.zeros(study.manifest.trace.num_cuts, int)
    np.maximum.at(found, held["cut"].to_numpy(int), held["index"].to_numpy(int) + 1)
    np.maximum.at(found, rounds["cut"].to_numpy(int), rounds["stop"].to_numpy(int))
    return found
