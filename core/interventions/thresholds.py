"""Whether a sentence can be removed at a threshold, going by the replacements that the study holds.

The embedder takes two lines of arithmetic for one sentence. A removal then uses up all its tries, in every
rollout, and measures nothing.
"""

from typing import NamedTuple

from ..outcomes import ROLLOUTS
from ..study import Study

_HIGHER = (0.9, 0.95, 0.99)
_RARE = 0.1  # of the replacements. At this share, a rollout takes ten tries
_LEAST_SEEN = 10


class Rarity(NamedTuple):
    """`differ` of the `seen` replacements lie below `threshold`, and `then` below `better`, if one is."""

    sentence: int
    threshold: float
    seen: int
    differ: int
    better: float | None = None
    then: int = 0

    def __str__(self) -> str:
        said = (
            f"Of the {self.seen:,} sentences that the model wrote in place of sentence {self.sentence}, "
            f"{self.differ or 'none'} {'counts' if self.differ < 2 else 'count'} as something else at a "
            f"threshold of {self.threshold:g}, so removing or banning it will be slow and may fail."
        )
        if self.better is None:
            return f"{said} Replacing it with your own text needs no such sentence."
        return f"{said} At {self.better:g}, {self.then:,} do, though some may only word it differently."


def rarity(study: Study, sentence: int, threshold: float) -> Rarity | None:
    """None if enough replacements differ, or too few were drawn to tell."""
    rows = study.read(ROLLOUTS, ["replacement", "similarity"], cut=sentence).dropna()
    seen, differ = len(rows), int((rows["similarity"] < threshold).sum())
    if seen < _LEAST_SEEN or differ >= _RARE * seen:
        return None
    reworded = (rows["replacement"].str.strip() != study.manifest.trace.texts[sentence]).sum()
    for better in _HIGHER:
        if (then := int((rows["similarity"] < better).sum())) >= max(_RARE * seen, reworded / 2, 2):
            return Rarity(sentence, threshold, seen, differ, better, then)
    return Rarity(sentence, threshold, seen, differ)
