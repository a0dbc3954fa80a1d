"""Getting the trace to study: sampled from the subject, or brought by the user."""

from dataclasses import replace

from ..models import Generation, MemoizedSubject, Request, Sampling
from ..outcomes import ANSWER_TOKENS, answer_cue, marked_answer
from ..progress import Progress
from ..traces import Cut, Encoding, Trace, Trunk, box_content, fit_tags, is_thinking, split_trace


def answer_sampling(sampling: Sampling) -> Sampling:
    return replace(sampling, max_tokens=min(sampling.max_tokens, ANSWER_TOKENS), until_box_closes=True)


def cue_request(cut: Cut, suffix: str, sampling: Sampling) -> Request:
    """Asks for the answer that a finished response gave in prose. Greedy: it reads, it does not resample."""
    greedy = replace(answer_sampling(sampling), temperature=0.0, top_p=1.0, seed=0)
    return Request(cut, greedy, suffix, purpose="cue")


def cued_answer(generation: Generation) -> str | None:
    return box_content(generation.text) or None


def obtain_trace(
    subject: MemoizedSubject,
    prompt: str,
    sampling: Sampling,
    progress: Progress,
    *,
    brought: str | None = None,
    open_ended: bool = False,
) -> Trace:
    response = "" if brought is None else fit_tags(prompt, brought)
    prompt_tokens, encoding = subject.encode(prompt, response)
    truncated = False
    if brought is None:
        progress.start("Reasoning")
        start = Trunk(prompt, tuple(prompt_tokens))
        drawn = _generate_one(subject, start, Request(start.end, sampling, purpose="trace"), progress)
        response, truncated = drawn.text, drawn.finish == "length"
        encoding = Encoding(drawn.tokens, subject.align(prompt_tokens, drawn.tokens))

    trace = Trace(
        prompt=prompt,
        response=response,
        sentences=split_trace(prompt, response, encoding),
        origin="sampled" if brought is None else "brought",
        truncated=truncated,
        prompt_tokens=tuple(prompt_tokens),
        response_tokens=tuple(encoding.tokens),
    )
    if open_ended:
        return trace
    thinking = is_thinking(prompt, response)
    if not truncated and (answer := marked_answer(response, thinking)):
        return trace.model_copy(update={"answer": answer})
    progress.start("Asking for the trace's answer")
    request = cue_request(trace.trunk.end, answer_cue(response, thinking), sampling)
    answer = cued_answer(_generate_one(subject, trace.trunk, request, progress))
    return trace.model_copy(update={"answer": answer, "answer_cued": True})


def _generate_one(subject: MemoizedSubject, trunk: Trunk, request: Request, progress: Progress) -> Generation:
    results: list[Generation] = []
    subject.generate(trunk, [request], lambda _, generation: results.append(generation), progress)
    return results[0]
