"""How often sentence labellers agree with GPT-4o's labels of the published MATH traces.

ANCHORLAB_TEST_DATA=FOLDER python benchmarks/labels.py [--split tuning] [--rater NAME ...]

Change the rules, examples or constants only while looking at the tuning split.
"""

import argparse
import json
import os
import re
import tarfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from anchorlab.core.memo import Memo
from anchorlab.core.stats.agreement import Agreement, compare_labels
from anchorlab.raters.labels import KEYLESS, label
from anchorlab.raters.taxonomy import load_taxonomy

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


def report(name: str, result: Agreement) -> None:
    kappa = "undefined" if result.kappa is None else f"{result.kappa:.3f}"
    share = (
        f"{result.agreement:.1%} ({result.agreement_low:.1%} to {result.agreement_high:.1%})"
        if result.n
        else "-"
    )
    print(f"{name}: {share} of {result.n:,}, kappa {kappa}, {len(result.unlabelled)} failed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--split", choices=SPLITS, default="held-out")
    parser.add_argument("--rater", nargs="+", default=KEYLESS)
    arguments = parser.parse_args()
    if not (folder := os.environ.get("ANCHORLAB_TEST_DATA")):
        parser.error("ANCHORLAB_TEST_DATA must name the folder that holds website.tar.xz")
    traces = published_traces(Path(folder) / "website.tar.xz", SPLITS[arguments.split])
    published = [category for trace in traces for category in trace.categories]
    problems = [trace.problem for trace in traces for _ in trace.sentences]
    commonest = Counter(published).most_common(1)[0][0]
    print(f"{arguments.split}: {len(traces)} traces")
    report(f"always {commonest}", compare_labels(published, [commonest] * len(published)))
    for rater in arguments.rater:
        start = time.perf_counter()
        with Memo() as memo:
            tables = [label(t.sentences, question=t.question, rater=rater, memo=memo) for t in traces]
        seconds = time.perf_counter() - start
        ours = [category for table in tables for category in table["category"]]
        result = compare_labels(published, ours, order=load_taxonomy().names)
        report(f"\n{tables[0]['rater'][0]}, {seconds:.1f} s", result)
        for problem in SPLITS[arguments.split]:
            kept = [index for index, owner in enumerate(problems) if owner == problem]
            report(
                f"  problem {problem}", compare_labels([published[i] for i in kept], [ours[i] for i in kept])
            )
        for index, (category, row) in enumerate(zip(result.labels, result.confusion, strict=True)):
            given = sum(other[index] for other in result.confusion)
            print(
                f"  {category}: {sum(row)} published, recall {row[index] / max(sum(row), 1):.0%}, "
                f"precision {row[index] / max(given, 1):.0%}"
            )


if __name__ == "__main__":
    main()
