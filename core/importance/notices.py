"""What bends a study's scores or is left out of them. Every place that shows scores says these."""

import numpy as np
import pandas as pd

from ..errors import enumerated
from ..outcomes import (
    EPISODES,
    MATCHES,
    NO_ANSWER,
    ROLLOUTS,
    SEARCH,
    TRUNCATED,
    Evidence,
    Terms,
    episode_notices,
    is_scorers,
    planned_places,
    search_rounds,
    unanswered_notices,
    unrated,
)
from ..published import source_notices
from ..resampling import misread_notices
from ..study import Study
from ..traces import caveat_notices
from .methods import sides

_EVEN = 20  # rollouts at every cut, from which verdicts on the whole trace are worth having


def score_notices(study: Study, evidence: Evidence) -> list[str]:
    rollouts = study.read(ROLLOUTS, ["cut", "prefix_damaged"])
    damaged = rollouts["prefix_damaged"].fillna(False)
    seen = (evidence.rollouts["cut_off"] & (evidence.rollouts["group"] != NO_ANSWER)).any()
    lines = caveat_notices(study.manifest.trace.caveats) + source_notices(study.manifest)
    terms = Terms.of(study.manifest, evidence)
    counted = "were rated as they stand" if seen else f"count as no {terms.result}"
    limit = "the token limit"
    if seen and study.manifest.settings.task:
        limit, counted = "a limit of the task or on tokens", "count as they stood"
    lines += unanswered_notices(evidence.rollouts, counted, terms.result, limit)
    if evidence.graded and (count := (evidence.rollouts["group"] == NO_ANSWER).sum()):
        lines += [f"{count:,} of {len(evidence.rollouts):,} rollouts have no number, and count as 0."]
    if marked := np.flatnonzero(sides("resampling", evidence).doubtful()).tolist():
        lines += [
            f"The verdict on {enumerated(terms.unit, marked)} rests on rollouts that were cut off or gave no "
            f"{terms.result}: counted otherwise, they could change it."
        ]
    if study.manifest.budget is not None and evidence.candidates is None:
        lines += ["A budget leaves most cuts few rollouts, so read smoothed, which draws on the whole trace."]
    if study.manifest.trace.truncated:
        lines += [TRUNCATED]
    if cuts := rollouts["cut"][damaged].unique().tolist():
        lines += [f"Rollouts at {enumerated('cut', cuts)} are left out: the source damaged their prefixes."]
    if evidence.candidates is not None:
        lines += _search_notices(study, evidence, terms)
    elif len(rollouts) and (missing := set(range(evidence.num_sentences)) - set(rollouts["cut"])):
        several = f"{len(missing)} cuts have no rollouts, the first of them cut {min(missing)}."
        lines += [several if len(missing) > 1 else f"Cut {min(missing)} has no rollouts."]
    lines += episode_notices(study)
    count = unrated(study, evidence.outcome)
    if study.manifest.settings.task and evidence.outcome is None and len(rollouts):
        lines += ["No rollout is played on in the task yet, so these scores are not of the task's outcome."]
    elif is_scorers(study, evidence.outcome):
        if count := len(rollouts) - len(study.read(EPISODES, ["cut"], filters=[("table", "==", "rollouts")])):
            lines += [f"{count} of {len(rollouts)} rollouts are not yet played on: repeat the run."]
    elif count:
        lines += [f"{count} of {len(rollouts)} rollouts have no rating and are left out: rate again."]
    if MATCHES in study:
        matchable = (rollouts["cut"] < evidence.num_sentences).sum()
        if (count := matchable - len(study.read(MATCHES, ["cut"]))) > 0:
            lines += [f"Links and resilience leave out {count} newer rollouts: run `anchorlab links` again."]
    return lines + misread_notices(study)


def _search_notices(study: Study, evidence: Evidence, terms: Terms) -> list[str]:
    planned, fewest = search_rounds(study, evidence.outcome), evidence.tally(evidence.rollouts)[1].min()
    if planned.empty:
        other = study.read(SEARCH, ["outcome"])["outcome"].iloc[-1]
        lines = [
            f"The search was for {'the answer' if pd.isna(other) else f'--outcome {other!r}'}, so no "
            f"{terms.unit} is confirmed for this outcome: search for it too."
        ]
    else:
        held = study.read(ROLLOUTS, ["cut", "index"]).itertuples(index=False, name=None)
        lines = ["The search was stopped in a round: repeat the run."] * bool(
            planned_places(planned) - {*held}
        )
    if evidence.candidates:
        lines += [
            f"A candidate's scores count only the rollouts drawn after it was chosen. Other {terms.unit}s "
            "have few, so read theirs by their intervals."
        ]
    if fewest >= _EVEN:
        lines += [
            f"Only a search's candidates can be anchors. Every cut has {fewest} rollouts or more, and using "
            f"just those (--rollouts {fewest}) judges all {terms.unit}s."
        ]
    return lines
