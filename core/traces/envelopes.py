"""The messages inside a request, a reply, a log or a dataset's row."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..errors import AnchorlabError
from .markers import harmony_messages
from .parts import (
    REASONING,
    Fields,
    Part,
    content_parts,
    fields_of,
    joined,
    kind_of,
    message_parts,
    refuse_tools,
)

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "model", "ai", "bot"), "assistant"),
}
_SYSTEM = ("system", "systemprompt", "systeminstruction", "instructions")
_CONVERSATION = ("messages", "conversations", "conversation", "contents")
_ASKED = ("input", "prompt")
_ALTERNATIVES = ("choices", "candidates", "samples")
_REPLY = ("message", "output", "outputs", "response", "completion", "result", "body")
_RENDERED = re.compile(r"<[|｜]|\[INST\]|<start_of_turn>|<think>\s*$")


@dataclass
class Turn:
    role: str
    parts: list[Part]
    goes_on: bool = False  # the next message is more of the same response

    @property
    def text(self) -> str:
        return joined([part for part in self.parts if part.kind == "text"])


@dataclass
class Envelope:
    """Gives the turns, and collects on the way what is said about them."""

    model: str = ""
    truncated: bool = False
    reasoned: bool = False  # its usage counts reasoning tokens
    unread: list[str] = field(default_factory=list)

    def turns(self, given: object, role: str | None = None) -> list[Turn]:
        """`role` is that of a message that names none."""
        if isinstance(given, list | tuple):
            return [turn for item in given for turn in self.turns(item, role)]
        if isinstance(given, str) and role:
            return self._message({"content": given}, role)
        fields = fields_of(given)
        self._note(fields)
        kind = kind_of(fields)
        # LangChain saves a message in either of these wrappings.
        if "lc" in fields:
            return self.turns(fields.get("kwargs"))
        if kind in _ROLES and "data" in fields:
            return self._message(fields_of(fields["data"]), kind)
        if name := fields.get("role") or fields.get("from") or (kind in (*_ROLES, "tool") and kind):
            return self._message(fields, str(name).strip().lower())
        if kind == "reasoning":
            return [Turn("assistant", list(content_parts(fields)), goes_on=True)]
        refuse_tools({"type": kind})
        if turns := self._inside(fields):
            return turns
        if role and isinstance(content := fields.get("content"), dict):  # Gemini's candidate
            return self.turns(content, role)
        if role and (held := {key: fields[key] for key in ("text", "parts", *REASONING) if key in fields}):
            return self._message(held, role)
        if "delta" in fields:
            raise AnchorlabError("the trace holds the pieces of a stream; save the whole reply instead")
        if "error" in fields:
            raise AnchorlabError("the trace holds a server's error in place of a reply")
        raise AnchorlabError('the trace must hold messages such as {"role": "assistant", "content": ...}')

    def _message(self, fields: Fields, name: str) -> list[Turn]:
        if name not in _ROLES:
            raise AnchorlabError(
                f"a message of the trace has the role {name[:30]!r}, not system, user or assistant; "
                "bring one question and one reply without tools"
            )
        goes_on = fields.get("channel", fields.get("phase")) in ("analysis", "commentary")
        turn = Turn(_ROLES[name], list(message_parts(fields)), goes_on)
        if (
            turn.role == "assistant"
            and "recipient" not in fields
            and (channels := harmony_messages(turn.text))
        ):
            rest = [part for part in turn.parts if part.kind != "text"]
            return [Turn("assistant", rest, goes_on=True), *self.turns(channels)]
        return [turn]

    def _inside(self, fields: Fields) -> list[Turn]:
        if "previousresponseid" in fields:
            raise AnchorlabError(
                "the trace continues an earlier response; a study is of one question and one response"
            )
        turns = self._asked(fields)
        answered = [turn.text for turn in turns if turn.role == "assistant"]
        for value in self._replies(fields, bool(answered)):
            replies = self.turns(value, "assistant")
            if isinstance(prompt := fields.get("prompt"), str):
                _drop_echo(replies, prompt)
            if [turn.text for turn in replies] != answered:  # a log has the reply in both places
                turns += replies
        if turns and turns[-1].role == "assistant":
            beside = {key: fields[key] for key in REASONING if isinstance(fields.get(key), str)}
            turns[-1].parts += (part._replace(field="row") for part in message_parts(beside))
        return turns

    def _asked(self, fields: Fields) -> list[Turn]:
        turns = self.turns(fields["request"]) if isinstance(fields.get("request"), dict) else []
        held = [key for key in (*_CONVERSATION, *_ASKED) if isinstance(fields.get(key), list | tuple | str)]
        for key in held[:1]:
            if key == "prompt" and _is_rendered(fields[key]):
                self.unread.append("prompt, which is in a chat template")
            else:
                turns += self.turns(fields[key], "user" if key in (*_ASKED, "contents") else None)
        if isinstance(fields.get("instruction"), str) and held[:1] in ([], ["input"]):  # Alpaca's
            turns = [Turn("user", list(content_parts([fields["instruction"], fields.get("input")])))]
        return [*self._system(fields), *turns]

    def _system(self, fields: Fields) -> Iterator[Turn]:
        config = fields_of(fields.get("config"))  # where Gemini's client takes it
        for value in filter(None, [*map(fields.get, _SYSTEM), config.get("systeminstruction")]):
            yield Turn("system", list(content_parts(fields_of(value).get("parts", value))))

    def _replies(self, fields: Fields, answered: bool) -> Iterator[object]:
        """Beside a whole conversation, a row's other columns are not replies."""
        for key in _ALTERNATIVES:
            values = fields.get(key)
            if isinstance(values, list) and not isinstance(values[0], str):  # not a question's options
                if len(values) > 1:
                    raise AnchorlabError(f"the trace holds {len(values)} {key}; keep the one to study")
                yield values
                return
        for key in filter(fields.__contains__, _REPLY):
            value = fields[key]
            if answered and not fields_of(value).keys() & {"role", "message", *_ALTERNATIVES}:
                continue
            if not isinstance(value, str) or key in ("response", "completion"):
                yield value
                return

    def _note(self, fields: Fields) -> None:
        for key in ("model", "modelversion", "modelid"):
            if isinstance(fields.get(key), str):
                self.model = fields[key]
        ended = [fields.get(key) for key in ("finishreason", "stopreason", "donereason")]
        ended.append(fields_of(fields.get("incompletedetails")).get("reason"))
        self.truncated |= bool(re.search(r"length|max_(output_)?tokens", str(ended), re.IGNORECASE))
        usage = fields_of(fields.get("usage", fields.get("usagemetadata")))
        for counts in (usage, *map(fields_of, usage.values())):
            self.reasoned |= bool(counts.get("reasoningtokens") or counts.get("thoughtstokencount"))
        if "tools" in fields or "toolconfig" in fields:
            self.unread.append("tools")


def _drop_echo(replies: list[Turn], prompt: str) -> None:
    """A completion may begin with its prompt. Without a template, the model may have restated it."""
    if replies and replies[0].parts and _is_rendered(prompt):
        first = replies[0].parts[0]
        replies[0].parts[0] = first._replace(text=first.text.removeprefix(prompt))


def _is_rendered(prompt: object) -> bool:
    return isinstance(prompt, str) and bool(_RENDERED.search(prompt))
