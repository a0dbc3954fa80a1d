"""Tables on standard output: for the eye, for a spreadsheet, or for a program."""

import argparse
import json
import sys
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Any

from ..core.errors import printable

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

_ROWS = 10_000  # that are held as Python values at a time
_LONGEST_LABEL = 60  # characters
_FORMULA_STARTS = ("=", "+", "-", "@")
_WIDE: tuple[str, ...] = ("text", "chunk", "sentence", "answer", "group", "error", "summary", "detail")
_WIDE += ("responds_to", "action", "result", "note", "input")


def add_format(parser: argparse.ArgumentParser, short: bool = True) -> None:
    """`short` is false for a command whose --json prints a report of its own."""
    parser.add_argument("--format", choices=["table", "csv", "json"], default="table")
    if short:
        same = "the same as --format json"
        parser.add_argument("--json", dest="format", action="store_const", const="json", help=same)


def show(table: "pd.DataFrame", form: str = "table") -> None:
    if form == "json":
        sys.stdout.writelines(_json_parts(table))
    elif form == "csv":
        sys.stdout.writelines(_csv_parts(table))
    else:
        _print_table(table, _WIDE)


def records(table: "pd.DataFrame") -> list[dict[str, Any]]:
    """Plain values at full precision, with None for every kind of null."""
    return _arrow(table).to_pylist()


def to_csv(table: "pd.DataFrame") -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    return "".join(_csv_parts(table))


def _arrow(table: "pd.DataFrame") -> "pa.Table":
    import pyarrow as pa

    return pa.Table.from_pandas(table, preserve_index=False)


def _json_parts(table: "pd.DataFrame") -> Iterator[str]:
    batches = filter(len, _arrow(table).to_batches(_ROWS))
    yield "["
    for number, batch in enumerate(batches):
        yield ", " * (number > 0) + json.dumps(batch.to_pylist(), allow_nan=False)[1:-1]
    yield "]\n"


def _csv_parts(table: "pd.DataFrame") -> Iterator[str]:
    import csv
    import io

    import pyarrow as pa

    def cell(value: Any) -> Any:
        if isinstance(value, list):
            value = " ".join(map(str, value))
        if not isinstance(value, str):
            return value
        value = printable(value)
        return f"'{value}" if value.lstrip().startswith(_FORMULA_STARTS) else value

    def cells(column: pa.Array) -> list[Any]:
        if not (pa.types.is_float64(column.type) or pa.types.is_integer(column.type)):
            return list(map(cell, column.to_pylist()))
        # Spelling a number is the slow part, and shares of a few rollouts take few values.
        coded = column.dictionary_encode(null_encoding="encode")
        spelt = [None if number is None else repr(number) for number in coded.dictionary.to_pylist()]
        return [spelt[code] for code in coded.indices.to_numpy().tolist()]

    def lines(rows: Any) -> str:
        csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
        return text.getvalue()

    batches = _arrow(table).to_batches(_ROWS)
    yield lines([map(cell, table.columns)])
    for batch in batches:
        yield lines(zip(*map(cells, batch.columns), strict=True))


def _print_table(table: "pd.DataFrame", wide: Collection[str]) -> None:
    """Free text takes the width that the other columns leave; in a pipe, nothing is shortened."""
    from rich.cells import cell_len, set_cell_size
    from rich.console import Console

    def cell(value: Any) -> str:
        if isinstance(value, list):
            return " ".join(map(str, value))
        return "-" if value is None else f"{value:z.3f}" if isinstance(value, float) else str(value)

    rows = [list(table.columns)]
    rows += [[" ".join(printable(cell(value)).split()) for value in row.values()] for row in records(table)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    elastic = [place for place, name in enumerate(table.columns) if name in wide]
    if sys.stdout.isatty():
        room = Console().width - sum(2 + width * (place not in elastic) for place, width in enumerate(widths))
        for place in elastic:
            widths[place] = min(widths[place], max(room // len(elastic), 20))
    for row in rows:
        fitted = (
            set_cell_size(text, width) if cell_len(text) <= width else set_cell_size(text, width - 1) + "…"
            for text, width in zip(row, widths, strict=True)
        )
        print("  ".join(fitted).rstrip())


def group_first(table: "pd.DataFrame") -> "pd.DataFrame":
    """For the eye: the `group` of a pooled table comes first, if there is more than one.

    Long labels would push the figures off the screen, so they get numbers, with a key on standard error.
    """
    numbers = {label: number for number, label in enumerate(table["group"].dropna().unique(), 1)}
    several = len(numbers) > 1
    if several and max(map(len, numbers)) > _LONGEST_LABEL:
        for label, number in numbers.items():
            print(printable(f"Group {number} is {label}."), file=sys.stderr)
        table = table.assign(group=table["group"].map(numbers))
    return table[["group"] * several + [name for name in table if name != "group"]]


def print_groups(reports: dict[str, dict[str, Any]]) -> None:
    """One object: the report of the largest group, and under "groups" that of each, if there are several."""
    several = {"groups": reports} if len(reports) > 1 else {}
    print(json.dumps(next(iter(reports.values())) | several, allow_nan=False))
