"""`run` and `run_problems`."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, fields
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ._agents import Played, named_task, run_each_in_task, run_in_task
from ._outcome import check_tool, job_of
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
from .core.resampling import Spent, attempt, problem_table, run_study
from .core.study import MANIFEST, Location, check_destination
from .core.traces import Messages, Splitter, is_log, names_a_file, picks_many, read_trace, read_traces
from .raters.outcomes import Function

if TYPE_CHECKING:
    from inspect_ai import Task as InspectTask
    from inspect_ai.log import EvalLog, EvalSample

_READING = (
    *("question_column", "question_format", "answer_column", "options_columns", "id_column"),
    *("ignore_columns", "shuffle_seed", "keep_order", "limit"),
)


def run(
    question: str | Messages | None,
    model: AnyModel,
    *,
    out: Location,
    answer: str | int | float | None = None,
    trace: "str | Location | Messages | EvalLog | EvalSample | None" = None,
    turn: int | None = None,
    sample: str | int | None = None,
    task: "str | Location | InspectTask | Callable[..., InspectTask] | None" = None,
    task_args: Mapping[str, Any] | None = None,
    scorer: str | None = None,
    chat: bool = False,
    token_cap: int | None = None,
    episodes_at_once: int | None = None,
    rollouts: int | None = None,
    budget: int | None = None,
    search: int | None = None,
    sentences: str | int | Iterable[int] | None = None,
    outcome: str | Function | Mapping[str, Any] | None = None,
    max_tokens: int = defaults.MAX_TOKENS,
    temperature: float = defaults.TEMPERATURE,
    top_p: float = defaults.TOP_P,
    seed: int = 0,
    system: str | None = None,
    template: str | None = None,
    reasoning: str = defaults.PLAIN,
    open_ended: bool = False,
    embedder: str = defaults.EMBEDDER,
    splitter: Splitter | None = None,
    rater: str | None = None,
    template_options: Mapping[str, Any] | None = None,
    markers: str | Sequence[str] | None = None,
    tokenizer: Any = None,
    device: str | None = None,
    dtype: str | None = None,
    adapter: Location | None = None,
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
    `concurrency`. `trace` is a response to study instead of a new one: its text, a provider's messages, an
    inspect_ai log, or a file of those. With messages or a log `question` may be None, and `turn` and `sample`
    choose what to study; the default is the last assistant turn. `question` may be messages too.

    Without `answer`, success means reaching the trace's own answer, or calling the tool that it calls.

    `rollouts` is per cut, and calling again with more tops up the same study. A `budget` is in all, and is
    spent where the outcome seems to change. `splitter` cuts a text into sentences in place of ours.

    A `search` of so many rollouts in all only finds the anchors, which `Study.anchors` then gives.
    `sentences`, such as "10-25" or a range, are the only ones to resample. A higher `max_tokens` than the
    study's continues the rollouts that were cut off. `outcome` is rated as the rollouts come, and is what a
    search is about: a question for `rater`, a function, or a dict of `rate`'s keywords.

    `reasoning` is "plain", "decomposed" into sub-questions and their answers, or "factored", in which each
    sub-question is answered in a fresh context that lacks the question.

    With an inspect_ai `task`, each rollout plays on to the end, and its `scorer` gives the outcome. Its
    tools really run. With `chat` too, the unit is the turn, `model` may be a chat API, and the run stops at
    `token_cap`.
    """
    given = dict(locals())
    (_, given["trace"]), *others = traces_given(given)
    if others:
        raise AnchorlabError(
            f"{sample!r} picks {len(others) + 1} samples: run takes one, and run_samples any"
        )
    return run_given(given)[0]


def traces_given(given: Keywords) -> list[tuple[str, Any]]:
    trace, sample = given["trace"], None if given["sample"] is None else str(given["sample"])
    if given.get("task") is not None and not _is_log(trace):
        sample = None  # it is the task's
    is_text = isinstance(trace, str) and not names_a_file(trace)
    return read_traces(trace, sample) if sample or not (is_text or trace is None) else [("trace", trace)]


def _is_log(trace: object) -> bool:
    if isinstance(trace, PathLike) or (isinstance(trace, str) and names_a_file(trace)):
        trace = read_trace(Path(trace).expanduser())
    return isinstance(trace, Path) or is_log(trace)


def run_samples(
    log: "Location | EvalLog", model: AnyModel, *, out: Location, sample: str | int = "all", **options: Any
) -> pd.DataFrame:
    """Calls `run` with `options` on each sample that `sample` picks from an inspect_ai log.

    Each study goes into `out`/its id. Returns one row for each, whose `status` is "done", "failed", or
    "capped" where `token_cap` left it unfinished. It takes `ray` and `workers` as `run_problems` does.
    """
    spread = {"ray": options.pop("ray", False), "workers": options.pop("workers", None)}
    call = inspect.signature(run).bind(None, model, out=out, **options)
    call.apply_defaults()
    return samples_given(call.arguments | spread, read_traces(log, str(sample)))


def spell_out(function: Callable[..., Any], keywords: Iterable[inspect.Parameter]) -> None:
    """Puts the keywords in the place of its `options`, for `help` and a notebook's completion."""
    own = inspect.signature(function)
    kept = [one for name, one in own.parameters.items() if name != "options"]
    added = [one for one in keywords if one.kind is one.KEYWORD_ONLY and one.name not in own.parameters]
    vars(function)["__signature__"] = own.replace(parameters=[*kept, *added])


