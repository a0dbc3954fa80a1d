"""A study's scores without their intervals and floors, which are most of the cost and no use to a corpus."""

import numpy as np
import pandas as pd

from ..importance import METHODS, Sides, sides
from ..outcomes import Evidence


def point_scores(evidence: Evidence, threshold: float) -> pd.DataFrame:
    """The columns METHOD and METHOD_distance of the table of scores."""
    columns = {}
    for method in METHODS:
        columns[method], columns[f"{method}_distance"] = _compare(sides(method, evidence, threshold))
    return pd.DataFrame(columns)


def _compare(compared: Sides) -> tuple[np.ndarray, np.ndarray]:
    evidence, tables = compared.evidence, (compared.having, compared.lacking)
    cuts = [table["cut"].to_numpy(int) for table in tables]
    codes, groups = pd.factorize(pd.concat([table["group"] for table in tables]))
    shape = evidence.num_sentences + 1, max(len(groups), 1)
    accuracies, shares = [], []
    for table, cut, code in zip(tables, cuts, np.split(codes, [len(cuts[0])]), strict=True):
        hits, n = evidence.tally(table)
        trials = np.where(n > 0, n, np.nan)
        accuracies.append(hits / trials if evidence.has_target else np.nan * trials)
        counts = np.bincount(cut * shape[1] + code, minlength=shape[0] * shape[1]).reshape(shape)
        shares.append(counts / trials[:, None])  # [cuts, groups]
    return accuracies[0][1:] - accuracies[1][:-1], np.abs(shares[0][1:] - shares[1][:-1]).sum(1) / 2
