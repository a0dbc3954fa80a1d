"""A run: from a question to a study, or from a study to one with more rollouts."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ..errors import AnchorlabError
from ..limits import MAX_CHARS, MAX_ROLLOUTS, MAX_STUDY_ROLLOUTS
from ..models import Embed, MemoizedSubject, Sampling, Served
from ..outcomes import (
    ROLLOUTS,
    TRUNCATED,
    Judge,
    check_judge,
    read_outcomes,
    store_groups,
    unanswered,
    unanswered_notices,
)
from ..problems import default_template, fill
from ..progress import Progress
from ..study import MANIFEST, Manifest, Model, Settings, Study, Writer, check_destination
from ..traces import OPEN, fit_tags
from .budget import spend_budget, spend_evenly
from .extending import Extension, check_subject
from .pilot import futility
from .tracing import obtain_trace


@dataclass(frozen=True)
class Job:
    """Everything the user chose. Creating one checks it, before any model is looked for."""

    question: str
    sampling: Sampling
    embedder: str
    rollouts: int
    reference: str | None = None
    trace: str | None = None
    system: str | None = None
    template: str | None = None
    open_ended: bool = False
    budget: int | None = None  # rollouts in all, in place of `rollouts` at every cut

    def __post_init__(self) -> None:
        for name, text in [("question", self.question), ("trace", self.trace), ("answer", self.reference)]:
            if text is not None and not text.strip():
                raise AnchorlabError(f"the {name} is empty")
            if text is not None and re.search("[\ud800-\udfff]", text):
                raise AnchorlabError(f"the {name} holds half of a Unicode character")
            if text is not None and len(text) > MAX_CHARS:
                raise AnchorlabError(f"the {name} has {len(text):,} characters; the limit is {MAX_CHARS:,}")
        if not 0 <= self.rollouts <= MAX_ROLLOUTS:
            raise AnchorlabError(f"rollouts must be between 0 and {MAX_ROLLOUTS:,}, not {self.rollouts}")
        if self.budget is not None and (type(self.budget) is not int or self.budget < 1):
            raise AnchorlabError(f"the budget must be a whole number of rollouts above 0, not {self.budget}")
        if self.sampling.temperature == 0:
            raise AnchorlabError("temperature must be above 0, or every rollout is the same")
        if self.open_ended and self.reference is not None:
            raise AnchorlabError("an open-ended run reads no answers, so it takes no reference answer")
        fill(self.settings.template or "", self.question)

    @property
    def settings(self) -> Settings:
        return Settings(
            system=self.system,
            template=default_template(self.question, self.open_ended)
            if self.template is None
            else self.template,
            temperature=self.sampling.temperature,
            top_p=self.sampling.top_p,
            max_tokens=self.sampling.max_tokens,
            seed=self.sampling.seed,
            embedder=self.embedder,
            open_ended=self.open_ended,
        )

    def prompt(self, subject: MemoizedSubject) -> str:
        return subject.render(fill(self.settings.template or "", self.question), self.system)


@dataclass(frozen=True)
class Spent:
    """Rollouts are counted over all cuts; tokens include the trace, forced answers and cues."""

    new_rollouts: int
    cached_rollouts: int
    generated_tokens: int


def run_study(
    job: Job,
    subject: MemoizedSubject,
    out: Path,
    *,
    embedder: Callable[[], Embed],
    judge: Judge,
    progress: Progress,
) -> tuple[Study, Spent]:
    rollouts_before, tokens_before = subject.drawn["rollout"], subject.generated_tokens
    check_destination(out)
    existing = Study(out) if (out / MANIFEST).exists() else None
    if existing:
        _check_same(existing, job, subject)
        check_subject(existing, subject)
        check_judge(existing, judge)
        model = existing.manifest.model
    else:
        # Too long a trace and an unfit server fail here, with no folder made.
        subject.encode(job.prompt(subject), job.trace or "")
        model = _describe(subject, progress)
    embed = embedder() if job.rollouts or job.budget else None

    with Writer.open(out) as writer:
        manifest = existing.manifest if existing else _new_manifest(job, model, subject, progress)
        if job.budget:
            _check_budget(job.budget, manifest.trace.num_cuts)
        if (total := job.budget or job.rollouts * manifest.trace.num_cuts) > MAX_STUDY_ROLLOUTS:
            raise AnchorlabError(
                f"that makes {total:,} rollouts over {manifest.trace.num_cuts:,} cuts; "
                f"the limit for a study is {MAX_STUDY_ROLLOUTS:,}"
            )
        extension = Extension(existing or writer.create(manifest), writer, subject, judge, progress)
        if embed is None:
            total = 0
            store_groups(extension.study, writer, judge)
        elif job.budget:
            total = spend_budget(extension, job.budget, MAX_ROLLOUTS, embed)
        else:
            total = spend_evenly(extension, job.rollouts, embed)

    study = Study(out)
    _warn(study, progress)
    new = subject.drawn["rollout"] - rollouts_before
    return study, Spent(new, total - new, subject.generated_tokens - tokens_before)


def _check_budget(budget: int, cuts: int) -> None:
    if not cuts <= budget <= MAX_ROLLOUTS * cuts:
        raise AnchorlabError(
            f"the budget counts rollouts over all of this trace's {cuts:,} cuts, so it must be between "
            f"{cuts:,} and {MAX_ROLLOUTS * cuts:,}, not {budget:,}; {10 * cuts:,} is a good start"
        )


def _describe(subject: MemoizedSubject, progress: Progress) -> Model:
    if isinstance(served := subject.subject, Served):
        name, _, fingerprint, _ = subject.record
        return Model(name=name, fingerprint=fingerprint, server=served.describe(progress))
    return Model(**subject.record._asdict())


def _new_manifest(job: Job, model: Model, subject: MemoizedSubject, progress: Progress) -> Manifest:
    trace = obtain_trace(
        subject, job.prompt(subject), job.sampling, progress, brought=job.trace, open_ended=job.open_ended
    )
    return Manifest(
        question=job.question, reference=job.reference, model=model, settings=job.settings, trace=trace
    )


def _check_same(study: Study, job: Job, subject: MemoizedSubject) -> None:
    held = study.manifest
    url = subject.subject.url if isinstance(subject.subject, Served) else None
    brought = None if held.trace.origin == "sampled" else held.trace.response
    asked = {
        "question": (held.question, job.question),
        "base URL": (held.model.server and held.model.server.url, url),
        "model": (held.model.fingerprint, subject.record.fingerprint),
        "dtype": (held.model.dtype or "", subject.record.dtype),
        "reference answer": (held.reference, job.reference),
        "trace": (_trimmed(brought), _trimmed(job.trace and fit_tags(held.trace.prompt, job.trace))),
    } | {name.replace("_", "-"): (value, getattr(job.settings, name)) for name, value in held.settings}
    for name, (old, new) in asked.items():
        if old != new:
            shown = "" if name == "model" or len(repr(old)) > 30 else f" ({old!r}, not {new!r:.30})"
            raise AnchorlabError(
                f"{study.path} holds a different study: its {name} differs{shown}; choose another folder"
            )


def _trimmed(response: str | None) -> str | None:
    """Blank lines around a trace do not make it another one."""
    return response and response.strip().removeprefix(OPEN).lstrip()


def _warn(study: Study, progress: Progress) -> None:
    manifest = study.manifest
    if manifest.trace.truncated:
        progress.note(TRUNCATED)
    if manifest.target is None and not manifest.settings.open_ended:
        progress.note("The trace gives no answer and there is no reference, so accuracy cannot be measured.")
    rollouts = read_outcomes(study, ROLLOUTS, None)
    finished = study.read(ROLLOUTS, ["finish"])["finish"]  # an open-ended study has no outcomes yet
    for notice in unanswered_notices(
        rollouts if len(rollouts) else pd.DataFrame(unanswered(finished, finished))
    ):
        progress.note(notice)
    if reason := futility(rollouts["group"], manifest.target):
        progress.note(reason)
