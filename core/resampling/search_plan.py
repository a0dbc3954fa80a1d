"""Where a search draws next: a round that narrows a jump down, or one that measures a candidate afresh.

The hidden Markov chain gives each sentence's chance of being a jump. A round is spread over the cuts by those
chances, which is bisection that allows for noise. The chain only says where to look: verdicts are
`stats.confirmations`'. The constants were chosen on the `tuning` curves of `benchmarks/search.py`, but for
the first sentence's prior, which comes from its MATH curves.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, ndtr

from ..stats import Chain, Counts, Floats, Fresh, Prior, Tally, confirmations

LARGE = 0.3  # the jump that a search sets out to find
WIDTH = 64  # rollouts of a round, which fill a batch or a server's slots

_JUMPS, _DRIFTS, _DRIFT_WIDTH = 1.5, 5.0, 0.12  # expected of a trace, whatever its length; radians
_MOST_JUMP = 0.1  # a sentence's prior chance; the first always has it, as it sets the reasoning's course
_WORTHWHILE, _EDGE = 0.22, 0.03  # a jump is worth measuring from about this size on
_FIRST = 4  # rollouts at each cut of the first round
_SURE, _POSSIBLE = 0.6, 0.05  # chances at which a candidate is measured: at once, or with the last rollouts
_POWER, _MOST_SHARE = 0.9, 0.35  # of a measurement; of all rollouts
# Large jumps still expected at which it stops: with an anchor in hand, and with nothing to show.
_ENOUGH, _HOPELESS = 0.05, 0.003

Flags = NDArray[np.bool_]


class Round(NamedTuple):
    counts: Counts  # [cuts]: rollouts to add
    sentence: int | None = None  # the candidate that they measure
    sign: int | None = None


def posterior(tally: Tally, odds: Floats | None = None) -> Chain:
    """`odds` multiply each sentence's prior odds of a jump; the benchmark tries cheap signals there."""
    cuts = len(tally.n)
    jump, drift = min(_JUMPS / cuts, _MOST_JUMP), min(_DRIFTS / cuts, 0.6)
    stay = 1 - jump - drift
    odds = np.where(np.arange(cuts - 1) == 0, _MOST_JUMP / jump, 1) * (1 if odds is None else odds)
    return Chain(tally, Prior(np.log(drift / stay), np.log(jump / stay), 0, 0, _DRIFT_WIDTH), odds)


def large_jumps(chain: Chain) -> Floats:
    """[sentences]"""
    return chain.expected(np.abs(chain.steps) >= LARGE)


def next_round(
    chain: Chain, measured: Sequence[Fresh], spent: int, total: int, sought: Flags
) -> Round | None:
    """None once the rollouts are spent or the answer is clear. sought: [sentences]."""
    if (left := total - spent) <= 0 or not sought.any():
        return None
    width = min(max(WIDTH, spent // 6), -(-total // 3))
    cuts = np.append(sought, False) | np.insert(sought, 0, False)
    if not spent and not chain.tally.n[(coarse := _coarse(cuts, width)) > 0].all():
        return Round(coarse)

    verdicts, z = confirmations(measured)
    open_ = sought.copy()
    open_[[each.sentence for each, confirmed in zip(measured, verdicts, strict=True) if confirmed]] = False
    worth = {sign: expit((sign * chain.steps - _WORTHWHILE) / _EDGE) for sign in (1, -1)}
    chances = np.array([chain.expected(each) for each in worth.values()]) * open_  # [signs, sentences]
    # Rounded, so that the last bits of a matrix product do not decide between sentences that tie.
    side, sentence = map(int, np.unravel_index(chances.astype(np.float32).argmax(), chances.shape))
    sign, best = (1, -1)[side], chances[side, sentence]
    if best < _SURE and large_jumps(chain)[open_].sum() < (_ENOUGH if any(verdicts) else _HOPELESS):
        return None

    needed = _needed(chain, chain.joint(sentence) * worth[sign], z)
    size = 2 * max(min(needed, int(_MOST_SHARE * total / 2)), -(-width // 2))
    last = left < size + width / 2
    if left >= 0.6 * width and left > 1 and best >= (_POSSIBLE if last else _SURE):
        counts = np.zeros(len(cuts), int)
        counts[sentence : sentence + 2] = (left if last else size) // 2
        return Round(counts, sentence, sign)
    if left < width / 2:  # too few to tell anything, and a larger search can use them
        return None
    # The round before the last leaves just what a measurement needs.
    count = min(width, left) if last or left >= size + 1.5 * width else left - size
    return Round(_narrowing(chain, chances.sum(0), count))


def _coarse(cuts: Flags, width: int) -> Counts:
    """Evenly, with both ends."""
    places, counts = np.flatnonzero(cuts), np.zeros(len(cuts), int)
    chosen = places[
        np.linspace(0, len(places) - 1, np.clip(width // _FIRST, 2, len(places))).round().astype(int)
    ]
    np.add.at(counts, np.resize(chosen, width), 1)
    return counts


def _narrowing(chain: Chain, chances: Floats, count: int) -> Counts:
    """At the quantiles of where the jump may be, less so at cuts whose rate is already known."""
    mean, variance = chain.rates()
    noise = (mean * (1 - mean) - variance) / 8
    weights = (np.append(chances, 0) + np.insert(chances, 0, 0)) * np.sqrt(variance / (variance + noise))
    shares = (weights.cumsum() / weights.sum()).astype(np.float32)
    return np.bincount(np.searchsorted(shares, (np.arange(count) + 0.5) / count), minlength=len(weights))


def _needed(chain: Chain, joint: Floats, z: float) -> int:
    """Rollouts a side with which the jump is likely to be confirmed, if it is one. joint: [before, after]."""
    rows, columns = np.nonzero(joint > joint.max() * 1e-3)
    weights, before, after = joint[rows, columns], chain.levels[rows], chain.levels[columns]
    sizes = np.arange(20, 151, 5)[:, None]
    error = np.sqrt((before * (1 - before) + after * (1 - after)) / sizes)
    power = ndtr((np.abs(after - before) - 0.4 / sizes) / error - z) @ weights / weights.sum()
    return int(sizes[min(int(np.searchsorted(power, _POWER)), len(sizes) - 1), 0])
