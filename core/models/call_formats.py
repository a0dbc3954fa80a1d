"""Learning how a model writes tool calls from what its chat template makes of placeholder calls.

A template that neither renders nor announces calls gets JSON in <tool_call> tags, with a short instruction of
ours. Of the 108 model templates in trl 1.20, 77 have their own format read and 31 get that one. OLMo 3 Think
is among the 31, though it has a format of its own.
"""

import json
import re
from contextlib import suppress
from itertools import takewhile
from typing import Any, get_args

from ..errors import AnchorlabError
from ..traces import CallFormat, Message, ToolCall
from ..traces.arguments import Spelling
from ..traces.call_layout import Channels, Tags
from ..traces.call_reading import MARKER, pieces
from .chat_probes import (
    FIRST,
    KEY,
    NUMBER,
    QUESTION,
    REPLY,
    SECOND,
    SECOND_KEY,
    SECOND_VALUE,
    THIRD_KEY,
    THOUGHT,
    TOOL,
    VALUE,
    Apply,
    ProbedTemplate,
    calling,
)

_ANNOUNCED = re.compile(
    r'(<[^<>\s]+>\s*)\[?\{\s*"name":[^\n]*?"(arguments|parameters)":[^\n]*\}\]?(\s*<[^<>\s]+>)'
)


def learn_calls(apply: Apply) -> CallFormat:
    """The format in which the template renders calls, or else announces them, or else the common one."""
    return format_of(ProbedTemplate.probed(apply))


def format_of(template: ProbedTemplate) -> CallFormat:
    if not renders_calls(template):
        return (announced(template) or CallFormat()).model_copy(update={"reply_end": _reply_end(template)})
    with suppress(ValueError):
        learned = _learned(template)
        calls = tuple(call.model_copy(update={"id": ""}) for call in (FIRST, SECOND))
        shown = learned.read(_body(template, calling(FIRST)))
        if shown == ("", calls[:1]) and learned.read(learned.write("text", calls)) == ("text", calls):
            return learned
    raise AnchorlabError(
        "the model's chat template writes tool calls in a form that anchorlab cannot read, "
        f"{_turn(template, calling(FIRST))[-160:]!r}; choose another model for conversations with tools"
    )


def renders_calls(template: ProbedTemplate) -> bool:
    return FIRST.name in _turn(template, calling(FIRST))


def announced(template: ProbedTemplate) -> CallFormat | None:
    """The format that a template asks the model for, as SmolLM3's does though it renders no calls."""
    found = _ANNOUNCED.search(template.attempt([QUESTION], [TOOL], prompt=True).replace(TOOL.name, "\n"))
    return CallFormat(before_name=found[1], arguments_key=found[2], end=found[3]) if found else None


def _learned(template: ProbedTemplate) -> CallFormat:
    channels = _channels(template)
    one, two = _body(template, calling(FIRST)), _body(template, calling(FIRST, SECOND))
    reply_end = _reply_end(template)
    if channels:
        two = ""
        one = one.partition(channels.after_name)[2].removesuffix(reply_end)
        one = one if FIRST.name in one else FIRST.name + one
    text = two if SECOND.name in two else one
    fields, start, end = _core(text, FIRST)
    before, after = text[:start], text[end:]
    fields |= {"before_name": before, "end": after}
    if SECOND.name in after:
        _, start, end = _core(after, SECOND)
        fields |= _joints(before, after[:start], after[end:])
    said = _turn(template, calling(FIRST, content=REPLY.content)).partition(REPLY.content)[2]
    gap = said.removesuffix(said.lstrip()) if FIRST.name in said else ""
    gap = gap if before.strip() else "\n\n"  # JSON without a marker counts only where it begins a line
    learned = CallFormat(**fields, gap=gap, channels=channels, reply_end=reply_end)
    return _with_spelling(template, learned)


def _turn(template: ProbedTemplate, message: Message) -> str:
    """All that follows the question."""
    return template.attempt([QUESTION, message], [TOOL]).rpartition(QUESTION.content)[2]


def _body(template: ProbedTemplate, message: Message) -> str:
    """A turn from where it differs from a plain reply, without the token that ends it."""
    turn = _turn(template, message)
    before, _, after = _turn(template, REPLY).partition(REPLY.content)
    shared = _shared_start(before, turn)
    if (start := _message_start(template)) and start in shared:
        shared = shared[: shared.rindex(start)]
    body = turn.removeprefix(shared).strip()
    if not after.strip():
        return body  # the next speaker's marker ends the turn
    if body.endswith(stop := pieces(after.rstrip())[-1]):
        return body.removesuffix(stop).rstrip()
    # A call ends the turn with a token of its own. The marker that closes the call is not that token.
    rest = body.removesuffix(MARKER.findall(body)[-1]) if MARKER.search(body) else body
    return rest if rest.endswith(("}", ")", ">")) and not _closes(body) else body


def _closes(body: str) -> bool:
    """Whether the last marker is the counterpart of the first."""
    words = [re.sub(r"[\W_]|begin|start|end", "", marker) for marker in MARKER.findall(body)]
    return len(words) > 1 and words[-1] in words[:-1]


