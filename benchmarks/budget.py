"""What a budget buys, on real rollouts, and whether verdicts and intervals survive it, on planted traces.

python benchmarks/budget.py replay [--shuffles 40]      needs ANCHORLAB_TEST_DATA
python benchmarks/budget.py simulate [--traces 500]

In `replay`, the prior is fitted on half of the traces and scored on the others. A large jump is one of 0.3 or
more. An estimate of 0.2 or more finds one if the sign agrees, and invents one if the judges see under 0.1.
With 20 shuffles, the error of a budget of 10 less that of plain resampling at 50 was -0.007, with a 95%
interval over traces of -0.015 to 0.001. A budget of 25 had an error of 0.063, and smoothing an even spread of
50 had 0.056.

`simulate --traces 400`, with 10 or 25 rollouts a cut: at most 2.2% of the traces in which nothing matters got
an anchor. Intervals covered the truth at least 96.1% of the time, and 95.8% at the planted sentence. At 10 a
cut, a jump from 0.35 to 0.65 was flagged 50% of the time, against 34% with an even spread.
"""

import argparse
import json
import os
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import minimize

from anchorlab.core.resampling.allocation import rounds
from anchorlab.core.resampling.novelty import novelties
from anchorlab.core.stats.change_points import Counts, find_anchors
from anchorlab.core.stats.estimates import Floats, difference_interval
from anchorlab.core.stats.smoothing import FITTED, Chain, Prior, Tally

POOL = 50  # of each cut's 100 rollouts, so many are open to the estimators; the rest judge them all
LARGE, CLAIMED, ABSENT = 0.3, 0.2, 0.1
OURS, BAR = "budget 10, smoothed", "even 50, plain"
rng = np.random.default_rng(0)


class Pool(NamedTuple):
    """Rollouts in the order in which they would be drawn."""

    hit: NDArray[np.bool_]  # [cuts, rollouts]
    novelty: Floats  # the same

    def tally(self, n: Counts) -> Tally:
        drawn = np.arange(self.hit.shape[1]) < n[:, None]
        return Tally((self.hit & drawn).sum(1), n, ((self.novelty * drawn).sum(1) / n)[:-1])

    def even(self, mean: int) -> Tally:
        return self.tally(np.full(len(self.hit), mean))

    def budget(self, mean: int, prior: Prior = FITTED) -> Tally:
        cuts, most = self.hit.shape
        *_, n = rounds(mean * cuts, np.zeros(cuts, int), self.tally, most, prior)
        return self.tally(n)


def read_traces(folder: Path) -> list[tuple[Pool, Floats]]:
    """In order of problem number, each with the characters of the trace that are left at every cut."""
    listed = json.loads((folder / "traces.json").read_bytes())
    sentences = {int(trace["problem_id"]): trace["chunks"] for trace in listed}
    table = pd.read_parquet(folder / "rollouts.parquet")
    traces = []
    for problem, rows in table.groupby("problem_id"):
        cuts = [cut for _, cut in rows.groupby("chunk_idx")]
        texts = sentences[problem]
        hit = np.array([cut["is_correct"] for cut in cuts])
        novelty = np.array([novelties(t, cut["chunk_resampled"]) for t, cut in zip(texts, cuts, strict=True)])
        traces.append((Pool(hit, novelty), np.cumsum([len(text) for text in texts[::-1]])[::-1]))
    return traces


def fit(pools: list[Pool]) -> Prior:
    """By marginal likelihood, from a start that knows nothing of the data."""
    tallies = [pool.even(pool.hit.shape[1]) for pool in pools]

    def prior(x: Floats) -> Prior:
        return Prior(x[0], x[1], 5 * x[2], 5 * x[3], x[4] / 10)  # so that each unknown is of order 1

    found = minimize(
        lambda x: -sum(Chain(tally, prior(x)).log_evidence for tally in tallies),
        [0, -1, 0, 0, 1],
        bounds=[(-5, 5)] * 4 + [(0.3, 5)],
        options={"ftol": 1e-7},
    )
    return Prior(*(round(float(value), 3) for value in prior(found.x)))


