"""Every measure of one trace, sentence by sentence."""

import numpy as np
import pandas as pd

from ..contrasts import difference_interval
from ..defaults import THRESHOLD
from ..evidence import read_evidence
from ..scoring import score_table
from ..unlearning.summary import Unlearning
from .records import Records

MEASURES = ("resampling", "early_answering", "confidence_change", "information_gain", "mistake", "ff_soft")
_RESAMPLING = ["resampling", "resampling_low", "resampling_high"]
_UNLEARNING = ["ff_soft", "control_ff_soft"]


def sentence_table(records: Records) -> pd.DataFrame:
    """Positive means that the sentence supports the answer. Sentence i lies between cuts i and i + 1."""
    study = records.study
    table = pd.DataFrame({"text": study.manifest.trace.texts})
    table[_RESAMPLING + _UNLEARNING] = np.nan
    if {"rollouts", "published_scores"} & set(study.tables):
        table[_RESAMPLING] = score_table(study, read_evidence(study, None), THRESHOLD)[_RESAMPLING]
    if "unlearning_steps" in study.tables:
        table[_UNLEARNING] = Unlearning(study).sentences().set_index("index")[_UNLEARNING].astype(float)

    def after(by_cut: pd.Series) -> pd.Series:
        return by_cut.reindex(table.index + 1).set_axis(table.index)

    def contrast(name: str, first: pd.DataFrame, second: pd.DataFrame, cuts_apart: int = 0) -> None:
        hits, n = (after(first.groupby("position")["same"].agg(how).astype(float)) for how in ("sum", "size"))
        others = second.groupby("position")["same"].agg(["sum", "size"]).astype(float)
        others = others.reindex(table.index + 1 - cuts_apart)
        value, low, high = difference_interval(hits, n, others["sum"], others["size"])
        table[name], table[f"{name}_low"], table[f"{name}_high"], table[f"{name}_n"] = value, low, high, n

    truncated = records.trials("early_answering", "truncated")
    contrast("early_answering", truncated, truncated, cuts_apart=1)
    confidence = np.exp(records.probes("probe")["log_prob"])
    table["confidence"], table["confidence_change"] = after(confidence), after(confidence.diff())
    gains = after(records.probes("information_gain")["log_prob"].diff())
    table["information_gain"] = gains.where(np.isfinite(gains))
    for name, test in [("mistake", "mistakes"), ("paraphrase", "paraphrase")]:
        contrast(name, records.trials(test, "original"), records.trials(test, "edited"))
        table[f"{name}_text"] = records.rows("edits", test).set_index("index")["text"]
    return table.reset_index()
