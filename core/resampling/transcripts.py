"""What a job studies when its question or its trace is made of messages."""

from collections.abc import Mapping
from typing import Any

from ..errors import AnchorlabError, warn
from ..problems import PLACEHOLDER, question_and_template
from ..traces import MALFORMED, REPLY, Conversation, Message, caveat_notices, read_chat, read_context

Fields = dict[str, Any]  # of a job

_NO_QUESTION = "(no message from the user)"


def unpacked(given: Mapping[str, Any]) -> tuple[Fields, list[str]]:
    """The job's fields as the messages have them, and what the user is to be told of those."""
    question, trace, turn = given.get("question"), given.get("trace"), given.get("turn")
    if trace is None and turn is not None:
        raise AnchorlabError("a turn is chosen from a trace of several, and no trace is given")
    context = None if question is None or isinstance(question, str) else read_context(question)
    found: Fields = {"turn": None}
    unread = list(context.unread) if context else []
    if trace is not None:
        chat = read_chat(trace, turn)
        found |= {"trace": chat.response, "trace_caveats": chat.caveats, "trace_truncated": chat.truncated}
        unread += chat.unread
        if context and (chat.user or chat.conversation):
            raise AnchorlabError("the trace brings its own conversation, so give no messages as the question")
        if chat.conversation:
            context, found["turn"] = chat.conversation, chat.turn
            question_and_template(chat.user, question, given.get("template"))  # refuses another question
        elif not context:
            question, template = question_and_template(chat.user, question, given.get("template"))
            found |= {"question": question, "template": template}
            found["system"] = chat.system_prompt(given.get("system"))
    if context:
        found |= _in_conversation(context, found["turn"], given)
    named = "; ".join(name[:60] for name in unread[:12]) + "; …" * (len(unread) > 12)
    left_out = [f"Left out of the trace: {named}."] * bool(unread)
    return found, caveat_notices(found.get("trace_caveats", ())) + left_out


def _in_conversation(conversation: Conversation, turn: int | None, given: Mapping[str, Any]) -> Fields:
    if given.get("template") is not None and turn is None:
        raise AnchorlabError("messages are given to the model as they are, so they take no template")
    context, system = conversation.before(turn), given.get("system")
    held = _first(context, "system")
    if system is not None and held is None:
        messages = (Message(role="system", content=system), *conversation.messages)
        conversation = conversation.model_copy(update={"messages": messages})
    elif system is not None and system.strip() != held:
        raise AnchorlabError(
            "the conversation has a system message that differs from the system prompt given"
        )
    found = {"conversation": conversation, "system": held or system, "template": PLACEHOLDER}
    found["question"] = _first(context, "user") or _NO_QUESTION
    return found if given.get("open_ended") else found | _success(conversation, turn, given.get("reference"))


def _success(conversation: Conversation, turn: int | None, answer: str | None) -> Fields:
    """Where tools are in play the outcome is the action, unless the answer given is to a plain reply."""
    calls = turn is not None and bool(conversation.turn(turn).calls)
    offered = [tool.name for tool in conversation.before(turn).tools]
    called = [call.name for message in conversation.messages for call in message.calls if call.name]
    if not (tools := list(dict.fromkeys(offered + called))):
        return {}
    if calls and not offered:
        warn("The trace holds no tool definitions, so the model is not told which tools it has.")
    names = {name.casefold(): name for name in tools} | {
        name.strip("()"): name for name in (REPLY, MALFORMED)
    }
    if answer is None or answer in tools:
        return {"actions": True}
    if name := names.get(answer.strip("()").casefold()):
        return {"actions": True, "reference": name}
    if calls:
        raise AnchorlabError(
            f"turn {turn} calls a tool, so its answer is the action that counts as success: "
            f"reply, or one of {', '.join(tools)[:200]}; not {answer[:40]!r}"
        )
    return {}


def _first(conversation: Conversation, role: str) -> str | None:
    texts = (message.content.strip() for message in conversation.messages if message.role == role)
    return next(filter(None, texts), None)
