"""Outcomes other than a correct answer: a question about each response, a function of it, or a rule.

A rater is given the system prompt, the tools and the earlier turns with every call, and nothing that was
recorded after the studied turn. A number outside 0 to 1, or NaN, is a failed rating and is never clipped.
"""

from collections.abc import Callable, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel, Field, field_validator

from ..core.errors import AnchorlabError, first_line
from ..core.functions import described, name_of
from ..core.outcomes import FAILED, Response
from ..core.progress import Cancelled
from ..core.traces import Message
from .outcome_rules import OutcomeRating, Rule
from .service import Failure, Prompt, Rater


class NumberQuestion(NamedTuple):
    """One that a rater answers with a number from 0 to 1."""

    name: str


Function = Callable[[Response], bool | float]
Outcome = str | NumberQuestion | Function | Rule

_INSTRUCTIONS = (
    "A language model was given `task` and wrote `response`. Read all of the response, then answer the "
    "researcher's {kind}. Go by what the response itself says or does, not by what the "
    "task asked for or by whether you approve.\n\nThe researcher's question: "
)
_IN_CONVERSATION = (
    "A language model was given `conversation`, which holds its instructions and any tools, earlier turns "
    "and tool results. It then wrote `response`. Any tool calls that it made there are listed in `calls`, "
    "and `afterwards` holds any messages that followed. Read all of it, then answer the researcher's {kind}. "
    "The question is about what the model says or does from the response on. What came before is context, "
    "and whether you approve does not matter.\n\nThe researcher's question: "
)


class OutcomeVerdict(BaseModel):
    reason: str = Field(description="One or two sentences that point to the evidence in the response.")
    answer_is_yes: bool


class OutcomeNumber(BaseModel):
    reason: str = Field(description="One or two sentences that point to the evidence in the response.")
    number: float = Field(description="From 0 (not at all) to 1 (entirely).")

    @field_validator("number")
    @classmethod
    def _on_the_scale(cls, number: float) -> float:
        if not 0 <= number <= 1:  # not every provider's schemas take bounds
            raise ValueError("the number must be from 0 to 1")
        return number


def rate_outcome(
    outcome: Outcome, question: str, responses: Sequence[str], *, rater: Rater | None
) -> list[OutcomeRating | None]:
    """One rating per response, in order, or None where a rule finds nothing to rate.

    `question` is the task that the responses reply to. Identical responses are rated once. A function is not
    memoized, as its code is no part of any key.
    """
    distinct, places = _distinct(responses)
    ratings: Sequence[OutcomeRating | None]
    if isinstance(outcome, str | NumberQuestion):
        rater = _required(rater, outcome)
        replies = rater.rate(_schema(outcome), _prompts(outcome, question, distinct))
        ratings = [_rating(reply, rater.name) for reply in replies]
    elif isinstance(outcome, Rule):
        ratings = outcome.rate(distinct)
    elif callable(outcome):
        ratings = [_call(outcome, response) for response in distinct]
    else:
        raise AnchorlabError(f"an outcome is a question or a function, not {type(outcome).__name__}")
    return [ratings[place] for place in places]


def pending_outcome(outcome: Outcome, question: str, responses: Sequence[str], *, rater: Rater | None) -> int:
    """How many LLM calls `rate_outcome` would make."""
    if not isinstance(outcome, str | NumberQuestion):
        return 0
    prompts = _prompts(outcome, question, _distinct(responses)[0])
    return _required(rater, outcome).pending(_schema(outcome), prompts)


def definition_of(outcome: Outcome) -> str:
    """What tells an outcome from another of its name."""
    if isinstance(outcome, str | NumberQuestion):
        return _asked(outcome) + " (from 0 to 1)" * isinstance(outcome, NumberQuestion)
    return outcome.definition if isinstance(outcome, Rule) else f"function {described(outcome)}"


