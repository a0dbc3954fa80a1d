"""How often sentence labellers agree with GPT-4o's labels of the published MATH traces.

ANCHORLAB_TEST_DATA=FOLDER python benchmarks/labels.py [--split tuning] [--rater NAME ...]

Change the rules, examples or constants only while looking at the tuning split.

The reference is GPT-4o's first tag for each sentence of 24 traces by two R1-Distill models, in
`website.tar.xz`. Problems 330, 1591 and 2189 are for tuning, and 2236, 4164 and 4682 are held out. There
`local` has a kappa of 0.49 and `rules` 0.37. The printed intervals take sentences as independent, and
problems differ far more than that. `local` recalls 91% of active computation, but only 25% of result
consolidation, 33% of fact retrieval and 38% of self-checking.
"""

import argparse
import json
import os
import re
import tarfile
import time
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from anchorlab.core.memo import Memo
from anchorlab.core.stats import agreement_and_kappa
from anchorlab.raters.labels import KEYLESS, label

SPLITS = {"tuning": (330, 1591, 2189), "held-out": (2236, 4164, 4682)}


@dataclass(frozen=True)
class Trace:
    problem: int
    question: str
    sentences: list[str]
    categories: list[str]


def published_traces(archive: Path, problems: tuple[int, ...]) -> list[Trace]:
    wanted = re.compile(rf"(.*/problem_(?:{'|'.join(map(str, problems))}))/(chunks_labeled|problem)\.json")
    folders: dict[str, dict] = {}
    with tarfile.open(archive, "r|xz") as members:
        for member in members:
            if (match := wanted.fullmatch(member.name)) and (file := members.extractfile(member)):
                folders.setdefault(match[1], {})[match[2]] = json.load(file)
    return [
        Trace(
            int(folder.rpartition("_")[2]),
            content["problem"]["problem"],
            [chunk["chunk"] for chunk in content["chunks_labeled"]],
            [chunk["function_tags"][0] for chunk in content["chunks_labeled"]],
        )
        for folder, content in sorted(folders.items())
    ]


def report(name: str, published: pd.Series, ours: pd.Series) -> None:
    share, kappa = agreement_and_kappa(published, ours)
    figures = f"{share.value:.1%} ({share.low:.1%} to {share.high:.1%}) of {share.n:,}"
    print(f"{name}: {figures}, kappa {kappa.value:.3f}, {len(ours) - share.n} failed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--split", choices=SPLITS, default="held-out")
    parser.add_argument("--rater", nargs="+", default=KEYLESS)
    arguments = parser.parse_args()
    if not (folder := os.environ.get("ANCHORLAB_TEST_DATA")):
        parser.error("ANCHORLAB_TEST_DATA must name the folder that holds website.tar.xz")
    traces = published_traces(Path(folder) / "website.tar.xz", SPLITS[arguments.split])
    published = pd.Series([category for trace in traces for category in trace.categories])
    problems = pd.Series([trace.problem for trace in traces for _ in trace.sentences])
    commonest = published.mode()[0]
    print(f"{arguments.split}: {len(traces)} traces")
    report(f"always {commonest}", published, pd.Series(commonest, published.index))
    for rater in arguments.rater:
        start = time.perf_counter()
        with Memo() as memo:
            tables = [label(t.sentences, question=t.question, rater=rater, memo=memo) for t in traces]
        ours = pd.concat(tables, ignore_index=True)["category"]
        report(f"\n{tables[0]['rater'][0]}, {time.perf_counter() - start:.1f} s", published, ours)
        for problem, own in published.groupby(problems):
            report(f"  problem {problem}", own, ours[own.index])
        agreed = published == ours
        by_category = {"published": published.value_counts(), "recall": agreed.groupby(published).mean()}
        print(pd.DataFrame(by_category | {"precision": agreed.groupby(ours).mean()}).round(2))


if __name__ == "__main__":
    main()
