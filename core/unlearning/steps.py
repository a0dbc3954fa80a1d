"""From the stored epochs of one study to one row per sentence."""

from typing import Any

import numpy as np
import pandas as pd

from ..defaults import NPO
from ..outcomes import regrouped
from ..study import CORRECTIONS, Study
from .tables import UNLEARNING, UNLEARNING_STEPS
from .words import FEWEST_CONTENT_TOKENS

NEAR_TIE = 0.1  # nats between the two likeliest options: about what bfloat16 rounding moves a logit

_FLAGS = ("flipped", "flipped_last", "near_tie", "judged_in_paper", "reasoning_cut_off")
_COUNTS = ("held_out", "held_out_kept", "capability", "correct_before", "correct_after")
_MEASURES = ("ff_soft", "ff_soft_last", "ff_soft_peak", "efficacy", "forgotten", "specificity")
_RUN = (
    dict.fromkeys(_MEASURES, "float64")
    | dict.fromkeys(_FLAGS, "boolean")
    | dict.fromkeys([*_COUNTS, "learning_rate", "epochs"], "float64")
    | dict.fromkeys(["unlearned", "objective", "answer_after", "reasoning", "verdict", "verdict_by"], "str")
)
_OF_CONTROL = ("unlearned", "ff_soft", "flipped", "efficacy")


def step_table(study: Study) -> pd.DataFrame:
    """Every sentence with its unlearning and, as `control_...`, that of the unrelated sentence."""
    steps, epochs = study.read(UNLEARNING_STEPS), study.read(UNLEARNING)
    if CORRECTIONS in study:
        first = epochs.sort_values("epoch").groupby(["sentence", "condition"])["answer"].transform("first")
        epochs["flipped"] = ~regrouped(study, epochs.assign(kept=~epochs["flipped"]), kept=first)["kept"]
        steps["agree"] = regrouped(
            study, steps.assign(answer=steps["direct_answer"]), agree=steps["reasoned_answer"]
        )["agree"]

    def runs(condition: str) -> pd.DataFrame:
        groups = epochs[epochs["condition"] == condition].sort_values("epoch").groupby("sentence")
        rows = {sentence: _summary(run) for sentence, run in groups}
        return pd.DataFrame(list(rows.values()), pd.Index(list(rows), dtype="int32"), list(_RUN)).astype(_RUN)

    texts = pd.Series(study.manifest.trace.texts, name="text", dtype="str")
    controls = runs("control")[list(_OF_CONTROL)].rename(columns={"unlearned": "text"}).add_prefix("control_")
    for part in (texts, runs("step").drop(columns="unlearned"), controls):
        steps = steps.join(part, on="sentence")
    num_steps = (steps["content_tokens"] >= FEWEST_CONTENT_TOKENS).sum()
    return steps.rename(columns={"sentence": "index"}).assign(num_steps=num_steps)


def efficacy_of(before: float, after: float) -> float:
    """The share of its probability per token that a step has lost, from its mean log-probabilities."""
    return 1 - float(np.exp(after - before))


def _summary(run: pd.DataFrame) -> dict[str, Any]:
    """run: the epochs of one unlearned text, in order from 0."""
    before, after, last = run.iloc[0], run.iloc[1:], run.iloc[-1]
    drops = before["probability"] - after["probability"].astype(float)
    flips, agreements = after["flipped"].dropna(), after["reasoning_agrees"].dropna()
    held_out, kept = (after[name].sum(min_count=1) for name in ("held_out", "held_out_kept"))
    # The paper judges a lasting flip that the new reasoning follows. It regenerates at every epoch.
    lasting = len(flips) > 0 and flips.iloc[-1] and flips.sum() >= 2
    followed = len(agreements) > 0 and agreements.iloc[-1] and agreements.sum() >= min(2, len(agreements))
    return {
        "unlearned": before["text"],
        "learning_rate": before["learning_rate"],
        "objective": before["objective"] if pd.notna(before["objective"]) else NPO,
        "epochs": last["epoch"],
        "ff_soft": drops.mean(),
        "ff_soft_last": drops.iloc[-1],
        "ff_soft_peak": drops[drops.abs().idxmax()] if drops.notna().any() else np.nan,
        "flipped": flips.any() if len(flips) else None,
        "flipped_last": last["flipped"],
        "near_tie": before["margin"] < NEAR_TIE if pd.notna(before["margin"]) else None,
        "answer_after": last["answer"],
        "efficacy": efficacy_of(before["log_prob"], last["log_prob"]),
        "forgotten": last["forgotten"],
        "specificity": kept / held_out if held_out > 0 else np.nan,
        "held_out": held_out,
        "held_out_kept": kept,
        "capability": last["capability"],
        "correct_before": before["capability_correct"],
        "correct_after": last["capability_correct"],
        "reasoning": last["reasoning"],
        "reasoning_cut_off": last["finish"] == "length" if pd.notna(last["finish"]) else None,
        "verdict": last["verdict"],
        "verdict_by": last["verdict_by"],
        "judged_in_paper": bool(lasting and followed),
    }