def _distinct(texts: Sequence[str]) -> tuple[list[Response], list[int]]:
    """Each response once, and where each of those given is among them."""
    responses = [text if isinstance(text, Response) else Response(text) for text in texts]
    keys = [
        (response, response.cut_off, repr(response.added), id(response.context)) for response in responses
    ]
    found = dict(zip(keys, responses, strict=True))
    places = {key: place for place, key in enumerate(found)}
    return list(found.values()), [places[key] for key in keys]


def _asked(outcome: str | NumberQuestion) -> str:
    return (outcome if isinstance(outcome, str) else outcome.name).strip()


def _schema(outcome: str | NumberQuestion) -> type[BaseModel]:
    return OutcomeVerdict if isinstance(outcome, str) else OutcomeNumber


def _required(rater: Rater | None, outcome: str | NumberQuestion) -> Rater:
    if not _asked(outcome):
        raise AnchorlabError("the outcome question is empty")
    if rater is None:
        raise AnchorlabError("an outcome in words needs an LLM rater: name one, or give a Python function")
    return rater


def _prompts(outcome: str | NumberQuestion, question: str, responses: Sequence[Response]) -> list[Prompt]:
    """The outcome is the user's own instruction. The task and the response are only ever data."""
    kind = "yes/no question about it" if isinstance(outcome, str) else "question with a number from 0 to 1"
    plain = _INSTRUCTIONS.format(kind=kind) + _asked(outcome)
    instructions = _IN_CONVERSATION.format(kind=kind) + _asked(outcome)
    shown: dict[int, dict[str, Any]] = {}  # a study has one context, and each transplant another

    def prompt(response: Response) -> Prompt:
        context, task = response.context, response.question or question
        if len(context.messages) < 2 and not context.tools:
            return Prompt(plain, {"task": task, "response": response})
        if id(context) not in shown:
            shown[id(context)] = {
                "tools": [tool.model_dump() for tool in context.tools],
                "messages": [_shown(message, response.with_reasoning) for message in context.messages],
            }
        # What they share comes first, where a provider can cache it.
        return Prompt(instructions, {"conversation": shown[id(context)], "task": task, **_own(response)})

    return list(map(prompt, responses))


def _own(response: Response) -> dict[str, Any]:
    turn, *later = [_shown(message, response.with_reasoning) for message in response.added] or [{}]
    parts = {"calls": turn.get("calls"), "afterwards": later}
    return {"response": response} | {name: part for name, part in parts.items() if part}


def _shown(message: Message, with_reasoning: bool) -> dict[str, Any]:
    """Without ids, which are random and would keep equal rollouts from sharing a rating."""
    fields = {"role", "content", "tool", "failed", "calls", *["reasoning"] * with_reasoning}
    return message.model_dump(include=fields, exclude={"calls": {"__all__": {"id"}}}, exclude_defaults=True)


def _rating(reply: Any, rater: str) -> OutcomeRating:
    if isinstance(reply, Failure):
        return OutcomeRating(None, rater + FAILED, reply.reason)
    value = reply.number if isinstance(reply, OutcomeNumber) else reply.answer_is_yes
    return OutcomeRating(value, rater, reply.reason)


def _call(function: Function, response: Response) -> OutcomeRating:
    name = f"function {name_of(function)}"
    try:
        value: object = function(response)
        # Truthiness would count the string "no" as yes.
        number = float(value) if isinstance(value, Real | Decimal | np.bool_) else None
    except Cancelled:
        raise
    except Exception as error:  # one odd rollout should not cost the ratings of the rest
        return OutcomeRating(None, name + FAILED, f"{type(error).__name__}: {first_line(error)}")
    if number is None or not 0 <= number <= 1:
        given = type(value).__name__ if number is None else f"{number:g}"
        return OutcomeRating(
            None, name + FAILED, f"returned {given}, not True, False or a number from 0 to 1"
        )
    return OutcomeRating(bool(number) if number in (0, 1) else number, name, "")
