"""A thought as a few sentences and a threshold, so that what is counted across traces can also be banned.

A thought's id is looked up in the cache that found it.
"""

import re
from dataclasses import astuple, dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..errors import AnchorlabError
from ..memo import Memo, digest, memo_key

_PREFIX = "thought:"


@dataclass(frozen=True)
class Meaning:
    """A sentence has it if its cosine with the `centre_of` these sentences reaches the threshold."""

    sentences: tuple[str, ...]
    threshold: float
    embedder: str

    @property
    def id(self) -> str:
        return _PREFIX + digest(astuple(self))[:8]

    def keep(self, memo: Memo) -> None:
        memo.recall(_key(self.id), lambda: astuple(self))

    @classmethod
    def recall(cls, name: str, memo: Memo) -> Self:
        if (held := memo.get(_key(name))) is None:
            raise AnchorlabError(
                f"the cache in {memo.folder} does not hold {name}: "
                "repeat `anchorlab corpus --table thoughts` with this cache"
            )
        return cls(tuple(held[0]), *held[1:])


def is_thought_id(value: object) -> bool:
    """Also a mistyped one, which must not be banned as if it were a description."""
    return isinstance(value, str) and bool(re.fullmatch(rf"{_PREFIX}\w+", value.strip()))


def centre_of(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    total: NDArray[np.float32] = vectors.sum(0)
    return total / np.float32(max(float(np.linalg.norm(total)), 1e-12))


def _key(name: str) -> str:
    return memo_key("thought", "", id=name)
