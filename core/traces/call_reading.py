"""Reading the tool calls in what a model wrote. A layout's strings are only ever matched as plain text.

It reads JSON objects and lists, a name followed by JSON, key and value tags, Python-style calls, Gemma 4's
notation and gpt-oss's channels.
"""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise
from typing import Any

from .arguments import INVALID, literal, storable, typed, unquoted, value_end
from .call_layout import CallLayout, Channels
from .conversation import Tool, ToolCall

MARKER = re.compile(r"<[^<>\n]{1,60}>|\[/?[A-Z_]{2,40}\]")
_NAME = r"[\w.:/-]+"
# A model may fall back on a format that it knows better than the one that it was shown.
_FOREIGN = r"^(?:<tool_call>|<function=|<function_calls>|\[TOOL_CALLS\])|<[|｜](?:tool[_▁]call|python_tag)"
_RECIPIENT = re.compile(rf"\bto=({_NAME})")


def pieces(text: str) -> list[str]:
    """Markers, words and single characters, which join up to the text."""
    return re.findall(rf"{MARKER.pattern}|\w+|.", text, re.DOTALL)


@lru_cache(maxsize=256)
def _loosely(text: str) -> str:
    """A pattern for this text with any white space between its pieces."""
    return r"\s*+".join(re.escape(piece) for piece in pieces(text) if not piece.isspace())


class _Cursor:
    def __init__(self, text: str, place: int) -> None:
        self.text, self.place = text, place

    def match(self, pattern: str) -> str | None:
        found = re.compile(rf"\s*+({pattern})").match(self.text, self.place)
        if found:
            self.place = found.end()
        return found[1] if found else None

    def need(self, pattern: str) -> str:
        if (found := self.match(pattern)) is None:
            raise ValueError("the call does not go on as its format demands")
        return found

    def take(self, text: str) -> bool:
        return bool(text.strip() and self.match(_loosely(text)))

    def ended(self) -> bool:
        return self.match(r"\Z") is not None

    def json(self) -> Any:
        self.match("")
        value, self.place = json.JSONDecoder().raw_decode(self.text, self.place)
        return storable(value)

    def value(self, quote: str = "") -> str:
        start, self.place = self.place, value_end(self.text, self.place, quote)
        return self.text[start : self.place]


