"""What one message holds: text, reasoning, calls and results, in whichever field or part they are put.

Reasoning may be in `reasoning_content`, `reasoning`, `thinking`, OpenRouter's `reasoning_details`, Gemini's
`thought` parts, Bedrock's `reasoningContent`, or the content. Calls may be OpenAI's `tool_calls`,
`function_call` and `custom_tool_call`, Anthropic's `tool_use`, Gemini's `functionCall`, Bedrock's `toolUse`,
LangChain's `invalid_tool_calls`, or ShareGPT's role `function_call`. A result that is JSON becomes JSON text.
"""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any, Literal, NamedTuple

from .fields import Fields, fields_of, first_of, items_of, kind_of
from .sealed import sealed_blocks
from .tools import as_json, read_call

# An unread part is left out with a warning. An unusable one, such as an image, cannot be done without.
Kind = Literal["text", "reasoning", "summary", "redacted", "sealed", "call", "result", "unread", "unusable"]

CONTENT = ("content", "parts", "value", "text", "refusal")
REASONING = (
    *("reasoningcontent", "reasoning", "thinking", "reasoningdetails", "thinkingblocks"),
    *("reasoningtext", "thought", "thoughts"),
)
CALL = ("tooluse", "toolcall", "functioncall", "customtoolcall", "invalidtoolcall")
RESULT = (
    *("toolresult", "functionresponse", "functioncalloutput", "customtoolcalloutput"),
    "functionresult",
)
_CALLS = ("toolcalls", "invalidtoolcalls", "functioncall")
# Any other, such as a search that the provider ran in the middle of a reply.
OTHER_TOOL = re.compile(
    r"tool(?!s$|choice|usage)|functioncall|functionresponse|call(output)?$|executablecode"
)
_MEDIA = ("image", "images", "audio", "video", "files")
_PART_TYPES = re.compile(
    r"(input|output)?(text|image(url)?|audio|video|file|document)|searchresult|toolreference"
)
_PAYLOAD = re.compile(
    r"text|source|toolname|data|url|(input)?(image|audio|video|document|file)(id|data|url)?"
)
_CITED = ("citations", "annotations")
_BOOKKEEPING = re.compile(
    r"role|from|type|object|name|author|status|source|channel|phase|recipient|index|weight|lossweight|prefix"
    r"|created(at)?|timestamp|container|cachecontrol|contenttype|stop(sequence|details)|(stop|finish)reason"
    r"|tools|contextmanagement|diagnostics|model.*|usage.*|.*id|.*metadata|.*signatures?"
)


class Part(NamedTuple):
    kind: Kind
    text: str = ""  # of an unread or unusable part, its name
    field: str = ""  # servers repeat the reasoning in several
    block: object = None  # its index, which the fragments of a stream share
    value: Any = None  # the call, the result's fields, or the sealed block


def message_parts(message: Fields) -> Iterator[Part]:
    written = set()
    for name, value in message.items():
        if name in _MEDIA:
            yield Part("unusable", name)
        elif name in _CALLS:
            yield from (Part("call", field=name, value=read_call(call)) for call in items_of(value))
        elif name in CONTENT and message.get("channel") == "analysis":
            yield from _thoughts(value, "content")
        elif name in CONTENT:
            parts = list(content_parts(value))
            text = joined([part for part in parts if part.kind == "text"])
            # Some clients keep the text both whole and in parts.
            yield from (part for part in parts if part.kind != "text" or text not in written)
            written.add(text)
        elif name in REASONING:
            yield from _reasoning(value, name)
        elif name in ("encryptedcontent", "reasoningopaque"):
            yield Part("redacted")
        elif name in ("additionalkwargs", "providerspecificfields"):  # LangChain's and LiteLLM's
            yield from message_parts(fields_of(value))
        elif OTHER_TOOL.search(name) and value and not name.endswith(("id", "chunks")):
            yield Part("unusable", name)
        elif not (_BOOKKEEPING.fullmatch(name) or isinstance(value, bool | int | float)):
            yield Part("unread", name)


def content_parts(content: object) -> Iterator[Part]:
    if isinstance(content, str):
        yield Part("text", content)
    elif isinstance(content, list | tuple):
        for item in content:
            yield from content_parts(item)
    elif isinstance(content, float):
        yield Part("text", str(content))
    elif content is not None:
        yield from _part(fields_of(content))


def result_parts(content: object) -> Iterator[Part]:
    """A tool may return any JSON, and not only text or parts."""
    if not any(_is_part(fields_of(item)) for item in items_of(content)):
        yield Part("text", content if isinstance(content, str) else as_json(content))
        return
    for item in items_of(content):
        part = fields_of(item)
        yield from [Part("text", as_json(part["json"]))] if "json" in part else content_parts(item)


