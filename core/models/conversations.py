"""A conversation as the prompt for its next turn, in the subject's own chat template.

Templates drop things in silence, so placeholders are rendered first. Tools that would be dropped then go into
the system prompt, calls into the assistant's turn and results into the user's. A conversation that still
cannot be shown is refused.
"""

import json
import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from ..errors import AnchorlabError, first_line
from ..traces import CallFormat, Conversation, Message, Tool, ToolCall
from .call_formats import announced, format_of, renders_calls
from .chat_probes import (
    FIRST,
    QUESTION,
    REPLY,
    SECOND,
    SYSTEM,
    THOUGHT,
    Apply,
    ProbedTemplate,
    calling,
    definition,
    result,
)
from .rearranging import as_user, calls_as_text, joined, one_by_one, paired

_TEMPLATE = "The model's chat template"


class Rendered(NamedTuple):
    prompt: str
    notices: list[str]  # how the prompt differs from the conversation


def render(apply: Apply, conversation: Conversation) -> Rendered:
    """What the template would drop or refuse is written into the messages' text, with a notice."""
    if not conversation.messages:
        raise AnchorlabError("the conversation has no messages before this turn; choose a later turn")
    template = ProbedTemplate.probed(apply)
    failure = None
    # Placeholders cannot foresee every conversation, so each further attempt asks less of the template.
    for own_tools, own_turns in ((True, True), (False, True), (True, False), (False, False)):
        try:
            return _Attempt(template, conversation, own_tools, own_turns).rendered()
        except _Unshown as error:
            failure = failure or error
    raise AnchorlabError(
        f"the model's chat template cannot hold this conversation ({failure}); choose another turn or model"
    )


class _Unshown(Exception):
    """The template refused the messages, or left one out."""


