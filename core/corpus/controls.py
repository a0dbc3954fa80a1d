"""What a category says about importance beyond a sentence's position and how open the answer still was.

The fit is by least squares on category, position, its square, and the entropy of the answers before the
sentence.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..stats import Floats, jackknife

_TERMS = {"position": ["position", "position_squared"], "entropy": ["entropy"]}


def adjusted_means(rows: pd.DataFrame) -> pd.DataFrame:
    """Per category, the mean `value` as it is, and at the average position and entropy (by least squares)."""
    design, categories = _design(rows)
    size, fits = len(categories), _Fits(rows, design.to_numpy(), list(range(design.shape[1])))
    found = []
    for column, category in enumerate(categories):
        members = rows[rows["category"] == category]
        present = fits.gram[:, column, column] > 1e-9
        estimates = np.where(present, fits.coefficients[:, column], np.nan)
        # Each fit has its own average position and entropy.
        estimates += (
            np.einsum("dk,dk->d", fits.coefficients[:, size:], fits.gram[:, :size, size:].sum(1)) / fits.n
        )
        problems = members["problem"].nunique()
        unadjusted = np.average(members["value"], weights=_votes(rows)[members.index])
        bounds = _bounds(estimates) if problems > 1 else (np.nan, np.nan)
        found.append((category, unadjusted, estimates[0], *bounds, len(members), problems))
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
        (term, share[0], *np.clip(_bounds(share), 0, 1), len(rows), problems)
        for term, share in shares.items()
    ]
    return pd.DataFrame(found, columns=["term", "r_squared", "low", "high", "n", "problems"])


def _votes(rows: pd.DataFrame) -> "pd.Series[float]":
    """The traces of a problem share its vote."""
    return 1 / rows.groupby("problem")["study"].transform("nunique")


def _bounds(fitted: Floats) -> tuple[float, float]:
    margin = float(jackknife(fitted[1:]))
    return fitted[0] - margin, fitted[0] + margin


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
    """Least squares on the data (row 0) and without each of its problems, from per-problem sums."""

    def __init__(self, rows: pd.DataFrame, design: NDArray[np.float64], columns: list[int]) -> None:
        data = np.column_stack([design[:, columns], np.ones(len(rows)), rows["value"]])
        data *= np.sqrt(_votes(rows).to_numpy())[:, None]
        sums = np.stack([data[at].T @ data[at] for at in rows.groupby("problem").indices.values()])
        moments = sums.sum(0) - np.insert(sums, 0, 0, axis=0)  # [1 + problems, columns + 2, columns + 2]
        moments = moments[: 1 if len(sums) == 1 else None]
        self.gram, cross, self.n = moments[:, :-2, :-2], moments[:, :-2, -1], moments[:, -2, -2]
        self.coefficients = np.einsum("dij,dj->di", np.linalg.pinv(self.gram, 1e-12, hermitian=True), cross)
        total = moments[:, -1, -1] - moments[:, -2, -1] ** 2 / self.n
        residual = moments[:, -1, -1] - np.einsum("dk,dk->d", self.coefficients, cross)
        self.r_squared = 1 - residual / np.where(total > 1e-12, total, np.nan)
