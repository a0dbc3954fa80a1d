"""The strings that a model's tool calls are made of, and writing a turn with them."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from .arguments import Spelling, quoted, spelled
from .conversation import ToolCall


class _Strings(BaseModel):
    model_config = ConfigDict(frozen=True)


class Tags(_Strings):
    """One argument is `before_key KEY before_value VALUE after_value`."""

    before_key: str = ""
    before_value: str = ""
    before_other: str = ""  # in place of `before_value`, if values that are not text are marked as such
    after_value: str = ""


class Channels(_Strings):
    """A turn of several messages, each with a header that says what it holds, as gpt-oss writes it."""

    start: str = Field(min_length=1)  # begins each message; the prompt ends with the first
    end: str
    reply: str = Field(min_length=1)  # the header of a reply
    thought: str  # the header of more reasoning, which is no part of the reply
    aside: str  # the header of text beside a call
    before_name: str  # with the name and `after_name`, the header of a call
    after_name: str = Field(min_length=1)


class CallLayout(_Strings):
    """A turn is `TEXT gap opening CALL separator CALL closing`.

    A call is `before_name NAME after_name ARGUMENTS end`, or `before_name OBJECT end` where one JSON object
    holds both. The defaults are the most common format, a JSON object in `<tool_call>` tags.
    """

    syntax: Literal["object", "list", "json", "tags", "python", "quoted"] = "object"
    gap: str = "\n"
    opening: str = ""
    before_name: str = "<tool_call>\n"
    after_name: str = ""
    end: str = "\n</tool_call>"
    separator: str = "\n"
    closing: str = ""
    name_key: str = "name"
    arguments_key: str = "arguments"
    quote: str = ""  # around strings, in the syntaxes `python` and `quoted`
    spelling: Spelling = "json"
    tags: Tags = Tags()
    channels: Channels | None = None
    reply_end: str = ""  # between the turn's last text and the token that ends the turn

    def write(self, content: str, calls: Sequence[ToolCall] = ()) -> str:
        """A turn after its reasoning, without leading white space or the token that ends the turn."""
        if channels := self.channels:
            header = channels.aside if calls else channels.reply
            messages = [header + content] if content or not calls else []
            messages += [self._message(call, channels) for call in calls]
            return channels.end.join(channels.start + message for message in messages) + self.reply_end
        written = [self._block(list(run)) for _, run in groupby(calls, lambda call: call.malformed is None)]
        gap = self.gap if content and calls else ""
        return content + gap + "\n".join(written) + self.reply_end

    def _message(self, call: ToolCall, channels: Channels) -> str:
        if call.malformed is not None:
            return call.malformed.removeprefix(channels.start)
        body = self._arguments(call.arguments) if self.syntax == "json" else self._block([call])
        return channels.before_name + call.name + channels.after_name + body

    def _block(self, calls: list[ToolCall]) -> str:
        if calls[0].malformed is not None:
            return "\n".join(call.malformed or "" for call in calls)
        if self.syntax in ("object", "list"):
            objects = [{self.name_key: call.name, self.arguments_key: call.arguments} for call in calls]
            values: list[Any] = [objects] if self.syntax == "list" else objects
            cores = [spelled(value, self.spelling) for value in values]
        else:
            cores = [call.name + self.after_name + self._arguments(call.arguments) for call in calls]
        written = self.separator.join(self.before_name + core + self.end for core in cores)
        return self.opening + written + self.closing

    def _arguments(self, arguments: dict[str, Any]) -> str:
        if self.syntax == "quoted":
            return quoted(arguments, self.quote)
        if self.syntax == "python":
            return "(" + ", ".join(self._keyword(key, value) for key, value in arguments.items()) + ")"
        if self.syntax == "tags":
            return "".join(self._tagged(key, value) for key, value in arguments.items())
        return spelled(arguments, self.spelling)

    def _keyword(self, key: str, value: Any) -> str:
        single = isinstance(value, str) and self.quote == "'"
        return f"{key}={spelled(value, 'python' if single else self.spelling)}"

    def _tagged(self, key: str, value: Any) -> str:
        tags = self.tags
        if isinstance(value, str):
            return tags.before_key + key + tags.before_value + value + tags.after_value
        before = tags.before_other or tags.before_value
        return tags.before_key + key + before + spelled(value, self.spelling) + tags.after_value