def _reply_end(template: ProbedTemplate) -> str:
    """The markers that end every reply, but for the last, which stops the model."""
    before, _, last = _turn(template, REPLY).partition(REPLY.content)
    followed = template.attempt([QUESTION, REPLY, QUESTION]).partition(REPLY.content)[2]
    last = last.removesuffix(_shared_end(before, last))  # some templates always open the next turn
    return "".join(MARKER.findall(_shared_start(last, followed))[:-1])


def _message_start(template: ProbedTemplate) -> str:
    """What opens the assistant's turn, if it comes again between the reasoning and the reply."""
    opener = template.attempt([QUESTION], [TOOL], prompt=True).removeprefix(
        template.attempt([QUESTION], [TOOL])
    )
    thinking = _turn(template, REPLY.model_copy(update={"reasoning": THOUGHT}))
    between = thinking.partition(THOUGHT)[2].partition(REPLY.content)[0]
    return opener if opener.strip() and opener in between and not between.endswith(opener) else ""


def _channels(template: ProbedTemplate) -> Channels | None:
    if not (start := _message_start(template)):
        return None
    thinking = _turn(template, REPLY.model_copy(update={"reasoning": THOUGHT}))
    end, _, reply = _between(thinking, THOUGHT, REPLY.content).partition(start)
    before_name, _, rest = _turn(template, calling(FIRST)).partition(FIRST.name)
    header = pieces(rest)
    count = len(list(takewhile(lambda piece: piece != pieces(reply)[-1], header)))
    after_name = "".join(header[: count + 1 if count < len(header) else 1])
    beside, shown, _ = _turn(template, calling(FIRST, content=REPLY.content)).partition(REPLY.content)
    aside = beside.rpartition(start)[2] if shown else reply
    thought = thinking.partition(THOUGHT)[0].rpartition(start)[2]
    if aside == thought:
        # gpt-oss's template files such text as reasoning. The model writes it in the channel of its calls.
        aside = re.sub(r" \w+(?=<)", "", after_name)
    before_name = before_name.rpartition(start)[2]
    return Channels(
        start=start,
        end=end,
        reply=reply,
        thought=thought,
        aside=aside,
        before_name=before_name,
        after_name=after_name,
    )


def _core(text: str, call: ToolCall) -> tuple[dict[str, Any], int, int]:
    """The syntax of the call's name and arguments, and where they start and end."""
    start = text.index(call.name)
    for place in (found.start() for found in re.finditer(r"[\[{]", text[:start])):
        with suppress(ValueError):
            value, end = json.JSONDecoder().raw_decode(text, place)
            first = value[0] if isinstance(value, list) and value else value
            if isinstance(first, dict) and end > start:
                keys, values = list(first), list(first.values())
                fields = {
                    "syntax": "list" if isinstance(value, list) else "object",
                    "name_key": keys[values.index(call.name)],
                    "arguments_key": keys[values.index(call.arguments)],
                }
                return fields, place, end
    rest = text[start:]
    head, sign = _between(rest, call.name, KEY), _between(rest, KEY, VALUE)
    end = text.index(str(NUMBER), start) + len(str(NUMBER))
    if head.endswith("(") and sign.startswith("="):
        return {"syntax": "python", "after_name": head[:-1], "quote": sign[1:]}, start, end + 1
    if head.endswith("{") and sign.startswith(":"):
        return {"syntax": "quoted", "after_name": head[:-1], "quote": sign[1:]}, start, end + 1
    if re.search(r'\{\s*"$', head):
        return {"syntax": "json", "after_name": head.rpartition("{")[0]}, start, text.index("}", end) + 1
    joint, other = _between(rest, VALUE, SECOND_KEY), _between(rest, THIRD_KEY, str(NUMBER))
    before_key = _shared_end(head, joint)
    tags = Tags(
        before_key=before_key,
        before_value=sign,
        before_other="" if other == sign else other,
        after_value=joint.removesuffix(before_key),
    )
    fields = {"syntax": "tags", "after_name": head.removesuffix(before_key), "tags": tags}
    return fields, start, end + len(tags.after_value)


def _joints(before: str, between: str, after: str) -> dict[str, str]:
    """Tells what surrounds each call from what surrounds them all."""
    before_name = _shared_end(before, between)
    between = between.removesuffix(before_name)
    end = _shared_start(between, after)
    return {
        "opening": before.removesuffix(before_name),
        "before_name": before_name,
        "end": end,
        "separator": between.removeprefix(end),
        "closing": after.removeprefix(end),
    }


def _with_spelling(template: ProbedTemplate, learned: CallFormat) -> CallFormat:
    call = FIRST.model_copy(update={"arguments": {KEY: True, SECOND_KEY: {KEY: [1, SECOND_VALUE]}}})
    shown = _turn(template, calling(call))
    for spelling in get_args(Spelling):
        candidate = learned.model_copy(update={"spelling": spelling})
        if _between(candidate.write("", [call]), KEY, SECOND_VALUE) in shown:
            return candidate
    return learned


def _between(text: str, first: str, second: str) -> str:
    start = text.index(first) + len(first)
    return text[start : text.index(second, start)]


def _shared_start(one: str, other: str) -> str:
    return "".join(_shared(pieces(one), pieces(other)))


def _shared_end(one: str, other: str) -> str:
    return "".join(reversed(_shared(pieces(one)[::-1], pieces(other)[::-1])))


def _shared(one: list[str], other: list[str]) -> list[str]:
    return [piece for piece, _ in takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))]
