"""Which sentences changed the outcome, allowing for how many were tested.

Neighbouring cuts mostly share their accuracy, so the trace is modelled as runs of constant accuracy
(a beta-binomial change-point model), and a sentence's anchor probability is the posterior that a run
ends at it. A posterior alone promises no error rate, so no sentence is called an anchor unless a
permutation test of the whole trace also rejects "accuracy is the same at every cut".

Numbers from 0 to 1 enter the model as so many trials as would be as precise, and are shuffled themselves.
"""

from collections.abc import Callable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from .estimates import Floats
from .graded import as_trials

Counts = NDArray[np.int64]  # [cuts]

LEVEL = 0.04  # of the whole-trace test: leaves room under 5% for its Monte Carlo error
CONFIDENT = 0.6
_CHANGE_PRIOR = 0.1
_SHUFFLES = 999
_BATCH = 2**18  # numbers that are shuffled at a time


class Verdicts(NamedTuple):
    anchor: NDArray[np.bool_]  # [sentences]
    probability: NDArray[np.float64]  # [sentences]
    p_value: float  # of the whole trace


def find_anchors(hits: Counts, n: Counts) -> Verdicts:
    return _verdicts(change_probabilities(hits, n), any_change_p_value(hits, n))


def find_number_anchors(numbers: Floats, n: Counts) -> Verdicts:
    """`numbers` are in the order of their cuts, which have `n` each."""
    sums, squares = _by_cut(numbers, n)
    probability = change_probabilities(*as_trials(sums, n, squares))
    return _verdicts(probability, _number_p_value(numbers, n))


def _verdicts(probability: Floats, p_value: float) -> Verdicts:
    return Verdicts((probability >= CONFIDENT) & (p_value <= LEVEL), probability, p_value)


def change_probabilities(hits: Counts | Floats, n: Counts | Floats) -> NDArray[np.float64]:
    """Posterior that accuracy differs between cuts i and i + 1, summed over all ways to cut into runs."""
    ahead, behind = _evidence(hits, n), _evidence(hits[::-1], n[::-1])[::-1]
    return np.exp(ahead[1:-1] + behind[1:-1] - ahead[-1]).clip(0, 1)


def _evidence(hits: Counts | Floats, n: Counts | Floats) -> NDArray[np.float64]:
    """[cuts + 1]: log evidence of the first j cuts, given that a run ends with them."""
    hit_sums, sums = _running(hits), _running(n)
    log_factorial = _log_factorial(sums[-1] + 1)
    log_odds = np.log(_CHANGE_PRIOR / (1 - _CHANGE_PRIOR))
    evidence = np.zeros(len(n) + 1)
    for end in range(1, len(n) + 1):
        k, total = hit_sums[end] - hit_sums[:end], sums[end] - sums[:end]
        run = log_factorial(k) + log_factorial(total - k) - log_factorial(total + 1)  # uniform prior
        evidence[end] = np.logaddexp.reduce(evidence[:end] + run) + log_odds
    return evidence


def _log_factorial(most: float) -> Callable[[NDArray[Any]], Floats]:
    """Whole counts are looked up."""
    if isinstance(most, Integral):
        return np.concatenate([[0], np.log(np.arange(1, most + 1)).cumsum()]).take
    return lambda counts: gammaln(counts + 1)


def any_change_p_value(hits: Counts, n: Counts) -> float:
    """Exact under reshuffling of outcomes between cuts, whatever the accuracy and the counts."""
    if hits.sum() in (0, n.sum()):
        return 1.0
    shuffled = np.random.default_rng(0).multivariate_hypergeometric(n, hits.sum(), _SHUFFLES)
    scans = _scan(np.vstack([hits, shuffled]), n)
    return float(np.mean(scans >= scans[0] * (1 - 1e-9)))


def _number_p_value(numbers: Floats, n: Counts) -> float:
    """Exact under reshuffling too, whatever the distribution."""
    if not len(numbers) or np.ptp(numbers) < 1e-9:
        return 1.0
    rng, standard = np.random.default_rng(0), (numbers - numbers.mean()) / numbers.std()
    orders = np.broadcast_to(standard, (_SHUFFLES, len(standard)))
    batches = np.array_split(orders, min(orders.size // _BATCH + 1, _SHUFFLES))
    shuffled = [_by_cut(rng.permuted(batch, axis=1), n) for batch in batches]
    sums, squares = np.concatenate([_by_cut(standard[None], n), *shuffled], axis=1)
    # Gaps are held to the variance of the cuts that vary, or else a stretch in which the numbers merely
    # spread more would pass for a change in their mean.
    spread = squares - sums**2 / n.clip(1)
    variance = (spread**2 / (n - 1).clip(1)).sum(1) / spread.sum(1).clip(1e-9)
    scans = _scan(sums, n) / variance.clip(1)
    return float(np.mean(scans >= scans[0] * (1 - 1e-9)))


def _by_cut(numbers: Floats, n: Counts) -> Floats:
    """[sums and sums of squares, ..., cuts]"""
    return np.diff(_running(np.array([numbers, numbers**2]))[..., _running(n)])


def _scan(hits: Counts | Floats, n: Counts) -> NDArray[np.float64]:
    """The largest standardised gap between a stretch of cuts and the rest. hits: [samples, cuts]."""
    cuts, hit_sums, sums = len(n), _running(hits), _running(n)
    # Stretches from the start find lasting jumps; those of 1, 2, 4, ... cuts find jumps that are undone.
    stretches = [(np.zeros(cuts - 1, int), np.arange(1, cuts))]
    for width in (2**power for power in range(int(np.log2(cuts)))):
        starts = np.arange(0, cuts - width + 1, max(width // 2, 1))
        stretches.append((starts, starts + width))
    starts, ends = (np.concatenate(edges) for edges in zip(*stretches, strict=True))
    inside = sums[ends] - sums[starts]
    excess = hit_sums[:, ends] - hit_sums[:, starts] - inside * (hit_sums[0, -1] / sums[-1])
    return (excess**2 / np.maximum(inside * (sums[-1] - inside), 1)).max(1)


def _running(counts: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([np.zeros_like(counts[..., :1]), counts.cumsum(-1)], axis=-1)
