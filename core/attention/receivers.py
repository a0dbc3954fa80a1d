"""Vertical scores and their kurtosis, as in Thought Anchors (arXiv 2506.19143).

A matrix is [..., i, j]: the mean attention from sentence i's tokens to sentence j's. NaN marks a
sentence without tokens.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..defaults import MAX_GAP
from ..errors import AnchorlabError

# The kurtosis of two values is always -2, and that of three always -1.5.
FEWEST_SCORES = 4

Floats = NDArray[np.floating]


def check_settings(gap: int, k: int) -> None:
    if not (isinstance(gap, int | np.integer) and 1 <= gap <= MAX_GAP):
        raise AnchorlabError(f"the gap must be a whole number from 1 to {MAX_GAP}, not {gap}")
    if not (isinstance(k, int | np.integer) and k >= 1):
        raise AnchorlabError(f"k must be a whole number of at least 1, not {k}")


def square(cells: Floats) -> Floats:
    """[..., count, count] from lower triangles stored row by row. No sentence sees a later one."""
    count = math.isqrt(2 * cells.shape[-1])
    matrices = np.zeros((*cells.shape[:-1], count, count), cells.dtype)
    matrices[(..., *np.tril_indices(count))] = cells
    return matrices


def kept_cells(matrices: Floats, gap: int, depth_control: bool) -> Floats:
    """NaN but where i - j ≥ gap. The depth control turns each row into ranks, as shares of its length."""
    kept = np.where(np.tri(matrices.shape[-1], k=-gap, dtype=bool), matrices, np.nan)
    if not depth_control:
        return kept
    from scipy.stats import rankdata  # slow to import

    missing = np.isnan(kept)
    ranks = rankdata(np.where(missing, np.inf, kept), axis=-1)
    return np.where(missing, np.nan, ranks / np.maximum((~missing).sum(-1, keepdims=True), 1))


def vertical_scores(matrices: Floats, gap: int, depth_control: bool = False) -> Floats:
    """[..., sentences]: how much later sentences attend to each. NaN for the last `gap`."""
    return _mean(kept_cells(matrices, gap, depth_control), -2)


def kurtosis(scores: Floats) -> Floats:
    """Excess kurtosis along the last axis, from population moments. NaN if too few or all the same."""
    mean = _mean(scores, -1)
    deviations = scores - mean[..., None]
    variance = _mean(deviations**2, -1)
    defined = (np.isfinite(scores).sum(-1) >= FEWEST_SCORES) & (variance > (1e-6 * mean) ** 2)
    return _mean(deviations**4, -1) / np.where(defined, variance, np.nan) ** 2 - 3


def kurtosis_by_gap(matrices: Floats) -> Iterator[tuple[int, Floats, Floats]]:
    """Every gap, with each matrix's kurtosis without and with the depth control.

    Lowering the gap adds one cell to each row, so sums and ranks are updated and not made anew.
    """
    count = matrices.shape[-1]
    kept = kept_cells(matrices, MAX_GAP + 1, False)
    present = ~np.isnan(kept)
    in_row, in_column = present.sum(-1), present.sum(-2)
    sums = np.nansum(kept, -2, dtype=float)
    # Twice an average rank is a whole number.
    doubled = np.nan_to_num(kept_cells(matrices, MAX_GAP + 1, True)) * 2 * in_row[..., None]
    doubled = doubled.round().astype(np.int16)
    for gap in range(MAX_GAP, 0, -1):
        rows, columns = np.arange(gap, count), np.arange(max(count - gap, 0))
        new = np.full(matrices.shape[:-1], np.nan, matrices.dtype)
        new[..., rows] = matrices[..., rows, columns]
        added = ~np.isnan(new)
        outranks = (kept > new[..., None]).view(np.int8) + (kept >= new[..., None]).view(np.int8)
        doubled += outranks
        own_rank = 2 * in_row + 2 - outranks.sum(-1, dtype=np.int16)
        doubled[..., rows, columns] = (own_rank * added)[..., rows]
        kept[..., rows, columns] = new[..., rows]
        in_row += added
        in_column[..., columns] += added[..., rows]
        sums[..., columns] += np.nan_to_num(new[..., rows])

        shares = np.einsum("...i,...ij->...j", 0.5 / np.maximum(in_row, 1), doubled)
        cells = np.where(in_column > 0, in_column, np.nan)
        yield gap, kurtosis(sums / cells), kurtosis(shares / cells)


def recency_matrix(count: int) -> Floats:
    """A head that reads nothing: its attention falls as one over the distance."""
    distance = np.subtract.outer(np.arange(count), np.arange(count))
    return np.where(distance > 0, 1 / np.maximum(distance, 1), 0)


def _mean(values: Floats, axis: int) -> Floats:
    """nanmean without its warning about empty slices."""
    count = (~np.isnan(values)).sum(axis)
    return np.nansum(values, axis, dtype=float) / np.where(count > 0, count, np.nan)
