"""How often a model solves a problem. One that it always or never solves has no anchors to find."""

from ..errors import AnchorlabError
from ..models import Generation, MemoizedSubject, Request
from ..outcomes import Judge, answer_cue, marked_answer
from ..progress import Progress
from ..traces import Trunk, is_thinking
from .running import Job
from .tracing import cue_request, cued_answer

KEPT = (0.25, 0.75)


def solve_rate(job: Job, attempts: int, subject: MemoizedSubject, judge: Judge, progress: Progress) -> float:
    if job.reference is None:
        raise AnchorlabError("screening needs the problem's answer")
    prompt = job.prompt(subject)
    trunk = Trunk(prompt, tuple(subject.encode(prompt, "")[0]))
    answers: list[str | None] = []

    def done(request: Request, generation: Generation) -> Request | None:
        thinking = is_thinking(prompt, generation.text)
        if request.purpose == "cue":
            answers.append(cued_answer(generation))
        elif generation.finish == "length":
            answers.append(None)
        elif answer := marked_answer(generation.text, thinking):
            answers.append(answer)
        else:
            return cue_request(
                request.cut, generation.text + answer_cue(generation.text, thinking), job.sampling
            )
        progress.advance()
        return None

    # Not the study's rollouts from cut 0: having been selected on, these would bias its first score.
    requests = [Request(trunk.end, job.sampling, index=index, purpose="screen") for index in range(attempts)]
    progress.start("Screening", attempts)
    subject.generate(trunk, requests, done, progress)
    groups = judge.group(job.question, job.reference, [answer for answer in answers if answer])
    return sum(found.group == job.reference for found in groups) / attempts
