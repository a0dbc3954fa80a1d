"""What stands for a prefix of a trunk in memo keys."""

import hashlib
import json
from collections.abc import Callable
from functools import cache, lru_cache
from itertools import accumulate

from ..traces import Cut, Trunk


@lru_cache(maxsize=8)  # every round of a run asks about the same cuts
def prefix_digests(trunk: Trunk) -> Callable[[Cut], str]:
    """`digest([text, tokens])` of the prefix at a cut, with the trunk's tokens written out only once."""
    spelt = [f", {token:d}" for token in trunk.tokens or ()]
    tokens, ends = "".join(spelt).encode(), [0, *accumulate(map(len, spelt))]

    @cache
    def at(cut: Cut) -> str:
        hashed = hashlib.sha256(f"[{json.dumps(trunk.text[: cut.chars])}, ".encode())
        end = ends[-1 if cut.tokens is None else min(cut.tokens, len(ends) - 1)]
        hashed.update(b"null]" if trunk.tokens is None else b"[%b]]" % tokens[2:end])
        return hashed.hexdigest()

    return at
