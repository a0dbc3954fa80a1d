"""A model's chat template: the prompts that it renders, and what it shows of the model's markers.

The markers are sought in turn: around the placeholder reasoning of a rendered turn, at the end of the prompt,
and as a known pair of tags in the template or among the added tokens. A model with none is read with <think>
tags if it writes them. Of the 108 model templates in trl 1.20, 68 give markers.

Of the user's own markers, two bare tags are put on lines of their own, as think tags are. Texts with
whitespace at an end, or with several tags, are used exactly as given. An option that the template does not
mention is refused.
"""

import datetime
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, Protocol, runtime_checkable

from pydantic import BaseModel

from ..errors import AnchorlabError, first_line
from ..limits import MAX_MARKER_CHARS
from ..traces import PAIRS, TAG, THINK, Markers, closes, is_reasoning_tag, partner

DATE = "date"  # the one option that is ours: the day that a template prints as today
LAYOUT_RULES = 1  # in the key of a stored layout: raise it when templates are read otherwise

Json = dict[str, Any]

_ASKED, _THOUGHT, _SAID = "QUESTION7Q", "THOUGHT7Q", "REPLY7Q"
_USER = {"role": "user", "content": _ASKED}
_CALL = {"id": "call00001", "type": "function", "function": {"name": "look", "arguments": {}}}
_SWITCHES = ("enable_thinking", "thinking")
# A template takes only plain data, so the clock is replaced in its own language.
_CLOCK = (
    "{%- macro strftime_now(form) -%}{%- set day = namespace(text=form) -%}"
    "{%- for code, value in fixed_day.items() -%}{%- set day.text = day.text | replace(code, value) -%}"
    "{%- endfor -%}{{- day.text -}}{%- endmacro %}\n"
)
# Keywords of `apply_chat_template`, which a template may mention too.
_RESERVED = ("messages", "tools", "documents", "add_generation_prompt", "continue_final_message", "tokenize")


class Layout(BaseModel):
    """What a template shows of itself."""

    markers: Markers | None = None
    switch: str | None = None  # the option that would turn thinking on, if it is off
    dated: bool = False


@runtime_checkable
class Templated(Protocol):
    def template(self, options: Mapping[str, Any]) -> "ChatTemplate": ...


class ChatTemplate:
    def __init__(self, name: str, tokenizer: Any, options: Mapping[str, Any] = {}) -> None:
        self._name, self._tokenizer, self._options = name, tokenizer, dict(options)
        self._source = str(tokenizer.chat_template or "")
        self._day = _day(self._options.pop(DATE)) if self.dated and DATE in options else None
        for option in options:
            if option in _RESERVED or not (self._mentions(option) or (option == DATE and self.dated)):
                known = [each for each in (*_SWITCHES, "reasoning_effort") if self._takes(each)]
                has = f"; it has {', '.join(known)}" * bool(known)
                raise AnchorlabError(f"the chat template of {name} has no option {option!r}{has}")

    @property
    def dated(self) -> bool:
        return self._mentions("strftime_now")

    def apply(
        self,
        messages: Sequence[Json],
        tools: Sequence[Json] | None = None,
        add_generation_prompt: bool = False,
        **options: Any,
    ) -> str:
        """Raises whatever the template does."""
        if self._needs_parts:
            messages = list(map(_in_parts, messages))
        return self._apply(messages, tools=tools, add_generation_prompt=add_generation_prompt, **options)

    def prompt(self, message: str, system: str | None) -> str:
        if not self._source:
            return "\n\n".join(part for part in (system, message, "") if part is not None)
        turns = [("system", system), ("user", message)]
        chat = [{"role": role, "content": content} for role, content in turns if content is not None]
        try:
            return self.apply(chat, add_generation_prompt=True)
        except Exception as error:  # a template may raise anything, for example at a system prompt
            raise AnchorlabError(
                f"the model's chat template refused the prompt: {first_line(error)}"
            ) from error

    def layout(self, learn_markers: bool = True) -> Layout:
        markers = self._markers() if learn_markers else None
        return Layout(markers=markers, switch=self._switch(), dated=self.dated)

    def _markers(self) -> Markers | None:
        """None if neither the template nor the vocabulary says."""
        switched_on = dict.fromkeys(filter(self._takes, _SWITCHES), True)
        prompt = self._tail([], add_generation_prompt=True, **switched_on)
        plain = self._tail([{"role": "assistant", "content": _SAID}], **switched_on)
        found = self._around_reasoning(prompt, switched_on) or self._opened(prompt, plain) or self._listed()
        if found is None:
            return None
        before, _, after = plain.partition(_SAID)
        direct = before.removeprefix(prompt) if found.reply.strip() and before.startswith(prompt) else ""
        ends = TAG.findall(after)
        ending = ends[0] if len(ends) > 1 and after.startswith(ends[0]) else ""
        return found.model_copy(update={"direct": direct, "ending": ending})

    def _switch(self) -> str | None:
        for option in filter(self._takes, _SWITCHES):
            now, on, off = (
                self._attempt([_USER], add_generation_prompt=True, **chosen)
                for chosen in ({}, {option: True}, {option: False})
            )
            if now == off != on:
                return option
        return None

    def _around_reasoning(self, prompt: str, options: Json) -> Markers | None:
        """What surrounds the reasoning of a recorded turn, if the template writes that out."""
        for message in _reasoned_messages():
            before, found, rest = self._tail([message], **options).partition(_THOUGHT)
            closing, said, _ = rest.partition(_SAID)
            if "tool_calls" in message:  # what follows the first tag belongs to the call
                closing = "".join(closing.partition(tag[0])[:2]) if (tag := TAG.search(closing)) else ""
            elif not said:
                continue
            # A template that does not know a part may print it as JSON, or run it into the reply.
            if not found or before.endswith(("'", '"')) or not closing.strip():
                continue
            opening = before.removeprefix(prompt) if before.startswith(prompt) else ""
            if not opening.strip():  # the prompt has opened the reasoning, or closed it
                starts = [tag.start() for tag in TAG.finditer(before)]
                opening = before[max([*starts, before.rstrip().rfind("\n") + 1]) :]
            return Markers(opening=opening, closing=closing)
        return None

    def _opened(self, prompt: str, plain: str) -> Markers | None:
        """A template that drops recorded reasoning may still open it in the prompt."""
        opening = TAG.findall(prompt)[-1] if TAG.search(prompt) else None
        if not (opening and plain and prompt.rstrip().endswith(opening)) or closes(opening):
            return None
        if opening in plain.partition(_SAID)[0] and not is_reasoning_tag(opening):  # it begins any turn
            return None
        if opening == THINK.open:
            return THINK
        if closing := partner(opening, self._known_text):
            return _on_lines(opening, closing)
        raise AnchorlabError(
            f"the chat template of {self._name} opens {opening} and does not say what closes it: "
            "name both with --markers OPEN CLOSE"
        )

    def _listed(self) -> Markers | None:
        """Tags for reasoning that the template mentions, or that are tokens of their own."""
        tags = [tag for tag in TAG.findall(self._known_text) if is_reasoning_tag(tag)]
        if THINK.close in tags:
            return THINK
        for opening, closing in PAIRS:
            if (first := TAG.match(opening)) and first[0] in self._known_text and closing in self._known_text:
                return Markers(opening=f"{opening}\n", closing=f"\n{closing}")
        pairs = ((tag, partner(tag, "".join(tags))) for tag in tags if not closes(tag))
        return next((_on_lines(opening, closing) for opening, closing in pairs if closing), None)

    @cached_property
    def _known_text(self) -> str:
        return " ".join([self._source, *self._tokenizer.get_added_vocab()])

    @cached_property
    def _needs_parts(self) -> bool:
        """The templates of some multimodal models print nothing for content that is a string."""
        with suppress(Exception):
            return _ASKED not in self._apply([_USER]) and _ASKED in self._apply([_in_parts(_USER)])
        return False

    def _mentions(self, name: str) -> bool:
        return bool(re.search(rf"\b{re.escape(name)}\b", self._source))

    def _takes(self, option: str) -> bool:
        return bool(re.search(rf"(?<![\w.'\"]){option}\b(?!['\"])", self._source))

    def _apply(self, messages: Sequence[Json], **options: Any) -> str:
        if self._day:
            own = self._tokenizer.get_chat_template(tools=options.get("tools"))
            options |= {"chat_template": _CLOCK + own, "fixed_day": self._day}
        return str(self._tokenizer.apply_chat_template(messages, tokenize=False, **self._options | options))

    def _attempt(self, messages: Sequence[Json], **options: Any) -> str:
        with suppress(Exception):  # a template refuses the forms that it does not know
            return self.apply(messages, **options)
        return ""

    def _tail(self, messages: Sequence[Json], **options: Any) -> str:
        """What is written after a user's question."""
        return self._attempt([_USER, *messages], **options).partition(_ASKED)[2]


