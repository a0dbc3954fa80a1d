"""Getting the trace to study: sampled from the subject, or brought by the user."""

from dataclasses import replace

from .answers import answer_cue, box_content, marked_answer
from .errors import AnchorlabError
from .memoized import MemoizedSubject
from .progress import Progress
from .questions import options
from .subject import Cut, Encoding, Generation, Request, Sampling, Trunk
from .thinking import fit_tags, is_thinking
from .trace import Trace, split_trace

PLACEHOLDER = "{question}"
ANSWER_TOKENS = 48
_FREE = "{question}\n\nReason step by step, then put your final answer in \\boxed{}."
_CHOICE = "{question}\n\nReason step by step, then put the letter of your final answer in \\boxed{}."


def default_template(question: str, open_ended: bool) -> str:
    if open_ended:
        return PLACEHOLDER
    return _CHOICE if options(question) else _FREE


def fill(template: str, question: str) -> str:
    # Not str.format: templates and questions are full of LaTeX braces.
    if PLACEHOLDER not in template:
        raise AnchorlabError(f"the prompt template must contain {PLACEHOLDER}")
    return template.replace(PLACEHOLDER, question)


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