def plain(tally: Tally) -> Floats:
    return np.diff(tally.hits / tally.n)


def estimates(pool: Pool, prior: Prior) -> Iterator[tuple[str, Floats, Counts]]:
    """Each estimator's name, its effects, and the rollouts that it drew."""
    yield "zero everywhere", np.zeros(len(pool.hit) - 1), np.zeros(len(pool.hit), int)
    for mean in (10, 25, 50):
        tally = pool.even(mean)
        yield f"even {mean}, plain", plain(tally), tally.n
        yield f"even {mean}, smoothed", Chain(tally, prior).effects(), tally.n
    for mean in (10, 25):
        tally = pool.budget(mean, prior)
        yield f"budget {mean}, plain", plain(tally), tally.n
        yield f"budget {mean}, smoothed", Chain(tally, prior).effects(), tally.n
    for name, tally in [("budget 10", pool.budget(10, prior)), ("even 50", pool.even(50))]:
        yield f"{name}, anchors", np.sign(plain(tally)) * find_anchors(tally.hits, tally.n).anchor, tally.n


def judged(trace: Pool, lengths: Floats, prior: Prior) -> Iterator[dict[str, float | str]]:
    """Sums over one shuffle of one trace."""
    order = rng.random(trace.hit.shape).argsort(1)
    hit, novelty = (np.take_along_axis(each, order, 1) for each in trace)
    unseen = hit[:, POOL:]
    truth, variance = np.diff(unseen.mean(1)), unseen.var(1, ddof=1) / unseen.shape[1]
    large = np.abs(truth) >= LARGE - 1e-9
    for name, effects, n in estimates(Pool(hit[:, :POOL], novelty[:, :POOL]), prior):
        claimed, agreed = np.abs(effects) >= CLAIMED - 1e-9, truth * np.sign(effects)
        squared = np.nan if name.endswith("anchors") else ((effects - truth) ** 2).sum()
        yield {
            "estimator": name,
            "steps": len(truth),
            "raw": squared,
            # The judges are independent of the estimate, so their own noise adds to its error and comes off.
            "squared": squared - (variance[1:] + variance[:-1]).sum(),
            "large": large.sum(),
            "found": (large & claimed & (agreed > 0)).sum(),
            "invented": (claimed & (agreed < ABSENT - 1e-9)).sum(),
            "length": n @ lengths,
        }


def replay(shuffles: int) -> None:
    traces = read_traces(Path(os.environ["ANCHORLAB_TEST_DATA"]) / "strategyqa_slim")
    priors = [fit([pool for pool, _ in traces[half::2]]) for half in (0, 1)]
    print(f"Fitted on half 0: {priors[0]}\nFitted on half 1: {priors[1]}\nIn use:           {FITTED}")
    rows = [
        row | {"trace": number, "half": number % 2}
        for number, (pool, lengths) in enumerate(traces)
        for _ in range(shuffles)
        for row in judged(pool, lengths, FITTED if number % 2 else priors[1])
    ]
    table = pd.DataFrame(rows)
    for title, part in [
        *(("Half " + str(half), part) for half, part in table.groupby("half")),
        ("All", table),
    ]:
        sums = part.groupby("estimator", sort=False).sum(min_count=1) / shuffles
        shown = np.sqrt(sums[["squared", "raw"]].div(sums["steps"], axis=0)).round(4)
        shown = shown.set_axis(["error", "with the judges' noise"], axis=1)
        shown[["large", "found", "invented"]] = sums[["large", "found", "invented"]].round(1)
        shown["text"] = (sums["length"] / sums["length"][BAR]).round(2)
        print(
            f"\n{title}: {sums['steps'].iloc[0]:.0f} steps, under the other half's prior\n{shown.to_string()}"
        )

    by_trace = table.groupby(["estimator", "trace"])[["squared", "steps"]].sum()
    picks = rng.integers(len(traces), size=(10_000, len(traces)))
    ours, bar = (np.sqrt(np.divide(*by_trace.loc[name].to_numpy()[picks].sum(1).T)) for name in (OURS, BAR))
    print(f"\n{OURS} minus {BAR}, 95% over traces: {np.quantile(ours - bar, [0.025, 0.975]).round(4)}")


