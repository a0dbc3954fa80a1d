"""`run_problems`: one study per problem of a file."""

from collections.abc import Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import pandas as pd

from ._running import Folder, Options, Runner, make_job, runner
from .core.errors import AnchorlabError, first_line
from .core.problems import Problem, read_problems
from .core.progress import Cancelled
from .core.running import MAX_ROLLOUTS, Spent
from .core.screening import KEPT, solve_rate
from .core.study import MANIFEST

if TYPE_CHECKING:
    from transformers import PreTrainedModel

_COUNTS = [field.name for field in fields(Spent)]


def run_problems(
    file: Folder,
    model: "Folder | PreTrainedModel",
    *,
    out: Folder,
    limit: int | None = None,
    screen: int | None = None,
    question_column: str | None = None,
    answer_column: str | None = None,
    options_columns: Sequence[str] | str | None = None,
    id_column: str | None = None,
    **options: Unpack[Options],
) -> pd.DataFrame:
    """Calls `run` for the first `limit` problems of a file, saving each study in `out`/its id.

    With `screen`, the model first tries each problem that many times, and only those that it solves 25 to
    75% of the time are studied. Returns one row per problem; `status` is "done", "screened out" or "failed".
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

    rows = []
    with runner(model, options) as ready:
        for number, problem in enumerate(problems, 1):
            ready.progress.start(f"Problem {number} of {len(problems)} ({problem.id})")
            tokens_before = ready.subject.generated_tokens
            try:
                row = _study(problem, ready, folder / problem.id, screen, options)
            except Cancelled:
                raise
            except Exception as error:  # out of memory on one long trace, say: the others may still fit
                row = {"status": "failed", "error": first_line(error)}
                ready.progress.note(f"Problem {problem.id} failed: {row['error']}")
            rows.append(
                row | {"id": problem.id, "generated_tokens": ready.subject.generated_tokens - tokens_before}
            )
    table = pd.DataFrame(rows, columns=["id", "status", "study", "solve_rate", *_COUNTS, "error"])
    return table.assign(**table[_COUNTS].fillna(0).astype(int))


def _study(
    problem: Problem, ready: Runner, out: Path, screen: int | None, options: Options
) -> dict[str, Any]:
    job = make_job(problem.question, None if options.get("open_ended") else problem.answer, None, options)
    rate = solve_rate(job, screen, ready.subject, ready.judge, ready.progress) if screen else None
    if rate is not None and not KEPT[0] <= rate <= KEPT[1]:
        return {"status": "screened out", "solve_rate": rate}
    study, spent = ready.run(job, out)
    return {"status": "done", "study": str(study.path), "solve_rate": rate, **asdict(spent)}
