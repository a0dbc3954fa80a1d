"""Sentence importance, as pure functions of a study's evidence.

Each method compares rollouts that have sentence i (cut i + 1) with ones that lack it (cut i), so a
positive score always means that the sentence helps.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from .anchors import find_anchors
from .contrasts import UNMEASURED, difference, distance, wilson
from .defaults import THRESHOLD
from .errors import AnchorlabError
from .evidence import Evidence

METHODS = ("resampling", "counterfactual", "forced")
_PARTS = ("", "_low", "_high", "_floor")


def check_threshold(threshold: float) -> None:
    if not -1 <= threshold <= 1:
        raise AnchorlabError(f"the similarity threshold must be between -1 and 1, not {threshold}")


def resampling(evidence: Evidence) -> pd.DataFrame:
    return importance("resampling", evidence, evidence.rollouts, evidence.rollouts)


def counterfactual(evidence: Evidence, threshold: float = THRESHOLD) -> pd.DataFrame:
    """Compares only with rollouts whose replacement says something else than the sentence did."""
    check_threshold(threshold)
    different = evidence.rollouts[evidence.rollouts["similarity"] < threshold]
    return importance("counterfactual", evidence, evidence.rollouts, different)


def forced(evidence: Evidence) -> pd.DataFrame:
    return importance("forced", evidence, evidence.forced, evidence.forced)


def anchors(evidence: Evidence) -> pd.DataFrame:
    hits, n = evidence.tally(evidence.rollouts)
    measured = (n[:-1] > 0) & (n[1:] > 0) & evidence.has_target
    verdicts = find_anchors(hits, n)
    return pd.DataFrame(
        {
            "anchor": pd.Series(verdicts.anchor, dtype="boolean").where(measured),
            "anchor_probability": np.where(measured, verdicts.probability, np.nan),
        }
    )


def accuracy(evidence: Evidence) -> pd.DataFrame:
    """One row per cut: how often rollouts from there reach the target."""
    hits, n = evidence.tally(evidence.rollouts)
    trials = np.where((n > 0) & evidence.has_target, n, np.nan)
    low, high = wilson(hits, trials)
    return pd.DataFrame({"cut": range(len(n)), "accuracy": hits / trials, "low": low, "high": high, "n": n})


def join(*parts: pd.DataFrame) -> pd.DataFrame:
    return pd.concat(parts, axis=1)


def all_scores(evidence: Evidence, threshold: float = THRESHOLD) -> pd.DataFrame:
    return join(anchors(evidence), resampling(evidence), counterfactual(evidence, threshold), forced(evidence))


def importance(method: str, evidence: Evidence, having: pd.DataFrame, lacking: pd.DataFrame) -> pd.DataFrame:
    """Per sentence i, the rollouts of `having` at cut i + 1 against those of `lacking` at cut i."""
    (hits, n), (other_hits, other_n) = evidence.tally(having), evidence.tally(lacking)
    counts = zip(hits[1:].tolist(), n[1:].tolist(), other_hits.tolist(), other_n.tolist(), strict=False)
    effects = [difference(*four) if evidence.has_target else UNMEASURED for four in counts]
    distances = [distance(*pair) for pair in _distributions(evidence.num_sentences, having, lacking)]
    return join(
        pd.DataFrame(effects, columns=[method + part for part in _PARTS]),
        pd.DataFrame({f"{method}_n_with": n[1:], f"{method}_n_without": other_n[:-1]}),
        pd.DataFrame(distances, columns=[f"{method}_distance{part}" for part in _PARTS]),
    )


def _distributions(
    num_sentences: int, having: pd.DataFrame, lacking: pd.DataFrame
) -> Iterator[tuple[tuple[int, ...], tuple[int, ...]]]:
    """Per sentence, the counts of each answer group on both sides, in an order that names do not decide."""
    groups = pd.Index(pd.concat([having["group"], lacking["group"]]).unique())
    counts = np.zeros((2, num_sentences + 1, len(groups)), np.int32)
    for side, table in zip(counts, (having, lacking), strict=True):
        np.add.at(side, (table["cut"].to_numpy(int), groups.get_indexer(table["group"])), 1)
    for first, second in zip(counts[0, 1:], counts[1, :-1], strict=True):
        seen = first + second > 0
        pairs = sorted(zip(first[seen].tolist(), second[seen].tolist(), strict=True))
        yield tuple(a for a, _ in pairs), tuple(b for _, b in pairs)
