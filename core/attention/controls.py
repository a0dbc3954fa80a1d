"""What each intervention is compared with: other spans, other heads, other problems."""

from collections.abc import Iterable, Sequence

import numpy as np

from ..errors import AnchorlabError
from ..memo import digest
from ..models import Head

# No digits, names or options, so that it cannot suggest an answer.
UNRELATED = (
    "The fog lifted slowly from the harbour that morning. Gulls drifted over the empty quay, and "
    "somewhere behind the warehouses a bell was ringing. Bread is best left to cool before it is cut. "
    "Moss grows well on the shaded side of old stone walls, where the rain lingers. The orchestra "
    "tuned quietly while the hall filled. In autumn the river runs brown, and willows lean over the "
    "towpath. Wool keeps its warmth even when damp. The lamps came on along the avenue as dusk fell. "
)


def other_spans(span: range, within: range, most: int, seed: int) -> list[range]:
    """Up to `most` spans as long as `span`, which overlap neither it nor each other."""
    size = len(span)
    starts = [
        *range(span.start - size, within.start - 1, -size),
        *range(span.stop, within.stop - size + 1, size),
    ]
    chosen = np.random.default_rng([seed, span.start]).permutation(starts)[:most]
    return [range(start, start + size) for start in sorted(chosen.tolist())]


def random_heads(chosen: Sequence[Head], heads: Sequence[Head], seed: object) -> list[Head]:
    """As many others of `heads`, each from the layer of a chosen one, or the nearest layer with one left.

    Early heads matter to everything, so a control drawn from all layers would compare depths.
    """
    free = sorted(set(heads) - set(chosen))
    if len(free) < len(chosen):
        raise AnchorlabError(
            f"k must be at most {len(heads) // 2}, half of the model's heads, to leave a control"
        )
    order = np.random.default_rng(int(digest(seed), 16)).permutation(len(free))
    free = [free[at] for at in order]
    drawn = []
    for layer, _ in chosen:
        distances = [abs(other - layer) for other, _ in free]
        drawn.append(free.pop(distances.index(min(distances))))
    return sorted((layer, head) for layer, head in drawn)


def halves(problems: Iterable[str]) -> tuple[list[str], list[str]]:
    """A split that neither the order of the folders nor any measurement decides."""
    ordered = sorted(set(problems), key=digest)
    return ordered[::2], ordered[1::2]
