"""`run_problems`: one study per problem of a file."""

from collections.abc import Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import pandas as pd

from ._running import Options, Runner, make_job, runner
from ._terminal import reporting
from ._workers import Done, Setup, Task, spreading
from .core.errors import AnchorlabError, first_line
from .core.limits import MAX_ROLLOUTS
from .core.problems import read_problems
from .core.progress import Cancelled
from .core.resampling import KEPT, Spent, solve_rate
from .core.study import MANIFEST, Location

if TYPE_CHECKING:
    from transformers import PreTrainedModel

_COUNTS = [field.name for field in fields(Spent)]
# No job depends on these.
_OF_THIS_PROCESS = ("cache", "progress", "tokenizer", "device", "memory_gib", "trust_remote_code")


def run_problems(
    file: Location,
    model: "Location | PreTrainedModel",
    *,
    out: Location,
    limit: int | None = None,
    screen: int | None = None,
    question_column: str | None = None,
    answer_column: str | None = None,
    options_columns: Sequence[str] | str | None = None,
    id_column: str | None = None,
    ray: bool | str = False,
    workers: int | None = None,
    **options: Unpack[Options],
) -> pd.DataFrame:
    """Calls `run` for the first `limit` problems of a file, saving each study in `out`/its id.

    With `screen`, the model first tries each problem that many times, and only those that it solves 25 to
    75% of the time are studied. Returns one row per problem; `status` is "done", "screened out" or "failed".

    `ray` spreads the problems over a Ray cluster: True for this machine, or an address. `workers` is how
    many copies of the model it loads; by default one per GPU, or else one per four cores.
    """
    make_job("?", None, None, options)  # a bad option is no fault of the first problem
    folder = Path(out).expanduser()
    if folder.is_file() or (folder / MANIFEST).exists():
        raise AnchorlabError(f"{folder} is a file or a study; problems need a folder to hold their studies")
    if screen is not None and not 2 <= screen <= MAX_ROLLOUTS:
        raise AnchorlabError(f"screening takes between 2 and {MAX_ROLLOUTS:,} attempts, not {screen}")
    problems = read_problems(
        file,
        question_column=question_column,
        answer_column=answer_column,
        options_columns=options_columns,
        id_column=id_column,
        limit=limit,
    )
    if screen and (options.get("open_ended") or all(problem.answer is None for problem in problems)):
        raise AnchorlabError(f"screening needs answers, and this run reads none from {file}")

    settings = {name: value for name, value in options.items() if name not in _OF_THIS_PROCESS}
    task = Task(
        "Problems",
        _attempt,
        {
            folder / problem.id: {
                "title": f"Problem {number} of {len(problems)} ({problem.id})",
                "question": problem.question,
                "answer": None if options.get("open_ended") else problem.answer,
                "screen": screen,
                "settings": settings,
            }
            for number, problem in enumerate(problems, 1)
        },
        # An LLM's failed verdicts are tried again by the next run.
        is_final=lambda row: row["status"] != "failed" and not options.get("rater"),
    )
    with (
        reporting(options.get("progress", True)) as progress,
        spreading(Setup(runner, model, options), ray, workers, progress) as spread,
    ):
        rows = [_row(path, done) for path, done in spread(task).items()]
    table = pd.DataFrame(rows, columns=["id", "status", "study", "solve_rate", *_COUNTS, "error"])
    return table.assign(**table[_COUNTS].fillna(0).astype(int))


def _attempt(ready: Runner, out: Path, title: str, **problem: Any) -> dict[str, Any]:
    ready.progress.start(title)
    tokens_before = ready.subject.generated_tokens
    try:
        row = _study(ready, out, **problem)
    except Cancelled:
        raise
    except Exception as error:  # out of memory on one long trace, say: the others may still fit
        row = {"status": "failed", "error": first_line(error)}
        ready.progress.note(f"Problem {out.name} failed: {row['error']}")
    return row | {"generated_tokens": ready.subject.generated_tokens - tokens_before}


def _study(
    ready: Runner, out: Path, question: str, answer: str | None, screen: int | None, settings: Options
) -> dict[str, Any]:
    job = make_job(question, answer, None, settings)
    rate = solve_rate(job, screen, ready.subject, ready.judge, ready.progress) if screen else None
    if rate is not None and not KEPT[0] <= rate <= KEPT[1]:
        return {"status": "screened out", "solve_rate": rate}
    return {"status": "done", "solve_rate": rate, **asdict(ready.run(job, out)[1])}


def _row(path: Path, done: Done) -> dict[str, Any]:
    row: dict[str, Any] = {"status": "failed", "error": done.error} if done.error else done.value
    if done.earlier:
        held = row.get("new_rollouts", 0) + row.get("cached_rollouts", 0)
        row = row | asdict(Spent(0, held, 0))
    return row | {"id": path.name, "study": str(path) if row["status"] == "done" else None}
