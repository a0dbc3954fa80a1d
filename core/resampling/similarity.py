"""How close each rollout's replacement is to the sentence that it replaces."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..models import Embed
from ..traces import Splitter, Trace, first_sentence, split_sentences
from ..traces.repeats import Repeats


class RolloutSentences:
    """Cuts rollouts so that they can be compared with a trace, which earlier rules may have cut."""

    def __init__(self, trace: Trace, splitter: Splitter | None = None) -> None:
        self._splitter, self._repeats = splitter, None if splitter else Repeats(trace)
        self._reasoning = trace.markers.reasoning_of

    def replacement(self, rollout: str, cut: int) -> str:
        """What stands in the place of the sentence after the cut; empty if it stops reasoning at once."""
        if self._repeats is None:
            return first_sentence(self._reasoning(rollout), self._splitter)
        return self._repeats.opening(self._reasoning(rollout), cut)

    def split(self, rollout: str) -> list[str]:
        """The sentences of its reasoning, then those of the trace that it repeats across their cuts."""
        reasoning = self._reasoning(rollout)
        if self._repeats is None:
            return split_sentences(reasoning, self._splitter)
        return self._repeats.sentences(reasoning)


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