def planted(accuracy: Floats, mean: int) -> Pool:
    """Novelty says nothing here, so the prior is misled as often as it is helped."""
    shape = len(accuracy), 20 * mean
    novelty = np.broadcast_to(rng.uniform(0.2, 1, (shape[0], 1)), shape)
    return Pool(rng.random(shape) < accuracy[:, None], novelty)


def false_anchors(traces: int) -> None:
    print("Traces with any anchor when no sentence matters (target: at most 5%)")
    for (sentences, mean), p in product([(5, 10), (30, 10), (30, 25), (100, 10)], [0.05, 0.5, 0.8]):
        tallies = (planted(np.full(sentences + 1, p), mean).budget(mean) for _ in range(traces))
        rate = np.mean([find_anchors(hits, n).anchor.any() for hits, n, _ in tallies])
        print(f"  {sentences:3} sentences, {mean} per cut, accuracy {p}: {rate:.1%}", flush=True)


def coverage(traces: int) -> None:
    print("\nCoverage of 95% intervals (target: 93%), over all of 20 sentences and at the planted one")
    cuts, at = np.arange(21), 9
    shapes = {
        "level at 0.5": np.full(len(cuts), 0.5),
        "jump 0.35 to 0.65": 0.35 + 0.3 * (cuts > at),
        "jump 0.2 to 0.8": 0.2 + 0.6 * (cuts > at),
        "the small jump, undone": 0.35 + 0.3 * (cuts == at + 1),
        "dip 1 to 0.7, undone": 1 - 0.3 * (cuts == at + 1),
        "zigzag 0.3 to 0.7": 0.3 + 0.4 * (cuts % 2),
        "drift 0.1 to 0.9": np.linspace(0.1, 0.9, len(cuts)),
    }
    for (name, accuracy), mean in product(shapes.items(), [10, 25]):
        truth, covered, flagged = np.diff(accuracy), [], []
        for _ in range(traces):
            pool = planted(accuracy, mean)
            hits, n, *_ = tally = pool.budget(mean)
            # The counterfactual score keeps only some of the rollouts without the sentence.
            kept = (np.arange(pool.hit.shape[1]) < n[:, None]) & (rng.random(pool.hit.shape) < 0.6)
            intervals = [
                difference_interval(hits[1:], n[1:], hits[:-1], n[:-1])[1:],
                difference_interval(hits[1:], n[1:], (pool.hit & kept).sum(1)[:-1], kept.sum(1)[:-1])[1:],
                Chain(tally).intervals(),
            ]
            covered.append(
                [
                    np.where(np.isnan(a), np.nan, (a - 1e-9 <= truth) & (truth <= b + 1e-9))
                    for a, b in intervals
                ]
            )
            if name.startswith("jump"):
                flagged.append([find_anchors(*each[:2]).anchor[at] for each in (tally, pool.even(mean))])
        shares = zip(("resampling", "counterfactual", "smoothed"), np.nanmean(covered, 0), strict=True)
        line = ", ".join(f"{method} {share.mean():.1%} and {share[at]:.1%}" for method, share in shares)
        if flagged:
            line += "; flagged {:.0%}, and {:.0%} if spread evenly".format(*np.mean(flagged, 0))
        print(f"  {name:22} {mean} per cut: {line}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["replay", "simulate"])
    parser.add_argument("--shuffles", type=int, default=40)
    parser.add_argument("--traces", type=int, default=500)
    args = parser.parse_args()
    if args.part == "simulate":
        false_anchors(args.traces)
        coverage(args.traces)
    elif "ANCHORLAB_TEST_DATA" in os.environ:
        replay(args.shuffles)
    else:
        parser.error("ANCHORLAB_TEST_DATA must name the folder that holds strategyqa_slim")
