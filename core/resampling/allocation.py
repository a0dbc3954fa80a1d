"""Where a budget's rollouts go: a coarse pass, then rounds of top-ups where the effects are least sure.

The rounds do not depend on the budget, which only says where to stop, and each looks only at the rollouts
of the rounds before it. So a plan needs no saved state: a run that is resumed, or given a larger budget,
retraces the same steps through what it already has and goes on from there.

Each cut first gets four rollouts. With no answer to count as success, the budget is spread evenly.
"""

import heapq
from collections.abc import Callable, Iterable, Iterator
from itertools import count, islice, takewhile

import numpy as np

from ..stats import FITTED, Chain, Counts, Prior, Tally

COARSE = 4  # rollouts per cut in the first round
# The mean per cut after each top-up; from there on it doubles. More rounds gain nothing, and each one
# waits for its longest rollout.
_MEANS = (6, 8, 10, 15, 25)

Observe = Callable[[Counts], Tally]  # tallies the first n rollouts of each cut


def rounds(
    budget: int, held: Counts, observe: Observe | None, most: int, prior: Prior = FITTED
) -> Iterator[Counts]:
    """How many rollouts each cut is to have after each round, until with those `held` there are `budget`.

    The caller draws them before asking for the next round. No cut gets more than `most`. With nothing to
    observe, one round spreads the budget evenly.
    """
    n, left = np.zeros_like(held), min(budget, most * len(held)) - int(held.sum())

    def take(cuts: Iterable[int]) -> Counts:
        nonlocal left
        for cut in cuts:
            if left <= 0:
                break
            n[cut] += 1
            left -= int(n[cut] > held[cut])
        return np.maximum(n, held)

    yield take(cut for _ in range(min(COARSE, most) if observe else most) for cut in range(len(n)))
    for mean in _means():
        if left <= 0 or observe is None:
            return
        chain = Chain(observe(n.copy()), prior)
        yield take(islice(_by_gain(chain, most), mean * len(n) - int(n.sum())))


def rounds_left(budget: int, n: Counts) -> int:
    """About how many rounds follow the one that ends with `n`."""
    totals = takewhile(lambda total: total < budget, (mean * len(n) for mean in _means()))
    return sum(total > int(n.sum()) for total in totals) + (int(n.sum()) < budget)


def _means() -> Iterator[int]:
    yield from _MEANS
    yield from (_MEANS[-1] * 2**doublings for doublings in count(1))


def _by_gain(chain: Chain, most: int) -> Iterator[int]:
    """One cut per further rollout, in order of the variance that the rollout is expected to remove."""
    # Rounded, so that the last bits of a matrix product do not decide between cuts that tie.
    stakes, start = chain.stakes().astype(np.float32).tolist(), chain.tally.n.tolist()

    def entry(cut: int, n: int) -> tuple[float, int, int]:
        # As for a beta posterior, the variance left after n rollouts goes as 1 / (n + 2).
        return -stakes[cut] * (start[cut] + 2) / ((n + 2) * (n + 3)), cut, n

    queue = sorted(entry(cut, n) for cut, n in enumerate(start))
    while queue:
        _, cut, n = heapq.heappop(queue)
        if n < most:
            heapq.heappush(queue, entry(cut, n + 1))
            yield cut
