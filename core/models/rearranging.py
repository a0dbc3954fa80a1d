"""Rewrites of a conversation's messages that keep all that was said, for templates that take less."""

from collections.abc import Iterator, Sequence
from itertools import count, groupby

from ..traces import CallFormat, Message, ToolCall


def exchanges(messages: Sequence[Message]) -> Iterator[tuple[Message, list[Message]]]:
    """Each message, with the tools' messages that follow it."""
    starts = [place for place, message in enumerate(messages) if message.role != "tool" or place == 0]
    for start, end in zip(starts, [*starts[1:], len(messages)], strict=True):
        yield messages[start], list(messages[start + 1 : end])


def paired(messages: Sequence[Message], keep_ids: bool) -> list[Message]:
    """Results in the order of their calls, which is all that most templates show of what answers what.

    A result that answers no valid call of the turn before it becomes the user's message.
    """
    ids = (f"call{number:05d}" for number in count())  # Mistral demands nine letters or digits
    arranged = []
    for message, results in exchanges(messages):
        calls, answers = [], []
        for call in message.calls:
            if call.malformed is None:
                calls.append(call if keep_ids and call.id else call.model_copy(update={"id": next(ids)}))
                if answer := _taken(results, call, message.calls):
                    answers.append(answer.model_copy(update={"call_id": calls[-1].id, "tool": call.name}))
            elif answer := _taken(results, call, message.calls):
                results.append(as_user(answer))
        broken = [call.malformed for call in message.calls if call.malformed]
        content = "\n".join(filter(None, [message.content, *broken]))
        turn = message.model_copy(update={"content": content, "calls": tuple(calls)})
        arranged += [as_user(turn), *answers, *map(as_user, results)]
    return arranged


def _taken(results: list[Message], call: ToolCall, calls: Sequence[ToolCall]) -> Message | None:
    """Removes the call's result: the one with its id, or else the first that may be its own."""
    known = {each.id for each in calls if each.id}
    exact = [each for each in results if call.id and each.call_id == call.id]
    loose = [each for each in results if each.call_id not in known and each.tool in ("", call.name)]
    found = next((each for each in (*exact, *loose) if each.role == "tool"), None)
    if found:
        results.remove(found)
    return found


def as_user(message: Message) -> Message:
    if message.role != "tool":
        return message
    return Message(role="user", content=f"<tool_response>\n{message.content}\n</tool_response>")


def one_by_one(messages: Sequence[Message]) -> list[Message]:
    """Each call in a turn of its own, followed by its result."""
    arranged = []
    for message, results in exchanges(messages):
        if not message.calls:
            arranged += [message, *results]
        for place, call in enumerate(message.calls):
            turn = Message(role="assistant") if place else message
            arranged.append(turn.model_copy(update={"calls": (call,)}))
            if results and results[0].call_id == call.id:
                arranged.append(results.pop(0))
    return arranged


def calls_as_text(message: Message, calls: CallFormat) -> Message:
    if not message.calls:
        return message
    content = calls.write(message.content, message.calls).removesuffix(calls.reply_end)
    return message.model_copy(update={"content": content, "calls": ()})


def joined(messages: Sequence[Message], roles: Sequence[str]) -> list[Message]:
    """Neighbours with one of these roles as one message. A turn that calls a tool stays the last."""
    arranged: list[Message] = []
    for role, group in groupby(messages, lambda message: message.role):
        run = list(group)
        if role in roles and not any(message.calls for message in run[:-1]):
            texts = {
                field: "\n\n".join(filter(None, (getattr(message, field) for message in run)))
                for field in ("content", "reasoning")
            }
            run = [run[-1].model_copy(update=texts)]
        arranged += run
    return arranged
