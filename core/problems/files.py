"""The records of a problem file, or of a table in memory, each with the place to name in a message.

A JSON file may hold a list, an object around the list, problems by id, or what pandas writes. A table may be
separated by commas, semicolons, tabs or bars. A title above its header and empty rows are skipped, and cells
stay as typed, such as 007.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import dropwhile, islice
from pathlib import Path
from string import ascii_uppercase
from typing import Any, NamedTuple

from ..errors import AnchorlabError, first_line
from ..limits import MAX_PROBLEM_BYTES, MAX_PROBLEMS, check_size
from ..text_files import (
    Row,
    column_key,
    find_header,
    find_separator,
    is_longer_list,
    json_values,
    read_text,
    records,
    split_rows,
)
from .documents import unwrapped

# A path, or else a DataFrame, a `datasets.Dataset` or a list of dicts.
Source = str | os.PathLike[str] | Iterable[Any]
_SPARE_ROWS = 1000  # for titles and repeated headers


class Record(NamedTuple):
    place: str  # "problems.csv, line 7"
    fields: dict[str, Any]
    decimal_comma: bool = False  # spreadsheets separate by semicolons where 2,5 is a number


def name_of(source: Source) -> str:
    if isinstance(source, str | os.PathLike):
        return str(Path(source).expanduser())
    return f"the {type(source).__name__}"


def read_records(source: Source, names: Collection[str], numbered: bool) -> list[Record]:
    """`names` are the columns a header may have. With `numbered`, a table has none: they are 1, 2, ..."""
    name = name_of(source)
    if isinstance(source, str | os.PathLike):
        try:
            kept = list(islice(_file(Path(name), names, numbered), MAX_PROBLEMS + 1))
        except OSError as error:
            raise AnchorlabError(f"cannot read {name}: {error.strerror or first_line(error)}") from error
    else:
        kept = list(islice(_in_memory(source, name, names), MAX_PROBLEMS + 1))
    _check_count(name, len(kept))
    if not kept:
        raise AnchorlabError(f"{name} holds no problems")
    return kept


def _check_count(source: object, count: int) -> None:
    if count > MAX_PROBLEMS:
        raise AnchorlabError(f"{source} holds more than {MAX_PROBLEMS:,} problems: split it")


def _file(path: Path, names: Collection[str], numbered: bool) -> Iterator[Record]:
    suffix = path.suffix.lower()
    if path.is_dir():
        raise AnchorlabError(f"{path} is a folder, not a problem file")
    check_size(path, path.stat().st_size, MAX_PROBLEM_BYTES)
    if suffix == ".parquet":
        return _parquet(path)
    if suffix in (".json", ".jsonl", ".ndjson"):
        return _json(read_text(path, str(path), MAX_PROBLEM_BYTES), str(path), names)
    if suffix in (".csv", ".tsv", ".txt"):
        return _table(read_text(path, str(path), MAX_PROBLEM_BYTES), str(path), names, numbered)
    raise AnchorlabError(f"{path}: save the problems as .jsonl, .json, .csv, .tsv or .parquet")


def _in_memory(rows: Any, source: str, names: Collection[str]) -> Iterator[Record]:
    if hasattr(rows, "itertuples"):  # a DataFrame
        _check_count(source, len(rows))
        if not rows.columns.is_unique:
            raise AnchorlabError(f"{source} has two columns of one name: rename one")
        if any(rows.index.names) and not set(rows.index.names) & set(rows.columns):
            rows = rows.reset_index()
        rows = rows.astype(object).where(rows.notna(), None).to_dict("records")
    elif isinstance(rows, Mapping):
        if splits := [name for name, value in rows.items() if hasattr(value, "column_names")]:
            raise AnchorlabError(f"{source} holds several tables: give one, such as [{splits[-1]!r}]")
        rows = unwrapped(dict(rows), set(map(column_key, names)))
        rows = rows if isinstance(rows, list) else [rows]
    if not isinstance(rows, Iterable):
        raise AnchorlabError(f"problems come as a file, a DataFrame, a Dataset or a list, not {rows!r:.40}")
    for number, row in enumerate(rows, 1):
        yield _record(f"{source}, row {number}", _plain(row))


def _plain(value: Any) -> Any:
    """numpy's arrays and numbers as Python's, and pandas' gaps as None."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(name): _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return None if type(value).__name__ in ("NAType", "NaTType") else value


def _parquet(path: Path) -> Iterator[Record]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    row = size = 0
    try:
        with pq.ParquetFile(path) as file:
            _check_count(path, file.metadata.num_rows)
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
    if is_longer_list(text, MAX_PROBLEMS):
        _check_count(source, MAX_PROBLEMS + 1)
    for line, value in json_values(text, source):
        if isinstance(value, dict):
            value = unwrapped(value, keys)
        if isinstance(value, list):
            for number, item in enumerate(value, 1):
                yield _record(f"{source}, item {number}", item)
        else:
            yield _record(f"{source}, line {line}", value)


def _record(place: str, value: Any) -> Record:
    if not isinstance(value, dict):
        raise AnchorlabError(f'{place}: expected an object such as {{"question": ..., "answer": ...}}')
    return Record(place, value)


def _table(text: str, source: str, names: Collection[str], numbered: bool) -> Iterator[Record]:
    separator = find_separator(text, names)
    rows = list(islice(split_rows(text, separator, source), MAX_PROBLEMS + _SPARE_ROWS + 1))
    _check_count(source, len(rows) - _SPARE_ROWS)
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
    elif all(map(_is_question_and_key, body[:5])):
        blank = next(n for n, cell in enumerate(body[0].cells) if cell)
        header = Row(0, [""] * blank + ["question", "answer"])
    else:
        header, body = body[0], body[1:] or body  # the caller reports which column it lacks
    for line, fields in records(header, body, source):
        yield Record(f"{source}, line {line}", fields, separator == ";")


def _trimmed(cells: list[str]) -> list[str]:
    filled = [n for n, cell in enumerate(cells) if cell]
    return cells[filled[0] : filled[-1] + 1]


def _ends_in_key(row: Row) -> bool:
    """MMLU's layout: a question, its options, and the letter of the right one."""
    cells = _trimmed(row.cells)
    return len(cells) >= 4 and cells[-1].upper() in list(ascii_uppercase[: len(cells) - 2])


def _is_question_and_key(row: Row) -> bool:
    """MGSM's layout: a sentence, and a number or a yes or no. No header looks like that."""
    if len(cells := _trimmed(row.cells)) != 2:
        return False
    question, key = cells
    is_sentence = question.endswith(("?", "？", "؟", ".", "。")) or len(question) > 20
    is_split_number = re.search(r"[;|] ?-?\d+$", question)  # "How far?;2,5" cut at its comma
    return (
        is_sentence and not is_split_number and bool(re.match(r"(?i)\W{0,2}\d|(?:yes|no|true|false)$", key))
    )
