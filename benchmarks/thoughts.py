"""How often thoughts are confirmed where none matters, what finding them costs, and what real data gives.

    python benchmarks/thoughts.py null [--runs 150]
    python benchmarks/thoughts.py scale [--studies 1000]
    python benchmarks/thoughts.py strategyqa OUT [--runs 100]

The last reads ANCHORLAB_TEST_DATA, and writes its studies to OUT. Times are processor time.

`null` makes corpora of 10, 16 or 30 problems and 20 thoughts. Clustering sees no outcome, so its runs start
from each sentence's thought.

`scale` uses 150 sentences and 100 rollouts a cut, with made-up vectors already in the cache. 1,000 studies
took 226 s on one shared core and 0.85 GB. An effect of 0.2 planted in one of 300 kinds ranked first, at
+0.200 [+0.197, +0.203].

`strategyqa` reads 77,200 rollouts of R1-Distill-Qwen-14B. Most sentences are about their own question, so the
recurring thoughts cover 10% of them, and five could be tested. With each cut's outcomes shuffled, none of 100
runs confirmed one. The planted effect turns half of the failures after one thought into successes.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import anchorlab
from anchorlab.core.corpus.thoughts.effects import Pool
from anchorlab.core.corpus.thoughts.halves import held_out, problems_of
from anchorlab.core.corpus.thoughts.tallies import tally
from anchorlab.core.corpus.thoughts.written import Written, read_written
from anchorlab.core.interventions import Meaning, centre_of
from anchorlab.core.memo import Memo
from anchorlab.core.models import Embedder
from anchorlab.core.outcomes import ANSWERS, ROLLOUTS
from anchorlab.core.published.files import align
from anchorlab.core.stats import rate
from anchorlab.core.study import Manifest, Settings, StudiedModel, Writer
from anchorlab.core.traces import Trace, split_trace

THOUGHTS, CUTS, DRAWS = 20, 12, 30
NULLS = {
    "confounded": "each cut and problem has its own accuracy, and thoughts follow it closely",
    "ceiling": "accuracy is 0.97, and thoughts are rare",
    "drift": "accuracy climbs along every trace, and only the traces' own sentences have thoughts",
    "cancelling": "each thought has an effect of 0.3 in every problem, with a random sign",
}
SENTENCES, DEPTH, TOKENS, KINDS, WORDINGS, TEXTS = 150, 100, 4000, 300, 200, 50
LIMIT_SECONDS, LIMIT_GB = 300, 4


def judged(found: Iterable[tuple[Written, np.ndarray]], held: Sequence[bool]) -> pd.DataFrame:
    """Clustering sees no outcome, so a null run starts from the sentences' thoughts."""
    tallies = [tally(*each) for each in found]
    stacked = {
        name: np.stack([each[name] for each in tallies]) for name, one in tallies[0].items() if one.ndim == 1
    }
    studies = pd.DataFrame({"problem": range(len(held)), "held": held, "pooled": True, "known": "rollouts"})
    return Pool(studies, stacked, foretold=False).judged()


def null_study(kind: str, rng: np.random.Generator) -> tuple[Written, np.ndarray]:
    """Text t has thought t, and the last text has none."""
    accuracy, odds = np.full(CUTS + 1, 0.5), np.ones((CUTS + 1, THOUGHTS + 1))
    if kind == "confounded":
        accuracy = 1 / (1 + np.exp(-rng.normal(rng.normal(0, 2), 2, CUTS + 1)))
        odds = np.exp(np.outer(accuracy - 0.5, np.linspace(-6, 6, THOUGHTS + 1)))
    elif kind == "ceiling":
        accuracy[:], odds[:, -1] = 0.97, 150
    elif kind == "drift":
        accuracy = np.linspace(0.05, 0.95, CUTS + 1)
    chances = (odds / odds.sum(1, keepdims=True)).cumsum(1)
    texts = (rng.random((CUTS + 1, DRAWS + 1, 1)) > chances[:, None]).sum(2).clip(max=THOUGHTS)
    own, texts, cuts = texts[:CUTS, 0], texts[:, 1:].ravel(), np.arange(CUTS + 1).repeat(DRAWS)
    texts = np.full_like(texts, THOUGHTS) if kind == "drift" else texts
    effects = rng.choice([-0.3, 0.3], THOUGHTS + 1) * (kind == "cancelling")
    hits = rng.random(len(cuts)) < accuracy[cuts] + effects[texts]
    rollouts = pd.DataFrame(
        {"cut": cuts, "text": np.where(cuts < CUTS, texts, np.nan), "hit": hits, "cut_off": 0, "empty": 0}
    )
    drawn = pd.DataFrame({"cut": np.arange(CUTS), "text": own, "share": 1 / CUTS})
    names = list(map(str, range(THOUGHTS + 1)))
    written = Written(names, own, drawn, rollouts, np.zeros(len(names), bool), False, None)
    return written, np.eye(THOUGHTS + 1, THOUGHTS, dtype=bool)


