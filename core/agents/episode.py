"""One episode: the recorded turns are replayed and checked against the record, and then the subject acts.

The replay compares tools' results to the character, but for space at their ends, and prompts word by word.
Replayed turns count towards a token limit at four characters a token. A time limit also counts the wait for a
local model's batch.
"""

from collections.abc import Sequence
from os.path import commonprefix
from typing import NamedTuple, NoReturn, Protocol

from inspect_ai.log import EvalSample
from inspect_ai.model import ChatMessage, ModelOutput
from pydantic import BaseModel, JsonValue

from ..errors import first_line
from ..outcomes import Status
from ..traces import Conversation, Message, Tool
from .messages import as_output, read_messages, read_tools, rough_tokens, usage_of
from .stand_in import Call


class Start(NamedTuple):
    """Where an episode leaves the record."""

    table: str
    cut: int
    number: int  # the rollout's index
    replayed: int  # how many of the recorded turns come first
    opening: Message | None = None  # the turn after those, if it has been drawn already

    @property
    def place(self) -> tuple[str, int, int]:
        return self.table, self.cut, self.number


class Result(BaseModel):
    status: Status
    detail: str | None = None
    scores: dict[str, JsonValue] = {}
    messages: tuple[Message, ...] = ()  # from its first own turn on
    tools: tuple[Tool, ...] = ()  # those on offer, if there was no record to say
    written: int = 0  # tokens
    tokens: int = 0  # read and written


class Asked(NamedTuple):
    call: Call
    known: dict[str, Message]  # turns that we made, by the id of inspect_ai's message
    stream: str  # with `number`, it decides the random numbers, which no two episodes may share
    number: int


class Acted(NamedTuple):
    output: ModelOutput
    message: Message


class Failed(Exception):
    """This episode cannot go on, and the others can."""

    def __init__(self, status: Status, detail: str) -> None:
        super().__init__(detail)
        self.status = status


class Acting(Protocol):
    async def __call__(self, asked: Asked) -> Acted: ...


class Record:
    """A conversation, arranged for replaying it many times."""

    def __init__(self, conversation: Conversation) -> None:
        self.conversation, self.places = conversation, conversation.turns
        self.sizes = [0]
        for message in conversation.messages:
            self.sizes.append(self.sizes[-1] + rough_tokens(message))

    @property
    def context(self) -> Conversation:
        """As much of it as a model can be asked to go on from."""
        held = self.conversation
        ends_with_turn = self.places[-1:] == [len(held.messages) - 1]
        return held.before(len(self.places) - 1) if ends_with_turn else held

    def between(self, turn: int) -> Sequence[Message]:
        """What the model was told before that turn, and after the one before it."""
        first = self.places[turn - 1] + 1 if turn else 0
        return self.conversation.messages[first : self.places[turn] if turn < len(self.places) else None]


