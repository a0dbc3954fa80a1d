"""inspect_ai's logs, through its own reader. Only this opens them, and it imports inspect_ai when it does.

No task, tool, model or file that a log names is loaded. inspect_ai does look among its installed plugins for
the type of the log's sandbox, to parse its settings.
"""

import json
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import ValidationError

from ..errors import AnchorlabError, first_line, warn
from ..limits import MAX_LOG_BYTES, MAX_TRACE_BYTES, check_size
from ..text_files import read_text
from .events import Logged, logged
from .samples import Entry, flat_scores, folder_names, is_by_score, pick, some


@dataclass
class Log:
    entries: list[Entry]
    task: str
    load: Callable[[Entry], Any]  # gives its EvalSample

    def picked(self, sample: str | None) -> list[tuple[str, Logged]]:
        """Each with a name for its study's folder."""
        entries, names = self.chosen(sample), folder_names(self.entries)
        read = [(entry, self.read(entry)) for entry in entries]
        if failed := [entry for entry in entries if entry.error]:
            warn(f"These samples ended in an error, so their transcripts stop short: {_with_errors(failed)}.")
        empty = some(entry.label for entry, each in read if not each.has_turns)
        if not any(each.has_turns for _, each in read):
            cause = f" It ended in an error: {first_line(Exception(failed[0].error))[:200]}" if failed else ""
            raise AnchorlabError(f"the model took no turn in sample {empty}; choose another.{cause}")
        if empty:
            warn(f"These samples are left out, because the model took no turn in them: {empty}.")
        return [(names[entry.id, entry.epoch], each) for entry, each in read if each.has_turns]

    def chosen(self, sample: str | None) -> list[Entry]:
        entries = pick(self.entries, sample)
        if is_by_score(self.entries, sample):
            labels = {entry.label for entry in entries}
            unscored = [each for each in self.entries if each.label not in labels and _is_unscored(each)]
            if unscored:
                warn(f"These samples have no score, so the filter leaves them out: {_with_errors(unscored)}.")
        return entries

    def read(self, entry: Entry) -> Logged:
        with _reading(f"sample {entry.label} of the log"):
            sample = _reader().resolve_sample_attachments(self.load(entry), "core")
        return logged(sample, self.task)


def is_log(given: object) -> bool:
    """A log or one of its samples, as inspect_ai's object or as the JSON of one."""
    if isinstance(given, Mapping):
        has_events = isinstance(given.get("events"), list) and {"epoch", "messages"} <= given.keys()
        return has_events or (isinstance(given.get("eval"), Mapping) and "version" in given)
    kind = type(given)
    return kind.__module__.startswith("inspect_ai") and kind.__name__ in ("EvalLog", "EvalSample")


def samples_of(given: object, sample: str | None) -> list[tuple[str, Any]]:
    """Of a file, or of what `is_log` knows: each picked sample's name, and what `read_chat` takes."""
    try:
        log = open_log(given)
    except AnchorlabError:
        if sample is None and (only := _one_exchange(given)) is not None:
            return [("sample", {key: value for key, value in only.items() if key != "events"})]
        raise
    return list(log.picked(sample))


def _one_exchange(given: object) -> Mapping[str, Any] | None:
    """JSON of one sample without tools is a row like any other, and can do without inspect_ai."""
    if isinstance(given, Path):
        with suppress(AnchorlabError, ValueError, RecursionError):
            given = json.loads(read_text(given, "the log", MAX_TRACE_BYTES))
    samples = given.get("samples", [given]) if isinstance(given, Mapping) else None
    if not (isinstance(samples, list) and len(samples) == 1 and isinstance(samples[0], Mapping)):
        return None
    messages, events = samples[0].get("messages") or [], samples[0].get("events") or []
    if not all(isinstance(each, Mapping) for each in (*messages, *events)):
        return None
    roles = [message.get("role") for message in messages]
    has_tools = any(event.get("tools") for event in events)
    is_plain = roles.count("assistant") == 1 and not has_tools and "attachment://" not in str(messages)
    return samples[0] if is_plain else None


def open_log(given: Any) -> Log:
    """Of a file, or of what `is_log` knows."""
    reader = _reader()
    with _reading(f"the log {given}" if isinstance(given, Path) else "the log"):
        if isinstance(given, Path):
            path = given.resolve()  # so that no name is taken for an address
            if zipfile.is_zipfile(path):
                return _archive(path)
            check_size(f"the log {given}", path.stat().st_size, MAX_LOG_BYTES)
            given = reader.read_eval_log(path, format="eval" if path.suffix == ".eval" else "json")
        elif isinstance(given, Mapping):
            given = (reader.EvalLog if "eval" in given else reader.EvalSample).model_validate(given)
        is_whole = isinstance(given, reader.EvalLog)
        samples = (given.samples or []) if is_whole else [given]
        held = {(each.id, each.epoch): each for each in samples}
        entries = _entries([each.summary() for each in samples], given if is_whole else None)
        return Log(entries, given.eval.task if is_whole else "", lambda entry: held[entry.id, entry.epoch])


def _archive(path: Path) -> Log:
    """Its samples are read only when they are asked for."""
    reader = _reader()
    with zipfile.ZipFile(path) as archive:
        largest = max((member.file_size for member in archive.infolist()), default=0)
    check_size(f"a part of the log {path}", largest, MAX_LOG_BYTES)
    header = reader.read_eval_log(path, header_only=True, format="eval")
    return Log(
        _entries(reader.read_eval_log_sample_summaries(path, format="eval"), header),
        header.eval.task,
        lambda entry: reader.read_eval_log_sample(path, entry.id, entry.epoch, format="eval"),
    )


def _entries(summaries: list[Any], header: Any) -> list[Entry]:
    if not summaries:
        raise AnchorlabError("the log holds no samples; they were not logged, or only its header was read")
    if header is not None and header.status != "success":
        warn(f"The log's run has the status {header.status!r}, so it may lack samples.")
    has_epochs = any(each.epoch > 1 for each in summaries)
    entries = [
        Entry(
            id=each.id,
            epoch=each.epoch,
            label=f"{each.id}" + f"@{each.epoch}" * has_epochs,
            scores={name: score.value for name, score in (each.scores or {}).items()},
            error=each.error,
            messages=each.message_count,
            input=each.input if isinstance(each.input, str) else " ".join(m.text for m in each.input[-1:]),
        )
        for each in summaries
    ]
    return sorted(entries, key=lambda entry: (isinstance(entry.id, str), entry.id, entry.epoch))


def _is_unscored(entry: Entry) -> bool:
    return all(value != value for value in flat_scores(entry.scores).values())


def _with_errors(entries: list[Entry]) -> str:
    return some((f"{each.label} ({each.error[:40]})" if each.error else each.label for each in entries), 20)


def _reader() -> ModuleType:
    try:
        import inspect_ai.log
    except ImportError as error:
        raise AnchorlabError("reading an inspect_ai log needs: pip install 'anchorlab[agents]'") from error
    return inspect_ai.log


@contextmanager
def _reading(source: str) -> Iterator[None]:
    try:
        yield
    except AnchorlabError:
        raise
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))
        raise AnchorlabError(f"inspect_ai cannot read {source}: {place}: {problem['msg']}") from error
    except Exception as error:  # a damaged archive fails in each of its decoders' own ways
        raise AnchorlabError(f"inspect_ai cannot read {source}: {first_line(error)}") from error