def given_markers(given: str | Sequence[str]) -> Markers | None:
    """The user's own: what opens the reasoning, and all that lies between it and the reply. Or "none"."""
    pieces = [given] if isinstance(given, str) else list(given)
    if [str(piece).lower() for piece in pieces] == ["none"]:
        return None
    if len(pieces) != 2 or not all(isinstance(piece, str) and piece.strip() for piece in pieces):
        raise AnchorlabError("markers are two texts, which open and close the reasoning, or the word none")
    if max(map(len, pieces)) > MAX_MARKER_CHARS:
        raise AnchorlabError(f"a marker can have at most {MAX_MARKER_CHARS:,} characters")
    if pieces[0].strip() == pieces[1].strip():
        raise AnchorlabError("the markers that open and close the reasoning must differ")
    opening, closing = pieces
    as_given = any(piece != piece.strip() or len(TAG.findall(piece)) > 1 for piece in pieces)
    return Markers(opening=opening, closing=closing) if as_given else _on_lines(opening, closing)


def _on_lines(opening: str, closing: str) -> Markers:
    return Markers(opening=f"{opening}\n", closing=f"\n{closing}\n\n")


def _reasoned_messages() -> Iterator[Json]:
    """Templates look for reasoning in different fields, and some keep it only beside a tool call."""
    fields: list[Json] = [
        {field: _THOUGHT, "content": _SAID} for field in ("reasoning_content", "thinking", "reasoning")
    ]
    parts = [{"type": "thinking", "thinking": _THOUGHT}, {"type": "text", "text": _SAID}]
    for message in [*fields, {"content": parts}]:
        yield {"role": "assistant", **message}
    for message in fields:
        yield {"role": "assistant", **message, "content": "", "tool_calls": [_CALL]}


def _in_parts(message: Json) -> Json:
    content = message.get("content")
    return message | {"content": [{"type": "text", "text": content}]} if isinstance(content, str) else message


def _day(given: object) -> dict[str, str]:
    try:
        day = datetime.datetime.fromisoformat(str(given))
    except ValueError as error:
        raise AnchorlabError(f"the template option date is written as 2026-03-31, not {given!r}") from error
    codes = {f"%{letter}": day.strftime(f"%{letter}") for letter in "aAbBdHIjmMpSyYzZ"}
    return codes | {"%-d": str(day.day), "%e": f"{day.day:2}", "%-m": str(day.month), "%F": str(day.date())}
