"""What one trace gives to a comparison."""

from typing import Any, NamedTuple

import numpy as np

from ..importance import accuracy_table, anchors, only_published
from ..outcomes import UNANSWERED, Evidence, read_evidence, trace_is_correct
from ..study import Study
from .deciding import products


class TraceRow(NamedTuple):
    rate: float  # of the outcome, before any reasoning
    size: float  # the rollouts behind it
    unanswered: float  # their share that was cut off or empty
    when: float  # see `products`
    moved: float
    sentences: int
    anchors: float
    rollouts: int  # of all cuts
    per_cut: float
    cut_off: int
    empty: int


def trace_row(study: Study, outcome: str | None) -> TraceRow:
    evidence = read_evidence(study, outcome)
    curve = accuracy_table(study, evidence)
    rates, counts = (curve[name].to_numpy(float) for name in ("accuracy", "n"))
    squares = rates
    if only_published(study, evidence):
        counts = np.where(np.isfinite(rates), np.inf, 0)  # the source does not say, so they count as exact
    elif (summed := evidence.squares(evidence.rollouts)) is not None:
        squares = summed / counts.clip(1)
    start = rates[0], counts[0], curve.loc[0, UNANSWERED].sum()
    drawn, verdicts = counts[(counts > 0) & np.isfinite(counts)], anchors(evidence)["anchor"]
    figures: list[Any] = [
        *(start if counts[0] else _of_the_trace(study, evidence)),
        *products(rates, (squares - rates**2) / np.where(counts > 1, counts - 1, np.nan)),
        evidence.num_sentences,
        verdicts.sum() if verdicts.notna().any() else np.nan,
        len(evidence.rollouts),
        float(np.median(drawn)) if len(drawn) else np.nan,
        *(int(evidence.rollouts[name].sum()) for name in UNANSWERED),
    ]
    return TraceRow(*figures)


def _of_the_trace(study: Study, evidence: Evidence) -> tuple[float, float, float]:
    """A trace that was sampled here is itself one rollout. One that was brought may have been picked."""
    trace, correct = study.manifest.trace, trace_is_correct(study)
    if evidence.outcome is not None or correct is None or trace.origin != "sampled":
        return np.nan, 0, np.nan
    return float(correct), 1, float(trace.answer is None)