class _Attempt:
    def __init__(
        self, template: ProbedTemplate, conversation: Conversation, own_tools: bool, own_turns: bool
    ) -> None:
        self.template, self.conversation = template, conversation
        self.own_tools, self.own_turns = own_tools, own_turns
        self.notices: list[str] = []

    @cached_property
    def format(self) -> CallFormat:
        return format_of(self.template)

    @cached_property
    def knows_calls(self) -> bool:
        return renders_calls(self.template)

    @cached_property
    def knows_tools(self) -> bool:
        return self.template.shows_tools()

    def rendered(self) -> Rendered:
        messages = [_with_failure(message) for message in self.conversation.messages]
        if any(message.calls or message.role == "tool" for message in messages):
            messages = self._with_calls(messages)
        messages, tools = self._with_tools(messages)
        messages = self._alternating(self._with_system(self._accepted(messages)))
        prompt = self._prompt(messages, tools)
        if missing := [tool.name for tool in tools if tool.name not in prompt]:
            raise _Unshown(f"it leaves out the tool {missing[0]}")
        self._account(messages, tools, prompt)
        return Rendered(prompt, list(dict.fromkeys(self.notices)))

    def _with_calls(self, messages: list[Message]) -> list[Message]:
        shows, odd = self.template.shows, FIRST.model_copy(update={"id": "toolu_1"})
        results = sum(message.role == "tool" for message in messages)
        messages = paired(messages, keep_ids=shows([QUESTION, calling(odd), result(odd)]))
        if any(call.malformed is not None for each in self.conversation.messages for call in each.calls):
            self.notices.append("A malformed call is shown as the turn's text.")
        if sum(message.role == "tool" for message in messages) < results:
            self.notices.append("A tool's result that answers no valid call is given in the user's turn.")
        rounds = [QUESTION, calling(FIRST), result(FIRST), calling(SECOND), result(SECOND)]
        own_calls = self.own_turns and self.knows_calls and shows(rounds)
        # One of DeepSeek's templates opens only the first turn's calls properly.
        own_calls = own_calls and self.format.start + SECOND.name in self.template.attempt(rounds)
        if own_calls:
            own_results = True
            together = [QUESTION, calling(FIRST, SECOND), result(FIRST), result(SECOND)]
            if any(len(message.calls) > 1 for message in messages) and not shows(together):
                messages = one_by_one(messages)
                self.notices.append(
                    f"{_TEMPLATE} takes one call a turn, so parallel calls are shown in turn."
                )
        else:
            knows = self.knows_tools or self.knows_calls
            own_results = self.own_turns and knows and shows([QUESTION, REPLY, result(FIRST)])
            if self.format.channels:
                raise _Unshown("it does not show these tool calls")
            if any(message.calls for message in messages):
                self.notices.append(
                    f"{_TEMPLATE} does not show these tool calls, so they are written into each turn's text, "
                    f"beginning with {self.format.start.split()[0]}."
                )
            messages = [calls_as_text(message, self.format) for message in messages]
        if not own_results and any(message.role == "tool" for message in messages):
            self.notices.append(
                f"{_TEMPLATE} has no place for tools' results, so the user's turn gives them."
            )
            messages = joined([as_user(message) for message in messages], ["user"])
        return messages

    def _with_tools(self, messages: list[Message]) -> tuple[list[Message], Sequence[Tool]]:
        tools = self.conversation.tools
        listed = self.own_tools and self.knows_tools if tools else True
        if not tools or (listed and (self.knows_calls or announced(self.template))):
            return messages, tools
        example = ToolCall(name="TOOL_NAME", arguments={"ARGUMENT": "VALUE"})
        written = self.format.write("", [example]).removesuffix(self.format.reply_end)
        text = f"To use a tool, write a call in this form, then stop and wait for its result:\n{written}"
        if listed:
            self.notices.append(f"{_TEMPLATE} does not say how to call a tool, so the system prompt does.")
        else:
            lines = [json.dumps(definition(tool)["function"], ensure_ascii=False) for tool in tools]
            text = "\n".join(["You have these tools:", *lines, "", text])
            self.notices.append(
                f"{_TEMPLATE} does not show these tools, so they are listed in the system prompt with "
                "anchorlab's own instruction for calling them."
            )
        place = _after_system(messages)
        system = joined([*messages[:place], Message(role="system", content=text)], ["system"])
        return [*system, *messages[place:]], tools if listed else ()

    def _accepted(self, messages: list[Message]) -> list[Message]:
        """Agents may greet first, or say nothing at all."""
        silence = Message(role="assistant")
        spoken = [each for each in messages if each.role != "assistant" or each.content or each.calls]
        if 0 < len(spoken) < len(messages) and not self.template.shows([QUESTION, silence, QUESTION]):
            self.notices.append(
                f"{_TEMPLATE} refuses a turn with no text and no call, so those are left out."
            )
            messages = spoken
        first = _after_system(messages)
        greets = first < len(messages) and messages[first].role == "assistant"
        if greets and not self.template.shows([REPLY, QUESTION]):
            self.notices.append(
                f"{_TEMPLATE} needs the user to speak first, so an empty message is put there."
            )
            return [*messages[:first], Message(role="user"), *messages[first:]]
        return messages

    def _with_system(self, messages: list[Message]) -> list[Message]:
        later = Message(role="system", content="zqlater")
        if any(message.role == "system" for message in messages[1:]) and not (
            self.own_turns and self.template.shows([SYSTEM, QUESTION, REPLY, later, QUESTION])
        ):
            first, *rest = joined(messages, ["system"])
            if any(message.role == "system" for message in rest):
                self.notices.append(
                    f"{_TEMPLATE} has no place for a later system message, so the user says it."
                )
            messages = [first, *map(_said_by_user, rest)]
        if messages[0].role == "system" and SYSTEM.content not in self.template.attempt([SYSTEM, QUESTION]):
            self.notices.append(f"{_TEMPLATE} has no system prompt, so it opens the user's first message.")
            messages = [*joined([_said_by_user(messages[0]), *messages[1:2]], ["user"]), *messages[2:]]
        return messages

    def _alternating(self, messages: list[Message]) -> list[Message]:
        merged = joined(messages, ["user", "assistant"])
        repeats = [QUESTION, QUESTION, REPLY, REPLY, QUESTION]
        if len(merged) == len(messages) or (self.own_turns and self.template.shows(repeats)):
            return messages
        self.notices.append(f"{_TEMPLATE} needs speakers to alternate, so successive messages are joined.")
        return merged

    def _prompt(self, messages: list[Message], tools: Sequence[Tool]) -> str:
        asides = {place: each.content for place, each in enumerate(messages) if each.content and each.calls}
        beside = calling(FIRST, content="zqaside", reasoning=THOUGHT)
        if not asides or self.template.shows([QUESTION, beside, result(FIRST), REPLY, QUESTION]):
            return self._applied(messages, tools)
        # A turn of its own would read as a finished reply, so the text goes where the model would write it.
        mark = "zqaside"
        while mark in self.conversation.model_dump_json():
            mark += "q"
        marked = [_marked(each, f"{mark}{at}x") if at in asides else each for at, each in enumerate(messages)]
        prompt, found = re.subn(
            rf"{re.escape(self.format.start)}{mark}(\d+)x",
            lambda call: self.format.lead(asides[int(call[1])]),
            self._applied(marked, tools),
        )
        if found != len(asides):
            raise _Unshown("it has no place for text beside a tool call")
        self.notices.append(
            f"{_TEMPLATE} drops or moves text beside a call, so it is written before the call."
        )
        return re.sub(rf"{mark}\d+x", "", prompt)

    def _applied(self, messages: list[Message], tools: Sequence[Tool]) -> str:
        try:
            return self.template.render(messages, tools, prompt=True)
        except Exception as error:
            raise _Unshown(first_line(error)) from error

    def _account(self, messages: list[Message], tools: Sequence[Tool], prompt: str) -> None:
        """Tells a message that the template edited, as some do to markers, from one that it left out."""
        if changed := _absent(messages, prompt):
            blanks = [
                message.model_copy(update={"content": f"zq{place}x" if message.content else ""})
                for place, message in enumerate(messages)
            ]
            if lost := _absent(blanks, self._prompt(blanks, tools)):
                raise _Unshown(f"it leaves out a message of the role {lost[0].role}")
            self.notices.append(
                f"{_TEMPLATE} edits the text of messages, first the one that begins "
                f"{changed[0].content[:40]!r}."
            )
        thoughts = [each for each in self.conversation.messages if each.reasoning.strip() or each.sealed]
        # These notices hold no counts, or each further turn of an episode would give a new one.
        if any(not each.reasoning or each.reasoning.strip() not in prompt for each in thoughts):
            self.notices.append(
                "The prompt lacks reasoning from earlier turns, since the model's chat template leaves it "
                "out or only its provider can read it."
            )


