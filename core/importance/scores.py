"""A study's table of scores: from its rollouts, or else what its source published."""

import pandas as pd

from ..labels import categories, find_label_set
from ..outcomes import MATCHES, Evidence
from ..published import PUBLISHED_SCORES, stand_in
from ..resampling import tally
from ..study import Study
from .links import read_matches, return_scores
from .methods import METHODS, accuracy, all_scores, join, smoothed, unanswered_shares


def only_published(study: Study, evidence: Evidence) -> bool:
    return evidence.outcome is None and evidence.rollouts.empty and PUBLISHED_SCORES in study


def score_table(study: Study, evidence: Evidence, threshold: float) -> pd.DataFrame:
    sentences = pd.DataFrame(
        {"text": study.manifest.trace.texts, "category": categories(study, find_label_set(study))}
    )
    table = join(sentences.reset_index(), all_scores(evidence, threshold))
    table = join(table, smoothed(tally(study, evidence), evidence.has_target))
    if MATCHES in study:
        table = join(table, return_scores(read_matches(study, evidence), evidence, threshold))
    if published := only_published(study, evidence):
        stored = stand_in(study)
        for method in METHODS[:2] if len(evidence.forced) else METHODS:
            table[method] = stored[method]
            table[[f"{method}_n_with", f"{method}_n_without"]] = float("nan")  # the source does not say
    return join(table.assign(published=published), unanswered_shares(evidence, threshold))


def accuracy_table(study: Study, evidence: Evidence) -> pd.DataFrame:
    """One row per cut."""
    table = accuracy(evidence)
    if only_published(study, evidence):
        return table.assign(accuracy=stand_in(study)["accuracy"], n=float("nan"))
    return table


def methods_of(study: Study) -> tuple[str, ...]:
    """Those worth showing. A whole turn cannot be forced."""
    return tuple(name for name in METHODS if name != "forced" or not study.manifest.settings.chat)
