"""A conversation in one form, whoever recorded it: instructions, turns, tools, calls and their results."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, JsonValue

from ..errors import AnchorlabError


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Tool(_Record):
    name: str
    description: str = ""
    parameters: dict[str, JsonValue] = {}  # a JSON schema


class ToolCall(_Record):
    name: str
    arguments: dict[str, JsonValue] = {}
    id: str = ""
    malformed: str | None = None  # what the model wrote, where that is no valid call


class Message(_Record):
    role: Literal["system", "user", "assistant", "tool"]
    content: str = ""
    reasoning: str = ""  # without markers
    calls: tuple[ToolCall, ...] = ()
    # Signed or hidden reasoning, which only its provider can read: the fields of inspect_ai's
    # ContentReasoning (reasoning, summary, signature, redacted), one dict for each block.
    sealed: tuple[dict[str, JsonValue], ...] = ()
    caveats: tuple[str, ...] = ()  # how `reasoning` differs from what the model thought
    truncated: bool = False
    call_id: str = ""  # of a tool's message: the call that it answers
    tool: str = ""
    failed: bool = False  # the tool's message reports an error


class Sample(_Record):
    """Where a conversation stands in an inspect_ai log. Its task is a name to show, never one to load."""

    id: int | str
    epoch: int = 1
    task: str = ""
    scores: dict[str, JsonValue] = {}


class Conversation(_Record):
    messages: tuple[Message, ...]
    tools: tuple[Tool, ...] = ()
    sample: Sample | None = None

    @property
    def turns(self) -> list[int]:
        """Where each assistant turn is among the messages."""
        return [place for place, message in enumerate(self.messages) if message.role == "assistant"]

    def turn(self, number: int) -> Message:
        return self.messages[self._place(number)]

    def before(self, turn: int | None) -> Self:
        """What the model had been given at that turn. None stands for a turn that is still to come."""
        if turn is None:
            return self
        return self.model_copy(update={"messages": self.messages[: self._place(turn)]})

    def then(self, *messages: Message) -> Self:
        return self.model_copy(update={"messages": (*self.messages, *messages)})

    def _place(self, turn: int) -> int:
        if not 0 <= turn < len(turns := self.turns):
            raise AnchorlabError(
                f"there is no turn {turn}: the conversation has {len(turns)} assistant turns, counted from 0"
            )
        return turns[turn]
