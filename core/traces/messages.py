"""The turns that a record holds, made into a conversation in which each result knows its call.

Opening system and developer messages become one, and later ones stay in their places. A call whose arguments
are neither an object nor JSON text is kept as written, and marked as malformed.
"""

import json
import re
from itertools import count
from typing import Any, TypeVar

from pydantic import BaseModel

from .conversation import Conversation, Message, ToolCall
from .envelopes import Envelope
from .markers import separated
from .reasoning import response_of
from .tools import tagged_calls
from .turns import Turn

Record = TypeVar("Record", bound=BaseModel)

_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")
_TAGGED_RESULT = re.compile(r"<tool_response>(.*?)(?:</tool_response>|\Z)", re.DOTALL)


def whole_turns(pieces: list[Turn]) -> list[Turn]:
    """With the pieces of one response joined, and the opening instructions as one message."""
    turns: list[Turn] = []
    instructions: set[str] = set()
    answered = False
    for piece in pieces:
        if piece.role == "system":
            if piece.text in instructions and (piece.standing or not answered):
                continue  # a reply repeats its request's
            instructions.add(piece.text)
        if turns and _continues(turns, piece):
            _join(turns[-1], piece)
        elif piece.standing and len(instructions) == 1:
            turns.insert(0, piece)
        else:
            turns.append(piece)
        answered |= piece.role == "assistant"
    return turns


def _continues(turns: list[Turn], piece: Turn) -> bool:
    earlier = turns[-1]
    if earlier.role != piece.role or piece.role == "tool":
        return False
    if piece.role == "system":
        return len(turns) == 1
    return earlier.goes_on or piece.joins or (piece.role == "assistant" and earlier.id == piece.id != "")


def _join(turn: Turn, piece: Turn) -> None:
    turn.parts += piece.parts
    turn.goes_on, turn.id, turn.model = piece.goes_on, piece.id, piece.model or turn.model
    turn.truncated |= piece.truncated
    turn.reasoned |= piece.reasoned


def conversation_of(turns: list[Turn], envelope: Envelope) -> Conversation:
    unread = list(envelope.unread)
    uses_tools = bool(envelope.tools) or any(turn.role == "tool" for turn in turns)
    messages: list[Message] = []
    tagged = False
    for turn in turns:
        unread += [part.text for part in turn.held("unread")]
        fields = _fields(turn, envelope.model, unread)
        if turn.role == "assistant":
            tagged = uses_tools and not fields["calls"] and "<tool_call>" in fields["content"]
            if tagged:
                fields["content"], fields["calls"] = tagged_calls(fields["content"])
        if tagged and turn.role == "tool" and (results := _TAGGED_RESULT.findall(fields["content"])):
            messages += [Message(**fields | {"content": result.strip()}) for result in results]
        else:
            messages.append(Message(**fields))
    whole = [_storable(message) for message in _linked(messages)]
    conversation = Conversation(messages=(), tools=envelope.tools, unread=tuple(dict.fromkeys(unread)))
    return _mended(conversation).then(*whole)


def _fields(turn: Turn, model: str, unread: list[str]) -> dict[str, Any]:
    # A tool's output is kept to the character, since a replay is compared with it.
    texts = [part.text for part in turn.held("text")]
    content = "\n".join(texts) if turn.role == "tool" or len(texts) == 1 else turn.text
    fields = {
        "role": turn.role,
        "content": content,
        "unusable": [part.text for part in turn.held("unusable")],
    }
    if turn.role != "assistant":
        if any(part.kind in ("reasoning", "summary", "redacted") for part in turn.parts):
            unread.append(f"reasoning in the {turn.role} message")
        if turn.calls:
            fields["unusable"] = ["a tool call, which only the assistant can make"]
        return fields | {"call_id": turn.id * (turn.role == "tool"), "tool": turn.tool, "failed": turn.failed}
    response = response_of(turn, model)
    unread += response.unused
    reasoning, said = separated(response.text)
    return fields | {
        "content": content if said == turn.text else said,
        "reasoning": reasoning,
        "calls": turn.calls,
        "sealed": [part.value for part in turn.held("sealed")],
        "caveats": response.caveats,
        "truncated": turn.truncated,
        "tools": turn.tools,
    }


def _linked(messages: list[Message]) -> list[Message]:
    """Every call gets an id, and every result its call's id and name."""
    # Nine letters and digits, which is what the strictest templates demand.
    new_ids = (f"call{number:05d}" for number in count())
    linked: list[Message] = []
    known: dict[str, ToolCall] = {}
    waiting: list[ToolCall] = []
    has_ids = answered = False
    for message in messages:
        if message.role == "assistant":
            has_ids, answered = any(call.id for call in message.calls), True
            waiting = [call.model_copy(update={"id": call.id or next(new_ids)}) for call in message.calls]
            known |= {call.id: call for call in waiting}
            message = message.model_copy(update={"calls": tuple(waiting)})
        elif message.role == "tool":
            call = _answered(message, waiting, has_ids) or known.get(message.call_id)
            if call:
                message = message.model_copy(update={"call_id": call.id, "tool": call.name})
            elif message.call_id or not answered:  # without an id, it may answer a call in plain words
                message = _with_unusable(message, "a result that answers no call")
        linked.append(message)
    return linked


def _answered(result: Message, waiting: list[ToolCall], has_ids: bool) -> ToolCall | None:
    """Takes the result's call out of those that wait: by its id, or else by its name and their order."""
    for place, call in enumerate(waiting):
        if call.id == result.call_id if has_ids and result.call_id else result.tool in ("", call.name):
            return waiting.pop(place)
    return None


def _storable(message: Message) -> Message:
    mended = _mended(message)
    return message if mended is message else _with_unusable(mended, "half of a Unicode character")


def _mended(record: Record) -> Record:
    """Text that was cut inside a character cannot be written as UTF-8."""
    text, broken = _HALF_A_CHARACTER.subn("\ufffd", json.dumps(record.model_dump(), ensure_ascii=False))
    return record.model_validate(json.loads(text)) if broken else record


def _with_unusable(message: Message, name: str) -> Message:
    return message.model_copy(update={"unusable": (*message.unusable, name)})
