"""How close each rollout's replacement is to the sentence that it replaces."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..models import Embed
from ..traces import CLOSE, Splitter, first_sentence


def replacement(rollout: str, splitter: Splitter | None = None) -> str:
    """A rollout's first sentence; empty if it stops reasoning at once."""
    return first_sentence(rollout.partition(CLOSE)[0], splitter)


def similarities(
    sentences: Sequence[str], cuts: Sequence[int], replacements: Sequence[str], embed: Embed
) -> NDArray[np.float32]:
    """Cosine per rollout. No replacement scores 0; the last cut replaces nothing and gets NaN."""
    result = np.where(np.asarray(cuts) < len(sentences), 0, np.nan).astype(np.float32)
    rows = [row for row, cut in enumerate(cuts) if cut < len(sentences) and replacements[row]]
    if rows:
        texts = list(dict.fromkeys([*sentences, *(replacements[row] for row in rows)]))
        vector = dict(zip(texts, embed(texts), strict=True))
        for row in rows:
            original, new = sentences[cuts[row]], replacements[row]
            # Rounding must not put a sentence below a threshold of 1 with itself.
            result[row] = 1 if new == original else vector[original] @ vector[new]
    return result
