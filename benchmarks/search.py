"""How often a search finds a true jump, replayed on published accuracy curves and on planted ones.

python benchmarks/search.py replay [--repeats 40]     beside the even spread and a budget
python benchmarks/search.py tuning [--repeats 4]      the curves on which the constants were chosen
python benchmarks/search.py signals [--repeats 40]    whether cheap signals help it to look
python benchmarks/search.py flat [--repeats 100]      false anchors, also as the search is raised

All but the last need ANCHORLAB_TEST_DATA. A curve is taken for the truth, and rollouts are drawn from it.

A rollout is taken to cost the rest of its trace. With `replay --repeats 30` and 500 rollouts, a search of the
MATH curves drew 430 on average, or 0.88M tokens, where 100 at every cut take 27M. Its strongest anchor was a
jump under 0.2 in 5% of the runs, against 15% for the even spread and 10% for a budget. On 28 transplant
curves of 20 cuts, it found a true jump 95% of the time, against 90% and 97%. Candidates' intervals covered
the truth 95.1% to 97.5% of the time. Their effects were too large by at most 0.007 on average, and those of
confirmed ones by 0.025 to 0.043. Three of the ten MATH curves jump at their first sentence, and a higher
prior there raised 66% to 71% in a smaller replay.

`signals --repeats 16` shows why the search uses only the outcome. On the MATH curves it found 70% without a
signal, 66% with the published forced answers, and 72% with how far a sentence's replacements differ from it.
The published data lack the probe and a sentence's own likelihood, so those were not tried.
"""

import argparse
import json
import os
import tarfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from transformers import AutoTokenizer

from anchorlab.core.resampling.allocation import rounds
from anchorlab.core.resampling.findings import Findings
from anchorlab.core.resampling.novelty import novelties
from anchorlab.core.resampling.search_plan import next_round, posterior
from anchorlab.core.stats import FITTED, Counts, Floats, Fresh, Tally, difference_interval, find_anchors

LARGE, TRUE = 0.3 - 1e-9, 0.2 - 1e-9
TOTALS = (200, 500, 1000)
TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"


class Curve(NamedTuple):
    rates: Floats  # [cuts]
    tokens: Floats | None = None  # [cuts]: of the rest of the trace, which a rollout is taken to cost
    novelty: Floats | None = None  # [sentences]
    forced: Floats | None = None  # [sentences]: the change in the accuracy of forced answers

    @property
    def jumps(self) -> Floats:
        return np.abs(np.diff(self.rates))

    def tally(self, hits: Counts, n: Counts) -> Tally:
        """Novelty is known only at cuts with rollouts."""
        return Tally(hits, n, np.where(n[:-1] > 0, np.nan if self.novelty is None else self.novelty, np.nan))


Odds = Callable[[Curve, Tally], Floats | None]


def math_curves(data: Path) -> list[Curve]:
    """Up to the first cut at which the authors' calls failed."""
    with tarfile.open(data / "website.tar.xz") as archive:
        files = {
            each.name: json.load(archive.extractfile(each))
            for each in archive
            if "/problem_" in each.name and "/chunks_" in each.name
        }
    tokenizer, curves = AutoTokenizer.from_pretrained(TOKENIZER), []
    for name in sorted(name for name in files if name.endswith("labeled.json")):
        table, others = pd.DataFrame(files[name]), files[name.replace("labeled", "resampled")]
        lengths = np.array([len(tokenizer.encode(text)) for text in table["chunk"]])
        size = next((cut for cut in table.index if not others.get(str(cut))), len(table))
        novelty = [np.mean(novelties(table["chunk"][cut], others[str(cut)])) for cut in range(size - 1)]
        forced = table.reindex(columns=["forced_importance_accuracy"]).fillna(0).to_numpy()[: size - 1, 0]
        rest = lengths[::-1].cumsum()[::-1]
        curves.append(Curve(table["accuracy"].to_numpy()[:size], rest[:size], np.array(novelty), forced))
    return curves


def transplant_curves(data: Path) -> list[Curve]:
    table = pd.read_csv(data / "transplant_curves.csv").sort_values("cut")
    return [Curve(np.array(rates)) for rates in dict.fromkeys(table.groupby("problem")["rate"].agg(tuple))]


def strategyqa_curves(data: Path) -> list[Curve]:
    traces = json.loads((data / "strategyqa_slim/traces.json").read_bytes())
    texts, curves = {int(trace["problem_id"]): trace["chunks"] for trace in traces}, []
    for problem, rows in pd.read_parquet(data / "strategyqa_slim/rollouts.parquet").groupby("problem_id"):
        cuts = rows.groupby("chunk_idx")
        novelty = [np.mean(novelties(texts[problem][cut], each)) for cut, each in cuts["chunk_resampled"]]
        curves.append(Curve(cuts["is_correct"].mean().to_numpy(float), novelty=np.array(novelty[:-1])))
    return curves


