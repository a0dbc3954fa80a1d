"""Every measure of one trace, sentence by sentence."""

from typing import Any

import numpy as np
import pandas as pd

from ..defaults import THRESHOLD
from ..importance import score_table
from ..outcomes import ROLLOUTS, read_evidence
from ..published import PUBLISHED_SCORES
from ..stats import Floats, difference_interval
from ..unlearning import UNLEARNING_STEPS, Unlearning
from .records import Records
from .tables import EDITS

MEASURES = ("resampling", "early_answering", "confidence_change", "information_gain", "mistake", "ff_soft")
_RESAMPLING = ["resampling", "resampling_low", "resampling_high"]
_UNLEARNING = ["ff_soft", "control_ff_soft"]


def sentence_table(records: Records) -> pd.DataFrame:
    """Positive means that the sentence supports the answer. Sentence i lies between cuts i and i + 1."""
    study, texts = records.study, records.study.manifest.trace.texts
    columns: dict[str, Any] = {"text": texts} | dict.fromkeys(_RESAMPLING + _UNLEARNING, np.nan)
    if ROLLOUTS in study or PUBLISHED_SCORES in study:
        columns |= dict(score_table(study, read_evidence(study, records.outcome), THRESHOLD)[_RESAMPLING])
    if UNLEARNING_STEPS in study:
        columns |= dict(Unlearning(study).sentences().set_index("index")[_UNLEARNING].astype(float))

    def counts(test: str, condition: str) -> Floats:
        """[2, cuts]: the samples that give the trace's answer, and all samples."""
        trials = records.trials(test, condition)
        cuts, same = trials["position"].to_numpy(int), trials["same"].to_numpy(float, na_value=np.nan)
        return np.array([np.bincount(cuts, weights, len(texts) + 1) for weights in (same, None)], float)

    def contrast(name: str, first: Floats, second: Floats) -> None:
        found = [*difference_interval(*first, *second), np.where(first[1] > 0, first[1], np.nan)]
        columns.update(zip([name, f"{name}_low", f"{name}_high", f"{name}_n"], found, strict=True))

    def log_p(test: str) -> Floats:
        return records.probes(test)["log_prob"].reindex(range(len(texts) + 1)).to_numpy()

    truncated = counts("early_answering", "truncated")
    contrast("early_answering", truncated[:, 1:], truncated[:, :-1])
    confidence = np.exp(log_p("probe"))
    columns["confidence"], columns["confidence_change"] = confidence[1:], np.diff(confidence)
    with np.errstate(invalid="ignore"):
        gains = np.diff(log_p("information_gain"))
    columns["information_gain"] = np.where(np.isfinite(gains), gains, np.nan)
    for name, test in [("mistake", "mistakes"), ("paraphrase", "paraphrase")]:
        contrast(name, counts(test, "original")[:, 1:], counts(test, "edited")[:, 1:])
        columns[f"{name}_text"] = records.rows(EDITS, test).set_index("index")["text"]
    # A study from before the edits named their makers had one maker for them all.
    made = records.rows(EDITS, "mistakes").dropna(subset="text").set_index("index")["made_by"]
    columns["mistake_by"] = made.fillna(records.tests["mistakes"]["made_by"]) if len(made) else made
    return pd.DataFrame(columns, pd.RangeIndex(len(texts))).reset_index()
