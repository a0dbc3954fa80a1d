"""Scores between sentences, as pure functions of the `matches` table."""

import numpy as np
import pandas as pd

from .contrasts import difference_interval, wilson
from .evidence import Evidence
from .published.scores import kl
from .scores import check_threshold, importance, join
from .study import Study


def read_matches(study: Study, evidence: Evidence | None = None) -> pd.DataFrame:
    """cut, index and similarities, of the evidence's rollouts or else of all whose prefix is sound."""
    if evidence is None:
        rollouts = study.table("rollouts", ["cut", "index", "prefix_damaged"])
        return rollouts[~rollouts.pop("prefix_damaged").fillna(False)].merge(study.table("matches"))
    return evidence.rollouts.merge(study.table("matches"), on=["cut", "index"])


def links(matches: pd.DataFrame, num_sentences: int, threshold: float) -> pd.DataFrame:
    """Per pair source < target: how much likelier the target's content is once the source has been said."""
    check_threshold(threshold)
    hits, n = np.zeros((num_sentences + 1, num_sentences)), np.zeros(num_sentences + 1, int)  # by cut
    for cut, rows in matches.groupby("cut")["similarities"]:
        hits[cut, cut:], n[cut] = (np.stack(rows.tolist()) >= threshold).sum(0), len(rows)
    source, target = np.triu_indices(num_sentences, 1)
    score, low, high = difference_interval(hits[source + 1, target], n[source + 1], hits[source, target], n[source])
    counts = {"n_with": n[source + 1], "n_without": n[source]}
    return pd.DataFrame({"source": source, "target": target, "score": score, "low": low, "high": high, **counts})


def branch_scores(matches: pd.DataFrame, evidence: Evidence, threshold: float) -> pd.DataFrame:
    """Counterfactual++ and resilience (Thought Branches), which ask whether a sentence comes back later."""
    check_threshold(threshold)
    returns = np.array([row[0] for row in matches["similarities"]], np.float32) >= threshold
    gone = matches[~returns]
    returned, n = (counts[:-1] for counts in evidence.tally(matches.assign(hit=returns)))
    lacking, having = (dict(iter(table.groupby("cut")["group"])) for table in (gone, evidence.rollouts))
    divergences = [
        kl(lacking[cut], having[cut + 1]) if cut in lacking and cut + 1 in having else np.nan
        for cut in range(evidence.num_sentences)
    ]
    rate, (low, high) = returned / np.where(n > 0, n, np.nan), wilson(returned, n)
    resilience = {
        f"resilience{part}": share / np.where(share < 1, 1 - share, np.nan)  # the mean of a geometric count
        for part, share in [("", rate), ("_low", low), ("_high", high)]
    }
    return join(
        importance("counterfactual_plus", evidence, evidence.rollouts, gone),
        pd.DataFrame({"counterfactual_plus_kl": divergences, "return_rate": rate, **resilience, "resilience_n": n}),
    )
