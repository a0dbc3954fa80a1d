"""The listing from which a user chooses a sample and a turn."""

from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from .core.errors import AnchorlabError, warn
from .core.study.manifest import read_manifest
from .core.traces import Conversation, Message, read_conversation
from .core.traces.files import read_trace
from .core.traces.listing import TURN_COLUMNS, sample_rows, turn_rows
from .core.traces.logs import is_log, open_log


def turns(source: Any, *, sample: str | int | None = None) -> pd.DataFrame:
    """One row for each assistant turn of a file, a study, messages or an inspect_ai log.

    Where a log has several samples and `sample` does not narrow them to one, the rows are its samples.
    """
    sample = None if sample is None else str(sample)
    given = getattr(source, "path", source)  # a Study's
    if isinstance(given, str | PathLike):
        if (path := Path(given).expanduser()).is_dir():
            if sample is not None:
                raise AnchorlabError(f"--sample picks from an inspect_ai log, but {path} is a folder")
            return _of_study(path)
        given = read_trace(path)
        if not given:
            raise AnchorlabError(f"{path} is empty")
    if isinstance(given, Path) or is_log(given):
        log = open_log(given)
        entries = log.entries if sample is None else log.chosen(sample)
        if len(entries) > 1:
            return pd.DataFrame(sample_rows(entries))
        if entries[0].error:
            warn(f"Sample {entries[0].label} ended in an error: {' '.join(entries[0].error.split())[:200]}")
        given = log.read(entries[0])
    elif sample is not None:
        raise AnchorlabError("--sample picks from an inspect_ai log, and this trace is none; leave it out")
    conversation = read_conversation(given)
    if conversation.unread:
        warn(f"Left out of the conversation: {'; '.join(name[:60] for name in conversation.unread[:12])}.")
    return pd.DataFrame(turn_rows(conversation), columns=TURN_COLUMNS)


def _of_study(folder: Path) -> pd.DataFrame:
    """With a column that marks what is studied."""
    manifest = read_manifest(folder)
    trace, studied = manifest.trace, manifest.turn
    conversation = manifest.conversation or Conversation(
        messages=(Message(role="user", content=manifest.question),)
    )
    if studied is None and not manifest.settings.chat:  # the trace is the turn after them all
        studied = len(conversation.turns)
        said = trace.response[trace.sentences[-1].end :] if trace.thinking else trace.response
        reply = Message(role="assistant", content=said, caveats=trace.caveats, truncated=trace.truncated)
        conversation = conversation.then(reply)
    rows = turn_rows(conversation)
    for row in rows:
        row["studied"] = manifest.settings.chat or row["turn"] == studied
        if row["studied"] and not manifest.settings.chat:
            row["sentences"] = len(trace.sentences)
            if manifest.turn is None and trace.answer is not None:
                row["action"] = trace.answer if manifest.settings.actions else f"answer: {trace.answer}"
    return pd.DataFrame(rows, columns=[*TURN_COLUMNS, "studied"])
