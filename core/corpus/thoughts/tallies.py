"""One study's counts and contrasts, for every thought at once.

Rollouts from one cut share all that came before, so a contrast between them owes nothing to the problem or to
the place in the trace. The cuts' contrasts are averaged with Mantel and Haenszel's weights, n1 n0 / n.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from ...outcomes import UNANSWERED
from ...stats import Floats
from .written import MEASURES, Written

BASES = ("replacements", "trace")

Flags = NDArray[np.bool_]


def tally(written: Written, has: Flags) -> dict[str, Floats]:
    """`has` is [texts, thoughts]. Each result has a number for each thought, or is [cuts, thoughts].

    Each basis has its `effect`, with a `weight` and its `variance` by chance, the `n` rollouts that have the
    thought, and the unanswered shares on the side that has more. By cut, it has `gaps` and their `clarity`.
    """
    has = np.vstack([has, np.zeros((1, has.shape[1]), bool)])  # text -1 has no thought
    gives_away, drawn, own = np.append(written.gives_away, False), written.drawn, has[written.own]
    members = csr_array(has).astype(float)
    size = len(written.own)
    shares = csr_array((drawn["share"], (drawn["cut"], drawn["text"] % len(has))), (size, len(has)))
    found = {
        "shares": (shares @ members).toarray(),
        "share": shares.sum(0) @ members,
        "states_answer": (shares.sum(0) * gives_away) @ members,
        "sentences": own.sum(0).astype(float),
    }
    own = own & ~gives_away[written.own, None]

    rollouts = written.rollouts
    known = rollouts.dropna(subset="text")
    known = known[~gives_away[known["text"].to_numpy(int)]]
    places = known["cut"].to_numpy(int), known["text"].to_numpy(int) % len(has)
    having = np.stack(
        [(csr_array((each, places), (size, len(has))) @ members).toarray() for each in _moments(known)]
    )
    lacking = _by_cut(known, size)[..., None] - having
    # The trace's own sentence is one more alternative, and the rollouts from the next cut are its outcome.
    # A search drew those because of a change, which inflates it.
    after = _by_cut(rollouts, size + 1)[:, 1:, None] * (not written.searched)
    contrasts = _contrast(having, lacking), _contrast(after * own, lacking)
    if written.published is not None:
        contrasts = contrasts[0], _published(written.published, own)
    for basis, contrast in zip(BASES, contrasts, strict=True):
        found |= {f"{basis}_{name}": each for name, each in contrast.items()}
    found["others_effect"] = _contrast(after * ~own, lacking)["effect"]
    return found


def _moments(rollouts: pd.DataFrame) -> list[Floats]:
    """What is summed on each side: 1, the outcome, the unanswered flags, and the outcome's square."""
    measures = [rollouts[name].to_numpy(float, na_value=0) for name in MEASURES]
    return [np.ones(len(rollouts)), *measures, measures[0] ** 2]


def _by_cut(rollouts: pd.DataFrame, size: int) -> Floats:
    cuts = rollouts["cut"].to_numpy(int)
    return np.array([np.bincount(cuts, each, size) for each in _moments(rollouts)], float)


def _contrast(first: Floats, second: Floats) -> dict[str, Floats]:
    """Each side is [moments, cuts, thoughts]."""
    both = first + second
    n = both[0].clip(2)
    weights = first[0] * second[0] / n
    # Each side's means, times the weights.
    sides = np.array([first[1:-1] * second[0] / n, second[1:-1] * first[0] / n])
    gaps = sides[0, 0] - sides[1, 0]
    # Exact, when the outcomes of a cut are shuffled between its rollouts.
    variances = weights * (both[-1] - both[1] ** 2 / n).clip(0) / (n - 1)
    weight = weights.sum(0)
    total = np.where(weight > 0, weight, np.nan)
    unanswered = sides[:, 1:].sum(2).max(0) / total
    return {
        "effect": gaps.sum(0) / total,
        "weight": weight,
        "variance": variances.sum(0) / total**2,
        "n": (first[0] * (weights > 0)).sum(0),
        **dict(zip(UNANSWERED, unanswered, strict=True)),
        "gaps": gaps / np.where(weights > 0, weights, np.nan),
        "clarity": gaps / np.sqrt(np.where(variances > 1e-12, variances, np.inf)),
    }


def _published(scores: Floats, own: Flags) -> dict[str, Floats]:
    """The source gives no counts, so each sentence weighs the same."""
    scored = own & np.isfinite(scores)[:, None]
    count = scored.sum(0).astype(float)
    gaps = np.where(scored, scores[:, None], 0)
    found = {
        "effect": gaps.sum(0) / np.where(count > 0, count, np.nan),
        "weight": count,
        "variance": 0 * count,
    }
    return found | dict.fromkeys(["n", *UNANSWERED], count * np.nan) | {"gaps": gaps, "clarity": gaps}
