"""Signed or hidden reasoning, in the form from which inspect_ai hands it back to its provider."""

from collections.abc import Iterator

from .fields import Fields, fields_of, first_of, items_of, kind_of
from .tools import as_json

_OPENROUTER = "reasoning-details://"


def sealed_blocks(value: object, field: str) -> Iterator[Fields]:
    blocks = [fields_of(item) for item in items_of(value)]
    if field == "reasoningdetails":  # they go back whole
        if any(block.keys() & {"signature", "data"} for block in blocks):
            yield _block("", signature=_OPENROUTER + as_json(value), redacted=True)
        return
    for block in blocks:
        yield from _sealed(block)


def _sealed(block: Fields) -> Iterator[Fields]:
    summary = _text(block.get("summary")) or None
    if (inner := fields_of(first_of(block, "reasoningcontent", "reasoningtext"))) and not kind_of(block):
        yield from _sealed(inner)  # Bedrock's wrappings
    elif kind_of(block) == "reasoning" and block.keys() & {"reasoning", "redacted"}:  # inspect_ai's own
        if block.get("redacted") or block.keys() & {"signature", "summary"}:
            signature, redacted = block.get("signature"), bool(block.get("redacted"))
            internal = {"internal": block["internal"]} if "internal" in block else {}
            yield _block(_text(block.get("reasoning")), summary, signature, redacted) | internal
    elif isinstance(hidden := first_of(block, "encryptedcontent", "redactedcontent", "data"), str):
        yield _block(hidden, summary or _text(block.get("content")) or None, block.get("id"), redacted=True)
    elif isinstance(block.get("signature"), str):
        yield _block(block["signature"], _text(first_of(block, "thinking", "text")), redacted=True)
    elif kind_of(block) == "reasoning" and "id" in block:  # the provider has kept it under that id
        yield _block(_text(block.get("content")), summary, block["id"])


def _block(
    reasoning: str, summary: str | None = None, signature: str | None = None, redacted: bool = False
) -> Fields:
    return {"reasoning": reasoning, "summary": summary, "signature": signature, "redacted": redacted}


def _text(value: object) -> str:
    texts = (item if isinstance(item, str) else fields_of(item).get("text", "") for item in items_of(value))
    return "\n".join(map(str, texts))