def report(title: str, verdicts: Sequence[bool]) -> None:
    share = rate(sum(verdicts), len(verdicts))
    print(
        f"{title}: {sum(verdicts)} of {share.n} runs, {share.value:.1%} [{share.low:.1%}, {share.high:.1%}]"
    )


def nulls(runs: int) -> None:
    for number, (kind, meaning) in enumerate(NULLS.items()):
        rng, verdicts = np.random.default_rng(number), []
        for run in range(runs):
            problems = (10, 16, 30)[run % 3]
            table = judged((null_study(kind, rng) for _ in range(problems)), np.arange(problems) % 2 == 1)
            verdicts.append(table["confirmed"].any())
        report(meaning, verdicts)


def made_up_vectors() -> Callable[[Embedder, Sequence[str]], np.ndarray]:
    """A text begins with the number of its wording. Those of one kind have a cosine of about 0.7."""
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((KINDS, 1, 384), np.float32)
    vectors = (vectors + 0.65 * rng.standard_normal((KINDS, WORDINGS, 384), np.float32)).reshape(-1, 384)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return lambda _, texts: vectors[[int(text[5:10]) for text in texts]]


def make_studies(folder: Path, count: int) -> None:
    """No replacement comes twice in a study, which is the costliest case. Kind 0 raises accuracy by 0.2.

    Studies `TEXTS` apart have the same sentences, which saves making their vectors but not reading them.
    """
    cuts, index = np.divmod(np.arange((SENTENCES + 1) * DEPTH), DEPTH)
    tails = [f"gives value {n}, {'and so on, ' * 7}for later." for n in range(len(cuts))]
    chances, rng = 1 / np.arange(10, KINDS + 10), np.random.default_rng(0)
    for first in range(min(TEXTS, count)):
        kinds = rng.choice(KINDS, len(cuts), p=chances / chances.sum())
        wordings = kinds * WORDINGS + rng.integers(WORDINGS, size=len(cuts))
        texts = [f"Step {each:05} of {first} {tail}" for each, tail in zip(wordings, tails, strict=True)]
        rows = pd.DataFrame({"cut": cuts, "index": index, "replacement": texts, "text": "..."})
        response = " ".join(texts[-SENTENCES:])
        trace = Trace(
            prompt="Q",
            response=response,
            sentences=split_trace("Q", response),
            origin="sampled",
            response_tokens=rng.integers(150_000, size=TOKENS).tolist(),
        )
        for number in range(first, count, TEXTS):
            right = rng.random(len(cuts)) < 0.8 * rng.random(4).repeat(40)[cuts] + 0.2 * (kinds == 0)
            about = {"question": f"Problem {number}", "reference": "0", "model": StudiedModel(name="none")}
            with Writer.open(folder / f"problem_{number}") as writer:
                study = writer.create(Manifest(**about, settings=Settings(), trace=trace))
                writer.write(ANSWERS, pd.DataFrame({"answer": ["0", "1"], "group": ["0", "1"]}))
                writer.write(ROLLOUTS, rows.assign(answer=pd.array(["1", "0"], "str")[right * 1]))
        with Memo(folder / ".cache") as memo:
            list(Embedder(memo).blocks(read_written(study, None).texts))


def measure(folder: Path) -> None:
    Embedder.estimates = None  # every block must be in the store
    table = anchorlab.thoughts(folder, cache=folder / ".cache", progress=False).table()
    seconds, best = time.process_time(), table.iloc[0]
    peak = (
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    )
    print(
        f"{seconds:.0f} s, {seconds / LIMIT_SECONDS:.0%} of {LIMIT_SECONDS}; peak {peak:.2f} GB, "
        f"{peak / LIMIT_GB:.0%} of {LIMIT_GB}\n{len(table)} thoughts, "
        f"{table['confirmed'].sum()} confirmed; the first is of kind {int(best['name'][5:10]) // WORDINGS}, "
        f"with {best['effect']:+.3f} [{best['low']:+.3f}, {best['high']:+.3f}]"
    )