def _absent(messages: Sequence[Message], prompt: str) -> list[Message]:
    """The messages whose text or calls are not in their place. A result may be quoted as JSON."""
    absent, place = [], 0
    for message in messages:
        for text in (message.content.strip(), *(call.name for call in message.calls)):
            start = 0 if message.role == "system" else place
            forms = {text, json.dumps(text, ensure_ascii=False)[1:-1]}
            found = [at for form in forms if (at := prompt.find(form, start)) >= 0]
            if not found:
                absent.append(message)
                break
            place = place if message.role == "system" else min(found)
    return absent


def _after_system(messages: Sequence[Message]) -> int:
    return next((place for place, each in enumerate(messages) if each.role != "system"), len(messages))


def _with_failure(message: Message) -> Message:
    """Templates have no field for it."""
    if message.failed and not message.content.lower().startswith("error"):
        return message.model_copy(update={"content": f"Error: {message.content}"})
    return message


def _said_by_user(message: Message) -> Message:
    return message.model_copy(update={"role": "user"}) if message.role == "system" else message


def _marked(message: Message, mark: str) -> Message:
    """Without its text, and with a mark that finds its first call in the prompt."""
    first, *others = message.calls
    calls = (first.model_copy(update={"name": mark + first.name}), *others)
    return message.model_copy(update={"content": "", "calls": calls})
