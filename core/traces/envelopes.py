"""The messages inside a request, a reply, a log or a dataset's row."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from ..errors import AnchorlabError
from .conversation import Tool
from .fields import Fields, fields_of, first_of, kind_of
from .parts import CALL, OTHER_TOOL, REASONING, RESULT, content_parts, message_parts
from .tools import read_tools
from .turns import ROLES, Turn, message_turns

_SYSTEM = ("system", "systemprompt", "systeminstruction", "instructions")
_CONVERSATION = ("messages", "conversations", "conversation", "contents")
_ASKED = ("input", "prompt")
_ALTERNATIVES = ("choices", "candidates", "samples")
_REPLY = ("message", "output", "outputs", "response", "completion", "result", "body")
_TOOLS = ("tools", "functions")
_RENDERED = re.compile(r"<[|｜]|\[INST\]|<start_of_turn>|<think>\s*$")


@dataclass
class Envelope:
    """Gives the turns, and collects on the way what is said about them."""

    model: str = ""
    tools: tuple[Tool, ...] = ()
    unread: list[str] = field(default_factory=list)

    def turns(self, given: object, role: str | None = None) -> list[Turn]:
        """`role` is that of a message that names none."""
        if isinstance(given, list | tuple):
            return self._in_order(given, role)
        if isinstance(given, str) and role:
            return message_turns({"content": given}, role)
        fields = fields_of(given)
        turns = self._held(fields, role)
        self._note(fields, [turn for turn in turns if turn.role == "assistant"])
        return turns

    def _in_order(self, items: Sequence[object], role: str | None) -> list[Turn]:
        turns: list[Turn] = []
        answered = False
        for number, item in enumerate(items, 1):
            more = self.turns(item, role)
            asked = next((turn for turn in more if turn.role != "system"), None)
            is_whole = isinstance(item, list | tuple) or (asked is not None and asked.opens)
            if answered and asked and is_whole and asked.role == "user":
                more = _beyond(turns, more, number)
            elif answered and asked and asked.opens and asked.role == turns[-1].role == "assistant":
                raise AnchorlabError(
                    f"item {number} of the trace is a second reply to the same message; keep the one to study"
                )
            answered |= any(turn.role == "assistant" for turn in more)
            turns += more
        return turns

    def _held(self, fields: Fields, role: str | None) -> list[Turn]:
        kind = kind_of(fields)
        # LangChain saves a message in either of these wrappings.
        if "lc" in fields:
            return self.turns(fields.get("kwargs"))
        if kind in ROLES and "data" in fields:
            return message_turns(fields_of(fields["data"]), kind)
        if kind in ROLES and "role" in fields_of(fields.get("message")):  # a line of an agent's own log
            return self.turns(fields["message"])
        if name := fields.get("role") or fields.get("from") or (kind in ROLES and kind not in CALL and kind):
            return message_turns(fields, str(name).strip().lower())
        if kind in RESULT:
            return message_turns(fields, "tool")
        if kind == "reasoning" or OTHER_TOOL.search(kind):  # the Responses API makes an item of each part
            return [Turn("assistant", list(content_parts(fields)), goes_on=True, joins=True)]
        if turns := self._inside(fields):
            return turns
        if role and isinstance(content := fields.get("content"), dict):  # Gemini's candidate
            return self.turns(content, role)
        if role and (held := {key: fields[key] for key in ("text", "parts", *REASONING) if key in fields}):
            return message_turns(held, role)
        if "delta" in fields:
            raise AnchorlabError("the trace holds the pieces of a stream; save the whole reply instead")
        if "error" in fields:
            raise AnchorlabError("the trace holds a server's error in place of a reply")
        raise AnchorlabError('the trace must hold messages such as {"role": "assistant", "content": ...}')

    def _inside(self, fields: Fields) -> list[Turn]:
        if "previousresponseid" in fields:
            raise AnchorlabError(
                "the trace continues an earlier response, which only its provider holds; "
                "save the whole conversation instead"
            )
        turns = self._asked(fields)
        for value in self._replies(fields, turns):
            replies = self.turns(value, "assistant")
            if isinstance(prompt := fields.get("prompt"), str):
                _drop_echo(replies, prompt)
            _add_reply(turns, replies)
        if first := next((turn for turn in turns if turn.role != "system"), None):
            first.opens = bool(fields.keys() & {*_CONVERSATION, *_ASKED, *_ALTERNATIVES, "request", "output"})
            first.opens |= first.role == "user" and "message" not in fields
        self._offer(fields)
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
            yield Turn("system", list(content_parts(fields_of(value).get("parts", value))), standing=True)

    def _replies(self, fields: Fields, turns: list[Turn]) -> Iterator[object]:
        """Beside a whole conversation, a row's other columns are not replies."""
        answered = any(turn.role == "assistant" for turn in turns)
        for key in _ALTERNATIVES:
            values = fields.get(key)
            if isinstance(values, list) and not isinstance(values[0], str):  # not a question's options
                if len(values) > 1:
                    raise AnchorlabError(f"the trace holds {len(values)} {key}; keep the one to study")
                yield values
                return
        for key in filter(fields.__contains__, _REPLY):
            value = fields[key]
            is_reply = fields_of(value).keys() & {"role", "message", "output", "body", *_ALTERNATIVES}
            is_awaited = turns and turns[-1].role != "assistant" and isinstance(value, str | list)
            if answered and not (is_reply or is_awaited):
                continue
            if not isinstance(value, str) or key in ("response", "completion"):
                yield value
                return

    def _offer(self, fields: Fields) -> None:
        config = fields_of(first_of(fields, "toolconfig", "config"))  # Bedrock's and Gemini's
        offered = [each[key] for each in (fields, config) for key in _TOOLS if key in each]
        if tools := tuple(tool for each in offered for tool in read_tools(each, self.unread)):
            if self.tools and [tool.name for tool in self.tools] != [tool.name for tool in tools]:
                self.unread.append("the other tools of earlier requests")
            self.tools = tools

    def _note(self, fields: Fields, replies: list[Turn]) -> None:
        for key in ("model", "modelversion", "modelid"):
            if isinstance(fields.get(key), str):
                self.model = fields[key]
                for turn in replies:
                    turn.model = turn.model or self.model
        if "role" in fields:  # some templates take the tools in the system message
            self._offer(fields)
        if not replies:
            return
        ended = [fields.get(key) for key in ("finishreason", "stopreason", "donereason")]
        ended.append(fields_of(fields.get("incompletedetails")).get("reason"))
        replies[-1].truncated |= bool(re.search(r"length|max_(output_)?tokens", str(ended), re.IGNORECASE))
        usage = fields_of(fields.get("usage", fields.get("usagemetadata")))
        for counts in (usage, *map(fields_of, usage.values())):
            replies[-1].reasoned |= bool(counts.get("reasoningtokens") or counts.get("thoughtstokencount"))