def planted_curves(calm: Sequence[Curve], count: int) -> Iterator[Curve]:
    """A jump put into the long MATH curves that have none. Some fade again."""
    rng, calm = np.random.default_rng(1), [each for each in calm if len(each.rates) >= 80]
    for _ in range(count):
        rates, size = calm[rng.integers(len(calm))].rates, rng.uniform(0.3, 0.55)
        since = np.arange(len(rates)) - int(rng.random() ** 1.5 * (len(rates) - 1)) - 1
        step = (since >= 0) * (1 if rng.random() < 0.7 else np.exp(-since.clip(0) / 20))
        yield Curve(rates * (1 - size) + size * (step if rng.random() < 0.5 else since < 0))


def step_curves(count: int) -> Iterator[Curve]:
    rng = np.random.default_rng(2)
    for _ in range(count):
        cuts, size = rng.integers(40, 200), rng.uniform(0.3, 0.5)
        yield Curve(rng.uniform(0.05, 0.95 - size) + size * (np.arange(cuts) > rng.integers(cuts - 1)))


def with_jump(curves: Sequence[Curve] | Iterator[Curve]) -> list[Curve]:
    return [each for each in curves if each.jumps.max() >= LARGE]


def search(
    curve: Curve, totals: Sequence[int], rng: np.random.Generator, odds: Odds = lambda *_: None
) -> Iterator[tuple[Findings, Counts, int]]:
    """After each total in turn: the findings, the rollouts at each cut, and the number of rounds."""
    hits, n, fresh, count = *np.zeros((2, len(curve.rates)), int), [], 0
    sought = np.ones(len(n) - 1, bool)
    for total in totals:
        while True:
            tally = curve.tally(hits, n)
            if not (
                planned := next_round(posterior(tally, odds(curve, tally)), fresh, n.sum(), total, sought)
            ):
                break
            new, at = rng.binomial(planned.counts, curve.rates), planned.sentence
            hits, n, count = hits + new, n + planned.counts, count + 1
            if at is not None:
                size = planned.counts[at]
                fresh.append(Fresh(at, planned.sign, new[at + 1], size, new[at], size))
        yield Findings.from_counts(tally, fresh), n, count


def searched(
    curve: Curve, total: int, rng: np.random.Generator, odds: Odds = lambda *_: None
) -> dict[str, Any]:
    [(found, n, count)], truth = search(curve, [total], rng, odds), np.diff(curve.rates)
    errors = [
        (each.effect.value - truth[each.sentence]) * np.sign(truth[each.sentence])
        for each in found.candidates
    ]
    anchors = [each.sentence for each in found.anchors]
    return scored(curve, anchors[:1], n) | {
        "rounds": count,
        "candidates": len(errors),
        "covered": sum(
            low - 1e-9 <= truth[at] <= high + 1e-9 for at, (_, low, high, _), _ in found.candidates
        ),
        "error": sum(errors),
        "anchors": len(anchors),
        "inflation": sum(e for e, each in zip(errors, found.candidates, strict=True) if each.confirmed),
        "ruled out": found.ruled_out,
        "wrongly": found.ruled_out and np.delete(curve.jumps, anchors).max() >= LARGE,
    }


def spread(curve: Curve, total: int, rng: np.random.Generator, adaptive: bool) -> dict[str, Any]:
    """Evenly, or as a budget. Either needs a rollout at every cut."""
    cuts = len(curve.rates)
    drawn = np.pad((rng.random((cuts, total)) < curve.rates[:, None]).cumsum(1), [(0, 0), (1, 0)])

    def observe(n: Counts) -> Tally:
        return curve.tally(drawn[np.arange(cuts), n], n)

    *_, n = rounds(total, np.zeros(cuts, int), observe if adaptive else None, total)
    hits = observe(n).hits
    sizes = np.nan_to_num(np.abs(difference_interval(hits[1:], n[1:], hits[:-1], n[:-1])[0]))
    sizes *= find_anchors(hits, n).anchor
    return scored(curve, [sizes.argmax()] * bool(sizes.any()), n)


def scored(curve: Curve, first: list[int], n: Counts) -> dict[str, Any]:
    return {
        "found": bool(first) and curve.jumps[first[0]] >= TRUE,
        "other": bool(first) and curve.jumps[first[0]] < TRUE,
        "rollouts": n.sum(),
        "tokens": np.nan if curve.tokens is None else n @ curve.tokens,
    }


def trials(
    method: Callable[..., dict[str, Any]], curves: Sequence[Curve], total: int, repeats: int, *rest: Any
) -> pd.DataFrame:
    return pd.DataFrame(
        method(curve, total, np.random.default_rng([number, repeat]), *rest) | {"curve": number}
        for number, curve in enumerate(curves)
        for repeat in range(repeats)
    )


