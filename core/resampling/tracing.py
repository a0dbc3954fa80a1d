"""Getting the trace to study: sampled from the subject, or brought by the user."""

import numpy as np

from ..defaults import PLAIN
from ..errors import AnchorlabError, Unavailable
from ..models import Generation, MemoizedSubject, Request
from ..outcomes import answer_cue, marked_answer
from ..problems import is_from_examples, is_sub_answer, labelled, sub_question, without_options
from ..progress import Progress
from ..study import Study
from ..traces import (
    TAG,
    CallFormat,
    Encoding,
    Markers,
    Splitter,
    Trace,
    Trunk,
    action_of,
    foreign_markers,
    split_trace,
)
from .decomposing import is_recomposed
from .drawing import cue_request, cued_answer
from .job import Job

_TOKEN_CHARS = 8


def obtain_trace(job: Job, subject: MemoizedSubject, progress: Progress) -> Trace:
    prompt, notices = subject.prompt_of(job.context) if job.context else (job.prompt(subject), [])
    markers, calls, truncated = subject.markers, job.calls(subject), job.trace_truncated
    response = job.response(prompt, markers, calls)
    for each in notices:
        progress.note(each)
    if notice := _switched_off(prompt, subject):
        progress.note(notice)
    prompt_tokens, encoding = subject.encode(prompt, response)
    if job.trace is None:
        progress.start("Reasoning")
        start = Trunk(prompt, tuple(prompt_tokens))
        way = job.decomposition(prompt)
        writer = way.writer(subject, prompt, markers) if way else subject
        [drawn] = writer.generations(start, [Request(start.end, job.sampling, purpose="trace")], progress)
        response, truncated = drawn.text, drawn.finish == "length"
        encoding = Encoding(drawn.tokens, subject.align(prompt_tokens, drawn.tokens))
        if way:
            _check_decomposed(job, subject, drawn, progress)
        else:
            markers = _written_in(prompt, response, subject)
    markers = with_call_marker(markers, calls, prompt, response)
    if (
        calls
        and not markers.thinking(prompt, response)
        and not response[slice(*markers.span(prompt, response))].strip()
    ):
        raise AnchorlabError(
            "the model acted without a word of reasoning, so there is no sentence to study: "
            "try another seed, or switch thinking on"
        )
    trace = Trace(
        prompt=prompt,
        response=response,
        sentences=split_trace(
            prompt, response, encoding, job.splitter or splitter_of(job.reasoning), markers
        ),
        origin="sampled" if job.trace is None else "brought",
        truncated=truncated,
        caveats=job.trace_caveats,
        markers=markers,
        calls=calls,
        date=subject.date if job.context else subject.date_in(job.message, job.system),
        prompt_tokens=tuple(prompt_tokens),
        response_tokens=tuple(encoding.tokens),
    )
    if subject.layout.markers and not (trace.thinking or notice or job.trace):
        progress.note(f"The trace does not open {markers.open}, so the sentences of its reply are studied.")
    if job.open_ended:
        return trace
    if job.actions and job.context:
        action = None if truncated else action_of(trace.message(response, job.context.tools))
        return trace.model_copy(update={"answer": action})
    if not truncated and (answer := marked_answer(response, trace.thinking, markers)):
        return trace.model_copy(update={"answer": answer})
    progress.start("Asking for the trace's answer")
    request = cue_request(trace.trunk.end, answer_cue(response, trace.thinking, markers), job.sampling)
    answer = cued_answer(*subject.generations(trace.trunk, [request], progress))
    return trace.model_copy(update={"answer": answer, "answer_cued": True})


def splitter_of(reasoning: str) -> Splitter | None:
    """In a decomposed trace, each sub-question and each sub-answer counts as one sentence."""
    return None if reasoning == PLAIN else lambda text: text.split("\n")


def _check_decomposed(job: Job, subject: MemoizedSubject, drawn: Generation, progress: Progress) -> None:
    lines = drawn.text.removeprefix(subject.markers.direct).split("\n")
    if drawn.finish == "stop" and not is_recomposed(drawn.text):
        wanted = "a sub-answer" if is_sub_answer(lines[-1]) else "a sub-question"
        raise AnchorlabError(
            f"{subject.record.name} did not follow the format of {job.reasoning} reasoning: in the place of "
            f"{wanted} it wrote {labelled(lines[-1])[1][:80]!r}. Try another seed, or a larger model"
        )
    if not any(map(is_sub_answer, lines)):
        raise AnchorlabError(
            f"{subject.record.name} answered no sub-question within {job.max_tokens:,} tokens, so its "
            f"trace is not {job.reasoning}: raise max-tokens, or try another seed or a larger model"
        )
    asked, name = list(filter(None, map(sub_question, lines))), job.problem_id or "the trace"
    if without_options(job.question).split() in map(str.split, asked):
        progress.note(f"A sub-question of {name} only repeats the question.")
    if any(map(is_from_examples, asked)):
        progress.note(f"A sub-question of {name} is copied from the prompt's examples.")


def with_call_marker(markers: Markers, calls: CallFormat | None, prompt: str, response: str) -> Markers:
    """In a turn that marks no reasoning, the beginning of a call ends it."""
    if not calls or markers.thinking(prompt, response):
        return markers
    begun = TAG.match(start := calls.start.strip())
    return markers.model_copy(update={"call": begun[0] if begun else start.partition(" ")[0]})


def _switched_off(prompt: str, subject: MemoizedSubject) -> str | None:
    switch = subject.layout.switch
    if not (switch or subject.markers.closed_by(prompt)):
        return None
    remedy = f" To switch it on, add --template-option {switch}=true." * bool(switch)
    return f"The chat template of {subject.record.name} has thinking switched off in this prompt.{remedy}"


def _written_in(prompt: str, response: str, subject: MemoizedSubject) -> Markers:
    markers = subject.markers.written_in(prompt, response)
    if not subject.unmarked and (start := foreign_markers(prompt, response, markers)):
        raise AnchorlabError(
            f"{subject.record.name} reasons in markers that its chat template does not name: it began with "
            f"{start!r}. Name them with --markers OPEN CLOSE, or study it all as text with --markers none"
        )
    return markers


def check_splitter(study: Study, splitter: Splitter | None) -> None:
    """Rollouts are compared with the trace piece by piece, so one splitter must cut both."""
    trace, name = study.manifest.trace, study.manifest.settings.splitter
    if name is None and splitter is None:
        return
    if name and splitter:
        # Cuts move to the edges of tokens, and two may meet at one.
        cut_again = split_trace(trace.prompt, trace.response, None, splitter, trace.markers)
        cuts = [sentence.start for sentence in cut_again]
        gaps = np.abs(np.subtract.outer(cuts, [sentence.start for sentence in trace.sentences]))
        if max(gaps.min(0).max(), gaps.min(1).max()) <= _TOKEN_CHARS:
            return
    raise Unavailable(
        f"{study.path} was cut by {name or 'the usual splitter'}: pass that one as splitter=, in Python"
    )
