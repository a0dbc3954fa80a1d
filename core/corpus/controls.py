"""What a category says about importance beyond a sentence's position and how open the answer still was."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..stats import interval, weights

_TERMS = {"position": ["position", "position_squared"], "entropy": ["entropy"]}


def adjusted_means(rows: pd.DataFrame) -> pd.DataFrame:
    """Per category, the mean `value` as it is, and at the average position and entropy (by least squares)."""
    design, categories = _design(rows)
    size, fits = len(categories), _Fits(rows, design.to_numpy(), list(range(design.shape[1])))
    found = []
    for column, category in enumerate(categories):
        members = rows[rows["category"] == category]
        present = fits.gram[:, column, column] > 0
        estimates = np.where(present, fits.coefficients[:, column], np.nan)
        # Each resample has its own average position and entropy.
        estimates += (
            np.einsum("dk,dk->d", fits.coefficients[:, size:], fits.gram[:, :size, size:].sum(1)) / fits.n
        )
        problems = members["problem"].nunique()
        low, high = interval(estimates[1:], problems)
        found.append((category, members["value"].mean(), estimates[0], low, high, len(members), problems))
    return pd.DataFrame(found, columns=["category", "unadjusted", "adjusted", "low", "high", "n", "problems"])


def variance_explained(rows: pd.DataFrame) -> pd.DataFrame:
    """R² of each term alone, and what category adds to the other two."""
    design, categories = _design(rows)
    design["constant"] = 1.0

    def r_squared(names: list[str]) -> NDArray[np.float64]:
        return _Fits(rows, design.to_numpy(), design.columns.get_indexer(names).tolist()).r_squared

    controls, dummies = [*_TERMS["position"], *_TERMS["entropy"]], [f"is {name}" for name in categories]
    shares = {term: r_squared(["constant", *columns]) for term, columns in _TERMS.items()}
    shares["category"] = r_squared(dummies)
    shares["category beyond both"] = r_squared(dummies + controls) - r_squared(["constant", *controls])
    problems = rows["problem"].nunique()
    found = [
        (term, share[0], *interval(share[1:], problems), len(rows), problems)
        for term, share in shares.items()
    ]
    return pd.DataFrame(found, columns=["term", "r_squared", "low", "high", "n", "problems"])


def _design(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    categories = rows["category"].unique().tolist()
    design = pd.DataFrame({f"is {name}": rows["category"] == name for name in categories}).astype(float)
    covariates = {
        "position": rows["position"],
        "position_squared": rows["position"] ** 2,
        "entropy": rows["entropy"],
    }
    return design.assign(**covariates), categories


class _Fits:
    """Least squares on the data (row 0) and on each resample of its problems, from per-problem sums."""

    def __init__(self, rows: pd.DataFrame, design: NDArray[np.float64], columns: list[int]) -> None:
        data = np.column_stack([design[:, columns], np.ones(len(rows)), rows["value"]])
        sums = np.stack([data[at].T @ data[at] for at in rows.groupby("problem").indices.values()])
        drawn = np.vstack([np.ones(len(sums)), weights(len(sums))])
        moments = np.tensordot(drawn, sums, 1)  # [1 + draws, columns + 2, columns + 2]
        self.gram, cross, self.n = moments[:, :-2, :-2], moments[:, :-2, -1], moments[:, -2, -2]
        self.coefficients = np.einsum("dij,dj->di", np.linalg.pinv(self.gram, 1e-12, hermitian=True), cross)
        total = moments[:, -1, -1] - moments[:, -2, -1] ** 2 / self.n
        residual = moments[:, -1, -1] - np.einsum("dk,dk->d", self.coefficients, cross)
        self.r_squared = 1 - residual / np.where(total > 1e-12, total, np.nan)
