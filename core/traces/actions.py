"""What an agent's turn did: its reasoning, reply and tool calls, and the action that those come to."""

import json
from collections.abc import Sequence

from .calls import CallFormat
from .conversation import Message, Tool, ToolCall
from .markers import separated
from .thinking import Markers

REPLY, MALFORMED = "(reply)", "(malformed call)"

_AND = " + "
_SHOWN = 400  # characters of a call's arguments; the rollout's text has them all


def read_turn(
    prompt: str, response: str, markers: Markers, calls: CallFormat | None, tools: Sequence[Tool] = ()
) -> Message:
    """A turn whose reasoning never closes has said and done nothing."""
    thinking = markers.thinking(prompt, response)
    reasoning = response[slice(*markers.span(prompt, response))].strip() if thinking else ""
    made: tuple[ToolCall, ...]
    if calls is None:
        content, made = markers.reply_of(response, thinking), ()
    else:
        content, made = calls.read(markers.after(response, thinking), tools)
    return Message(role="assistant", reasoning=reasoning, content=content.strip(), calls=made)


def write_turn(
    prompt: str, response: str, made: Sequence[ToolCall], markers: Markers, calls: CallFormat
) -> str:
    """A recorded turn, given in think tags and without its calls, as the subject would have written it."""
    reasoning, content = separated(response)
    if not reasoning and markers.opened_by(prompt):
        reasoning, content = content, ""
    if not reasoning:
        return calls.write(content, made).removeprefix(calls.channels.start if calls.channels else "")
    opening = "" if markers.opened_by(prompt) else markers.opening
    return opening + reasoning + markers.closed(reasoning, for_reply=False) + calls.write(content, made)


def action_of(turn: Message) -> str | None:
    """One line for each call, as `bash({"cmd": "ls"})`. None if the turn neither calls nor replies."""
    if not turn.calls:
        return REPLY if turn.content else None
    return "\n".join(map(_written, turn.calls))


def action_group(action: str, target: str | None = None) -> str:
    """The tools that it calls. Calling the target's among others counts as calling those."""
    names = {line if line in (REPLY, MALFORMED) else line.partition("({")[0] for line in action.split("\n")}
    return target if target and set(target.split(_AND)) <= names else _AND.join(sorted(names))


def _written(call: ToolCall) -> str:
    if call.malformed is not None or not call.name.isprintable():
        return MALFORMED
    arguments = json.dumps(call.arguments, ensure_ascii=False, sort_keys=True)
    return f"{call.name}({arguments[:_SHOWN]}{'…' * (len(arguments) > _SHOWN)})"