def _beyond(turns: list[Turn], request: list[Turn], number: int) -> list[Turn]:
    """In a log of API calls, each request repeats the conversation so far. Rows of a dataset do not."""
    known = [turn.text for turn in turns if turn.role in ("user", "tool")]
    places = [place for place, turn in enumerate(request) if turn.role in ("user", "tool")]
    if len(places) <= len(known) or [request[place].text for place in places[: len(known)]] != known:
        raise AnchorlabError(f"item {number} of the trace begins another conversation; keep the one to study")
    start = places[len(known)]
    while turns[-1].role != "assistant" and request[start - 1].role == "assistant":  # a reply was not logged
        start -= 1
    return request[start:]


def _add_reply(turns: list[Turn], replies: list[Turn]) -> None:
    """A log has its last reply both among the messages and beside them."""
    last = [turn for turn in turns if turn.role == "assistant"][-len(replies) :] if replies else []
    is_same = [(turn.text, turn.calls) for turn in last] == [(turn.text, turn.calls) for turn in replies]
    if last and is_same and (turns[-1] is last[-1] or replies[-1].id == last[-1].id != ""):
        last[-1].truncated |= replies[-1].truncated
        last[-1].reasoned |= replies[-1].reasoned
        return
    for earlier, later in pairwise(replies):
        later.joins |= earlier.role == later.role == "assistant"
    turns += replies


def _drop_echo(replies: list[Turn], prompt: str) -> None:
    """A completion may begin with its prompt. Without a template, the model may have restated it."""
    if replies and replies[0].parts and _is_rendered(prompt):
        first = replies[0].parts[0]
        replies[0].parts[0] = first._replace(text=first.text.removeprefix(prompt))


def _is_rendered(prompt: object) -> bool:
    return isinstance(prompt, str) and bool(_RENDERED.search(prompt))
