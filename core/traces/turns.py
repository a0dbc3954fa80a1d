"""One provider's message as the turns that it holds: Anthropic's puts tools' results in a user's."""

import re
from dataclasses import dataclass
from typing import Any

from ..errors import AnchorlabError
from .conversation import Tool, ToolCall
from .fields import Fields, fields_of, first_of
from .markers import harmony_messages, separated
from .parts import CONTENT, Kind, Part, content_parts, joined, message_parts, result_parts
from .tools import addressed_call, written_calls

ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "model", "ai", "bot"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation", "ipython", "toolresponse", "toolresult"), "tool"),
    "functionresponse": "tool",
}
_CALLERS = ("functioncall", "toolcall")  # ShareGPT gives a call a role of its own
_RECIPIENT = re.compile(r" to=([\w.-]+)")
_RECIPIENT_FIRST = re.compile(r"( to=[\w.-]+)(<\|channel\|>\w+)")


@dataclass
class Turn:
    role: str
    parts: list[Part]
    goes_on: bool = False  # the next message is more of the same response
    joins: bool = False  # it is more of the response before it, if there is one
    opens: bool = False  # it is the first of a request, a row or a reply
    standing: bool = False  # instructions beside the messages, which every request and reply repeats
    id: str = ""  # of a tool's result, that of its call
    tool: str = ""
    failed: bool = False
    model: str = ""
    truncated: bool = False
    reasoned: bool = False  # its usage counts reasoning tokens
    caveats: tuple[str, ...] = ()
    tools: tuple[Tool, ...] | None = None

    @property
    def text(self) -> str:
        return joined(self.held("text"))

    @property
    def calls(self) -> list[ToolCall]:
        """Some clients keep each call in two fields."""
        calls: list[ToolCall] = []
        fields: dict[str, str] = {}
        for part in self.held("call"):
            if fields.setdefault(repr(part.value.model_dump(exclude={"id"})), part.field) == part.field:
                calls.append(part.value)
        return calls

    def held(self, kind: Kind) -> list[Part]:
        return [part for part in self.parts if part.kind == kind]


def channels(text: str) -> list[dict[str, Any]]:
    """The messages of a text in gpt-oss's format, each with the name of its recipient, if it has one."""
    messages = harmony_messages(_RECIPIENT_FIRST.sub(r"\2\1", text))
    for message in messages:
        if named := _RECIPIENT.search(message["channel"]):
            message["recipient"] = named[1]
        if message["recipient"] == "assistant" or message["role"].startswith("functions."):
            message |= {"role": "tool", "name": message["role"]}
    return messages


def message_turns(message: Fields, name: str) -> list[Turn]:
    key = re.sub("[_-]", "", name)
    if key in _CALLERS:
        reasoning, written = separated(_text(message))
        calls = [Part("call", value=call) for call in written_calls(written)]
        return [
            Turn("assistant", [Part("reasoning", reasoning, "content"), *calls], goes_on=True, joins=True)
        ]
    if key not in ROLES:
        raise AnchorlabError(
            f"a message of the trace has the role {name[:30]!r}, not system, user, assistant or tool"
        )
    if ROLES[key] == "assistant" and message.get("recipient") not in (None, False, "all"):
        recipient = message["recipient"]
        call = addressed_call(recipient if isinstance(recipient, str) else "", _text(message))
        return [Turn("assistant", [Part("call", value=call)], goes_on=True, joins=True)]
    if ROLES[key] == "tool":
        wrapped = any(part.kind == "result" for part in content_parts(first_of(message, *CONTENT)))
        if not wrapped:
            return [_result(message)]
    return _spoken(message, ROLES[key])


def _text(message: Fields) -> str:
    return joined(list(content_parts(first_of(message, *CONTENT))))


def _spoken(message: Fields, role: str) -> list[Turn]:
    parts = list(message_parts(message))
    results = [_result(part.value) for part in parts if part.kind == "result"]
    goes_on = message.get("channel", message.get("phase")) in ("analysis", "commentary")
    rest = [part for part in parts if part.kind != "result"]
    turn = Turn("user" if role == "tool" else role, rest, goes_on, id=str(message.get("id", "")))
    if role != "assistant":
        if results and not (turn.text or turn.held("unusable")):
            results[-1].parts += turn.held("unread")
            return results
        return [*results, turn]
    if "recipient" not in message and (inner := channels(turn.text)):
        turn.parts, turn.goes_on = [part for part in rest if part.kind != "text"], True
        return [turn, *(each for held in inner for each in message_turns(fields_of(held), held["role"]))]
    if results:  # whatever the model wrote after one is in the same message
        turn.parts.append(Part("unusable", "a tool's result inside the assistant's message"))
    return [turn]


def _result(result: Fields) -> Turn:
    content = first_of(result, *CONTENT[:1], "output", "response", "result", *CONTENT[1:], default="")
    error = result.get("error")
    if isinstance(error, str) or fields_of(error):  # inspect_ai shows the model the error alone
        content = fields_of(error).get("message") or content or error
    if "channel" in result and isinstance(content, list) and all(isinstance(each, str) for each in content):
        content = "".join(content)
    parts = list(result_parts(content))
    if "response" in result:  # Gemini's may have images beside it
        parts += content_parts(result.get("parts"))
    parts += (Part("unusable", name) for name in ("image", "images") if name in result)
    name = first_of(result, "name", "toolname", "function", default="")
    return Turn(
        "tool",
        parts,
        id=str(first_of(result, "toolcallid", "tooluseid", "callid", default="")),
        tool=str(name).removeprefix("functions."),
        failed=bool(error or result.get("iserror") or result.get("status") == "error"),
    )
