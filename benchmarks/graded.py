"""How often the intervals and the anchor verdict are right for an outcome that is a number from 0 to 1.

python benchmarks/graded.py [--traces 400]

The nine distributions are two-point, skewed, U-shaped, nearly constant, and constant but for a rare extreme.
In 20,000 samples each of 3 to 400 numbers, a mean's interval covered the truth at least 95.8% of the time and
a difference's 95.6%. The price is width: for nearly constant numbers, coverage was 100%.

With 400 traces of 30 sentences, as ranges over the nine distributions:

                                                     5 rollouts a cut   30 rollouts a cut
    nothing matters: an anchor                       0 to 2.2%          0 to 0.8%
    only the spread changes: an anchor               0 to 4.5%          0 to 4.0%
    one sentence adds 0.2: it is flagged             5.5 to 100%        62.7 to 100%
    the same: another sentence is flagged            0 to 10.8%         0 to 13.5%

The shift is hardest to find where the numbers lie near both 0 and 1.
"""

import argparse
from collections.abc import Callable
from itertools import product

import numpy as np
import pandas as pd

from anchorlab.core.stats import Floats, difference_interval, find_number_anchors, wilson

Draw = Callable[[tuple[int, ...]], Floats]
SENTENCES = 30
rng = np.random.default_rng(0)


def two_point(usual: float, other: float, share: float) -> tuple[Draw, float]:
    return lambda size: np.where(rng.random(size) < share, other, usual), usual + share * (other - usual)


def beta(a: float, b: float) -> tuple[Draw, float]:
    return lambda size: rng.beta(a, b, size), a / (a + b)


SHAPES = {
    "two-point, 0.01 or 0.99": two_point(0.01, 0.99, 0.5),
    "two-point, 0.3 or 0.7": two_point(0.3, 0.7, 0.3),
    "0, but 2% are 0.9": two_point(0, 0.9, 0.02),
    "0.5, but 3% are 1": two_point(0.5, 1, 0.03),
    "0.9, but 10% are 0": two_point(0.9, 0, 0.1),
    "skewed, beta(0.2, 3)": beta(0.2, 3),
    "U-shaped, beta(0.3, 0.3)": beta(0.3, 0.3),
    "beta(2, 5)": beta(2, 5),
    "nearly constant, beta(700, 300)": beta(700, 300),
}


def sums(draw: Draw, samples: int, n: int) -> tuple[Floats, Floats]:
    numbers = draw((samples, n))
    return numbers.sum(1), (numbers**2).sum(1)


def coverage(samples: int) -> None:
    print("Lowest coverage over 3 to 400 rollouts (target: 95%); an effect is against each other shape")
    found = []
    for n in (3, 10, 30, 100, 400):
        first, second = ({name: sums(draw, samples, n) for name, (draw, _) in SHAPES.items()} for _ in "12")
        for name, other in product(SHAPES, repeat=2):
            (total, squares), (other_total, other_squares) = first[name], second[other]
            mean, effect = SHAPES[name][1], SHAPES[name][1] - SHAPES[other][1]
            low, high = wilson(total, n, squares)
            _, least, most = difference_interval(total, n, other_total, n, squares, other_squares)
            covered = (low <= mean) & (mean <= high), (least <= effect) & (effect <= most)
            found.append((name, *np.mean(covered, axis=1)))
    show(pd.DataFrame(found, columns=["shape", "mean", "effect"]).groupby("shape", sort=False).min())


def anchors(numbers: Floats) -> np.ndarray:
    return find_number_anchors(numbers.ravel(), np.full(len(numbers), numbers.shape[1])).anchor


def verdicts(traces: int) -> None:
    print(
        f"\n{SENTENCES} sentences: flat traces with an anchor (target: at most 5%), and a shift that is found"
    )
    found = {}
    for (name, (draw, mean)), n in product(SHAPES.items(), (5, 30)):
        flags = []
        for _ in range(traces):
            at, numbers = rng.integers(SENTENCES), draw((SENTENCES + 1, n))
            after = np.arange(SENTENCES + 1)[:, None] > at
            shifted = anchors(0.8 * numbers + 0.2 * after)
            settled = anchors(np.where(after, mean, numbers))  # the spread ends, and the mean stays
            flags.append((anchors(numbers).any(), settled.any(), shifted[at], np.delete(shifted, at).any()))
        found[name, n] = np.mean(flags, axis=0)
    show(pd.DataFrame(found, ["flat", "only the spread changes", "shift of 0.2 found", "another flagged"]).T)


def show(table: pd.DataFrame) -> None:
    print(table.to_string(float_format="{:.1%}".format))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traces", type=int, default=400)
    count = parser.parse_args().traces
    coverage(50 * count)
    verdicts(count)
