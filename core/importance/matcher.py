"""A rollout's best cosine with each later sentence of the trace.

On a CPU that multiplies in bfloat16, the cosines are estimates. Those within 0.005 of the default threshold,
or of the one given, are computed again in float32. A threshold that is chosen later meets the estimates; to
avoid that, delete `matches.parquet` and run `links` with it.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..memo import digest, memo_key
from ..models import ESTIMATE_ERROR, Embedder

Cosines = NDArray[np.float32]
Rollout = list[str]  # its sentences


class Matcher:
    """Memoizes the cosines, which are far smaller than the vectors of all the sentences behind them.

    They come from estimated vectors, but are exact where that could decide a match at one of `thresholds`.
    """

    def __init__(self, originals: Sequence[str], embedder: Embedder, thresholds: Collection[float]) -> None:
        self._texts, self._embedder = originals, embedder
        self._thresholds = sorted(set(map(float, thresholds)))
        self._recurring: dict[str, Cosines] = {}  # the vectors that a later cut needs again

    def match(self, cuts: Mapping[int, list[Rollout]]) -> Iterator[list[Cosines]]:
        """For each cut in turn, a row per rollout."""
        memo = self._embedder.memo
        last_cut = {text: cut for cut, rollouts in cuts.items() for rollout in rollouts for text in rollout}
        for cut, rollouts in cuts.items():
            inputs = {"later": digest(self._texts[cut:]), "thresholds": self._thresholds}
            keys = [memo_key("match", self._embedder.fingerprint, **inputs, rollout=one) for one in rollouts]
            stored = {key: row for key in keys if (row := memo.get_bytes(key))}
            if new := {key: one for key, one in zip(keys, rollouts, strict=True) if key not in stored}:
                best = self._best(cut, list(new.values()), last_cut)
                found = {key: row.astype("<f4").tobytes() for key, row in zip(new, best, strict=True)}
                memo.set_bytes(found)
                stored |= found
            yield [np.frombuffer(stored[key], "<f4") for key in keys]

    @cached_property
    def _originals(self) -> Cosines:
        return self._embedder(self._texts)

    def _best(self, cut: int, rollouts: list[Rollout], last_cut: Mapping[str, int]) -> list[Cosines]:
        later, texts = self._originals[cut:], list(dict.fromkeys(text for one in rollouts for text in one))
        row_of = {text: row for row, text in enumerate(texts)}
        rows = [np.array([row_of[text] for text in rollout], int) for rollout in rollouts]
        cosines = self._vectors(texts, cut, last_cut) @ later.T if texts else later[:0] @ later.T

        def best() -> list[Cosines]:
            for column, text in enumerate(self._texts[cut:]):  # rounding must not part a sentence from itself
                if text in row_of:
                    cosines[row_of[text], column] = 1
            return [cosines[own].max(0, initial=np.float32(-1)) for own in rows]

        doubtful: set[int] = set()
        for own, estimate in zip(rows, best(), strict=True):
            doubtful.update(own[self._is_close(cosines[own][:, self._is_close(estimate)]).any(1)].tolist())
        if again := sorted(doubtful):
            cosines[again] = self._embedder([texts[row] for row in again]) @ later.T
        return best()

    def _is_close(self, cosines: Cosines) -> NDArray[np.bool_]:
        return np.any([abs(cosines - threshold) <= ESTIMATE_ERROR for threshold in self._thresholds], axis=0)

    def _vectors(self, texts: list[str], cut: int, last_cut: Mapping[str, int]) -> Cosines:
        vector = {text: self._recurring.pop(text) for text in texts if text in self._recurring}
        new = [text for text in texts if text not in vector]
        vector |= zip(new, self._embedder.estimates(new), strict=True)
        # Copied, as one row would keep its whole batch in memory.
        self._recurring |= {text: vector[text].copy() for text in texts if last_cut[text] > cut}
        return np.stack([vector[text] for text in texts])
