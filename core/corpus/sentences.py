"""Every sentence of a corpus as one row."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import entr

from ..defaults import THRESHOLD
from ..errors import AnchorlabError
from ..importance import METHODS, accuracy_table, only_published, score_table
from ..labels import PUBLISHED as SOURCE
from ..labels import categories, find_label_set, published_label_set
from ..memo import digest
from ..outcomes import Evidence, read_evidence, trace_is_correct
from ..published import published_scores
from ..study import Study
from .points import point_scores

OURS = [f"{method}{measure}" for measure in ("", "_distance") for method in METHODS]
PUBLISHED = [f"{method}_importance_{measure}" for measure in ("kl", "accuracy") for method in METHODS]


def sentence_rows(studies: Sequence[Study], published: bool, rater: str | None = None) -> pd.DataFrame:
    """With `published`, the scores and accuracy are by the authors' definitions."""
    rows = pd.concat([_rows(study, published, rater) for study in studies], ignore_index=True)
    for column, advice in [("taxonomy", "label them alike"), ("outcome", "keep them in separate folders")]:
        for model, used in rows.dropna(subset=column).groupby("model")[column].unique().items():
            if len(used) > 1:
                raise AnchorlabError(
                    f"the studies of {model} differ in {column} ({used[0]}, {used[1]}): {advice}"
                )
    return rows


def _rows(study: Study, published: bool, rater: str | None) -> pd.DataFrame:
    manifest, evidence = study.manifest, read_evidence(study)
    size = evidence.num_sentences
    accuracy = accuracy_table(study, evidence)["accuracy"][:size]
    if published:
        scores = published_scores(study, THRESHOLD).reindex(columns=["accuracy", *PUBLISHED])
        said = manifest.source.get("is_correct")
        correct = trace_is_correct(study) if said is None else said == "True"
    else:
        imported = only_published(study, evidence)
        table = score_table(study, evidence, THRESHOLD) if imported else point_scores(evidence, THRESHOLD)
        scores = table[OURS].assign(accuracy=accuracy)
        correct = trace_is_correct(study)
    label_set = published_label_set(study) if published and rater is None else find_label_set(study, rater)
    as_it_came = published and label_set is not None and label_set.rater == SOURCE
    about = {
        "study": str(study.path),
        "model": manifest.model.name,
        "problem": digest(manifest.question)[:12],
        "correct": pd.Series([correct] * size, dtype="boolean"),
        "rater": label_set.rater if label_set else None,
        "taxonomy": label_set.taxonomy if label_set else None,
        "outcome": evidence.outcome or ("(the source's)" if manifest.settings.open_ended else "(the answer)"),
        "published": only_published(study, evidence),
        "index": range(size),
        "position": (np.arange(size) + 0.5) / size,
        "category": categories(study, label_set, corrected=not as_it_came),
        "entropy": _entropy(evidence, accuracy),
    }
    return pd.concat([pd.DataFrame(about), scores.astype(float)], axis=1)


def _entropy(evidence: Evidence, accuracy: "pd.Series[float]") -> "pd.Series[float]":
    """Of the answers before each sentence, in nats. Without rollouts, only right against wrong is known."""
    if evidence.rollouts.empty:
        return entr(accuracy) + entr(1 - accuracy)
    shares = evidence.rollouts.groupby("cut")["group"].value_counts(normalize=True)
    return entr(shares).groupby("cut").sum().reindex(accuracy.index)
