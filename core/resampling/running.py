"""A run: from a question to a study, or from a study to one with more rollouts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from ..defaults import PLAIN
from ..errors import AnchorlabError
from ..limits import MAX_ROLLOUTS, check_study_rollouts
from ..memo import Memo
from ..models import UNNAMED, MemoizedSubject, Served
from ..outcomes import ROLLOUTS, TRUNCATED, read_outcomes, store_groups, unanswered, unanswered_notices
from ..problems import without_options
from ..progress import Progress
from ..study import MANIFEST, Manifest, Settings, StudiedModel, Study, Writer, check_destination
from ..traces import Markers, Splitter
from .budget import spend_budget, spend_evenly
from .extending import Extendable, Extension
from .job import Job
from .pilot import futility
from .rereading import misread_notices
from .search import spend_searching
from .session import Session, follow_move
from .tracing import obtain_trace


@dataclass(frozen=True)
class Spent:
    """Rollouts are counted over all cuts; tokens include the trace, forced answers and cues."""

    new_rollouts: int
    cached_rollouts: int
    generated_tokens: int


def run_study(
    session: Session,
    out: Path,
    job: Job,
    extend: Callable[[Study, Writer, Session, Splitter | None], Extension] = Extension,
) -> Spent:
    subject, progress = session.subject, session.progress
    rollouts_before, tokens_before = subject.drawn["rollout"], subject.generated_tokens
    check_destination(out)
    existing = Study(out) if (out / MANIFEST).exists() else None
    follow_move(existing, subject)
    if job.search and job.open_ended and not (job.rating or job.task):
        raise AnchorlabError("a search needs an outcome to count: give an open-ended run one with --outcome")
    if existing:
        limit = min(existing.manifest.settings.max_tokens or job.max_tokens, job.max_tokens)
        _check_same(existing, job if job.task else replace(job, max_tokens=limit), subject)
        model = existing.manifest.model
    else:
        # Too long a trace and an unfit server fail here, with no folder made.
        subject.encode(
            prompt := job.prompt(subject), job.response(prompt, subject.markers, job.calls(subject))
        )
        model = described_model(subject, progress)
    if job.rollouts or job.budget or job.search:
        session.embedder(job.embedder)
    with Writer.open(out) as writer:
        manifest = existing.manifest if existing else _manifest(job, model, session)
        check_run_size(job, manifest.trace.num_cuts)
        extension = extend(existing or writer.create(manifest), writer, session, job.splitter)
        if job.max_tokens != manifest.settings.max_tokens:
            extension.raise_limit(job.max_tokens)
        if job.rollouts == 0:
            store_groups(extension.study, writer, session.raters.judge)
        total = spend(extension, job, session.memo)
    _warn(Study(out), progress)
    new = subject.drawn["rollout"] - rollouts_before
    return Spent(new, total - new, subject.generated_tokens - tokens_before)


def spend(extension: Extendable, job: Job, memo: Memo) -> int:
    """Returns how many rollouts the run is made of, new or not."""

    def rate() -> None:
        if job.rating and ROLLOUTS in extension.study:
            job.rating(extension.study, extension.writer, memo, extension.progress)

    if job.search:
        return spend_searching(extension, job.search, job.sentences, job.outcome, rate)
    total = 0
    if job.budget:
        total = spend_budget(extension, job.budget, MAX_ROLLOUTS)
    elif job.rollouts:
        total = spend_evenly(extension, job.rollouts, job.sentences)
    rate()
    return total


def _manifest(job: Job, model: StudiedModel, session: Session) -> Manifest:
    problem: dict[str, Any] = {
        "question": job.question,
        "reference": job.reference,
        "problem_id": job.problem_id,
    }
    trace = obtain_trace(job, session.subject, session.progress)
    problem |= {"conversation": job.conversation, "turn": job.turn}
    is_new_kind = job.conversation or model.adapter or job.reasoning != PLAIN
    problem["format"] = 1 if trace.markers.are_think_tags and not is_new_kind else 2
    return Manifest(**problem, model=model, settings=job.settings(session.subject), trace=trace)


def check_run_size(job: Job, cuts: int) -> None:
    if job.sentences and job.sentences[-1] > cuts - 2:
        raise AnchorlabError(f"the trace has sentences 0 to {cuts - 2}, and no sentence {job.sentences[-1]}")
    if (budget := job.budget) and not cuts <= budget <= MAX_ROLLOUTS * cuts:
        raise AnchorlabError(
            f"the budget counts rollouts over all of this trace's {cuts:,} cuts, so it must be between "
            f"{cuts:,} and {MAX_ROLLOUTS * cuts:,}, not {budget:,}; {10 * cuts:,} is a good start"
        )
    check_study_rollouts(budget or (job.rollouts or 0) * (len(job.sentences) + 1 if job.sentences else cuts))


def described_model(subject: MemoizedSubject, progress: Progress) -> StudiedModel:
    if isinstance(served := subject.subject, Served):
        name, fingerprint = subject.record.name, subject.record.fingerprint
        return StudiedModel(name=name, fingerprint=fingerprint, server=served.describe(progress))
    return StudiedModel(**subject.record._asdict())


def check_read_alike(study: Study, job: Job) -> None:
    """Names a study that was made from the same problem of a file, read in another way."""
    held = study.manifest
    old, new = without_options(held.question), without_options(job.question)
    if old not in new or held.settings.open_ended != job.open_ended:
        return  # another study altogether, which `_check_same` reports
    if old != new:
        fault = "its question lacks part of the problem's text"
    elif held.question != job.question:
        fault = "its options are missing, differ or are in another order"
    elif held.reference != job.reference:
        key = "it has no key" if held.reference is None else f"its key is {held.reference[:30]!r}"
        fault = f"{key}, where the problem has {repr(job.reference[:30]) if job.reference else 'none'}"
    else:
        return
    raise AnchorlabError(
        f"{study.path} was made from a misread problem, unless the file or flags have changed: {fault}. "
        "It is left as it is, but do not rely on its scores; move it away and run again, "
        "or choose another folder"
    )


def _check_same(study: Study, job: Job, subject: MemoizedSubject) -> None:
    held = study.manifest
    if held.model.hooks == UNNAMED:
        raise AnchorlabError(f"{study.path} was made with unnamed hooks, so it cannot be added to")
    url = subject.subject.url if isinstance(subject.subject, Served) else None
    first_url = held.model.server and held.model.server.url
    same_model = held.model.fingerprint == subject.record.fingerprint  # at any address
    brought, markers = "" if held.trace.origin == "sampled" else held.trace.response, held.trace.markers
    named = subject.given_markers or markers
    asked = {
        "chat": (held.settings.chat, False),
        "question": (held.question, job.question),
        "turn": (held.turn, job.turn),
        "conversation": (held.context, job.context),
        "base URL": (first_url, first_url if same_model else url),
        "hooks": (held.model.hooks, subject.record.hooks),
        "model": (held.model.fingerprint, subject.record.fingerprint),
        "dtype": (held.model.dtype or "", subject.record.dtype),
        "reference answer": (held.reference, job.reference),
        "trace": (
            _trimmed(brought, markers),
            _trimmed(job.response(held.trace.prompt, markers, held.trace.calls), markers),
        ),
        "markers": ((markers.open, markers.close), (named.open, named.close)),
    }
    check_same(study, asked, job.settings(subject))


def check_same(study: Study, asked: Mapping[str, tuple[Any, Any]], settings: Settings) -> None:
    """`asked` has what the study holds and what the run would, by name."""
    held = {name.replace("_", "-"): (old, getattr(settings, name)) for name, old in study.manifest.settings}
    for name, (old, new) in {"task": held["task"], **asked, **held}.items():
        if old != new and name == "task-fingerprint":
            raise AnchorlabError(
                f"{study.path} holds a different study: the code, arguments or sample of its task have "
                "changed; choose another folder"
            )
        if old != new and name == "max-tokens" and old:
            why = "be lowered" if new < old else "be raised for a task, whose cut-off episodes cannot go on"
            raise AnchorlabError(
                f"{study.path} holds a different study: its max-tokens differs ({old}, not {new}), and "
                f"cannot {why}; give {old}, or choose another folder"
            )
        if old != new:
            shown = "" if name == "model" or len(repr(old)) > 30 else f" ({old!r}, not {new!r:.30})"
            raise AnchorlabError(
                f"{study.path} holds a different study: its {name} differs{shown}; choose another folder"
            )


def _trimmed(response: str, markers: Markers) -> str | None:
    """Blank lines around a trace do not make it another one."""
    return response.strip().removeprefix(markers.open).lstrip() or None


def _warn(study: Study, progress: Progress) -> None:
    manifest = study.manifest
    if manifest.trace.truncated:
        progress.note(TRUNCATED)
    if manifest.settings.task:  # its outcome is the task's, whatever the turn's action
        return
    if manifest.target is None and not manifest.settings.open_ended:
        progress.note("The trace gives no answer and there is no reference, so accuracy cannot be measured.")
    rollouts = read_outcomes(study, ROLLOUTS, None)
    finished = study.read(ROLLOUTS, ["finish"])["finish"]  # an open-ended study has no outcomes yet
    flags = rollouts if len(rollouts) else pd.DataFrame(unanswered(finished, finished))
    result = "action" if manifest.settings.actions else "answer"
    for notice in unanswered_notices(flags, f"count as no {result}", result) + misread_notices(study):
        progress.note(notice)
    if reason := futility(rollouts["group"], manifest.target, manifest.settings.actions):
        progress.note(reason)
