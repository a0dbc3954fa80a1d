"""How the corpus tables and the app's home page scale, on made-up studies of 150 sentences and 100 rollouts.

    python benchmarks/corpus.py [--sizes 100 1000]

Each size is measured in a new process. Browser and server share the machine.
"""

import argparse
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from anchorlab import Corpus
from anchorlab.core.labels.categories import LABELS, PAPER_CATEGORIES
from anchorlab.core.outcomes.tables import ANSWERS, FORCED
from anchorlab.core.study.manifest import Manifest, Settings, StudiedModel
from anchorlab.core.study.writer import Writer
from anchorlab.core.traces.trace import Trace, split_trace

SENTENCES, ROLLOUTS, TOKENS = 150, 100, 4000
LIMIT_GB, HOME_SECONDS = 2, 3
TABLES = ("frequency", "positions", "importance", "by_correctness", "controlled", "explained")


def make_studies(folder: Path, numbers: range) -> None:
    response = " ".join(
        f"Step {n} gives another value, {'and so on, ' * 6}for later." for n in range(SENTENCES)
    )
    sentences = split_trace("Q", response)
    cuts, index = np.divmod(np.arange((SENTENCES + 1) * ROLLOUTS), ROLLOUTS)
    for number in numbers:
        rng = np.random.default_rng(number)
        trace = Trace(
            prompt="Q",
            response=response,
            sentences=sentences,
            origin="sampled",
            answer=str(number % 2),
            response_tokens=rng.integers(150_000, size=TOKENS).tolist(),
        )
        about = {"question": f"Problem {number}", "reference": "0", "model": StudiedModel(name="none")}
        accuracy = rng.random(4).repeat(40)[cuts]
        with Writer.open(folder / f"problem_{number}") as writer:
            writer.create(Manifest(**about, settings=Settings(), trace=trace))
            writer.write(ANSWERS, pd.DataFrame({"answer": list("0123456"), "group": list("0123456")}))
            for table in (ROLLOUTS, FORCED):
                answers = np.where(rng.random(len(cuts)) < accuracy, 0, rng.integers(1, 7, len(cuts)))
                rows = {"answer": answers.astype("U1"), "similarity": rng.random(len(cuts)), "text": "..."}
                writer.write(table, pd.DataFrame({"cut": cuts, "index": index, **rows}))
            labels = {"index": range(SENTENCES), "category": rng.choice(PAPER_CATEGORIES, SENTENCES)}
            writer.write(LABELS, pd.DataFrame(labels).assign(rater="rules", taxonomy="reasoning"))


def measure_tables(folder: Path) -> None:
    began, corpus = time.perf_counter(), Corpus(folder)
    for name in TABLES:
        getattr(corpus, name)()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(time.perf_counter() - began, peak / 1e9)


def home_page_seconds(folder: Path) -> list[float]:
    """For the first visitor of a new server, and then for the same one again."""
    from explorer import first_view, serving
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, serving(folder) as (address, _):
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        time.sleep(3)
        return [first_view(page, address, "td a") for _ in range(2)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--measure", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.measure:
        return measure_tables(args.measure)
    made, first_rate = 0, None
    with TemporaryDirectory() as scratch:
        for size in sorted(args.sizes):
            make_studies(Path(scratch), range(made, made := size))
            printed = subprocess.check_output([sys.executable, __file__, "--measure", scratch])
            seconds, peak = map(float, printed.split())
            first_rate = first_rate or seconds / size
            cold, warm = home_page_seconds(Path(scratch))
            print(
                f"{size} studies: all tables {seconds:.1f} s, {seconds / size / first_rate:.2f} times the "
                f"smallest size's time per study; peak {peak:.2f} GB, {peak / LIMIT_GB:.0%} of {LIMIT_GB}; "
                f"home page {cold:.1f} s, {cold / HOME_SECONDS:.0%} of {HOME_SECONDS}, then {warm:.1f} s",
                flush=True,
            )


if __name__ == "__main__":
    main()
