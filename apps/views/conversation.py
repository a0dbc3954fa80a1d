"""What surrounds the sentences in the transcript: the conversation by turn, with its calls and results."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ...core.study import Manifest
from ...core.traces import Conversation, Message, action_of
from .markup import Html, tag

_MOST_CHARS = 6000  # of a message
_SUMMARY = 160


class Around(NamedTuple):
    """Markup for before the first sentence, for after the last, and for each that is a whole turn."""

    before: str
    after: str
    each: list[dict[str, str]]


def around(manifest: Manifest) -> Around:
    trace, conversation = manifest.trace, manifest.conversation
    none: list[dict[str, str]] = [{}] * len(trace.sentences)
    if conversation and manifest.settings.chat:
        places = conversation.turns
        each = [
            {
                "below": _joined(
                    [*_reasoning(conversation.messages[place]), *_messages(conversation, place + 1, end)]
                )
            }
            for place, end in zip(places, [*places[1:], None], strict=True)
        ]
        return Around(_joined([*_tools(conversation), *_messages(conversation, 0, places[0])]), "", each)
    ending = list(_ending(manifest))
    if not conversation:
        return Around("", _joined(ending), none)
    turn = len(conversation.turns) if manifest.turn is None else manifest.turn
    place = [*conversation.turns, len(conversation.messages)][turn]
    opening = tag("p", f"Turn {turn}, which is studied", class_="al-turn")
    before = [*_tools(conversation.before(manifest.turn)), *_messages(conversation, 0, place), opening]
    return Around(_joined(before), _joined([*ending, *_messages(conversation, place + 1, None)]), none)


def shortened(text: str, most: int) -> str:
    if len(text) <= most:
        return text
    return f"{text[: most // 2]}\n\n[{len(text) - most:,} characters left out]\n\n{text[-(most // 2) :]}"


def _ending(manifest: Manifest) -> Iterator[Html]:
    """What the trace came to after its reasoning."""
    trace, context = manifest.trace, manifest.context
    message = trace.message(trace.response, context.tools if context else ())
    if trace.thinking and message.content:
        yield _folded("replies", message.content, "assistant")
    yield from _calls(message)
    if trace.truncated:
        yield tag("p", "Cut off by the token limit", class_="al-turn")


def _tools(conversation: Conversation) -> Iterator[Html]:
    if tools := conversation.tools:
        listed = "\n".join(f"{tool.name}: {tool.description}" for tool in tools)
        yield _folded("tools", listed, "system", ", ".join(tool.name for tool in tools))


def _messages(conversation: Conversation, start: int, end: int | None) -> Iterator[Html]:
    turns = {place: number for number, place in enumerate(conversation.turns)}
    for place, message in list(enumerate(conversation.messages))[start:end]:
        if message.role == "assistant":
            yield tag("p", f"Turn {turns[place]}", class_="al-turn")
            yield from _reasoning(message)
            yield from [_folded("replies", message.content, "assistant")] * bool(message.content.strip())
            yield from _calls(message)
        elif message.role == "tool":
            label = f"{message.tool or 'the tool'} {'fails' if message.failed else 'returns'}"
            yield _folded(label, message.content, "tool")
        else:
            yield _folded(message.role, message.content, message.role)


def _reasoning(message: Message) -> Iterator[Html]:
    if message.reasoning.strip():
        yield _folded("reasons", message.reasoning, "assistant")


def _calls(message: Message) -> Iterator[Html]:
    for call in message.calls:
        arguments = "\n".join(f"{name}: {value}" for name, value in call.arguments.items())
        line = action_of(Message(role="assistant", calls=(call,)))
        yield _folded("calls", call.malformed or f"{call.name}\n{arguments}", "call", line)


def _folded(label: str, text: str, role: str, line: str | None = None) -> Html:
    """One line, which opens to the whole."""
    text = text.strip() or "(no text)"
    summary = tag("summary", tag("b", label), " ", " ".join((line or text)[:_SUMMARY].split()))
    whole = tag("div", shortened(text, _MOST_CHARS), class_="al-output")
    return tag("details", summary, whole, class_="al-message", data_role=role)


def _joined(parts: Iterable[Html]) -> str:
    return "".join(parts)
