"""Text files as users save them: JSON, and tables with any usual separator, empty rows or a title.

Cells stay text, so that `007`, `1,000` and `NA` arrive as typed.
"""

import csv
import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from .errors import AnchorlabError, first_line
from .limits import check_size

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 20
_DECLARED = re.compile(r'"?sep=(.)"?(?=\r?\n)')  # Excel's own hint
_COMMA = re.compile(r"\s*,\s*")
_LINE = re.compile(r"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n")


class Row(NamedTuple):
    line: int  # where it starts, from 1
    cells: list[str]


def column_key(name: str) -> str:
    """`Answer Key`, `answerKey` and `answer_key` name one column."""
    return re.sub(r"[\s_-]+", "", name.casefold()).strip("\ufeff:")


def read_text(path: Path, source: str, most_bytes: int) -> str:
    try:
        check_size(source, path.stat().st_size, most_bytes)
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise AnchorlabError(f"cannot read {source}: {error.strerror or first_line(error)}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise AnchorlabError(f"{source}, line {line}: not UTF-8 text; save it again as UTF-8") from error
    if "\0" in text:  # UTF-16 without a byte-order mark decodes, wrongly
        line = text.count("\n", 0, text.index("\0")) + 1
        raise AnchorlabError(f"{source}, line {line}: a null byte; save it again as UTF-8 text")
    return text


def read_rows(text: str, source: str, names: Collection[str] = ()) -> list[Row]:
    return list(split_rows(text, find_separator(text, names), source))


def find_separator(text: str, names: Collection[str] = ()) -> str:
    """Expected column `names` help to tell which separator is in use."""
    if declared := _DECLARED.match(text):
        return declared[1]
    keys = set(map(column_key, names))

    def fit(separator: str) -> tuple[int, int, bool]:
        rows: list[Row] = []
        with suppress(AnchorlabError):  # the rows before a broken one still count
            rows.extend(islice(split_rows(text, separator, ""), 100))
        if (at := find_header(rows, keys)) is None:
            widths = [len(row.cells) for row in rows if len(row.cells) > 1]
            # Prose is full of commas, but has no tabs.
            return 0, max(map(widths.count, widths), default=0), separator == "\t" and bool(widths)
        header = rows[at].cells
        return _known(header, keys), len(header), all(len(row.cells) <= len(header) for row in rows[at:])

    return max(_SEPARATORS, key=fit)


def split_rows(text: str, separator: str, source: str) -> Iterator[Row]:
    """The rows that hold anything, each split only when it is asked for."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    start = declared.end() if (declared := _DECLARED.match(text)) else 0
    lines = (found[0] for found in _LINE.finditer(text, start))
    # Only a strict reader notices the unclosed quote that would swallow every row after it.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if any(stripped := [cell.strip() for cell in cells]):
                yield Row(line, stripped)
            line = reader.line_num + 1
    except csv.Error as error:
        raise AnchorlabError(
            f"{source}, line {line}: a quoted cell does not close where it should"
        ) from error


def _known(cells: list[str], keys: Collection[str]) -> int:
    return len({key for cell in cells if (key := column_key(cell)) in keys})


def find_header(rows: list[Row], names: Collection[str]) -> int | None:
    """The index of the first row, near the top, that has the most of these column names."""
    keys = set(map(column_key, names))
    counts = [_known(row.cells, keys) for row in rows[:_HEADER_WITHIN]]
    return counts.index(max(counts)) if any(counts) else None


def records(header: Row, rows: list[Row], source: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line, and its cells by column name. A column without a name is left out."""
    keys = [column_key(name) for name in header.cells]
    if twice := [name for name, key in zip(header.cells, keys, strict=True) if key and keys.count(key) > 1]:
        raise AnchorlabError(f"{source}, line {header.line}: two columns are named {twice[0]!r}")
    width = max(n for n, key in enumerate(keys, 1) if key)
    # A spreadsheet writes every row at one width. In any other file, text past the last name has spilled.
    even = all(len(row.cells) == len(keys) for row in rows)
    for line, cells in rows:
        if len(cells) < width or (any(cells[width:]) and not even):
            hint = "; put quotes around a cell that holds the separator" if len(cells) > width else ""
            raise AnchorlabError(f"{source}, line {line}: expected {width} cells, found {len(cells)}{hint}")
        if column_key("".join(cells)) != "".join(keys):  # files joined end to end repeat their header
            yield line, {name: cell for name, cell in zip(header.cells, cells, strict=False) if name}


def is_longer_list(text: str, most: int) -> bool:
    """Whether the text opens with a JSON list of more than `most` objects, none of which is kept."""
    decoder, count = json.JSONDecoder(), 0
    before = re.match(r"\s*\[\s*", text) if text.count("{") > most else None
    with suppress(ValueError, RecursionError):  # `json_values` will say where
        while before and count <= most:
            _, end = decoder.raw_decode(text, before.end())
            before, count = _COMMA.match(text, end), count + 1
    return count > most


def json_values(text: str, source: str, decimal: type = str) -> Iterator[tuple[int, Any]]:
    """Each top-level value with its line, so that JSON and JSON Lines need not be told apart."""
    decoder = json.JSONDecoder(parse_float=decimal)  # as text, 2.50 stays as typed
    end, line = 0, 1
    while True:
        start = end
        while text[start : start + 1].isspace():
            start += 1
        if start == len(text):
            return
        line += text.count("\n", end, start)
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            # A line that was cut short is only noticed at the start of the next.
            at = text.count("\n", 0, len(text[: error.pos].rstrip())) + 1
            cause = error.msg.removesuffix(" at").removesuffix(" starting")
            raise AnchorlabError(f"{source}, line {max(at, line)}: not valid JSON: {cause}") from error
        except (ValueError, RecursionError) as error:
            raise AnchorlabError(f"{source}, line {line}: JSON too deep, or a number too long") from error
        yield line, value
        line += text.count("\n", start, end)
