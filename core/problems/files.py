"""The records of a problem file, whatever its format, each with the place to name in a message."""

from collections.abc import Collection, Iterator
from itertools import dropwhile, islice
from pathlib import Path
from string import ascii_uppercase
from typing import Any, NamedTuple

from ..errors import AnchorlabError, first_line
from ..limits import MAX_PROBLEM_BYTES, MAX_PROBLEMS, check_size
from ..text_files import Row, column_key, find_header, json_values, read_rows, read_text, records

_LIST_NAMES = ("problems", "questions", "examples", "data", "items", "rows", "records")


class Record(NamedTuple):
    place: str  # "problems.csv, line 7"
    fields: dict[str, Any]


def read_records(path: Path, names: Collection[str], numbered: bool) -> list[Record]:
    """`names` are the columns a header may have. With `numbered`, a table has none: they are 1, 2, ..."""
    suffix = path.suffix.lower()
    try:
        if path.is_dir():
            raise AnchorlabError(f"{path} is a folder, not a problem file")
        check_size(path, path.stat().st_size, MAX_PROBLEM_BYTES)
        if suffix == ".parquet":
            found = _parquet(path)
        elif suffix in (".json", ".jsonl", ".ndjson"):
            found = _json(read_text(path, str(path), MAX_PROBLEM_BYTES), str(path), names)
        elif suffix in (".csv", ".tsv", ".txt"):
            found = _table(read_text(path, str(path), MAX_PROBLEM_BYTES), str(path), names, numbered)
        else:
            raise AnchorlabError(f"{path}: save the problems as .jsonl, .json, .csv, .tsv or .parquet")
        kept = list(islice(found, MAX_PROBLEMS + 1))
    except OSError as error:
        raise AnchorlabError(f"cannot read {path}: {error.strerror or first_line(error)}") from error
    if len(kept) > MAX_PROBLEMS:
        raise AnchorlabError(f"{path} holds more than {MAX_PROBLEMS:,} problems: split it")
    if not kept:
        raise AnchorlabError(f"{path} holds no problems")
    return kept


def _parquet(path: Path) -> Iterator[Record]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    row = size = 0
    try:
        with pq.ParquetFile(path) as file:
            for batch in file.iter_batches(batch_size=256):
                size += batch.nbytes  # a small file can unpack to far more
                check_size(path, size, MAX_PROBLEM_BYTES)
                for fields in batch.to_pylist():
                    row += 1
                    yield Record(f"{path}, row {row}", fields)
    except (pa.ArrowException, ValueError) as error:
        raise AnchorlabError(f"{path} is not a readable Parquet file: {first_line(error)}") from error


def _json(text: str, source: str, names: Collection[str]) -> Iterator[Record]:
    keys = set(map(column_key, names))
    for line, value in json_values(text, source):
        if isinstance(value, dict):
            value = _unwrapped(value, keys)
        if isinstance(value, list):
            for number, item in enumerate(value, 1):
                yield _record(f"{source}, item {number}", item)
        else:
            yield _record(f"{source}, line {line}", value)


def _unwrapped(document: dict[str, Any], keys: Collection[str]) -> Any:
    """The list in `{"examples": [...]}`. An object that is itself a problem comes back unchanged."""
    lists = {
        column_key(name): value
        for name, value in document.items()
        if isinstance(value, list) and all(isinstance(item, dict) for item in value)
    }
    if any(column_key(name) in keys for name in document if column_key(name) not in lists):
        return document
    named = [lists[name] for name in _LIST_NAMES if name in lists] or list(lists.values())
    return named[0] if len(named) == 1 else document


def _record(place: str, value: Any) -> Record:
    if not isinstance(value, dict):
        raise AnchorlabError(f'{place}: expected an object such as {{"question": ..., "answer": ...}}')
    return Record(place, value)


def _table(text: str, source: str, names: Collection[str], numbered: bool) -> Iterator[Record]:
    rows = read_rows(text, source, names)
    if not rows:
        return
    at = find_header(rows, names)
    body = list(dropwhile(lambda row: sum(map(bool, row.cells)) == 1, rows)) or rows  # less any title
    width = len(body[0].cells)
    if numbered:
        header = Row(0, [str(number) for number in range(1, width + 1)])
    # An option can read "input" or "problem", so this layout is tried before the header.
    elif _ends_in_key(body[0]) and (at is None or all(map(_ends_in_key, body[:5]))):
        body = [Row(row.line, _trimmed(row.cells)) for row in body]
        header = Row(0, ["question", *ascii_uppercase[: len(body[0].cells) - 2], "answer"])
    elif at is not None:
        header, body = rows[at], rows[at + 1 :]
    else:
        header, body = body[0], body[1:] or body  # the caller reports which column it lacks
    for line, fields in records(header, body, source):
        yield Record(f"{source}, line {line}", fields)


def _trimmed(cells: list[str]) -> list[str]:
    filled = [n for n, cell in enumerate(cells) if cell]
    return cells[filled[0] : filled[-1] + 1]


def _ends_in_key(row: Row) -> bool:
    """MMLU's layout: a question, its options, and the letter of the right one."""
    cells = _trimmed(row.cells)
    return len(cells) >= 4 and cells[-1].upper() in list(ascii_uppercase[: len(cells) - 2])