def scale(count: int, made: Path | None) -> None:
    Embedder.fingerprint = "made-up"
    Embedder.__call__ = Embedder.estimates = made_up_vectors()
    if made:
        return measure(made)
    with TemporaryDirectory() as scratch:
        make_studies(Path(scratch), count)
        subprocess.run([sys.executable, __file__, "scale", "--measure", scratch], check=True)


def write_strategyqa(source: Path, out: Path) -> None:
    names = {"chunk_idx": "cut", "rollout_idx": "index", "chunk_resampled": "replacement"}
    rollouts = pd.read_parquet(source / "rollouts.parquet").rename(columns=names)
    for each in json.loads((source / "traces.json").read_bytes()):
        if (folder := out / f"problem_{each['problem_id']}").exists():
            continue
        rows, solution = rollouts[rollouts["problem_id"] == each["problem_id"]], each["base_solution"]
        trace = Trace(
            prompt=solution["prompt"],
            response=solution["solution"],
            sentences=align(each["chunks"], solution["solution"]),
            origin="imported",
            answer=solution["answer"],
        )
        about = {"question": each["problem"]["problem"], "reference": each["problem"]["gt_answer"]}
        model = StudiedModel(name="deepseek-r1-distill-qwen-14b")
        with Writer.open(folder) as writer:
            writer.create(Manifest(**about, model=model, settings=Settings(), trace=trace))
            writer.write(ANSWERS, pd.DataFrame({"answer": ["yes", "no"], "group": ["yes", "no"]}))
            writer.write(ROLLOUTS, rows.assign(answer=rows["answer"].mask(rows["answer"] == "")))


def strategyqa(out: Path, runs: int) -> None:
    """As it is; with each cut's outcomes shuffled; and with an effect then planted in one real thought."""
    write_strategyqa(Path(os.environ["ANCHORLAB_TEST_DATA"]) / "strategyqa_slim", out)
    found = anchorlab.thoughts(out)
    table = found.table()
    print(
        found, table.head(8)[["name", "verdict", "effect", "low", "high", "problems"]].to_string(), sep="\n"
    )
    with Memo() as memo:
        embedder = Embedder(memo)
        centres = np.stack(
            [centre_of(embedder(Meaning.recall(each, memo).sentences)) for each in table["thought"]]
        )
        written = [read_written(study, None) for study in found.studies.values()]
        has = [
            np.concatenate(list(embedder.blocks(each.texts))) @ centres.T >= found.about["threshold"]
            for each in written
        ]
    questions = [study.manifest.question for study in found.studies.values()]
    problems = list(map(problems_of(questions).get, questions))
    held, rng = np.isin(problems, list(held_out(problems))), np.random.default_rng(0)

    def shuffled(each: Written, raised: np.ndarray, gain: float) -> Written:
        rows = each.rollouts.sort_values("cut", kind="stable")
        hits = rows["hit"].to_numpy(bool)[np.lexsort((rng.random(len(rows)), rows["cut"]))]
        hits |= np.append(raised, False)[rows["text"].to_numpy(int, na_value=-1)] & (
            rng.random(len(rows)) < gain
        )
        return replace(each, rollouts=rows.assign(hit=hits))

    def run(planted: int, gain: float) -> pd.DataFrame:
        return judged(
            ((shuffled(a, b[:, planted], gain), b) for a, b in zip(written, has, strict=True)), held
        )

    report("Shuffled within each cut, any confirmed", [run(0, 0)["confirmed"].any() for _ in range(runs)])
    testable = table.index[table["verdict"].isin(["confirmed", "not confirmed", "not chosen"])]
    tables = {planted: run(planted, 0.5) for planted in testable}
    title = "Half of the failures after one thought turned into successes"
    report(f"{title}, it ranks first", [each.index[0] == planted for planted, each in tables.items()])
    report(f"{title}, it is confirmed", [each["confirmed"][planted] for planted, each in tables.items()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["null", "scale", "strategyqa"])
    parser.add_argument("out", nargs="?", type=Path)
    parser.add_argument("--runs", type=int)
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--measure", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.part == "null":
        nulls(args.runs or 150)
    elif args.part == "scale":
        scale(args.studies, args.measure)
    elif args.out and "ANCHORLAB_TEST_DATA" in os.environ:
        strategyqa(args.out, args.runs or 100)
    else:
        parser.error(
            "strategyqa needs OUT, and ANCHORLAB_TEST_DATA must name the folder with strategyqa_slim"
        )


if __name__ == "__main__":
    main()