def line(name: str, rows: pd.DataFrame) -> str:
    """The interval is over curves."""
    mean, by_curve = rows.mean(), rows.groupby("curve")["found"].mean().to_numpy(float)
    low, high = np.quantile(
        np.random.default_rng(0).choice(by_curve, (2000, len(by_curve))).mean(1), [0.025, 0.975]
    )
    return (
        f"  {name:24} found {mean['found']:.0%} [{low:.0%}, {high:.0%}], a smaller one {mean['other']:.0%}, "
        f"{mean['rollouts']:.0f} rollouts"
        + ("" if np.isnan(mean["tokens"]) else f", {mean['tokens'] / 1000:,.0f}k tokens")
        + (f", {mean['rounds']:.1f} rounds" if "rounds" in rows else "")
    )


def honesty(rows: pd.DataFrame) -> str:
    sums = rows.sum()
    covered, error = sums[["covered", "error"]] / sums["candidates"]
    return (
        f"  {sums['candidates']:,.0f} candidates: {covered:.1%} covered, size off by {error:+.3f}; "
        f"of the confirmed, by {sums['inflation'] / sums['anchors']:+.3f}. "
        f"Ruled out in {sums['ruled out']:.0f} of {len(rows)}, wrongly in {sums['wrongly']:.0f}"
    )


def replay(data: Path, repeats: int) -> None:
    for name, every, times in [
        ("MATH", math_curves(data), repeats),
        ("transplant", transplant_curves(data), repeats // 2),
    ]:
        curves, calm = with_jump(every), [each for each in every if each.jumps.max() < LARGE]
        cuts = np.median([len(each.rates) for each in curves])
        print(f"{name}: {len(curves)} of {len(every)} curves have a jump of 0.3; median {cuts:.0f} cuts")
        for total in TOTALS:
            print(line(f"search {total}", rows := trials(searched, curves, total, times)))
            for label, adaptive in [("even", False), ("budget", True)]:
                print(line(f"{label} {total}", trials(spread, curves, total, times // 2, adaptive)))
            print(honesty(pd.concat([rows, trials(searched, calm, total, times)])), flush=True)
        if curves[0].tokens is not None:
            print(f"  100 at every cut: {np.mean([each.tokens.sum() for each in curves]) / 10:,.0f}k tokens")


def tuning(data: Path, repeats: int) -> None:
    calm = [each for each in math_curves(data) if each.jumps.max() < LARGE]
    sets = {
        "StrategyQA": strategyqa_curves(data),
        "planted": planted_curves(calm, 150),
        "steps": step_curves(100),
    }
    for name, curves in sets.items():
        print(line(f"{name} 500", trials(searched, with_jump(curves), 500, repeats)), flush=True)


def signals(data: Path, repeats: int) -> None:
    def by_novelty(novelty: Floats) -> Floats:
        """With the slope that `smoothed` has from StrategyQA, and the same odds on average."""
        odds = np.exp(FITTED.jump_slope * novelty.clip(0.35))
        return (
            np.nan_to_num(odds / np.nanmean(odds), nan=1) if np.isfinite(odds).any() else np.ones_like(odds)
        )

    def by_forced(curve: Curve, _: Tally) -> Floats:
        odds = 1 + 30 * np.abs(curve.forced)
        return odds / odds.mean()

    ways: dict[str, Odds] = {
        "none": lambda *_: None,
        "novelty where drawn": lambda _, tally: by_novelty(tally.novelty),
        "novelty at every cut": lambda curve, _: by_novelty(curve.novelty),
        "forced answers": by_forced,
    }
    for name, curves in [("MATH", math_curves(data)), ("StrategyQA", strategyqa_curves(data))]:
        for total in TOTALS[:2]:
            print(f"{name}, {total} rollouts")
            for label, odds in ways.items():
                if odds is not by_forced or curves[0].forced is not None:
                    print(line(label, trials(searched, with_jump(curves), total, repeats, odds)), flush=True)


def flat(repeats: int) -> None:
    totals, everything = (100, *TOTALS, 2000, 4000), []
    print(f"Flat traces with an anchor at any time, as one search is raised through {totals}")
    for cuts in (6, 30, 140):
        for rate in (0.1, 0.5, 0.8):
            curve, seeds = Curve(np.full(cuts, rate)), ([cuts, int(10 * rate), n] for n in range(repeats))
            runs = [list(search(curve, totals, np.random.default_rng(seed))) for seed in seeds]
            everything += (own := [[bool(found.anchors) for found, _, _ in run] for run in runs])
            spent = np.mean([run[-1][1].sum() for run in runs])
            print(f"  {cuts:3} cuts at {rate}: {np.mean(own, 0).round(3)}, {spent:.0f} rollouts", flush=True)
    print(f"  all {len(everything)}: {np.mean(everything, 0).round(4)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["replay", "tuning", "signals", "flat"])
    parser.add_argument("--repeats", type=int)
    args, began = parser.parse_args(), time.process_time()
    if args.part == "flat":
        flat(args.repeats or 100)
    elif folder := os.environ.get("ANCHORLAB_TEST_DATA"):
        part = {"replay": replay, "tuning": tuning, "signals": signals}[args.part]
        part(Path(folder), args.repeats or (4 if part is tuning else 40))
    else:
        parser.error("ANCHORLAB_TEST_DATA must name the folder of published data")
    print(f"{time.process_time() - began:.0f} s of CPU time")
