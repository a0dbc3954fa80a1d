"""`run`, wired to a subject, the default embedder and the default judge of answers."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from ._rating import answer_judge
from ._study import Study
from ._subjects import SubjectOptions, open_subject, own_options
from ._terminal import reporting
from .core import defaults
from .core.errors import AnchorlabError
from .core.memo import Memo
from .core.models import Embedder, MemoizedSubject, Sampling
from .core.outcomes import Judge
from .core.problems import question_and_template
from .core.progress import Progress
from .core.resampling import Job, Spent, check_subject, run_study
from .core.study import Location, check_destination
from .core.traces import Messages, read_chat

if TYPE_CHECKING:
    from transformers import PreTrainedModel


class Options(SubjectOptions, total=False):
    """The keywords that `run` and `run_problems` share. docs/running.md describes them."""

    rollouts: int | None
    budget: int | None
    max_tokens: int
    temperature: float
    top_p: float
    seed: int
    system: str | None
    template: str | None
    open_ended: bool
    embedder: str
    rater: str | None
    cache: Location | None
    progress: bool | Progress


def make_job(question: str | None, answer: object, trace: str | Messages | None, options: Options) -> Job:
    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    rollouts, budget = options.get("rollouts"), options.get("budget")
    if rollouts is None:
        rollouts = defaults.ROLLOUTS if budget is None else 0
    elif budget is not None:
        raise AnchorlabError("give either rollouts, which is per cut, or a budget for the whole trace")
    sampling = Sampling(
        options.get("temperature", defaults.TEMPERATURE),
        options.get("top_p", defaults.TOP_P),
        options.get("max_tokens", defaults.MAX_TOKENS),
        options.get("seed", 0),
    )
    system, template = options.get("system"), options.get("template")
    if not isinstance(trace, str | None):
        chat = read_chat(trace)
        question, template = question_and_template(chat.user, question, template)
        trace, system = chat.response, chat.system_prompt(system)
    if question is None:
        raise AnchorlabError("give a question: only a trace of chat messages can bring its own")
    return Job(
        question,
        sampling,
        options.get("embedder", defaults.EMBEDDER),
        rollouts,
        reference=None if answer is None else str(answer).strip(),
        trace=trace,
        system=system,
        template=template,
        open_ended=options.get("open_ended", False),
        budget=int(budget) if isinstance(budget, Integral) else budget,
    )


@dataclass
class Runner:
    """One loaded subject, for any number of jobs."""

    subject: MemoizedSubject
    judge: Judge
    progress: Progress

    def run(self, job: Job, out: Path) -> tuple[Location, Spent]:
        return run_study(
            job,
            self.subject,
            out,
            embedder=lambda: Embedder(self.subject.memo, job.embedder, self.progress),
            judge=self.judge,
            progress=self.progress,
        )


@contextmanager
def runner(model: "Location | PreTrainedModel", options: Options) -> Iterator[Runner]:
    with (
        Memo(options.get("cache")) as memo,
        reporting(options.get("progress", True)) as progress,
        answer_judge(options.get("rater"), memo, progress) as judge,
    ):
        yield Runner(open_subject(model, memo, options), judge, progress)


@contextmanager
def study_runner(study: Study, options: Options) -> Iterator[Runner]:
    """The subject that made a study, local or on a server. Any other weights are refused."""
    with runner(study.manifest.model.name, {**options, **own_options(study, options)}) as ready:
        check_subject(study, ready.subject)
        yield ready


def run_job(
    job: Job, model: "Location | PreTrainedModel", out: Location, options: Options
) -> tuple[Study, Spent]:
    folder = Path(out).expanduser()
    check_destination(folder)  # before a model is downloaded
    with runner(model, options) as ready:
        study, spent = ready.run(job, folder)
    return Study(study), spent


def run(
    question: str | None,
    model: "Location | PreTrainedModel",
    *,
    out: Location,
    answer: str | int | float | None = None,
    trace: str | Messages | None = None,
    **options: Unpack[Options],
) -> Study:
    """Has `model` reason about `question`, resamples it from every sentence, and saves a study in `out`.

    `model` is a hub name, a folder or a loaded transformers model; with `base_url`, it is the name that an
    OpenAI-compatible server knows it by. `trace` is a response to study instead of a new one: its text, or
    OpenAI-style messages, in which case `question` may be None. Without `answer`, success means reaching
    the trace's own answer.

    Options: rollouts (per cut; calling again with more tops up the same study) or budget (in all, spent
    where the outcome seems to change), max_tokens, temperature, top_p, seed, system, template, open_ended,
    embedder, rater, tokenizer, device, dtype, memory_gib, trust_remote_code, base_url, concurrency, cache
    and progress.
    """
    return run_job(make_job(question, answer, trace, options), model, out, options)[0]
