"""How time and memory grow from a usual size to ten times that, with a subject that costs nothing.

    python benchmarks/growth.py [NAME ...]

Each job runs in a new process, after a small one that pays for the imports. Time is processor time, and
memory is how far the job raises the process's peak. `need` is the growth of what the job must read or write.
"""

import argparse
import multiprocessing
import os
import resource
import statistics
import subprocess
import sys
import time
import zlib
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from anchorlab import Study
from anchorlab.apps.cli import main as command
from anchorlab.core.importance.matches import store_matches
from anchorlab.core.memo import Memo
from anchorlab.core.models.embeddings import Embed, Embedder
from anchorlab.core.models.memoized import MemoizedSubject
from anchorlab.core.models.subject import Generation, ModelRecord, OnDone, Request
from anchorlab.core.outcomes.answers import marked_answer
from anchorlab.core.problems.reading import read_problems
from anchorlab.core.progress import Progress
from anchorlab.core.resampling.job import Job
from anchorlab.core.resampling.running import run_study
from anchorlab.core.resampling.session import Session
from anchorlab.core.study.writer import Writer
from anchorlab.core.traces.sentences import sentence_spans
from anchorlab.core.traces.trunk import Encoding, Trunk
from anchorlab.raters.equivalence import AnswerJudge
from anchorlab.raters.panel import panel

Work = Callable[[], object]


class Instant:
    """A token is four characters, and every rollout one sentence."""

    record = ModelRecord("instant", None, "instant", "float32")

    def render(self, message: str, system: str | None) -> str:
        return message

    def encode(self, prompt: str, response: str) -> tuple[list[int], Encoding]:
        ends: list[Any] = [*range(4, len(response), 4), len(response)]
        return [0], Encoding(ends, ends)

    def generate(self, trunk: Trunk, requests: Sequence[Request], done: OnDone, progress: Progress) -> None:
        for request in requests:
            number = zlib.crc32(f"{request.cut} {request.index}".encode())
            opening = "" if request.purpose == "forced" else f" Try way {number % 50}.</think>So \\boxed{{"
            done(request, Generation(f"{opening}{number % 3}}}", "stop", [1, 2, 3]))


def embed(texts: Sequence[str]) -> Any:
    return np.eye(64, dtype=np.float32)[[zlib.crc32(text.encode()) % 64 for text in texts]]


def trace(sentences: int) -> str:
    steps = (f"Step {n} gives $x_{{{n}}} = \\frac{{{n}}}{{7}}$, which we use next." for n in range(sentences))
    return " ".join(steps)


class FreeEmbedder(Embedder):
    fingerprint = "free"
    __call__ = estimates = staticmethod(embed)


class FreeSession(Session):
    def embedder(self, name: str | None) -> Embed:
        return embed


def run(folder: Path, sentences: int, rollouts: int, budget: int | None = None) -> Study:
    response = f"<think>{trace(sentences)}</think>So \\boxed{{1}}"
    job = Job("Why?", trace=response, rollouts=None if budget else rollouts, budget=budget)
    with Memo(folder / "cache") as memo:
        subject = MemoizedSubject(Instant(), memo)
        run_study(
            FreeSession(subject, panel(memo, subject, Progress()), memo, Progress()), folder / "study", job
        )
    return Study(folder / "study")


def match(study: Study) -> None:
    with Writer.open(study.path) as writer, Memo(study.path.parent / "cache") as memo:
        store_matches(study, writer, FreeEmbedder(memo), Progress())


def cli(folder: Path, name: str, *more: object) -> Work:
    def work() -> None:
        with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere):
            assert command([name, str(folder / "study"), *map(str, more), "--cache", str(folder)]) == 0

    return work


def problem_file(folder: Path, rows: int) -> Work:
    lines = (f"What is {n} and {n} more, if {'it goes on and ' * 10}ends?;{2 * n}\n" for n in range(rows))
    (folder / "problems.csv").write_text("Question;Answer\n" + "".join(lines))
    return lambda: read_problems(folder / "problems.csv")


def grouping(layout: str) -> Callable[[Path, int], Work]:
    def work(folder: Path, count: int) -> Work:
        return lambda: AnswerJudge(Memo(folder))("Which?", "7", [layout.format(3 * n) for n in range(count)])

    return work


# The usual size, the need, the study to make beforehand, and the work.
JOBS: dict[str, tuple[int, int, Callable[[Path, int], object] | None, Callable[[Path, int], Work]]] = {
    "split sentences": (400, 10, None, lambda _, n: lambda: sentence_spans(trace(n))),
    "extract from sentences": (400, 10, None, lambda _, n: lambda: marked_answer(trace(n))),
    "read problems": (10_000, 10, None, problem_file),
    "group numbers": (200, 10, None, grouping("{}")),
    "group phrases": (200, 10, None, grouping("the town of the {} hills")),
    "group formulas": (200, 10, None, grouping("x + {}")),
    "run, rollouts per cut": (100, 10, None, lambda f, n: lambda: run(f, 30, n)),
    "run, sentences": (200, 10, None, lambda f, n: lambda: run(f, n, 10)),
    "budget, sentences": (200, 10, None, lambda f, n: lambda: run(f, n, 0, 10 * n)),
    "scores, rollouts per cut": (100, 10, lambda f, n: run(f, 30, n), lambda f, _: cli(f, "scores")),
    "scores, sentences": (200, 10, lambda f, n: run(f, n, 10), lambda f, _: cli(f, "scores")),
    "links, sentences": (
        200,
        100,
        lambda f, n: match(run(f, n, 10)),
        lambda f, _: cli(f, "links", "--format", "csv"),
    ),
    "export, sentences": (
        200,
        10,
        lambda f, n: run(f, n, 10),
        lambda f, _: cli(f, "export", "--out", f / "a.html"),
    ),
}


def prepare(name: str, folder: Path, size: int) -> None:
    folder.mkdir()
    if make := JOBS[name][2]:
        make(folder, size)


def measure(name: str, scratch: Path, size: int) -> tuple[float, float]:
    JOBS[name][3](scratch / f"small-{size}", 5)()
    work = JOBS[name][3](scratch / str(size), size)
    peak, began = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    work()
    seconds = time.process_time() - began
    return seconds, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak) / 1024


def start_up() -> None:
    for arguments in (["-c", "pass"], ["-c", "import anchorlab"], ["-m", "anchorlab.apps", "--help"]):
        times = []
        for _ in range(5):
            began = time.perf_counter()
            subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
            times.append(time.perf_counter() - began)
        print(f"python {' '.join(arguments)}: {statistics.median(times):.2f} of a second")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only the jobs whose names begin so")
    names = tuple(parser.parse_args().names)
    if not names:
        start_up()
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh:
        for name in [name for name in JOBS if name.startswith(names or "")]:
            usual, need, results = *JOBS[name][:2], []
            with TemporaryDirectory() as scratch:
                for size in (usual, 10 * usual):
                    prepare(name, Path(scratch, f"small-{size}"), 5)
                    fresh.apply(prepare, [name, Path(scratch, str(size)), size])
                    results.append(fresh.apply(measure, [name, Path(scratch), size]))
            (seconds, memory), (more_seconds, more_memory) = results
            print(
                f"{name} {usual:,} to {10 * usual:,}: {seconds:.3f} to {more_seconds:.3f} s, "
                f"x{more_seconds / seconds:.1f} for a need of x{need}; "
                f"+{memory:.0f} to +{more_memory:.0f} MB",
                flush=True,
            )


if __name__ == "__main__":
    main()
