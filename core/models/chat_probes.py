"""What a chat template takes and what it shows, found by rendering placeholders."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

from ..errors import AnchorlabError
from ..traces import Message, Tool, ToolCall

# In alphabetical order, since some templates sort the arguments.
KEY, SECOND_KEY, THIRD_KEY = "zqkeya", "zqkeyb", "zqkeyc"
VALUE, SECOND_VALUE, NUMBER = "zqvaluea", "zqvalueb", 73519
THOUGHT = "zqthought"
SYSTEM = Message(role="system", content="zqsystem")
QUESTION = Message(role="user", content="zqquestion")
REPLY = Message(role="assistant", content="zqreply")
FIRST = ToolCall(
    name="zqfirst", arguments={KEY: VALUE, SECOND_KEY: SECOND_VALUE, THIRD_KEY: NUMBER}, id="zqcall001"
)
SECOND = ToolCall(name="zqsecond", arguments=FIRST.arguments, id="zqcall002")
TOOL = Tool(
    name="zqtool",
    description="zqdescription",
    parameters={"type": "object", "properties": {"zqparameter": {"type": "string", "description": "zq"}}},
)


class Apply(Protocol):
    """`tokenizer.apply_chat_template` with the user's options. It raises whatever the template raises."""

    def __call__(
        self,
        messages: list[dict[str, Any]],
        tools: list[dict[str, Any]] | None = None,
        add_generation_prompt: bool = False,
    ) -> str: ...


def calling(*calls: ToolCall, content: str = "", reasoning: str = "") -> Message:
    return Message(role="assistant", content=content, reasoning=reasoning, calls=calls)


def result(call: ToolCall) -> Message:
    return Message(role="tool", content=f"zqresult{call.id[-1]}", call_id=call.id, tool=call.name)


@dataclass(frozen=True)
class ProbedTemplate:
    """A template, and the form in which it takes messages."""

    apply: Apply
    parts: bool = False  # content is a list of parts
    encoded: bool = False  # arguments are JSON text
    null: bool = False  # a turn that only calls has no content, rather than an empty one
    reasoning: str = ""  # the field that holds it, or `part`

    @classmethod
    def probed(cls, apply: Apply) -> Self:
        forms = (cls(apply), cls(apply, parts=True))
        found = next((form for form in forms if form.shows([QUESTION, REPLY, QUESTION])), None)
        if found is None:
            raise AnchorlabError(
                "the model's chat template does not show a question, a reply and a second question, so it "
                "cannot hold a conversation; choose a model with another template"
            )
        # A template that wants text prints an object in Python's way, or fails, or drops it.
        as_object, as_text = (
            replace(found, encoded=encoded).attempt([QUESTION, calling(FIRST)]) for encoded in (False, True)
        )
        if json.dumps(FIRST.arguments) in as_text and (VALUE not in as_object or f"'{KEY}'" in as_object):
            found = replace(found, encoded=True)
        empty, null = (
            replace(found, null=null).attempt([QUESTION, calling(FIRST)]) for null in (False, True)
        )
        if FIRST.name in null and (not empty or len(null) < len(empty)):
            found = replace(found, null=True)
        turns = [REPLY.model_copy(update={"reasoning": THOUGHT}), calling(FIRST, reasoning=THOUGHT)]
        for field in ("reasoning_content", "thinking", "reasoning", "part"):
            form = replace(found, reasoning=field)
            texts = (form.attempt([QUESTION, turn]) for turn in turns)
            # A template that knows no parts may print the whole list.
            if any(THOUGHT in text and not re.search(rf"thinking.: .{THOUGHT}", text) for text in texts):
                return form
        return found

    def render(self, messages: Sequence[Message], tools: Sequence[Tool] = (), prompt: bool = False) -> str:
        given = [self._message(message) for message in messages]
        return self.apply(given, [definition(tool) for tool in tools] or None, prompt)

    def attempt(self, messages: Sequence[Message], tools: Sequence[Tool] = (), prompt: bool = False) -> str:
        """Empty if the template refuses. It is a program, and may do so with any exception."""
        try:
            return self.render(messages, tools, prompt)
        except Exception:
            return ""

    def shows(self, messages: Sequence[Message]) -> bool:
        """Whether every text and call is in the prompt, in order."""
        text, place = self.attempt(messages, prompt=True), 0
        for message in messages:
            words = [word for call in message.calls for word in (call.name, SECOND_VALUE)]
            for word in filter(None, [message.content, *words]):
                if (place := text.find(word, place) + 1) == 0:
                    return False
        return True

    def shows_tools(self) -> bool:
        text = self.attempt([SYSTEM, QUESTION], [TOOL], True) or self.attempt([QUESTION], [TOOL], True)
        return all(word in text for word in (TOOL.name, TOOL.description, "zqparameter"))

    def _message(self, message: Message) -> dict[str, Any]:
        given: dict[str, Any] = {"role": message.role, "content": message.content}
        parts = [{"type": "text", "text": message.content}]
        if self.parts:
            given["content"] = parts
        if self.null and message.calls and not message.content:
            given["content"] = None
        if message.reasoning and self.reasoning == "part":
            given["content"] = [{"type": "thinking", "thinking": message.reasoning}, *parts]
        elif message.reasoning and self.reasoning:
            given[self.reasoning] = message.reasoning
        if message.calls:
            given["tool_calls"] = [self._call(call) for call in message.calls]
        if message.role == "tool":
            given |= {"tool_call_id": message.call_id, "name": message.tool}
        return given

    def _call(self, call: ToolCall) -> dict[str, Any]:
        arguments = json.dumps(call.arguments, ensure_ascii=False) if self.encoded else call.arguments
        return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}


def definition(tool: Tool) -> dict[str, Any]:
    parameters = tool.parameters or {"type": "object", "properties": {}}
    function = {"name": tool.name, "description": tool.description, "parameters": parameters}
    return {"type": "function", "function": function}
