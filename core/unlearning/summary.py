"""What unlearning stored in one study or a corpus, as tables. Nothing here reaches a model."""

from functools import cached_property

import pandas as pd

from ..defaults import NPO
from ..errors import AnchorlabError
from ..study import Results, Traits
from . import figures
from .steps import step_table
from .tables import UNLEARNING, UNLEARNING_CALIBRATION, UNLEARNING_STEPS

SETTING = ["model", "fingerprint", "dtype", "learning_rate", "epochs", "objective"]

FIGURE = ["value", "low", "high", "n", "problems"]

_SENTENCES = [
    *("study", "index", "text", "ff_soft", "control_ff_soft", "flipped", "control_flipped"),
    *("efficacy", "specificity", "direct_answer", "answer_after", "reasoned_answer", "agree", "near_tie"),
    *("ff_soft_last", "ff_soft_peak", "reasoning", "verdict", "verdict_by"),
    *("mistake", "mistake_by", "mistake_flipped", "plausibility", "plausibility_by"),
    *("control_text", "control_efficacy", "content_tokens", "skipped", "forgotten"),
]
_SWEEP = [f"{name}{part}" for name in ("efficacy", "specificity") for part in ("", "_low", "_high")]


class Unlearning(Results):
    """The unlearning results of a study, a folder of studies or a list of either.

    Studies without results are left out, so tables may be empty. They are read once: make a new
    object after measuring more.
    """

    measured = (UNLEARNING, UNLEARNING_STEPS)

    def sentences(self) -> pd.DataFrame:
        """One row per sentence. A positive `ff_soft` means that the step supported the direct answer.

        It is exact for the model, so it has no interval: `control_ff_soft` is its yardstick. Where a
        sentence was not unlearned, the measures are null and `skipped` says why.
        """
        return self._steps[_SENTENCES]

    def figures(self) -> pd.DataFrame:
        """figure, value, low, high, n, problems and meaning. Intervals are 95%.

        Results of different models, prompts or learning rates are never pooled: each `group` has its rows.
        """

        def pooled(steps: pd.DataFrame) -> pd.DataFrame:
            rows = [
                (name, *found[:3], size, found.n, figures.MEANINGS[name], *setting)
                for setting, own in steps.groupby(SETTING)
                for name, (found, size) in figures.figures(own).items()
            ]
            return pd.DataFrame(rows, columns=["figure", *FIGURE, "meaning", *SETTING]).astype(
                {"epochs": int}
            )

        return self._per_group(self._steps, pooled)

    def epochs(self) -> pd.DataFrame:
        """The stored records: one row per study, unlearned text and epoch."""
        return self._gathered(lambda name: self.studies[name].read(UNLEARNING))[
            ["study", *UNLEARNING.columns]
        ]

    def calibration(self) -> pd.DataFrame:
        """Efficacy and specificity at each learning rate tried. `chosen` marks the paper's pick."""
        steps = self._gathered(lambda name: self.studies[name].read(UNLEARNING_CALIBRATION))
        if (
            len(
                steps[["fingerprint", "dtype", "epochs", "objective"]]
                .fillna({"objective": NPO})
                .drop_duplicates()
            )
            > 1
        ):
            raise AnchorlabError("these studies were calibrated with different models, objectives or epochs")
        rows = []
        for rate, tried in steps.groupby("learning_rate"):
            (efficacy, size), (specificity, _) = figures.efficacy(tried), figures.specificity(tried)
            rows.append((rate, *efficacy[:3], *specificity[:3], size, efficacy.n))
        sweep = pd.DataFrame(rows, columns=["learning_rate", *_SWEEP, "n", "problems"])
        best = figures.best_rate(sweep) if rows else None
        return sweep.assign(chosen=sweep["learning_rate"] == best)

    def notices(self) -> list[str]:
        return super().notices() + self.unmatched_notices()

    def unmatched_notices(self) -> list[str]:
        stored = (study.read(UNLEARNING, ["condition", "scale"]) for study in self.studies.values())
        unmatched = sum(((rows["condition"] == "control") & rows["scale"].isna()).any() for rows in stored)
        said = (
            f"In {unmatched} of {self._count} the controls were unlearned at the steps' rate, and may have "
            "lost far more of their probability. Unlearn again to match them, which reuses the steps' runs."
        )
        return [said] * bool(unmatched)

    @cached_property
    def _steps(self) -> pd.DataFrame:
        return self._gathered(lambda name: step_table(self.studies[name]))

    def traits(self, name: str) -> Traits | None:
        if (rows := self.studies[name].read(UNLEARNING, [*SETTING[1:4], "epoch"])).empty:
            return None
        fingerprint, dtype, rate, epochs = rows.max().tolist()
        return {
            "weights unlearned in": f"{fingerprint[:8]} {dtype}",
            "learning rate": float(rate),
            "epochs": int(epochs),
            "objective": self.studies[name].read(UNLEARNING, ["objective"])["objective"].fillna(NPO).max(),
        }

    def _measured(self, name: str) -> object:
        return self.studies[name].read(UNLEARNING, ["sentence"])["sentence"].tolist()
