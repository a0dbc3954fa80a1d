"""Memoized sentence embeddings."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ..defaults import EMBEDDER
from ..errors import AnchorlabError, first_line
from ..memo import Memo, memo_key
from ..progress import Progress
from .weights import folder_fingerprint, model_folder

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

_CHUNK = 512
_BLOCK = 16_384
ESTIMATE_ERROR = 0.005  # in a cosine with an estimated vector; the most seen with MiniLM is 0.003

Vectors = NDArray[np.float32]  # [texts, dimensions], rows of unit length
Embed = Callable[[Sequence[str]], Vectors]


@lru_cache(maxsize=2)
def _load(folder: Path, fingerprint: str) -> "SentenceTransformer":
    from sentence_transformers import SentenceTransformer
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()
    try:
        return SentenceTransformer(
            str(folder),
            local_files_only=True,
            trust_remote_code=False,
            model_kwargs={"use_safetensors": True},
        )
    except Exception as error:  # a damaged file surfaces as any of a dozen types
        raise AnchorlabError(f"cannot load the embedder in {folder}: {first_line(error)}") from error


@lru_cache(maxsize=4)
def _encoder(folder: Path, fingerprint: str, rough: bool) -> Embed:
    from .encoder import encoder

    return encoder(_load(folder, fingerprint), rough)


class Embedder:
    """Fetches its model only when first used, and loads it only when a text is not in the memo store."""

    def __init__(self, memo: Memo, name: str | None = None, progress: Progress | None = None) -> None:
        self.name, self.memo, self._progress = name or EMBEDDER, memo, progress or Progress()

    @cached_property
    def folder(self) -> Path:
        return model_folder(self.name)

    @cached_property
    def fingerprint(self) -> str:
        fingerprint = folder_fingerprint(self.folder, self.memo)
        self.memo.name(fingerprint, self.name)
        return fingerprint

    def __call__(self, texts: Sequence[str]) -> Vectors:
        vectors = self._stored(texts)
        for new in self._encoded(set(texts) - vectors.keys(), rough=False):
            self.memo.set_bytes({self._key(text): row.astype("<f4").tobytes() for text, row in new.items()})
            vectors |= new
        return _stacked(vectors, texts)

    def estimates(self, texts: Sequence[str]) -> Vectors:
        """For texts by the million. Those not in the store may be computed in bfloat16, and are not kept."""
        vectors = self._stored(texts)
        for new in self._encoded(set(texts) - vectors.keys(), rough=True):
            vectors |= new
        return _stacked(vectors, texts)

    def blocks(self, texts: Sequence[str]) -> Iterator[Vectors]:
        """Estimates for a long list that will be asked for again as it is, some thousands at a time.

        A block is one entry of a byte for each number, since a look-up for each of millions of texts would
        take longer than all that is done with them. The rounding moves a cosine by about 0.0004.
        """
        for start in range(0, len(texts), _BLOCK):
            some = texts[start : start + _BLOCK]
            content = hashlib.sha256("".join(some).encode(errors="replace"))
            content.update(np.fromiter(map(len, some), "<i8").tobytes())
            key = memo_key("embedding-block", self.fingerprint, texts=content.hexdigest())
            if not (stored := self.memo.get_bytes(key)):
                found = self.estimates(some)
                stored = np.rint(found * (127 / abs(found).max(1, keepdims=True))).astype(np.int8).tobytes()
                self.memo.set_bytes({key: stored}, compressed=False)
            vectors = np.frombuffer(stored, np.int8).reshape(len(some), -1).astype(np.float32)
            vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
            yield vectors

    def _key(self, text: str) -> str:
        return memo_key("embedding", self.fingerprint, text=text)

    def _stored(self, texts: Sequence[str]) -> dict[str, Vectors]:
        found = {text: self.memo.get_bytes(self._key(text)) for text in set(texts)}
        return {text: np.frombuffer(vector, "<f4") for text, vector in found.items() if vector}

    def _encoded(self, texts: set[str], rough: bool) -> Iterator[dict[str, Vectors]]:
        ordered = sorted(texts, key=lambda text: (len(text), text))
        if ordered:
            self._progress.start("Embedding sentences", len(ordered))
        for start in range(0, len(ordered), _CHUNK):
            self._progress.check()
            chunk = ordered[start : start + _CHUNK]
            yield dict(zip(chunk, _encoder(self.folder, self.fingerprint, rough)(chunk), strict=True))
            self._progress.advance(len(chunk))


def _stacked(vectors: dict[str, Vectors], texts: Sequence[str]) -> Vectors:
    return (
        np.stack([vectors[text] for text in texts], dtype=np.float32)
        if texts
        else np.empty((0, 0), np.float32)
    )
