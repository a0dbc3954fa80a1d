"""Getting the trace to study: sampled from the subject, or brought by the user."""

import numpy as np

from ..errors import Unavailable
from ..models import MemoizedSubject, Request
from ..outcomes import answer_cue, marked_answer
from ..progress import Progress
from ..study import Study
from ..traces import Encoding, Splitter, Trace, Trunk, fit_tags, split_trace
from .drawing import cue_request, cued_answer
from .job import Job

_TOKEN_CHARS = 8


def obtain_trace(job: Job, subject: MemoizedSubject, progress: Progress) -> Trace:
    prompt, truncated = job.prompt(subject), job.trace_truncated
    response = "" if job.trace is None else fit_tags(prompt, job.trace)
    prompt_tokens, encoding = subject.encode(prompt, response)
    if job.trace is None:
        progress.start("Reasoning")
        start = Trunk(prompt, tuple(prompt_tokens))
        [drawn] = subject.generations(start, [Request(start.end, job.sampling, purpose="trace")], progress)
        response, truncated = drawn.text, drawn.finish == "length"
        encoding = Encoding(drawn.tokens, subject.align(prompt_tokens, drawn.tokens))
    trace = Trace(
        prompt=prompt,
        response=response,
        sentences=split_trace(prompt, response, encoding, job.splitter),
        origin="sampled" if job.trace is None else "brought",
        truncated=truncated,
        caveats=job.trace_caveats,
        prompt_tokens=tuple(prompt_tokens),
        response_tokens=tuple(encoding.tokens),
    )
    if job.open_ended:
        return trace
    if not truncated and (answer := marked_answer(response, trace.thinking)):
        return trace.model_copy(update={"answer": answer})
    progress.start("Asking for the trace's answer")
    request = cue_request(trace.trunk.end, answer_cue(response, trace.thinking), job.sampling)
    answer = cued_answer(*subject.generations(trace.trunk, [request], progress))
    return trace.model_copy(update={"answer": answer, "answer_cued": True})


def check_splitter(study: Study, splitter: Splitter | None) -> None:
    """Rollouts are compared with the trace piece by piece, so one splitter must cut both."""
    trace, name = study.manifest.trace, study.manifest.settings.splitter
    if name is None and splitter is None:
        return
    if name and splitter:
        # Cuts move to the edges of tokens, and two may meet at one.
        cuts = [sentence.start for sentence in split_trace(trace.prompt, trace.response, None, splitter)]
        gaps = np.abs(np.subtract.outer(cuts, [sentence.start for sentence in trace.sentences]))
        if max(gaps.min(0).max(), gaps.min(1).max()) <= _TOKEN_CHARS:
            return
    raise Unavailable(
        f"{study.path} was cut by {name or 'the usual splitter'}: pass that one as splitter=, in Python"
    )
