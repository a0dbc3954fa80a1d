"""What one message holds: its text, and its reasoning in whichever field or part a provider puts it."""

import re
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any, Literal, NamedTuple

from ..errors import AnchorlabError
from ..text_files import column_key

Fields = dict[str, Any]
Kind = Literal["text", "reasoning", "summary", "redacted", "unread"]

# Names are written as `column_key` gives them, so that snake_case and camelCase are one.
CONTENT = ("content", "parts", "value", "text", "refusal")
REASONING = (
    *("reasoningcontent", "reasoning", "thinking", "reasoningdetails", "thinkingblocks"),
    *("reasoningtext", "thought", "thoughts"),
)
_TOOL = re.compile(r"tool(?!s$|choice|usage)|functioncall|functionresponse|call(output)?$|executablecode")
_MEDIA = ("image", "images", "audio", "video", "files")
_CITED = ("citations", "annotations")
_BOOKKEEPING = re.compile(
    r"role|from|type|object|name|author|status|source|channel|phase|recipient|index|weight|lossweight|prefix"
    r"|created(at)?|timestamp|container|cachecontrol|contenttype|stop(sequence|details)|(stop|finish)reason"
    r"|contextmanagement|diagnostics|model.*|usage.*|.*id|.*metadata|.*signatures?"
)


class Part(NamedTuple):
    kind: Kind
    text: str = ""  # of an unread part, its name
    field: str = ""  # servers repeat the reasoning in several
    block: object = None  # its index, which the fragments of a stream share


def fields_of(value: object) -> Fields:
    """Without those that hold nothing, which clients write out in full."""
    if hasattr(value, "model_dump"):  # as the providers' clients return them
        value = value.model_dump()
    if not isinstance(value, Mapping):
        return {}
    # pandas gives a row's lists as arrays.
    items = ((key, item.tolist() if hasattr(item, "tolist") else item) for key, item in value.items())
    return {column_key(str(key)): item for key, item in items if item not in (None, "", [], {})}


def kind_of(fields: Fields) -> str:
    return column_key(str(fields.get("type", ""))).replace(".", "")


def refuse_tools(fields: Fields) -> None:
    names = [kind_of(fields), *(name for name, value in fields.items() if value)]
    if any(map(_TOOL.search, names)) or fields.get("recipient") not in (None, False, "all"):
        raise AnchorlabError(
            "the trace holds a tool call or its result, which cannot be resampled; bring one without tools"
        )


def message_parts(message: Fields) -> Iterator[Part]:
    refuse_tools(message)
    written = set()
    for name, value in message.items():
        if name in _MEDIA:
            raise _not_text(name)
        if name in CONTENT and message.get("channel") == "analysis":
            yield from _thoughts(value, "content")
        elif name in CONTENT:
            parts = list(content_parts(value))
            text = joined([part for part in parts if part.kind == "text"])
            # Some clients keep the text both whole and in parts.
            yield from (part for part in parts if part.kind != "text" or text not in written)
            written.add(text)
        elif name in REASONING:
            yield from _thoughts(value, name)
        elif name in ("encryptedcontent", "reasoningopaque"):
            yield Part("redacted")
        elif name in ("additionalkwargs", "providerspecificfields"):  # LangChain's and LiteLLM's
            yield from message_parts(fields_of(value))
        elif not (_BOOKKEEPING.fullmatch(name) or isinstance(value, bool | int | float)):
            yield Part("unread", name)


def content_parts(content: object) -> Iterator[Part]:
    if isinstance(content, str):
        yield Part("text", content)
    elif isinstance(content, list | tuple):
        for item in content:
            yield from content_parts(item)
    elif content is not None:
        yield from _part(fields_of(content))


def _part(part: Fields) -> Iterator[Part]:
    kind = kind_of(part)
    refuse_tools(part)
    if part.get("thought") is True:  # Gemini's API gives only summaries
        yield Part("summary", _string(part.get("text", "")), "content")
    elif re.search("reasoning|think|thought", kind) or "reasoningcontent" in part:
        yield from _thoughts(part, "content")
    elif held := [part[name] for name in ("text", "refusal") if not isinstance(part.get(name, True), bool)]:
        yield Part("text", _string(held[0]))
        yield from (Part("unread", name) for name in _CITED if name in part)
    elif "thinking" in part:
        yield from _thoughts(part, "content")
    elif "citationscontent" in part or kind == "reference":
        yield from content_parts(fields_of(part.get("citationscontent")).get("content"))
        yield Part("unread", "citations")
    elif not (kind.endswith("text") or (part and set(part) <= {"cachepoint", "thoughtsignature", "thought"})):
        raise _not_text(str(part.get("type") or next(iter(part), "an empty or unknown part")))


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
    refuse_tools(part)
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


def _string(text: object) -> str:
    if not isinstance(text, str):
        raise _not_text(type(text).__name__)
    return text


def _not_text(name: str) -> AnchorlabError:
    return AnchorlabError(
        f"a message of the trace holds something other than text ({name[:30]!r}); only text can be studied"
    )
