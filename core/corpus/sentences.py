"""Every sentence of a corpus as one row.

Excess is a score's size less its exact mean when the rollouts of both sides are shuffled, and is not clipped.
In 60 simulated traces of 20 sentences where nothing matters, 10 rollouts a cut gave a size of 0.174 and an
excess of -0.002 (standard error 0.005). A budget of as many gave -0.021 (0.004): it stops early where the two
sides happen to agree, which leaves the excess a little low.
"""

import numpy as np
import pandas as pd
from scipy.special import entr

from ..defaults import THRESHOLD
from ..importance import METHODS, accuracy_table, only_published, score_table, sides, unanswered_shares
from ..labels import PUBLISHED as SOURCE, LabelSet, categories, find_label_set, published_label_set
from ..memo import digest
from ..outcomes import Evidence, Terms, read_evidence, trace_is_correct
from ..published import published_scores
from ..study import Study

OURS = [f"{method}{measure}" for measure in ("", "_distance") for method in METHODS]
PUBLISHED = [f"{method}_importance_{measure}" for measure in ("kl", "accuracy") for method in METHODS]


def label_set_of(study: Study, published: bool, rater: str | None) -> LabelSet | None:
    return published_label_set(study) if published and rater is None else find_label_set(study, rater)


def sentence_rows(study: Study, published: bool, rater: str | None, outcome: str | None) -> pd.DataFrame:
    """With `published`, the scores and accuracy are by the authors' definitions, and have no excess."""
    manifest, evidence = study.manifest, read_evidence(study, outcome)
    size, correct, stand_in = evidence.num_sentences, trace_is_correct(study), only_published(study, evidence)
    accuracy = accuracy_table(study, evidence)["accuracy"][:size]
    if published:
        scores = published_scores(study, THRESHOLD).reindex(columns=["accuracy", *PUBLISHED])
        correct = correct if (said := manifest.source.get("is_correct")) is None else said == "True"
    else:
        points = {
            name + end: each for name in METHODS for end, each in sides(name, evidence).points().items()
        }
        scores = score_table(study, evidence, THRESHOLD) if stand_in else pd.DataFrame(points)
        scores = scores[OURS].assign(
            accuracy=accuracy, **{f"{name}_excess": points[f"{name}_excess"] for name in OURS}
        )
    label_set = label_set_of(study, published, rater)
    as_it_came = published and label_set is not None and label_set.rater == SOURCE
    unrated = "(the source's)" if manifest.settings.open_ended else f"(the {Terms.of(manifest).result})"
    about = {
        "study": str(study.path),
        "model": manifest.model.label,
        "problem": digest(manifest.question)[:12],
        "correct": pd.Series([correct] * size, dtype="boolean"),
        "rater": label_set.rater if label_set else None,
        "taxonomy": label_set.taxonomy if label_set else None,
        "outcome": evidence.outcome or unrated,
        "published": stand_in,
        "index": range(size),
        "position": (np.arange(size) + 0.5) / size,
        "category": categories(study, label_set, corrected=not as_it_came),
        "entropy": _entropy(evidence, accuracy),
    }
    rows = pd.concat(
        [pd.DataFrame(about), scores.astype(float), unanswered_shares(evidence, THRESHOLD)], axis=1
    )
    return rows.assign(problem_id=manifest.problem_id or study.path.resolve().name, text=manifest.trace.texts)


def _entropy(evidence: Evidence, accuracy: "pd.Series[float]") -> "pd.Series[float]":
    """Of the answers before each sentence, in nats. Without rollouts, only right against wrong is known."""
    if evidence.rollouts.empty:
        return entr(accuracy) + entr(1 - accuracy)
    shares = evidence.rollouts.groupby("cut")["group"].value_counts(normalize=True)
    return entr(shares).groupby("cut").sum().reindex(accuracy.index)