class CallReader:
    def __init__(self, layout: CallLayout, tools: Sequence[Tool]) -> None:
        self.layout = layout
        self.schemas = {tool.name: tool.parameters.get("properties") for tool in tools}
        self.argument_keys = (layout.arguments_key, "arguments", "parameters")
        self.marked = bool((layout.opening + layout.before_name).strip())

    def read(self, text: str) -> tuple[str, tuple[ToolCall, ...]]:
        text = text.rstrip().removesuffix(self.layout.reply_end.strip())
        channels = self.layout.channels
        parts = list(self._messages(text, channels) if channels else self._turn(text))
        said = [part.strip() for part in parts if isinstance(part, str) and part.strip()]
        return "\n\n".join(said), tuple(part for part in parts if isinstance(part, ToolCall))

    def _turn(self, text: str) -> Iterator[str | ToolCall]:
        """A valid call may quote its own markers. After a broken one, each marker begins a call."""
        own = self._beginning(self.layout.opening + self.layout.before_name)
        others = [self._beginning(self.layout.before_name), _FOREIGN, rf"\A\s*+{self._bare()}"]
        begins = re.compile("|".join([own, *others] if self.marked else [own, _FOREIGN]), re.MULTILINE)
        parts, rest = self._until_broken(text, begins)
        yield from parts
        cuts = [found.start() for found in re.finditer(own, rest, re.MULTILINE) if found.start()]
        for start, end in pairwise([0, *cuts, len(rest)]):
            parts, broken = self._until_broken(rest[start:end], begins) if start else ([], rest[:end])
            yield from parts
            if broken.strip():
                yield self._malformed(broken.strip())

    def _beginning(self, text: str) -> str:
        if not self.marked:
            return rf"(?:^|(?<=;)) ?(?:<\|python_tag\|>)?{self._bare()}"
        if not text.strip():
            return "(?!)"
        marker = MARKER.match(text.strip())
        return _loosely(marker[0] if marker else text) + "(?!`)"  # in backticks, it is only spoken of

    def _bare(self) -> str:
        """JSON without markers is a call if it names an offered tool, or has a name and arguments."""
        keys = "|".join(map(re.escape, self.argument_keys))
        offered = "|".join(map(re.escape, self.schemas)) or "(?!)"
        name = rf"[\"']{re.escape(self.layout.name_key)}[\"']\s*+:\s*+[\"']"
        named = rf"{name}(?:{offered})[\"']"
        if not self.marked:
            named += rf'|{name}{_NAME}",\s*+"(?:{keys})"|"(?:{keys})"(?=.{{0,2000}}?{named})'
        return rf'(?:\[\s*+)?\{{\s*+(?:"type":\s*+"function",\s*+)?(?:{named})'

    def _until_broken(self, text: str, begins: re.Pattern[str]) -> tuple[list[str | ToolCall], str]:
        """Text and calls, and all that is left from the first call that is not valid."""
        layout, cursor = self.layout, _Cursor(text, 0)
        parts: list[str | ToolCall] = []
        while found := begins.search(text, cursor.place):
            parts.append(text[cursor.place : found.start()])
            cursor.place = begun = found.start()
            opened = cursor.take(layout.opening)
            try:
                if not (opened or layout.before_name.strip() or self._begins_bare(cursor)):
                    raise ValueError("the format's opening is missing")
                while True:
                    parts += self._calls(cursor)
                    if cursor.take(layout.closing) or not opened or self._ends(cursor, layout.closing):
                        break
                    cursor.take(layout.separator)
                    begun = cursor.place
            except INVALID:
                return parts, text[begun:]
            if not self.marked:
                cursor.take(";")
        return [*parts, text[cursor.place :]], ""

    def _begins_bare(self, cursor: _Cursor) -> bool:
        cursor.take("<|python_tag|>")
        return not self.marked

    @staticmethod
    def _ends(cursor: _Cursor, closing: str) -> bool:
        """The last marker may be the token that stopped the model, which we are not given."""
        return cursor.match(_loosely("".join(pieces(closing.rstrip())[:-1])) + r"\s*+\Z") is not None

    def _calls(self, cursor: _Cursor) -> list[ToolCall]:
        layout = self.layout
        cursor.need(_loosely(layout.before_name))
        if layout.syntax in ("object", "list"):
            value = cursor.json()
            calls = [self._from_object(each) for each in (value if isinstance(value, list) else [value])]
        else:
            name = cursor.need(_NAME)
            cursor.need(_loosely(layout.after_name))
            calls = [ToolCall(name=name, arguments=self._arguments(cursor, name))]
        closed = not layout.end.strip() or cursor.take(layout.end)
        if not calls or not (closed or (not layout.closing and self._ends(cursor, layout.end))):
            raise ValueError("the call is empty or does not end")
        if not closed and layout.syntax == "tags" and self.schemas and calls[0].name not in self.schemas:
            raise ValueError("the call breaks off in its name")
        return calls

    def _from_object(self, value: Any) -> ToolCall:
        if not isinstance(value, dict) or not value.get(self.layout.name_key):
            raise ValueError("the call names no tool")
        given = [key for key in value if key in self.argument_keys]
        strays = [
            key for key in value if key not in (self.layout.name_key, "type") and not key.endswith("id")
        ]
        if strays != given[:1]:
            raise ValueError("the call's arguments are not under their key")
        return ToolCall(name=value[self.layout.name_key], arguments=value[given[0]] if given else {})

    def _arguments(self, cursor: _Cursor, name: str) -> Any:
        if self.layout.syntax == "tags":
            return dict(self._tagged(cursor, self.schemas.get(name)))
        if self.layout.syntax == "python":
            return dict(self._keywords(cursor))
        if self.layout.syntax == "quoted":
            cursor.need(r"(?=\{)")
            return unquoted(cursor.value(self.layout.quote), self.layout.quote)
        return cursor.json()

    @staticmethod
    def _keywords(cursor: _Cursor) -> Iterator[tuple[str, Any]]:
        """Only values go to `ast`, since `get-file(from=1)` is a good call though it is not Python."""
        cursor.need(r"\(")
        while not cursor.take(")"):
            key = cursor.need(r"[^=(),\n]+=")[:-1].strip()
            yield key, literal(cursor.value())
            cursor.need(r",|(?=\))")

    def _tagged(self, cursor: _Cursor, schemas: Any) -> Iterator[tuple[str, Any]]:
        tags = self.layout.tags
        follows = "|".join(
            [_loosely(tags.before_key), _loosely("".join(pieces(self.layout.end.strip())[:1]))]
        )
        ending = re.compile(rf"{_loosely(tags.after_value)}(?=\s*+(?:{follows}|\Z))")
        while cursor.take(tags.before_key):
            key = cursor.need(r'[^<>"\n]+').strip()
            other = cursor.take(tags.before_other)
            if not other:
                cursor.need(_loosely(tags.before_value))
            if not (found := ending.search(cursor.text, cursor.place)):
                raise ValueError("the value does not end")
            # White space belongs to the value, except for what the template itself puts there.
            text = cursor.text[cursor.place : found.start()]
            text = text.removeprefix(tags.before_value[len(tags.before_value.rstrip()) :])
            text = text.removesuffix(tags.after_value.removesuffix(tags.after_value.lstrip()))
            cursor.place = found.end()
            if tags.before_other:
                yield key, literal(text) if other else text
            else:
                yield key, typed(text, schemas.get(key) if isinstance(schemas, dict) else None)

    def _messages(self, text: str, channels: Channels) -> Iterator[str | ToolCall]:
        reply_marker, call_marker = (
            "".join(pieces(each)[-1:]) for each in (channels.reply, channels.after_name)
        )
        readers = {"self", *_RECIPIENT.findall(channels.reply + channels.aside)}
        for message in text.split(channels.start):
            message = message.rstrip().removesuffix(channels.end)
            header, is_text, body = message.partition(reply_marker)
            recipient = _RECIPIENT.search(header) if is_text or MARKER.search(header) else None
            recipient = recipient or _RECIPIENT.match(header.lstrip())
            if recipient and recipient[1] not in readers:
                name = recipient[1].removeprefix(channels.before_name.partition("to=")[2])
                yield from self._addressed(name, body, channels.start + message)
            elif not is_text and call_marker in message:
                name, _, body = message.partition(call_marker)
                yield from self._addressed(name, body, channels.start + message)
            elif header + is_text != channels.thought:
                yield body if is_text else "" if MARKER.match(message) else message

    def _addressed(self, name: str, body: str, message: str) -> list[ToolCall]:
        cursor = _Cursor(f"{name} {body}" if self.layout.syntax == "json" else body, 0)
        with suppress(*INVALID):
            calls = self._calls(cursor)
            cursor.match(MARKER.pattern)  # the token that ends a call, where it did not stop the model
            if cursor.ended():
                return calls
        return [ToolCall(name=name if re.fullmatch(_NAME, name) else "", malformed=message)]

    def _malformed(self, text: str) -> ToolCall:
        """It keeps the first offered tool that it names."""
        names = (word for word in re.findall(r"[\w.-]+", text) if word in self.schemas)
        return ToolCall(name=next(names, ""), malformed=text)