def samples_given(given: Keywords, traces: Sequence[tuple[str, Any]]) -> pd.DataFrame:
    folder, counts = Path(given["out"]).expanduser(), [each.name for each in fields(Spent)]
    _check_holds_studies(folder)
    if task := named_task(given):
        table = pd.DataFrame(run_each_in_task(task, given, {folder / name: trace for name, trace in traces}))
        counts = [each.name for each in fields(Played) if each.name != "capped"]
    else:
        table = _run_each(given, "Sample", {name: {"trace": trace} for name, trace in traces})
    table = table.reindex(columns=["id", "status", "study", *counts, "error"])
    return table.assign(**table[counts].fillna(0).astype(int))


def picks_samples(given: Keywords) -> bool:
    """Whether `sample` is a filter on a log. Without a log, it is the id of one of a task's samples."""
    return picks_many(given["sample"]) and _is_log(given["trace"])


def run_given(given: Keywords) -> tuple[Study, Spent]:
    if task := named_task(given):
        return run_in_task(task, given)
    job, folder = job_of(given), Path(given["out"]).expanduser()
    check_tool(job)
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
    search: int | None = None,
    sentences: str | int | Iterable[int] | None = None,
    outcome: str | Function | Mapping[str, Any] | None = None,
    max_tokens: int = defaults.MAX_TOKENS,
    temperature: float = defaults.TEMPERATURE,
    top_p: float = defaults.TOP_P,
    seed: int = 0,
    system: str | None = None,
    template: str | None = None,
    reasoning: str = defaults.PLAIN,
    open_ended: bool = False,
    embedder: str = defaults.EMBEDDER,
    splitter: Splitter | None = None,
    rater: str | None = None,
    template_options: Mapping[str, Any] | None = None,
    markers: str | Sequence[str] | None = None,
    tokenizer: Any = None,
    device: str | None = None,
    dtype: str | None = None,
    adapter: Location | None = None,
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
    job_of(given | {"question": "?"})  # a bad option is no fault of the first problem
    _check_holds_studies(folder)
    if screen is not None and not 2 <= screen <= MAX_ROLLOUTS:
        raise AnchorlabError(f"screening takes between 2 and {MAX_ROLLOUTS:,} attempts, not {screen}")
    reading = read(file, needs_keys=not open_ended, **{name: given[name] for name in _READING})
    problems = reading.problems
    if screen and (open_ended or all(problem.answer is None for problem in problems)):
        raise AnchorlabError(f"screening needs answers, and this run reads none from {reading.source}")

    def preview(reporter: Progress) -> None:
        first = problems[0].question
        reporter.tell(reading.preview(fill(template or default_template(first, open_ended), first)))
        if reasoning != defaults.PLAIN:
            reporter.tell(f"For {reasoning} reasoning, three examples of sub-questions come before that.")
        for doubt in reading.doubts:
            reporter.note(doubt)

    own = {problem.id: vars(problem) | ({"answer": None} if open_ended else {}) for problem in problems}
    return _run_each(given, "Problem", own, preview)


def _check_holds_studies(folder: Path) -> None:
    if folder.is_file() or (folder / MANIFEST).exists():
        raise AnchorlabError(f"{folder} is a file or a study, and a folder is needed to hold several studies")


def _run_each(
    given: Keywords,
    noun: str,
    own: Mapping[str, Keywords],
    preview: Callable[[Progress], None] = lambda _: None,
) -> pd.DataFrame:
    """One study for each name, made with its `own` keywords over those given."""
    folder, arguments, done = Path(given["out"]).expanduser(), {}, {}
    for number, (name, keywords) in enumerate(own.items(), 1):
        try:
            title, job = f"{noun} {number} of {len(own)} ({name})", job_of({**given, **keywords})
            check_tool(job)
            arguments[folder / name] = {"title": title, "job": job, "attempts": given.get("screen")}
        except AnchorlabError as error:
            done[folder / name] = Done(error=str(error))
            warn(f"{noun} {name} failed: {error}")
    # An LLM's failed verdicts are tried again by the next run, and a splitter or an outcome may have changed.
    settled = not (given["rater"] or given.get("splitter") or given.get("outcome"))
    task = Task(
        f"{noun}s",
        attempt,
        arguments,
        is_final=lambda row: row["status"] != "failed" and settled,
        together=True,
    )
    setup = setup_of(Model.given(given["model"], given), given)
    with reporting(given.get("progress", True)) as reporter:
        preview(reporter)
        with spreading(setup, given["ray"], given["workers"], reporter) as spread:
            done |= spread(task)
    return problem_table([_row(folder / name, done[folder / name]) for name in own])


def _row(path: Path, done: Done) -> dict[str, Any]:
    row: dict[str, Any] = {"status": "failed", "error": done.error} if done.error else done.value
    if done.earlier:
        row = row | asdict(Spent(0, row.get("new_rollouts", 0) + row.get("cached_rollouts", 0), 0))
    return row | {"id": path.name, "study": str(path) if row["status"] == "done" else None}


spell_out(
    run_samples,
    [one for name, one in inspect.signature(run).parameters.items() if name != "trace"]
    + [inspect.signature(run_problems).parameters[name] for name in ("ray", "workers")],
)
