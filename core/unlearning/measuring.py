"""The work on one study, from checking it to storing its tables. No study depends on another."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd
import torch

from ..study import Study, Table, Writer
from ..whitebox import Inspector
from .experiment import Experiment, Row
from .judges import Judges
from .plan import Plan
from .steps import efficacy_of
from .tables import UNLEARNING, UNLEARNING_CALIBRATION, UNLEARNING_STEPS


@dataclass(frozen=True)
class Unlearner:
    """One model and its judges, for any number of studies.

    It leaves a caller's inference mode, in which even loading the weights would rule out gradients.
    """

    inspector: Inspector
    judges: Judges

    @torch.inference_mode(False)
    def check(self, study: Study, plan: Plan) -> None:
        """Refuses what would otherwise fail after the training."""
        with Writer.open(study.path):
            self._experiment(study, plan)

    @torch.inference_mode(False)
    def measure(self, study: Study, plan: Plan) -> None:
        """Replaces the study's `unlearning` and `unlearning_steps`."""
        experiment = self._experiment(study, plan)
        sentences = experiment.sentence_rows()  # first, so that a rater without its key costs no training
        runs = [(index, "step") for index in sorted(experiment.chosen)]
        runs += [(index, "control") for index in sorted(experiment.controls)]
        if not runs:
            self.inspector.progress.note(f"{study.path} has no step to unlearn.")
        elif sentences[0]["direct_answer"] is None:
            self.inspector.progress.note(f"{study.path} has no direct answer, so no flip can be measured.")
        self.inspector.progress.start(f"Unlearning in {study.path.name}", len(runs) * (plan.epochs + 1))
        epochs = [row for run in runs for row in experiment.unlearn(*run)]
        experiment.add_verdicts(epochs)
        self._store(study, {UNLEARNING: epochs, UNLEARNING_STEPS: sentences})

    @torch.inference_mode(False)
    def sweep(self, study: Study, plan: Plan, rates: Sequence[float]) -> None:
        """Replaces the study's `unlearning_calibration`. `measure` later reuses the chosen rate's runs."""
        rows: list[Row] = []
        for rate in rates:
            lean = replace(plan, learning_rate=rate, controls=0, capability=None, regenerate="none")
            experiment = self._experiment(study, lean)
            total = len(experiment.chosen) * (plan.epochs + 1)
            self.inspector.progress.start(f"Trying {rate:g} in {study.path.name}", total)
            for index in sorted(experiment.chosen):
                first, *later = experiment.unlearn(index, "step")
                rows.append(
                    {"learning_rate": rate, "epochs": plan.epochs, "sentence": index}
                    | {"efficacy": efficacy_of(first["log_prob"], later[-1]["log_prob"])}
                    | {name: sum(row.get(name, 0) for row in later) for name in ("held_out", "held_out_kept")}
                )
        self._store(study, {UNLEARNING_CALIBRATION: rows})

    def _experiment(self, study: Study, plan: Plan) -> Experiment:
        def supported() -> bool:
            from .network import down_projections  # imports most of transformers

            return bool(down_projections(self.inspector.local.weights, self.inspector.local.record.name))

        self.inspector.recall("unlearnable", supported)
        return Experiment(self.inspector, self.judges, study, plan)

    def _store(self, study: Study, tables: dict[Table, list[Row]]) -> None:
        with Writer.open(study.path) as writer, writer.together():
            for table, rows in tables.items():
                writer.write(table, pd.DataFrame(rows).assign(**self.inspector.made_by))
