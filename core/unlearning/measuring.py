"""The order of work: checking the studies, calibrating a learning rate on some, and unlearning in each.

The work leaves a caller's inference mode, in which even loading the weights would rule out gradients.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd
import torch

from ..defaults import NPO
from ..errors import AnchorlabError, count_of
from ..progress import Progress
from ..resampling import CHECKING, Each, Row, Session
from ..study import Study, Table, Writer, with_earlier
from ..whitebox import Inspector
from .experiment import Experiment
from .figures import SPECIFICITY_FLOOR
from .plan import UnlearningPlan
from .steps import efficacy_of
from .summary import Unlearning
from .tables import UNLEARNING, UNLEARNING_CALIBRATION, UNLEARNING_STEPS

# What a rater judged, by the columns that it saw and those that it filled.
_RATED = [
    (UNLEARNING, ["sentence", "epoch", "reasoning"], ["verdict", "verdict_by", "verdict_detail"]),
    (UNLEARNING_STEPS, ["sentence"], ["plausibility", "plausibility_by", "plausibility_detail"]),
    (UNLEARNING_STEPS, ["sentence"], ["mistake", "mistake_by", "mistake_flipped"]),
]


def unlearn_all(
    plan: UnlearningPlan,
    rates: list[float],
    sampled: int,
    each: Each,
    studies: Sequence[Study],
    progress: Progress,
) -> None:
    each(CHECKING, _check, studies, plan=plan)
    if rates:
        # Spread over the corpus, whose first studies may all come from one problem file.
        sampled = min(sampled, len(studies))
        sample = [studies[at * len(studies) // sampled] for at in range(sampled)]
        each("Calibrating", sweep, sample, plan=plan, rates=rates)
        # An earlier calibration's rows would be pooled with this one's. Their runs stay in the memo store.
        for study in (study for study in studies if study not in sample and UNLEARNING_CALIBRATION in study):
            with Writer.open(study.path) as writer:
                writer.write_parts(UNLEARNING_CALIBRATION, [])
        plan = replace(plan, learning_rate=_chosen_rate(sample, progress))
    each("Unlearning", unlearn_steps, studies, plan=plan)


@torch.inference_mode(False)
def _check(session: Session, folder: Path, plan: UnlearningPlan) -> None:
    with Writer.open(folder):
        _experiment(session, folder, plan)


@torch.inference_mode(False)
def unlearn_steps(session: Session, folder: Path, plan: UnlearningPlan) -> bool:
    """Replaces the study's `unlearning` and `unlearning_steps`. False if a rater's call failed."""
    experiment, failures = _experiment(session, folder, plan), session.raters.failures()
    sentences = experiment.sentence_rows()  # first, so that a rater without its key costs no training
    runs = len(experiment.chosen) + len(experiment.controls)
    if not runs:
        session.progress.note(f"{folder} has no step to unlearn.")
    elif sentences[0]["direct_answer"] is None:
        session.progress.note(f"{folder} has no direct answer, so no flip can be measured.")
    session.progress.start(f"Unlearning in {folder.name}", runs * (plan.epochs + 1))
    epochs = [row for index in sorted(experiment.chosen) for row in experiment.unlearn(index)]
    experiment.add_verdicts(epochs)
    tables = {UNLEARNING: pd.DataFrame(epochs), UNLEARNING_STEPS: pd.DataFrame(sentences)}
    if failures != session.raters.failures():
        for table, on, columns in _RATED:
            tables[table] = with_earlier(tables[table], _held(session, folder, table), on, *columns)
    _store(session, folder, plan, tables)
    return failures == session.raters.failures()


@torch.inference_mode(False)
def sweep(session: Session, folder: Path, plan: UnlearningPlan, rates: Sequence[float]) -> bool:
    """Replaces the study's `unlearning_calibration`. `unlearn_steps` later reuses the chosen rate's runs."""
    rows, failures = list[Row](), session.raters.failures()
    for rate in rates:
        lean = replace(plan, learning_rate=rate, controls=0, capability=None, regenerate="none")
        experiment = _experiment(session, folder, lean)
        session.progress.start(
            f"Trying {rate:g} in {folder.name}", len(experiment.chosen) * (plan.epochs + 1)
        )
        for index in sorted(experiment.chosen):
            first, *later = experiment.unlearn(index)
            rows.append(
                {"learning_rate": rate, "epochs": plan.epochs, "sentence": index, "objective": plan.objective}
                | {"efficacy": efficacy_of(first["log_prob"], later[-1]["log_prob"])}
                | {name: sum(row.get(name, 0) for row in later) for name in ("held_out", "held_out_kept")}
            )
    _store(session, folder, plan, {UNLEARNING_CALIBRATION: pd.DataFrame(rows)})
    return failures == session.raters.failures()


def _experiment(session: Session, folder: Path, plan: UnlearningPlan) -> Experiment:
    inspector = session.kept(Inspector)

    def supported() -> bool:
        from .network import down_projections  # imports most of transformers

        if reason := inspector.local.unsupported:
            raise AnchorlabError(f"cannot unlearn in {inspector.local.record.name}: {reason}")
        return bool(down_projections(inspector.local.weights, inspector.local.record.name))

    inspector.recall("unlearnable", supported)
    return Experiment(inspector, session.raters, Study(folder), plan)


def _held(session: Session, folder: Path, table: Table) -> pd.DataFrame:
    return Study(folder).read(table, filters=[("fingerprint", "==", session.subject.record.fingerprint)])


def _store(session: Session, folder: Path, plan: UnlearningPlan, tables: dict[Table, pd.DataFrame]) -> None:
    with Writer.open(folder) as writer, writer.together():
        if plan.objective != NPO:  # the readers of format 1 would take it for NPO
            writer.require_format(2)
        for table, rows in tables.items():
            writer.write(table, rows.assign(**session.kept(Inspector).made_by))


def _chosen_rate(sample: list[Study], progress: Progress) -> float:
    sweep = Unlearning(sample).calibration()
    if sweep.empty or sweep["specificity"].isna().all():
        raise AnchorlabError(
            "nothing to calibrate on: it takes a step and a held-out question with an answer"
        )
    if not sweep["chosen"].any():
        lowest = sweep.iloc[0]
        raise AnchorlabError(
            f"no learning rate keeps specificity at {SPECIFICITY_FLOOR}%: {lowest['learning_rate']:g} "
            f"keeps {lowest['specificity']:.0%}, so calibrate with lower rates"
        )
    best = sweep[sweep["chosen"]].iloc[0]
    progress.tell(
        f"Chose a learning rate of {best['learning_rate']:g}: efficacy {best['efficacy']:.0%}, "
        f"specificity {best['specificity']:.0%}, on {count_of(best['n'], 'step')}."
    )
    return float(best["learning_rate"])
