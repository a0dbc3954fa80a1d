"""Memoized sentence embeddings."""

from collections.abc import Callable, Sequence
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


class Embedder:
    """Fetches its model only when first used, and loads it only when a text is not in the memo store."""

    def __init__(self, memo: Memo, name: str | None = None, progress: Progress | None = None) -> None:
        self.name, self._memo, self._progress = name or EMBEDDER, memo, progress or Progress()

    @cached_property
    def folder(self) -> Path:
        return model_folder(self.name)

    @cached_property
    def fingerprint(self) -> str:
        fingerprint = folder_fingerprint(self.folder, self._memo)
        self._memo.name(fingerprint, self.name)
        return fingerprint

    def __call__(self, texts: Sequence[str]) -> Vectors:
        keys = {text: memo_key("embedding", self.fingerprint, text=text) for text in texts}
        stored = {text: vector for text, key in keys.items() if (vector := self._memo.get_bytes(key))}
        missing = sorted(keys.keys() - stored.keys(), key=lambda text: (len(text), text))
        if missing:
            self._progress.start("Embedding sentences", len(missing))
        for start in range(0, len(missing), _CHUNK):
            self._progress.check()
            chunk = missing[start : start + _CHUNK]
            model = _load(self.folder, self.fingerprint)
            vectors = np.asarray(model.encode(chunk, normalize_embeddings=True, show_progress_bar=False))
            stored |= {text: row.astype("<f4").tobytes() for text, row in zip(chunk, vectors, strict=True)}
            self._memo.set_bytes({keys[text]: stored[text] for text in chunk})
            self._progress.advance(len(chunk))
        if not texts:
            return np.empty((0, 0), np.float32)
        return np.stack([np.frombuffer(stored[text], "<f4") for text in texts])
