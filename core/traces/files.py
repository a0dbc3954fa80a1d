"""A trace that the user has saved: the response as text, or chat messages in JSON."""

import re
from pathlib import Path

from ..limits import MAX_TRACE_BYTES
from ..text_files import json_values, read_text
from .chats import Messages

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_OPENS_WITH_A_KEY = re.compile(r'\[?\s*\{\s*"\w+"\s*:')
# A model's response may itself be JSON, so a file of another name must show more than that.
_OF_A_CHAT = re.compile(r'"(?:role|conversations|finish_reason|text_completion|finishReason)"')


def read_trace(path: Path) -> str | Messages:
    source = f"the trace {path}"
    text = read_text(path, source, MAX_TRACE_BYTES)
    if path.suffix.lower() in _JSON_SUFFIXES or (
        _OPENS_WITH_A_KEY.match(text.lstrip()) and _OF_A_CHAT.search(text)
    ):
        return [value for _, value in json_values(text, source)]
    # Blank lines at either end are the editor's, not the model's.
    return re.sub(r"\A\s*\n", "", text.rstrip())
