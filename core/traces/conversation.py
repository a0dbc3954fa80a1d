"""A conversation in one form, whoever recorded it: instructions, turns, tools, calls and their results."""

from numbers import Integral
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, JsonValue

from ..errors import AnchorlabError, count_of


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
    unusable: tuple[str, ...] = ()  # what it held that no subject can be given, such as an image
    tools: tuple[Tool, ...] | None = None  # those on offer at this turn, where not the conversation's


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
    unread: tuple[str, ...] = ()  # what its record held besides, by name

    @classmethod
    def asking(cls, message: str, system: str | None) -> Self:
        asked = Message(role="user", content=message)
        return cls(messages=(Message(role="system", content=system), asked) if system else (asked,))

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
        place = self._place(turn)
        offered = self.messages[place].tools
        tools = self.tools if offered is None else offered
        return self.model_copy(update={"messages": self.messages[:place], "tools": tools})

    def then(self, *messages: Message) -> Self:
        return self.model_copy(update={"messages": (*self.messages, *messages)})

    def check_usable(self, turn: int | None = None) -> None:
        """Refuses what no subject can be given, up to the end of a turn or else anywhere."""
        end = len(self.messages) if turn is None else self._place(turn) + 1
        for place, message in enumerate(self.messages[:end]):
            if message.unusable:
                earlier = sum(each < place for each in self.turns)
                remedy = f"study a turn before {earlier}, or take it out" if earlier else "take it out"
                raise AnchorlabError(
                    f"{self.described(place)} holds something other than text that a model can be given "
                    f"({message.unusable[0][:80]!r}); {remedy}"
                )

    def described(self, place: int) -> str:
        """By the turns around it, since providers divide one conversation into messages differently."""
        message, earlier = self.messages[place], sum(each < place for each in self.turns)
        if message.role == "assistant":
            return f"turn {earlier}"
        what = f"the result of {message.tool[:40]!r}" if message.tool else f"the {message.role} message"
        return f"{what} after turn {earlier - 1}" if earlier else f"{what} before turn 0"

    def _place(self, turn: int) -> int:
        turns = self.turns
        if not (isinstance(turn, Integral) and 0 <= turn < len(turns)):
            held = count_of(len(turns), "assistant turn")
            raise AnchorlabError(f"there is no turn {turn}: the conversation has {held}, counted from 0")
        return turns[turn]
