"""Our messages as inspect_ai's, and back."""

from collections.abc import Sequence

from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    Content,
    ContentReasoning,
    ContentText,
    ModelOutput,
    ModelUsage,
)
from inspect_ai.tool import ToolCall, ToolInfo

from ..traces import Message, Tool, action_of, read_conversation

_TOKEN_CHARS = 4


def read_messages(messages: Sequence[ChatMessage]) -> list[Message]:
    """One for one, so that a stretch from the middle of a conversation reads as it would in the whole."""
    return [_read(message) for message in messages]


def _read(message: ChatMessage) -> Message:
    fields = message.model_dump(
        include={"role", "content", "tool_calls", "tool_call_id", "function", "error"}
    )
    read = read_conversation([fields]).messages
    if not read:
        return Message(role=message.role)
    if message.role != "tool":
        return read[0]
    # Read alone, a result answers no call, which is no fault of its own.
    parts = [] if isinstance(message.content, str) else message.content
    return read[0].model_copy(update={"unusable": tuple(part.type for part in parts if part.type != "text")})


def read_tools(tools: Sequence[ToolInfo]) -> tuple[Tool, ...]:
    return tuple(
        Tool(
            name=tool.name,
            description=tool.description,
            parameters=tool.parameters.model_dump(mode="json", exclude_none=True),
        )
        for tool in tools
    )


def as_output(turn: Message, usage: ModelUsage, results: Sequence[Message] = ()) -> ModelOutput:
    """`results` are those that the record holds. They have the words in which a bad call was refused."""
    refusals = {result.call_id: result.content.removeprefix("Error: ") for result in results}
    calls = [
        ToolCall(id=call.id, function=call.name, arguments=dict(call.arguments))
        if call.malformed is None
        else ToolCall(
            id=call.id,
            function=call.name or "unknown",
            arguments={},
            parse_error=refusals.get(call.id) or f"This is not a valid tool call:\n\n{call.malformed}",
        )
        for call in turn.calls
    ]
    parts: list[Content] = [ContentReasoning.model_validate(block) for block in turn.sealed]
    if turn.reasoning and not any(_readable(part) for part in parts):
        parts.append(ContentReasoning(reasoning=turn.reasoning))
    content = [*parts, *[ContentText(text=turn.content)] * bool(turn.content)] if parts else turn.content
    # Tools may change their arguments, and every episode replays the same turn.
    message = ChatMessageAssistant(content=content, tool_calls=calls or None, source="generate")
    output = ModelOutput.from_message(message.model_copy(deep=True), "tool_calls" if calls else "stop")
    output.usage = usage
    return output


def _readable(part: Content) -> str | None:
    assert isinstance(part, ContentReasoning)
    return part.summary or (None if part.redacted else part.reasoning)


def usage_of(read: int, written: int) -> ModelUsage:
    return ModelUsage(input_tokens=read, output_tokens=written, total_tokens=read + written)


def rough_tokens(*messages: Message) -> int:
    """Where no tokenizer is at hand."""
    texts = (each.content + each.reasoning + "".join(map(repr, each.calls)) for each in messages)
    return sum(len(text) // _TOKEN_CHARS + 1 for text in texts)


def turn_text(turn: Message) -> str:
    """What stands for a turn where a sentence would: what it said, and its calls."""
    said = [turn.content.strip(), action_of(turn) if turn.calls else ""]
    return "\n".join(filter(None, said)) or "(nothing)"
