"""A conversation's turns, or a log's samples, as rows to choose from."""

from typing import Any

from .conversation import Conversation, Message, ToolCall
from .samples import Entry, flat_scores
from .sentences import sentence_spans
from .tools import as_json

TURN_COLUMNS = ["turn", "responds_to", "sentences", "action", "result", "note"]
_SHOWN = 100


def turn_rows(conversation: Conversation) -> list[dict[str, Any]]:
    messages, places = conversation.messages, conversation.turns
    rows = []
    for number, place in enumerate(places):
        turn = messages[place]
        given = messages[places[number - 1] + 1 if number else 0 : place]
        following = messages[place + 1 : places[number + 1] if number + 1 < len(places) else None]
        results = [_result(message) for message in following if message.role == "tool"]
        unusable = [name for message in (*given, turn) for name in message.unusable]
        notes = [
            *turn.caveats,
            *["cut off"] * turn.truncated,
            *(f"cannot be given: {name}" for name in unusable),
        ]
        rows.append(
            {
                "turn": number,
                "responds_to": _start(_asked(given)),
                # A model that marks no reasoning does it in its text.
                "sentences": len(sentence_spans(turn.reasoning or turn.content.strip(), None)),
                "action": _start("; ".join(map(_call, turn.calls)) or f"reply: {turn.content}"),
                "result": _start(" | ".join(results)),
                "note": _start("; ".join(dict.fromkeys(notes))),
            }
        )
    return rows


def sample_rows(entries: list[Entry]) -> list[dict[str, Any]]:
    return [
        {
            "sample": entry.label,
            "messages": entry.messages,
            "scores": ", ".join(f"{name}={value}" for name, value in flat_scores(entry.scores).items())
            or None,
            "input": _start(entry.input),
            "error": _start(entry.error or ""),
        }
        for entry in entries
    ]


def _asked(given: tuple[Message, ...]) -> str:
    tools = dict.fromkeys(message.tool or "a tool" for message in given if message.role == "tool")
    spoken = [message for message in given if message.role == "user"] or given[-1:] * (not tools)
    said = [f"{message.role}: {message.content}" for message in spoken[-1:]]
    return "; ".join([f"result of {', '.join(tools)}"] * bool(tools) + said)


def _call(call: ToolCall) -> str:
    if call.malformed is not None:
        return f"malformed {call.name or 'call'}: {call.malformed}"
    return f"{call.name}({', '.join(f'{name}={as_json(value)}' for name, value in call.arguments.items())})"


def _result(message: Message) -> str:
    return "error: " * message.failed + (message.content.strip() or "(no text)")


def _start(text: str) -> str | None:
    text = " ".join(text.split()).encode(errors="replace").decode()
    return (text if len(text) <= _SHOWN else text[: _SHOWN - 1] + "…") or None
