"""Scores between sentences, as pure functions of the `matches` table."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..limits import check_threshold
from ..outcomes import MATCHES, ROLLOUTS, Evidence
from ..published import ALPHA
from ..stats import difference_interval, wilson
from ..study import Study
from .methods import Sides, importance, join

_PAIRS = 50_000  # at a time, since an interval takes many times its own memory to work out


def read_matches(study: Study, evidence: Evidence | None = None) -> pd.DataFrame:
    """cut, index and similarities, of the evidence's rollouts or else of all whose prefix is sound."""
    if evidence is None:
        rollouts = study.read(ROLLOUTS, ["cut", "index", "prefix_damaged"])
        return rollouts[~rollouts.pop("prefix_damaged").fillna(False)].merge(study.read(MATCHES))
    return evidence.rollouts.merge(study.read(MATCHES), on=["cut", "index"])


def link_table(matches: pd.DataFrame, num_sentences: int, threshold: float) -> pd.DataFrame:
    """Per pair source < target: how much likelier the target's content is once the source has been said."""
    check_threshold(threshold)
    hits, n = (
        np.zeros((num_sentences + 1, num_sentences), np.int32),
        np.zeros(num_sentences + 1, int),
    )  # by cut
    for cut, rows in matches.groupby("cut")["similarities"]:
        hits[cut, cut:], n[cut] = (np.stack(rows.tolist()) >= threshold).sum(0), len(rows)
    source, target = np.triu_indices(num_sentences, 1)
    score, low, high = figures = np.empty((3, len(source)))
    for start in range(0, len(source), _PAIRS):
        i, j = source[start : start + _PAIRS], target[start : start + _PAIRS]
        figures[:, start : start + _PAIRS] = difference_interval(hits[i + 1, j], n[i + 1], hits[i, j], n[i])
    counts = {"n_with": n[source + 1], "n_without": n[source]}
    return pd.DataFrame(
        {"source": source, "target": target, "score": score, "low": low, "high": high, **counts}, copy=False
    )


def plus_sides(matches: pd.DataFrame, evidence: Evidence, threshold: float) -> Sides:
    """Counterfactual++ (Thought Branches) compares with rollouts in which the sentence never comes back."""
    having, lacking = evidence.compared
    return Sides(evidence, having, matches[~_returns(matches, threshold)].merge(lacking[["cut", "index"]]))


def resilience(matches: pd.DataFrame, evidence: Evidence, threshold: float) -> pd.DataFrame:
    """How many rounds of resampling a sentence's content is expected to return in before it stays away."""
    returned, n = (counts[:-1] for counts in evidence.tally(matches.assign(hit=_returns(matches, threshold))))
    rate, (low, high) = returned / np.where(n > 0, n, np.nan), wilson(returned, n)
    rounds = {
        f"resilience{part}": share / np.where(share < 1, 1 - share, np.nan)  # the mean of a geometric count
        for part, share in [("", rate), ("_low", low), ("_high", high)]
    }
    return pd.DataFrame({"return_rate": rate, **rounds, "resilience_n": n})


def return_scores(matches: pd.DataFrame, evidence: Evidence, threshold: float) -> pd.DataFrame:
    plus = plus_sides(matches, evidence, threshold)
    kl = plus.divergences(ALPHA)[["value", "floor"]].set_axis(
        ["counterfactual_plus_kl", "counterfactual_plus_kl_floor"], axis=1
    )
    return join(importance("counterfactual_plus", plus), kl, resilience(matches, evidence, threshold))


def _returns(matches: pd.DataFrame, threshold: float) -> NDArray[np.bool_]:
    check_threshold(threshold)
    return np.array([row[0] for row in matches["similarities"]], np.float32) >= threshold
