"""Generations that a server ended before their limit. They are kept apart from finished ones.

One that is drawn again loses its ratings. A sampled trace that was cut short stays its study's trace, so more
room for that takes a new study.
"""

from dataclasses import asdict

from ...memo import Memo, memo_key
from ...traces import Trunk
from ..prefix_digests import prefix_digests
from ..subject import CutShort, Request


class Beginnings:
    """Those on one trunk. Only a server with no more room than the last is spared drawing them again."""

    def __init__(self, memo: Memo, fingerprint: str, trunk: Trunk, recent: set[str]) -> None:
        """`recent` are the keys of those that were cut short since the model was opened."""
        self._memo, self._fingerprint, self._recent = memo, fingerprint, recent
        self._prefix = prefix_digests(trunk)

    def get(self, request: Request) -> CutShort | None:
        if (stored := self._memo.get(self._key(request))) is None:
            return None
        beginning = CutShort(*stored)
        beginning.is_new = False
        return beginning

    def set(self, request: Request, generation: CutShort) -> None:
        self._memo.set(self._key(request), generation)
        self._recent.add(self._key(request))

    def is_recent(self, request: Request) -> bool:
        return self._key(request) in self._recent

    def _key(self, request: Request) -> str:
        inputs = asdict(request) | {"cut": self._prefix(request.cut)}
        return memo_key("cut-short", self._fingerprint, **inputs)
