"""How far a sentence is from what the model would have said anyway.

A sentence that the rollouts from before it mostly repeat cannot change much. Words are compared, not
embeddings, so that the prior fitted to this measure holds whichever embedder a study uses.
"""

import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ..outcomes import ROLLOUTS, Evidence
from ..stats import Tally
from ..study import Study

_WORD = re.compile(r"\w+")


def novelties(sentence: str, replacements: Iterable[str]) -> list[float]:
    """Per replacement, the share of its words and the sentence's that only one of the two has."""
    own = _words(sentence)
    return [len(own ^ other) / max(len(own | other), 1) for other in map(_words, replacements)]


def tally(study: Study, evidence: Evidence) -> Tally:
    hits, n = evidence.tally(evidence.rollouts)
    return Tally(hits, n, _mean_novelty(study, evidence), evidence.squares(evidence.rollouts))


def _mean_novelty(study: Study, evidence: Evidence) -> NDArray[np.float64]:
    """[sentences], over the evidence's rollouts. NaN where none of them has a replacement."""
    texts, stored = study.manifest.trace.texts, study.read(ROLLOUTS, ["cut", "index", "replacement"])
    used = evidence.rollouts[["cut", "index"]].merge(stored).dropna()
    means = np.full(len(texts), np.nan)
    for cut, replacements in used[used["cut"] < len(texts)].groupby("cut")["replacement"]:
        means[cut] = np.mean(novelties(texts[cut], replacements.tolist()))
    return means


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))