class Episode:
    def __init__(self, record: Record, start: Start, act: Acting) -> None:
        self._record, self._start, self._act = record, start, act
        self._turn = self._calls = self._written = self._tokens = 0
        self._question: str | None = None
        self._own: list[Message] = []
        self._known: dict[str, Message] = {}
        self._failure: Failed | None = None
        self.offered: tuple[Tool, ...] | None = None  # at its first own turn

    async def answer(self, call: Call, scoring: bool) -> ModelOutput:
        if self._failure:  # a solver or a tool has caught it
            raise self._failure
        question = next((message.text for message in call.messages if message.role == "user"), "")
        try:
            if scoring or self._question not in (None, question):  # a grader's call, or a tool's
                return (await self._live(call)).output
            if self._question is None:
                self._question = question
                self._begin(read_messages(call.messages))
            else:
                self._told(_since_last_turn(call.messages))
            return await self._next(call)
        except Failed as failure:
            self._failure = failure
            raise

    def result(self, sample: EvalSample) -> Result:
        try:
            status, detail = self._ending(sample)
        except Failed as failure:
            status, detail = failure.status, str(failure)
            if sample.limit and status == "differs":
                detail += f", at the task's {sample.limit.type} limit"
        scores = {name: score.value for name, score in (sample.scores or {}).items()}
        return Result.model_validate(
            {
                "status": status,
                "detail": detail,
                "scores": scores if status in ("scored", "limit") else {},
                "messages": self._own,
                "tools": () if self._record.conversation.messages else self.offered or (),
                "written": self._written,
                "tokens": self._tokens,
            }
        )

    def _ending(self, sample: EvalSample) -> tuple[Status, str | None]:
        if self._failure:
            raise self._failure
        if sample.error:
            return "error", first_line(Exception(sample.error.message))[:300]
        if self._question is None:
            return "error", "the task never asked the subject for a turn; it may name a model of its own"
        if self._turn < self._start.replayed + bool(self._start.opening):
            _differ(f"the task ended before turn {self._turn}")
        last = next((each for each in reversed(sample.messages) if each.role == "assistant"), None)
        # inspect_ai's react agent rewrites its last turn, and takes out the result of submitting.
        if last is not None and last.id == next(reversed(self._known), None):
            self._told(_since_last_turn(sample.messages), ended=True)
        return ("limit", f"the task's {sample.limit.type} limit") if sample.limit else ("scored", None)

    def _begin(self, given: list[Message]) -> None:
        """The task's input may hold turns of its own, as examples. Nobody can draw those again."""
        record, self._turn = self._record, sum(message.role == "assistant" for message in given)
        if not record.conversation.messages:
            self._own += given
            return
        if self._start.opening and self._turn > self._start.replayed:
            _differ(f"turn {self._start.replayed} is part of the task's input, and not the model's")
        end = record.places[self._turn] if self._turn < len(record.places) else None
        _compare(record.conversation.messages[:end], given, "before the model's first turn")

    def _told(self, messages: list[ChatMessage], ended: bool = False) -> None:
        told, turn = read_messages(messages), self._turn
        if self._own:
            self._own += told
            return
        recorded = self._record.between(turn)
        if ended:
            recorded = recorded[: len(told)] if turn == len(self._record.places) else recorded
        if turn == len(self._record.places) and not self._start.opening:  # the record may stop short
            told, self._own = told[: len(recorded)], told[len(recorded) :]
        _compare(recorded, told, f"after turn {turn - 1}")

    async def _next(self, call: Call) -> ModelOutput:
        record, start, turn = self._record, self._start, self._turn
        self._turn += 1
        if turn < start.replayed:
            message, place = record.conversation.messages[record.places[turn]], record.places[turn]
            # They count towards the task's token limit, or late cuts would be allowed more than early ones.
            usage = usage_of(record.sizes[place], rough_tokens(message))
            output = as_output(message, usage, record.between(turn + 1))
        else:
            self.offered = self.offered or read_tools(call.tools)
            if start.opening and turn == start.replayed:
                message = with_ids(start.opening, f"{turn:03d}")
                output = as_output(message, usage_of(record.sizes[-1], rough_tokens(message)))
            else:
                output, message = await self._live(call)
            self._own.append(message)
            if message.truncated:
                raise Failed("cut off", "a turn reached max-tokens")
        self._known[output.message.id or ""] = message
        return output

    async def _live(self, call: Call) -> Acted:
        table, cut, number = self._start.place
        self._calls += 1
        acted = await self._act(Asked(call, self._known, f"{table} {cut} {self._calls}", number))
        if usage := acted.output.usage:
            self._written += usage.output_tokens
            self._tokens += usage.total_tokens
        return acted


def with_ids(turn: Message, place: str) -> Message:
    """Nine letters and digits, as the strictest templates demand, and alike in episodes that are alike."""
    calls = [call.model_copy(update={"id": f"live{place}{n:02d}"}) for n, call in enumerate(turn.calls)]
    return turn.model_copy(update={"calls": tuple(calls)})


def _since_last_turn(messages: list[ChatMessage]) -> list[ChatMessage]:
    places = (place for place in reversed(range(len(messages))) if messages[place].role == "assistant")
    return messages[next(places, -1) + 1 :]


def _compare(recorded: Sequence[Message], replayed: Sequence[Message], where: str) -> None:
    sides = [_comparable(messages) for messages in (recorded, replayed)]
    if (roles := [[message.role for message in side] for side in sides])[0] != roles[1]:
        old, new = (", ".join(each) or "none" for each in roles)
        _differ(f"{where}, the task's messages are ({new}) and the record's ({old})")
    for held, told in zip(*sides, strict=True):
        old, new = (_shown(message, held.failed or told.failed) for message in (held, told))
        if old != new:
            what = f"the result of {told.tool}" if told.role == "tool" else f"the {told.role} message"
            at = max(len(commonprefix([old, new])) - 20, 0)  # noqa: RUF071  these are no paths
            _differ(f"{where}, {what} has {new[at : at + 70]!r} where the record has {old[at : at + 70]!r}")


def _comparable(messages: Sequence[Message]) -> list[Message]:
    """A record joins its opening instructions, and may list the results of one turn's calls in any order."""
    results = iter(sorted((each for each in messages if each.role == "tool"), key=lambda each: each.call_id))
    joined: list[Message] = []
    for message in messages:
        if message.role in ("system", "user") and joined and joined[-1].role == message.role:
            joined[-1] = message.model_copy(update={"content": f"{joined[-1].content}\n{message.content}"})
        else:
            joined.append(next(results) if message.role == "tool" else message)
    return joined


def _shown(message: Message, failed: bool) -> str:
    if message.role != "tool":
        return " ".join(message.content.split())
    # OpenAI's messages have no field for an error, so inspect_ai writes this before it.
    return (message.content.removeprefix("Error: ") if failed else message.content).strip()


def _differ(detail: str) -> NoReturn:
    raise Failed("differs", detail)
