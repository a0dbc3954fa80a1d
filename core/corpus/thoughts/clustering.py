"""From a sample of sentences to the thoughts that recur across problems. No outcome is seen here.

k-means runs on 20,000 sentences, with as many from each problem. A thought is up to eight typical sentences,
and must recur in three problems, or in two where fewer than five are sampled. A sentence may have several
thoughts or none.
"""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...interventions import centre_of
from .written import Written

SAMPLE = 20_000
TYPICAL = 8  # sentences that define a thought
_OWN_PART = 0.25  # of a sample, so that a thought which replacements rarely have is found as well
_SHIFTS = 3
_OVERLAP = 0.5

Vectors = NDArray[np.float32]


class Sample(NamedTuple):
    texts: list[str]
    vectors: Vectors
    problems: NDArray[np.str_]


def sampled(written: Written, size: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """Places in `texts`, each at most once, and the likelier the more often it was written."""
    said, own = written.drawn[written.drawn["text"] >= 0], written.own[written.own >= 0]
    chances = (1 - _OWN_PART) * np.bincount(said["text"], said["share"], len(written.texts))
    chances += _OWN_PART * np.bincount(own, minlength=len(chances)) / max(len(own), 1)
    return np.sort(np.argsort(rng.exponential(size=len(chances)) / chances)[:size])


def cluster(sample: Sample, most: int, threshold: float) -> list[list[int]]:
    """For each thought, the places of the sentences that define it, the most central first."""
    problems = pd.factorize(sample.problems)[0]
    count = problems.max(initial=-1) + 1
    least = min(count, 2 if count < 5 else 3)
    # Most sentences are about their own problem, and would use up the clusters on topics.
    shared = np.flatnonzero(_recurs(sample.vectors, problems, threshold) | (count == 1))
    centres = _seeds(sample.vectors[shared], [sample.texts[at] for at in shared], most)
    for _ in range(_SHIFTS):  # the pieces of a thought that k-means has cut up come together again
        centres = [
            _balanced(sample.vectors[at], problems[at])
            for at in _within(sample, centres, threshold)
            if len(at)
        ]
    pairs = zip(_within(sample, centres, threshold), centres, strict=True)
    typicals = [_typical(sample, members, centre) for members, centre in pairs if len(members)]
    centres = [centre_of(sample.vectors[typical]) for typical in typicals]
    found = [
        (spread, members, typical)
        for members, typical in zip(_within(sample, centres, threshold), typicals, strict=True)
        if (spread := len(set(problems[members]))) >= least
    ]
    kept: list[list[int]] = []
    taken = np.zeros(len(problems), bool)
    for _, members, typical in sorted(found, key=lambda each: (-each[0], -len(each[1]))):
        if taken[members].mean() <= _OVERLAP:
            kept.append(typical)
            taken[members] = True
    return kept


def _recurs(vectors: Vectors, problems: NDArray[np.int64], threshold: float) -> NDArray[np.bool_]:
    """Whether a sentence of another problem is like it."""
    found = np.zeros(len(vectors), bool)
    for start in range(0, len(vectors), 1000):
        part = slice(start, start + 1000)
        alike = (vectors[part] @ vectors[start:].T >= threshold) & (problems[part, None] != problems[start:])
        found[part] |= alike.any(1)
        found[start:] |= alike.any(0)
    return found


def _seeds(vectors: Vectors, texts: list[str], most: int) -> list[Vectors]:
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    _, first, counts = np.unique(pd.factorize(np.array(texts, object))[0], True, return_counts=True)
    if len(first) <= most:
        return list(vectors[first])
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # texts may share a vector
        fit = KMeans(most, n_init=1, max_iter=30, random_state=0).fit(vectors[first], sample_weight=counts)
    return [centre_of(each[None]) for each in fit.cluster_centers_]


def _within(sample: Sample, centres: list[Vectors], threshold: float) -> list[NDArray[np.int64]]:
    return list(map(np.flatnonzero, np.stack(centres) @ sample.vectors.T >= threshold)) if centres else []


def _balanced(vectors: Vectors, problems: NDArray[np.int64]) -> Vectors:
    """Each problem pulls as hard as any other, so that the centre does not drift into one's topic."""
    return centre_of(np.divide(vectors, np.bincount(problems)[problems, None], dtype=np.float32))


def _typical(sample: Sample, members: NDArray[np.int64], centre: Vectors) -> list[int]:
    """Each next one brings their mean closest to the centre, for as long as one does."""
    vectors, texts = sample.vectors[members], np.array([sample.texts[at] for at in members], object)
    chosen, total, best = list[int](), np.zeros_like(centre), -np.inf
    free = np.ones(len(members), bool)
    while len(chosen) < TYPICAL:
        lengths = np.sqrt((total @ total + 2 * vectors @ total + 1).clip(1e-12))
        cosines = np.where(free, (total @ centre + vectors @ centre) / lengths, -np.inf)
        if cosines[at := int(cosines.argmax())] <= best:
            break
        chosen.append(int(members[at]))
        total, best, free = total + vectors[at], cosines[at], free & (texts != texts[at])
    return chosen
