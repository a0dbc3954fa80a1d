"""How often the anchor verdict and the intervals are right, on traces whose truth is planted.

    python benchmarks/anchors.py [--traces 2000]

With ANCHORLAB_TEST_DATA set, the false-anchor rate is also measured on real rollouts.

With 1,000 traces (250 at 150 sentences), beside what docs/validation.md gives: next to a lasting jump,
another sentence was flagged in 4% of the traces, and the same rise as a slow drift got an anchor in 34%.
Fisher's tests found 38% of the jumps that are undone. Each of 722 real StrategyQA positions, split into 2, 4
or 10 pretend neighbours, got an anchor 0.4%, 0.4% and 1.0% of the time.

Coverage is computed exactly, for 10 to 100 rollouts a side. It is at most 97.5% at accuracies from 0.3 to
0.7, and up to 99.8% with only 3 rollouts on one side. That of a distance is 98 to 99%.
"""

import argparse
import os
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import binom, fisher_exact

from anchorlab.core.stats.change_points import find_anchors
from anchorlab.core.stats.contrasts import distance
from anchorlab.core.stats.estimates import difference_interval

SENTENCES = 30
rng = np.random.default_rng(0)


def flags(accuracy: NDArray[np.float64], rollouts: int) -> tuple[NDArray[np.bool_], NDArray[np.int64]]:
    hits = rng.binomial(rollouts, accuracy)
    return find_anchors(hits, np.full(len(accuracy), rollouts)).anchor, hits


def false_anchors(traces: int) -> None:
    print("Traces with any anchor when no sentence matters (target: at most 5%)")
    rates = [
        (sentences, n, p, np.mean([flags(np.full(sentences + 1, p), n)[0].any() for _ in range(count)]))
        for sentences, count in [(5, traces), (SENTENCES, traces), (150, traces // 4)]
        for n, p in product([10, 25, 50, 100], [0.02, 0.1, 0.3, 0.5, 0.9])
    ]
    table = pd.DataFrame(rates, columns=["sentences", "rollouts", "accuracy", "rate"])
    print(
        table.pivot_table("rate", ["sentences", "rollouts"], "accuracy").to_string(
            float_format="{:.1%}".format
        )
    )


def power(traces: int, rollouts: int = 50) -> None:
    print(f"\nA change of 0.3 in {SENTENCES} sentences at {rollouts} rollouts (target for a jump: 85%)")
    cuts = np.arange(SENTENCES + 1)
    for shape, base in product(["jump", "undone", "drift"], [0.35, None]):
        found, elsewhere, fisher = [], [], []
        for _ in range(traces):
            at = rng.integers(SENTENCES - (shape == "undone"))
            lift = {"jump": cuts > at, "undone": cuts == at + 1, "drift": cuts / SENTENCES}[shape]
            anchor, hits = flags((base or rng.uniform(0.05, 0.65)) + 0.3 * lift, rollouts)
            planted = {"jump": [at], "undone": [at, at + 1], "drift": []}[shape]
            found.append(anchor[at])
            elsewhere.append(np.delete(anchor, planted).any())
            pair = hits[at : at + 2]
            fisher.append(fisher_exact([pair, rollouts - pair]).pvalue < 0.05 / SENTENCES)
        result = f"found {np.mean(found):.1%} (Fisher with Bonferroni {np.mean(fisher):.1%}), another"
        start = f"from {base}" if base else "from 0.05-0.65"
        print(
            f"  {shape:6} {start:14} {'any' if shape == 'drift' else result} flagged {np.mean(elsewhere):.1%}"
        )


def coverage() -> None:
    print("\nExact coverage of the 95% interval of an effect (targets: 93% or more; middling, 98% or less)")
    grid = np.linspace(0, 1, 51)
    middling = (grid >= 0.3) & (grid <= 0.7)
    truth = grid[:, None] - grid
    for n, other in [(10, 10), (25, 25), (50, 50), (100, 100), (100, 10), (50, 3)]:
        covered = np.zeros_like(truth)
        first, second = (binom.pmf(np.arange(size + 1)[:, None], size, grid) for size in (n, other))
        for a, b in product(range(n + 1), range(other + 1)):
            _, low, high = difference_interval(a, n, b, other)
            covered += np.outer(first[a], second[b]) * ((low - 1e-12 <= truth) & (truth <= high + 1e-12))
        middle = covered[np.ix_(middling, middling)]
        print(
            f"  {n:3} against {other:3}: lowest {covered.min():.1%}; middling "
            f"{middle.min():.1%} to {middle.max():.1%}"
        )


def distance_coverage(samples: int) -> None:
    print("\nCoverage of the 95% interval of a distance, over random answer distributions")
    for answers, n in product([2, 5, 50], [10, 100]):
        covered = []
        for sample in range(samples):
            p, q = rng.dirichlet(np.full(answers, 0.7), 2)
            q = p if sample % 2 else q
            counts = np.array([rng.multinomial(n, p), rng.multinomial(n, q)])
            (_, low, high, _), _ = distance(*map(tuple, counts[:, counts.any(0)]))
            covered.append(low <= np.abs(p - q).sum() / 2 <= high)
        print(f"  {answers:2} answers, {n:3} rollouts: {np.mean(covered):.1%}")


def real_rollouts(folder: Path) -> None:
    print("\nOne real position's 100 rollouts, split in their stored order into pretend neighbours")
    table = pd.read_parquet(folder / "strategyqa_slim" / "rollouts.parquet")
    by_position = table.groupby(["problem_id", "chunk_idx"])["is_correct"]
    positions = [outcomes.to_numpy(bool)[:100] for _, outcomes in by_position]
    varied = [outcomes for outcomes in positions if len(outcomes) == 100 and 0 < outcomes.sum() < 100]
    for parts in (2, 4, 10):
        n = np.full(parts, 100 // parts)
        rate = np.mean([find_anchors(o.reshape(parts, -1).sum(1), n).anchor.any() for o in varied])
        print(f"  {parts:2} neighbours of {n[0]}: {rate:.1%} of {len(varied)} positions whose outcome varies")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traces", type=int, default=2000)
    count = parser.parse_args().traces
    false_anchors(count)
    power(count)
    coverage()
    distance_coverage(count)
    if data := os.environ.get("ANCHORLAB_TEST_DATA"):
        real_rollouts(Path(data))
