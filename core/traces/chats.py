"""A trace given as chat messages, as OpenAI-compatible servers and their clients write them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..errors import AnchorlabError
from ..text_files import column_key
from .thinking import CLOSE, OPEN

# A list of messages, one message, a request with "messages", or a completion with "choices".
Messages = Sequence[Mapping[str, Any]] | Mapping[str, Any]

_REASONING = ("reasoningcontent", "reasoning", "thinking")
_ROLES = {"developer": "system", "system": "system", "user": "user", "assistant": "assistant"}


class Chat(NamedTuple):
    system: str | None
    user: str | None
    response: str  # with any reasoning in think tags

    def system_prompt(self, given: str | None) -> str | None:
        if given is not None and self.system is not None and given.strip() != self.system:
            raise AnchorlabError("the trace has a system message that differs from the system prompt given")
        return given if self.system is None else self.system


def read_chat(given: object) -> Chat:
    turns: dict[str, dict[str, Any]] = {}
    for number, message in enumerate(_messages(given), 1):
        role = _ROLES.get(name := str(message.get("role")).strip().lower())
        if role is None:
            raise AnchorlabError(
                f"message {number} of the trace has the role {name[:30]!r}, not system, user or assistant"
            )
        if role in turns or "assistant" in turns:
            raise AnchorlabError(
                f"message {number} of the trace begins another turn; a study is of one question and "
                "one response, so keep only those"
            )
        turns[role] = message
    if "assistant" not in turns:
        raise AnchorlabError("the trace has no message with the role assistant")
    system, user = (_text(turns.get(role, {}).get("content")) or None for role in ("system", "user"))
    return Chat(system, user, _response(turns["assistant"]))


def _messages(given: object) -> Iterator[dict[str, Any]]:
    if isinstance(given, list | tuple):
        for item in given:
            yield from _messages(item)
        return
    fields = _fields(given)
    if "role" in fields:
        yield fields
        return
    choices = fields.get("choices")
    if isinstance(choices, list) and len(choices) > 1:
        raise AnchorlabError(f"the trace holds {len(choices)} choices; keep the one to study")
    if not (held := [fields[key] for key in ("messages", "choices", "message") if fields.get(key)]):
        raise AnchorlabError('the trace must hold messages such as {"role": "assistant", "content": ...}')
    yield from _messages(held)


def _fields(value: object) -> dict[str, Any]:
    if hasattr(value, "model_dump"):  # as the OpenAI client returns them
        value = value.model_dump()
    return {column_key(str(key)): item for key, item in value.items()} if isinstance(value, Mapping) else {}


def _response(message: dict[str, Any]) -> str:
    content, thoughts = message.get("content"), [message.get(key) for key in _REASONING]
    if isinstance(content, list):
        parts = [(part, _fields(part).get("type") in _REASONING) for part in content]
        content = [part for part, is_thought in parts if not is_thought]
        thoughts.append([part for part, is_thought in parts if is_thought])
    reasoning, answer = next(filter(None, map(_text, thoughts)), ""), _text(content)
    if not reasoning or CLOSE in answer:  # some servers give the reasoning in both places
        return answer
    reasoning = reasoning.removeprefix(OPEN).removesuffix(CLOSE).strip()
    return f"{OPEN}\n{reasoning}\n{CLOSE}\n\n{answer}" if answer else f"{OPEN}\n{reasoning}"


def _text(content: object) -> str:
    if isinstance(content, list):
        return "\n\n".join(filter(None, map(_text, content)))
    if not isinstance(content, str | None):
        part = _fields(content)
        content = part.get("text", part.get("thinking"))
        if not isinstance(content, str):
            raise AnchorlabError("a message of the trace holds something other than text")
    return (content or "").replace("\r\n", "\n").strip()
