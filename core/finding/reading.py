"""A study's finding, as a pure function of its records."""

from dataclasses import replace

import pandas as pd

from ..defaults import THRESHOLD
from ..importance import accuracy_table, anchors, only_published
from ..outcomes import NO_ANSWER, ROLLOUTS, Evidence, Terms
from ..published import stand_in
from ..stats import written
from ..study import Study
from .finding import Finding, changes, coverage
from .instead import published_instead
from .measured import MOST_CUT_OFF, Measured
from .steps import Steps


def finding_of(
    study: Study, evidence: Evidence, threshold: float = THRESHOLD, verdicts: pd.DataFrame | None = None
) -> Finding:
    """`verdicts` are the evidence's `anchors`, for a caller that has them already."""
    terms, steps = Terms.of(study.manifest, evidence), Steps(study.manifest, evidence.outcome)
    if only_published(study, evidence):
        return _published(study, evidence, terms, steps)
    found = _unmeasurable(study, evidence, terms, steps)
    if found is None:
        found = Measured(
            study, evidence, threshold, anchors(evidence) if verdicts is None else verdicts
        ).finding()
    unit = terms.unit
    glossary = (
        f"A rollout is the model's own fresh continuation from a point in the trace. An anchor is a {unit} "
        "after which rollouts end differently than before it, by more than chance explains."
    )
    return replace(found, glossary=glossary)


def _unmeasurable(study: Study, evidence: Evidence, terms: Terms, steps: Steps) -> Finding | None:
    rollouts, held = evidence.rollouts, len(study.read(ROLLOUTS, ["cut"]))
    if not held:
        return Finding(
            "This trace has no rollouts yet.", steps.resample(f"Draw rollouts from every {terms.unit}.")
        )
    if len(rollouts) and (rollouts["group"] == NO_ANSWER).all():
        count, cut_off = len(rollouts), int(rollouts["cut_off"].sum())
        why = (
            f"{cut_off:,} of {count:,} rollouts were cut off{_limit(study)}, and none"
            if cut_off
            else f"none of {count:,} rollouts"
        )
        step = steps.raise_limit() if cut_off > MOST_CUT_OFF * count else steps.rate()
        return Finding(f"Nothing can be measured: {why} came to an {terms.result}.", step)
    if rollouts.empty or not evidence.has_target:
        return Finding(
            f"Nothing can be measured yet: its {held:,} rollouts have no outcome to count.", steps.rate()
        )
    n = evidence.tally(rollouts)[1]
    if evidence.candidates is None and not (n[:-1] * n[1:]).any():
        verdict = f"Nothing can be measured yet: no {terms.unit} has rollouts on both sides."
        return Finding(verdict, steps.resample(f"Draw rollouts from every {terms.unit}."))
    return None


def _published(study: Study, evidence: Evidence, terms: Terms, steps: Steps) -> Finding:
    effects, texts = (
        stand_in(study)["resampling"].reindex(range(evidence.num_sentences)),
        study.manifest.trace.texts,
    )
    caveat = "Without the source's rollouts there are no intervals, so nothing is called an anchor"
    glossary = "A rollout is the model's own fresh continuation from a point in the trace."
    details = coverage(effects.notna(), terms) * bool(
        effects[:-1].isna().any()
    )  # the source never scores the last
    if not effects.abs().max() > 0:
        verdict = f"The source's published scores show no change in {terms.measure}."
        step = steps.resample(f"Draw rollouts from every {terms.unit}.")
        return Finding(verdict, step, details=[f"{caveat}.", *details], glossary=glossary)
    at = int(effects.abs().idxmax())
    before, after = accuracy_table(study, evidence)["accuracy"][[at, at + 1]]
    return Finding(
        f"Of the {terms.unit}s that the source scored, {terms.unit} {at} matters most.",
        steps.top_up(at),
        f"It {changes(before, after, terms)}.",
        at,
        texts[at],
        [
            f"That is {written(effects[at])}. {caveat}, and the largest of {effects.count():,} changes is "
            "partly luck.",
            *published_instead(study, at, texts[at]),
            *details,
        ],
        glossary,
    )


def _limit(study: Study) -> str:
    settings = study.manifest.settings
    return (
        f" at the limit of {settings.max_tokens:,} tokens"
        if settings.max_tokens and not settings.task
        else ""
    )