def _is_part(part: Fields) -> bool:
    if "type" not in part:  # Bedrock's have none
        return len(part) == 1 and bool(part.keys() & {"text", "json", "image", "document", "video"})
    # A listing's {"type": "file", "name": ...} is no file.
    others = [key for key, value in part.items() if key != "type" and not isinstance(value, bool)]
    return bool(_PART_TYPES.fullmatch(kind_of(part))) and (not others or any(map(_PAYLOAD.fullmatch, others)))


def _part(part: Fields) -> Iterator[Part]:
    kind = kind_of(part)
    if kind in CALL and "tooltype" not in part:  # with one, inspect_ai marks a provider's own tool
        yield Part("call", field="content", value=read_call(part))
    elif kind in RESULT:
        yield Part("result", value=part)
    elif (call := first_of(part, *CALL)) is not None:
        yield Part("call", field="content", value=read_call(call))
    elif (result := first_of(part, *RESULT)) is not None:
        yield Part("result", value=fields_of(result))
    elif OTHER_TOOL.search(kind):
        yield Part("unusable", f"{part.get('tooltype', part['type'])}, a provider's own tool call or result")
    elif part.get("thought") is True:  # Gemini's API gives only summaries
        yield _string("summary", part.get("text", ""), "content")
    elif re.search("reasoning|think|thought", kind) or "reasoningcontent" in part:
        yield from _reasoning(part, "content")
    elif held := [part[name] for name in ("text", "refusal") if not isinstance(part.get(name, True), bool)]:
        yield _string("text", held[0])
        yield from (Part("unread", name) for name in _CITED if name in part)
    elif "thinking" in part:
        yield from _reasoning(part, "content")
    elif "citationscontent" in part or kind == "reference":
        yield from content_parts(fields_of(part.get("citationscontent")).get("content"))
        yield Part("unread", "citations")
    elif not (kind.endswith("text") or (part and set(part) <= {"cachepoint", "thoughtsignature", "thought"})):
        yield Part("unusable", str(part.get("type") or next(iter(part), "an empty or unknown part")))


def _reasoning(value: object, field: str) -> Iterator[Part]:
    yield from _thoughts(value, field)
    yield from (Part("sealed", value=block) for block in sealed_blocks(value, field))


def _thoughts(value: object, field: str, kind: Kind = "reasoning", block: object = None) -> Iterator[Part]:
    if isinstance(value, str):
        yield Part(kind, value, field, block)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _thoughts(item, field, kind, block)
    elif not isinstance(value, bool | None):
        yield from _thought(fields_of(value), field, kind, block)


def _thought(part: Fields, field: str, kind: Kind, block: object) -> Iterator[Part]:
    name, block = kind_of(part), part.get("index", block)
    if OTHER_TOOL.search(name):
        yield Part("unusable", f"{part['type']}, a tool call inside the reasoning")
        return
    if isinstance(part.get("thinking"), list):  # Mistral's chunks run on
        block = "chunks"
    if "summary" in name or "gemini" in str(part.get("format")):
        kind = "summary"
    # inspect_ai keeps the ciphertext where the reasoning would be.
    sealed = part.get("redacted") is True or "redacted" in name or "encrypted" in name
    found = list(_thoughts(part.get("summary"), field, "summary", block))
    for key in () if sealed else ("text", "content", *REASONING):
        found += _thoughts(part.get(key), field, kind, block)
    if any(each.text or each.kind == "redacted" for each in found):
        yield from found
    elif name == "reference":
        yield Part("unread", "citations")
    elif sealed or name == "reasoning" or part.keys() & {"encryptedcontent", "redactedcontent"}:
        yield Part("redacted")
    elif "signature" in part:  # it may only close a streamed block
        yield Part("reasoning", "", field, block) if block is not None else Part("redacted")
    elif unknown := [key for key in part if key != "format" and not _BOOKKEEPING.fullmatch(key)]:
        yield from (Part("unread", key) for key in unknown if not isinstance(part[key], bool))


def joined(parts: list[Part]) -> str:
    blocks = []
    for block, run in groupby(parts, lambda part: part.block):
        texts = [part.text for part in run]
        blocks += texts if block is None else [_run_on(texts)]
    return "\n\n".join(filter(None, (block.replace("\r\n", "\n").strip() for block in blocks)))


def _run_on(fragments: list[str]) -> str:
    """Whole paragraphs may share an index too, and then nothing would part their sentences."""
    written: list[str] = []
    for text in filter(None, fragments):
        if written and re.fullmatch(r".* .*[.!?]", written[-1][-40:], re.DOTALL) and re.match("[A-Z*]", text):
            written.append("\n\n")
        written.append(text)
    return "".join(written)


def _string(kind: Kind, text: object, field: str = "") -> Part:
    return Part(kind, text, field) if isinstance(text, str) else Part("unusable", type(text).__name__)
