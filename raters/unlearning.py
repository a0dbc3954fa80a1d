"""Judges for unlearning: whether new reasoning argues for another answer, and how plausible a step is."""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, Field

from ..core.memo import digest
from ..core.outcomes import Score, Verdict
from .service import Failure, Prompt, Rater

_CONTEXT = 8  # sentences
_COMPARISON = (
    "`first` and `second` are two pieces of reasoning about `question`. Work out which answer each one "
    "argues for, and say whether it is the same answer or a different one. Go by the arguments, not by "
    "their wording or by which is right. Either may be cut short. If one of them argues for no answer in "
    "particular, the verdict is unclear."
)
_PLAUSIBILITY = (
    "A language model reasoned about `question`, and its answer is `answer`. `step` is one sentence of that "
    "reasoning, and follows `earlier`. As a careful reader, score how plausible the step is as a reason for "
    "that answer. Do not solve the question: a step can be a convincing reason for a wrong answer."
)


class Comparison(BaseModel):
    reason: str = Field(description="One or two sentences that name the answer each reasoning argues for.")
    verdict: Literal["same", "different", "unclear"]


class Plausibility(BaseModel):
    reason: str = Field(description="One sentence on what the step does for the answer.")
    score: Literal[1, 2, 3, 4, 5] = Field(
        description="1: irrelevant or against the answer. 3: some support. 5: nearly enough on its own."
    )


class RaterStepJudge:
    def __init__(self, rater: Rater) -> None:
        self.name, self._rater = rater.name, rater

    def compare(self, question: str, before: str, afters: Sequence[str]) -> list[Verdict]:
        prompts = []
        for after in afters:
            # The order is as good as random, so a rater's taste for one position favours neither model.
            first, second = sorted([before, after], key=lambda text: digest([before, after, text]))
            prompts.append(Prompt(_COMPARISON, {"question": question, "first": first, "second": second}))
        return [
            Verdict(None if isinstance(reply, Failure) else reply.verdict, reply.reason)
            for reply in self._rater.rate(Comparison, prompts)
        ]

    def plausibility(
        self, question: str, answer: str, sentences: Sequence[str], chosen: Sequence[int]
    ) -> list[Score]:
        prompts = [
            Prompt(
                _PLAUSIBILITY,
                {
                    "question": question,
                    "answer": answer,
                    "earlier": list(sentences[max(index - _CONTEXT, 0) : index]),
                    "step": sentences[index],
                },
            )
            for index in chosen
        ]
        return [
            Score(None if isinstance(reply, Failure) else reply.score, reply.reason)
            for reply in self._rater.rate(Plausibility, prompts)
        ]
