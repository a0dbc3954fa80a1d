"""Outcomes other than a correct answer: a yes/no question about each response, or a function of it."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from numbers import Real
from typing import NamedTuple

from pydantic import BaseModel, Field

from ..core.errors import AnchorlabError, first_line
from ..core.functions import described, name_of
from ..core.outcomes import FAILED
from ..core.progress import Cancelled
from .service import Failure, Prompt, Rater

Outcome = str | Callable[[str], bool | float]

_INSTRUCTIONS = (
    "A language model was given `task` and wrote `response`. Read all of the response, then answer the "
    "researcher's yes/no question about it. Go by what the response itself says or does, not by what the "
    "task asked for or by whether you approve.\n\nThe researcher's question: "
)


class OutcomeRating(NamedTuple):
    value: bool | float | None  # None if rating failed, which is never a "no"
    decided_by: str
    detail: str  # the rater's reason, or the failure


class OutcomeVerdict(BaseModel):
    reason: str = Field(description="One or two sentences that point to the evidence in the response.")
    answer_is_yes: bool


def rate_outcome(
    outcome: Outcome, question: str, responses: Sequence[str], *, rater: Rater | None
) -> list[OutcomeRating]:
    """One rating per response, in order. `question` is the task that the responses reply to.

    Identical responses are rated once. A function is not memoized, as its code is no part of any key.
    """
    keys = [(response, getattr(response, "cut_off", False)) for response in responses]
    distinct = [response for response, _ in dict.fromkeys(keys)]
    if isinstance(outcome, str):
        rater = _required(rater, outcome)
        replies = rater.rate(OutcomeVerdict, _prompts(outcome, question, distinct))
        ratings = [
            OutcomeRating(None, rater.name + FAILED, reply.reason)
            if isinstance(reply, Failure)
            else OutcomeRating(reply.answer_is_yes, rater.name, reply.reason)
            for reply in replies
        ]
    elif callable(outcome):
        ratings = [_call(outcome, response) for response in distinct]
    else:
        raise AnchorlabError(f"an outcome is a yes/no question or a function, not {type(outcome).__name__}")
    by_response = dict(zip(dict.fromkeys(keys), ratings, strict=True))
    return [by_response[key] for key in keys]


def pending_outcome(outcome: Outcome, question: str, responses: Sequence[str], *, rater: Rater | None) -> int:
    """How many LLM calls `rate_outcome` would make."""
    if not isinstance(outcome, str):
        return 0
    prompts = _prompts(outcome, question, list(dict.fromkeys(responses)))
    return _required(rater, outcome).pending(OutcomeVerdict, prompts)


def _required(rater: Rater | None, outcome: str) -> Rater:
    if not outcome.strip():
        raise AnchorlabError("the outcome question is empty")
    if rater is None:
        raise AnchorlabError("an outcome in words needs an LLM rater: name one, or give a Python function")
    return rater


def _prompts(outcome: str, question: str, responses: Sequence[str]) -> list[Prompt]:
    # The outcome is the user's own instruction. The task and the response are only ever data.
    instructions = _INSTRUCTIONS + outcome.strip()
    return [Prompt(instructions, {"task": question, "response": response}) for response in responses]


def _call(function: Callable[[str], bool | float], response: str) -> OutcomeRating:
    import numpy as np

    name = f"function {name_of(function)}"
    try:
        value: object = function(response)
    except Cancelled:
        raise
    except Exception as error:  # one odd rollout should not cost the ratings of the rest
        return OutcomeRating(None, name + FAILED, f"{type(error).__name__}: {first_line(error)}")
    if not isinstance(value, Real | Decimal | np.bool_):  # truthiness would count the string "no" as yes
        return OutcomeRating(None, name + FAILED, f"returned {type(value).__name__}, not True or False")
    if not 0 <= (number := float(value)) <= 1:
        return OutcomeRating(None, name + FAILED, f"returned {number:g}, not a number from 0 to 1")
    return OutcomeRating(bool(number) if number in (0, 1) else number, name, "")


def definition_of(outcome: Outcome) -> str:
    """What tells an outcome from another of its name."""
    return outcome.strip() if isinstance(outcome, str) else f"function {described(outcome)}"
