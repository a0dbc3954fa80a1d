"""A trace that the user has saved: the response as text, chat messages in JSON, or an inspect_ai log."""

import os
import re
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

from ..errors import AnchorlabError
from ..limits import MAX_TRACE_BYTES
from ..text_files import json_values, read_text
from .logs import is_log, samples_of
from .samples import safe_name

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_OPENS_WITH_A_KEY = re.compile(r'\[?\s*\{\s*"\w+"\s*:')
# A model's response may itself be JSON, so a file of another name must show more than that.
_OF_A_CHAT = re.compile(r'"(?:role|conversations|finish_reason|text_completion|finishReason)"')
_OF_A_LOG = re.compile(rb'\s*\{\s*"version":\s*\d+,\s*"status":\s*"\w+",\s*"eval":')


def read_traces(source: object, sample: str | None = None) -> list[tuple[str, Any]]:
    """A name for each study's folder, and what `read_chat` takes. Text is taken for a path."""
    given, name = source, "trace"
    if isinstance(source, str | PathLike):
        given, name = read_trace(Path(source).expanduser()), safe_name(Path(source).stem)
    if isinstance(given, Path) or is_log(given):
        return samples_of(given, sample)
    if sample is not None:
        raise AnchorlabError("--sample picks from an inspect_ai log, and this trace is none; leave it out")
    return [(name, given)]


def names_a_file(text: str) -> bool:
    """In Python a trace is text, unless it is one line that ends as the name of a file of traces does."""
    return (
        "\n" not in text
        and text.lower().endswith((*_JSON_SUFFIXES, ".eval", ".txt"))
        and (
            " " not in text or os.path.isfile(os.path.expanduser(text))  # noqa: PTH111, PTH113  any length will do
        )
    )


def read_trace(path: Path) -> Any:
    """The text or the JSON, or the path again where only inspect_ai can read it."""
    if path.is_file() and (path.suffix.lower() == ".eval" or _opens_as_a_log(path)):
        return path
    source = f"the trace {path}"
    text = read_text(path, source, MAX_TRACE_BYTES)
    if path.suffix.lower() in _JSON_SUFFIXES or (
        _OPENS_WITH_A_KEY.match(text.lstrip()) and _OF_A_CHAT.search(text)
    ):
        values = [value for _, value in json_values(text, source, float)]
        return values[0] if len(values) == 1 and is_log(values[0]) else values
    # Blank lines at either end are the editor's, not the model's.
    return re.sub(r"\A\s*\n", "", text.rstrip())


def _opens_as_a_log(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:  # `read_text` will say what is wrong
        return bool(_OF_A_LOG.match(file.read(200)))
    return False
