"""What unlearning stored in one study or a corpus, as tables. Nothing here reaches a model."""

from functools import cached_property

import pandas as pd

from ..errors import AnchorlabError
from ..study import Studies, Study, Table, by_name
from . import figures
from .steps import step_table
from .tables import UNLEARNING, UNLEARNING_CALIBRATION, UNLEARNING_STEPS

SETTING = ["model", "fingerprint", "dtype", "learning_rate", "epochs"]

_SENTENCES = [
    *("study", "index", "text", "ff_soft", "control_ff_soft", "flipped", "control_flipped"),
    *("efficacy", "specificity", "direct_answer", "answer_after", "reasoned_answer", "agree", "near_tie"),
    *("ff_soft_last", "ff_soft_peak", "reasoning", "verdict", "verdict_by"),
    *("mistake", "mistake_by", "mistake_flipped", "plausibility", "plausibility_by"),
    *("control_text", "control_efficacy", "content_tokens", "skipped"),
]
_SWEEP = [f"{name}{part}" for name in ("efficacy", "specificity") for part in ("", "_low", "_high")]


class Unlearning:
    """The unlearning results of a study, a folder of studies or a list of either.

    Studies without results are left out, so tables may be empty. They are read once: make a new
    object after measuring more.
    """

    def __init__(self, studies: Studies) -> None:
        self.studies = by_name(Study.all(studies))

    def __repr__(self) -> str:
        return f"Unlearning({len(self.studies)} studies)"

    def sentences(self) -> pd.DataFrame:
        """One row per sentence. A positive `ff_soft` means that the step supported the direct answer.

        It is exact for the model, so it has no interval: `control_ff_soft` is its yardstick. Where a
        sentence was not unlearned, the measures are null and `skipped` says why.
        """
        return self._steps[_SENTENCES]

    def figures(self) -> pd.DataFrame:
        """figure, value, low, high, n, problems and meaning. Intervals are 95%.

        Results of different models or learning rates are never pooled: each setting has its own rows.
        """
        rows = [
            (name, *figure, figures.MEANINGS[name], *setting)
            for setting, steps in self._steps.groupby(SETTING)
            for name, figure in figures.figures(steps).items()
        ]
        return pd.DataFrame(rows, columns=["figure", *figures.Figure._fields, "meaning", *SETTING]).astype(
            {"epochs": int}
        )

    def epochs(self) -> pd.DataFrame:
        """The stored records: one row per study, unlearned text and epoch."""
        return self._gathered(UNLEARNING).drop(columns="problem")

    def calibration(self) -> pd.DataFrame:
        """Efficacy and specificity at each learning rate tried. `chosen` marks the paper's pick."""
        steps = self._gathered(UNLEARNING_CALIBRATION)
        if len(steps[["fingerprint", "dtype", "epochs"]].drop_duplicates()) > 1:
            raise AnchorlabError("these studies were calibrated with different models or numbers of epochs")
        rows = []
        for rate, tried in steps.groupby("learning_rate"):
            efficacy, specificity = figures.efficacy(tried), figures.specificity(tried)
            rows.append((rate, *efficacy[:3], *specificity[:3], efficacy.n, efficacy.problems))
        sweep = pd.DataFrame(rows, columns=["learning_rate", *_SWEEP, "n", "problems"])
        best = figures.best_rate(sweep) if rows else None
        return sweep.assign(chosen=sweep["learning_rate"] == best)

    @cached_property
    def _steps(self) -> pd.DataFrame:
        measured = {name: s for name, s in self.studies.items() if UNLEARNING_STEPS in s}
        # A study without results still gives the empty table its columns.
        parts = [
            step_table(study).assign(study=name, problem=study.manifest.question)
            for name, study in (measured or dict([next(iter(self.studies.items()))])).items()
        ]
        return pd.concat(parts, ignore_index=True)

    def _gathered(self, table: Table) -> pd.DataFrame:
        parts = {n: s.read(table).assign(problem=s.manifest.question) for n, s in self.studies.items()}
        return pd.concat(parts, names=["study"]).reset_index(level=0).reset_index(drop=True)
