"""Noticing that a response reasons inside markers other than those it is being read with."""

import re

from .markers import harmony_messages, separated
from .thinking import TAG, Markers

_ENDS = re.compile(r"/|end|stop|close|suffix|^<[^|]+\|>$", re.IGNORECASE)
_NO_NAME = re.compile(r"begin|start|open|prefix|suffix|end|stop|close|(?<=[_▁])of(?=[_▁])|[\W_▁]")
# A reply may well begin with one of these.
_OF_A_REPLY = re.compile(
    r"answer|solution|response|output|final|result|text|tool|function|call|code|html|svg|div|table|math"
    r"|^(?:[pbia]|h\d|[ou]l|em|pre|span|strong)$"
)


def tag_name(tag: str) -> str:
    return _NO_NAME.sub("", tag.lower())


def closes(tag: str) -> bool:
    return bool(_ENDS.search(tag))


def partner(opening: str, text: str) -> str | None:
    """The first tag in a text that ends what `opening` begins."""
    name = tag_name(opening)
    tags = (tag[0] for tag in TAG.finditer(text))
    return next((tag for tag in tags if tag != opening and closes(tag) and tag_name(tag) == name), None)


def foreign_markers(prompt: str, response: str, markers: Markers) -> str | None:
    """How a response begins, if it plainly sets its reasoning apart in some other way."""
    if markers.thinking(prompt, response):
        return None
    text = response[slice(*markers.span(prompt, response))].strip()
    first = TAG.match(text)
    if not harmony_messages(text) and not separated(text).reasoning:
        if first is None or _OF_A_REPLY.search(tag_name(first[0])):
            return None
        closing = partner(first[0], text)
        if closing is None or not text.partition(closing)[2].strip():
            return None
    return text[:40]
