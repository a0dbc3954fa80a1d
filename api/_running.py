"""`run` and `run_problems`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from ._session import AnyModel, Keywords, open_session, setup_of
from ._study import Study
from ._terminal import reporting
from .core import defaults
from .core.cluster import Done, Task, spreading
from .core.errors import AnchorlabError, warn
from .core.limits import MAX_ROLLOUTS
from .core.models import Model
from .core.problems import Source, default_template, fill, read
from .core.progress import Progress
from .core.resampling import Job, Spent, attempt, problem_table, run_study
from .core.study import MANIFEST, Location, check_destination
from .core.traces import Messages, Splitter

_READING = (
    *("question_column", "question_format", "answer_column", "options_columns", "id_column"),
    *("ignore_columns", "shuffle_seed", "keep_order", "limit"),
)


def run(
    question: str | None,
    model: AnyModel,
    *,
    out: Location,
    answer: str | int | float | None = None,
    trace: str | Messages | None = None,
    rollouts: int | None = None,
    budget: int | None = None,
    max_tokens: int = defaults.MAX_TOKENS,
    temperature: float = defaults.TEMPERATURE,
    top_p: float = defaults.TOP_P,
    seed: int = 0,
    system: str | None = None,
    template: str | None = None,
    open_ended: bool = False,
    embedder: str = defaults.EMBEDDER,
    splitter: Splitter | None = None,
    rater: str | None = None,
    template_options: Mapping[str, Any] | None = None,
    markers: str | Sequence[str] | None = None,
    tokenizer: Any = None,
    device: str | None = None,
    dtype: str | None = None,
    trust_remote_code: bool = False,
    memory_gib: float | None = None,
    base_url: str | None = None,
    concurrency: int | None = None,
    cache: Location | None = None,
    progress: bool | Progress = True,
) -> Study:
    """Has `model` reason about `question`, resamples it from every sentence, and saves a study in `out`.

    `model` is a `Model`, or else what one is made from together with the keywords from
    `template_options` to
    `concurrency`. `trace` is a response to study instead of a new one: its text, or a provider's messages, in
    which case `question` may be None. Without `answer`, success means reaching the trace's own answer.

    `rollouts` is per cut, and calling again with more tops up the same study. A `budget` is in all, and is
    spent where the outcome seems to change. `splitter` cuts a text into sentences in place of ours.
    """
    return run_given(locals())[0]


def run_given(given: Keywords) -> tuple[Study, Spent]:
    job, folder = Job.given(given), Path(given["out"]).expanduser()
    check_destination(folder)  # before a model is downloaded
    setup = setup_of(Model.given(given["model"], given), given)
    with reporting(given.get("progress", True)) as progress, open_session(setup, progress) as session:
        spent = run_study(session, folder, job)
    return Study(folder), spent


def run_problems(
    file: Source,
    model: AnyModel,
    *,
    out: Location,
    limit: int | None = None,
    screen: int | None = None,
    question_column: str | None = None,
    answer_column: str | None = None,
    options_columns: Sequence[str] | str | None = None,
    id_column: str | None = None,
    question_format: str | None = None,
    ignore_columns: Sequence[str] | str | None = None,
    shuffle_seed: int = 0,
    keep_order: bool = False,
    rollouts: int | None = None,
    budget: int | None = None,
    max_tokens: int = defaults.MAX_TOKENS,
    temperature: float = defaults.TEMPERATURE,
    top_p: float = defaults.TOP_P,
    seed: int = 0,
    system: str | None = None,
    template: str | None = None,
    open_ended: bool = False,
    embedder: str = defaults.EMBEDDER,
    splitter: Splitter | None = None,
    rater: str | None = None,
    template_options: Mapping[str, Any] | None = None,
    markers: str | Sequence[str] | None = None,
    tokenizer: Any = None,
    device: str | None = None,
    dtype: str | None = None,
    trust_remote_code: bool = False,
    memory_gib: float | None = None,
    base_url: str | None = None,
    concurrency: int | None = None,
    ray: bool | str = False,
    workers: int | None = None,
    cache: Location | None = None,
    progress: bool | Progress = True,
) -> pd.DataFrame:
    """Calls `run` for the first `limit` problems of a file, saving each study in `out`/its id.

    `file` may also be a DataFrame, a `datasets.Dataset` or a list of dicts. `question_format` builds the
    question from any fields, as in "{passage} {question}". A likely key or passage that goes unused stops
    the run, unless it is among `ignore_columns`. Where the right option always comes first, options are
    shuffled by `shuffle_seed`, unless `keep_order` is set.

    With `screen`, the model first tries each problem that many times, and only those that it solves 25 to
    75% of the time are studied. Returns one row per problem; `status` is "done", "screened out" or "failed".
    `ray` spreads the problems over a Ray cluster: True for this machine, or an address. `workers` is how
    many copies of the model it loads; by default one per GPU, or else one per four cores.
    """
    given, folder = dict(locals()), Path(out).expanduser()
    Job.given(given | {"question": "?"})  # a bad option is no fault of the first problem
    if folder.is_file() or (folder / MANIFEST).exists():
        raise AnchorlabError(f"{folder} is a file or a study; problems need a folder to hold their studies")
    if screen is not None and not 2 <= screen <= MAX_ROLLOUTS:
        raise AnchorlabError(f"screening takes between 2 and {MAX_ROLLOUTS:,} attempts, not {screen}")
    reading = read(file, needs_keys=not open_ended, **{name: given[name] for name in _READING})
    problems = reading.problems
    if screen and (open_ended or all(problem.answer is None for problem in problems)):
        raise AnchorlabError(f"screening needs answers, and this run reads none from {reading.source}")

    arguments, done = {}, {}
    for number, problem in enumerate(problems, 1):
        try:
            job = Job.given(given | vars(problem) | ({"answer": None} if open_ended else {}))
            title = f"Problem {number} of {len(problems)} ({problem.id})"
            arguments[folder / problem.id] = {"title": title, "job": job, "attempts": screen}
        except AnchorlabError as error:
            done[folder / problem.id] = Done(error=str(error))
            warn(f"Problem {problem.id} failed: {error}")
    # An LLM's failed verdicts are tried again by the next run, and a splitter may have changed.
    task = Task(
        "Problems",
        attempt,
        arguments,
        is_final=lambda row: row["status"] != "failed" and not (rater or splitter),
    )
    setup, first = setup_of(Model.given(model, given), given), problems[0].question
    with reporting(progress) as reporter:
        reporter.tell(reading.preview(fill(template or default_template(first, open_ended), first)))
        for doubt in reading.doubts:
            reporter.note(doubt)
        with spreading(setup, ray, workers, reporter) as spread:
            done |= spread(task)
    return problem_table([_row(path := folder / problem.id, done[path]) for problem in problems])


def _row(path: Path, done: Done) -> dict[str, Any]:
    row: dict[str, Any] = {"status": "failed", "error": done.error} if done.error else done.value
    if done.earlier:
        row = row | asdict(Spent(0, row.get("new_rollouts", 0) + row.get("cached_rollouts", 0), 0))
    return row | {"id": path.name, "study": str(path) if row["status"] == "done" else None}
