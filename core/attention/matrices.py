"""Storing every head's sentence matrix, and reading a few heads without the rest."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import AnchorlabError
from ..models import Head
from ..progress import Progress
from ..study import Study
from .receivers import Floats, kurtosis_by_gap, square
from .tables import SENTENCE_ATTENTION

MOST_CELLS = 10**9
EXACT_CELLS = 4 * 10**6  # 16 MB of float32
_PART_CELLS = 2**18  # a part is a Parquet row group: the least that can be read


def compact(cells: NDArray[np.float32]) -> NDArray[np.float32]:
    """Rounds a large array in place to bfloat16's precision, 0.4%, which Parquet stores in about 13 bits."""
    if cells.size > EXACT_CELLS:
        for layer in cells:
            bits = layer.view(np.uint32)
            bits[:] = np.where(np.isnan(layer), bits, (bits + 0x8000) & 0xFFFF0000)
    return cells


def _parts(cells: Floats, every_head: Sequence[Head]) -> Iterator[tuple[pd.DataFrame, Floats]]:
    """cells: [attention layers, heads, cells]."""
    flat, step = cells.reshape(-1, cells.shape[2]), max(_PART_CELLS // cells.shape[2], 1)
    heads = pd.DataFrame(every_head, columns=["layer", "head"])
    for first in range(0, len(flat), step):
        yield heads[first : first + step], flat[first : first + step]


def attention_rows(cells: Floats, every_head: Sequence[Head]) -> Iterator[pd.DataFrame]:
    for heads, part in _parts(cells, every_head):
        yield heads.assign(weights=list(part))


def kurtosis_rows(cells: Floats, every_head: Sequence[Head], progress: Progress) -> pd.DataFrame:
    """At every gap, so that choosing receivers never reads the matrices. Progress is in heads."""
    rows = []
    for heads, part in _parts(cells, every_head):
        progress.check()
        gaps, plain, ranked = zip(*kurtosis_by_gap(square(part)), strict=True)
        table = heads.merge(pd.DataFrame({"gap": gaps}), how="cross")
        rows.append(table.assign(kurtosis=np.ravel(plain, "F"), kurtosis_ranked=np.ravel(ranked, "F")))
        progress.advance(len(heads))
    return pd.concat(rows).sort_values(["gap", "layer", "head"])


def read_matrices(study: Study, heads: Sequence[Head], fingerprint: str) -> Floats:
    """[heads, sentences, sentences], as the model with `fingerprint` made them."""
    file, count = study.path / "sentence_attention.parquet", len(study.manifest.trace.sentences)
    if not heads:
        return np.zeros((0, count, count), np.float32)
    filters = [[("layer", "==", int(layer)), ("head", "==", int(head))] for layer, head in heads]
    try:
        table = study.read(SENTENCE_ATTENTION, filters=filters)
        table = table[table["fingerprint"] == fingerprint].set_index(["layer", "head"])
        cells = np.stack(table.loc[list(heads), "weights"])
    except AnchorlabError as error:
        raise AnchorlabError(f"{error}; run `anchorlab attention` again") from error
    except (KeyError, ValueError) as error:
        raise AnchorlabError(f"the table {file} is damaged: run `anchorlab attention` again") from error
    if cells.shape[1] != count * (count + 1) // 2:
        raise AnchorlabError(f"the table {file} belongs to another trace: run `anchorlab attention` again")
    return square(cells)
