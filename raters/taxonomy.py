"""Taxonomies: the shipped ones, and the user's own JSON or CSV file."""

import csv
import io
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from ..core.errors import AnchorlabError, first_line

DEFAULT_TAXONOMY = "reasoning"
TAXONOMIES = (DEFAULT_TAXONOMY, "safety")

# Column or key names, the preferred first.
_NAME = ("name", "category", "category name", "label", "tag", "id")
_DESCRIPTION = ("description", "definition", "meaning", "explanation", "role")
_DELIMITERS = ",;\t"
_LONGEST_NAME = 80


@dataclass(frozen=True)
class Category:
    name: str
    description: str = ""


@dataclass(frozen=True)
class Taxonomy:
    name: str
    categories: tuple[Category, ...]

    def __post_init__(self) -> None:
        if len(self.categories) < 2:
            raise AnchorlabError(f"a taxonomy needs at least two categories, not {len(self.categories)}")
        seen = set()
        for number, name in enumerate(self.names, 1):
            if not name.strip():
                raise AnchorlabError(f"category {number} has no name")
            if len(name) > _LONGEST_NAME:
                raise AnchorlabError(f"the name of category {number} is over {_LONGEST_NAME} characters")
            if name.casefold() in seen:
                raise AnchorlabError(f"the category {name!r} appears twice")
            seen.add(name.casefold())

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(category.name for category in self.categories)


def load_taxonomy(name_or_path: str | os.PathLike[str] | Taxonomy = DEFAULT_TAXONOMY) -> Taxonomy:
    """One of `TAXONOMIES`, or a .json, .csv or .tsv file in UTF-8."""
    if isinstance(name_or_path, Taxonomy):
        return name_or_path
    if name_or_path in TAXONOMIES:
        shipped = files(__package__) / "data" / f"{name_or_path}.json"
        return _from_json(shipped.read_text("utf-8"), str(name_or_path))
    path = Path(name_or_path).expanduser()
    read = {".json": _from_json, ".csv": _from_csv, ".tsv": _from_csv}.get(path.suffix.lower())
    if read is None:
        raise AnchorlabError(
            f"unknown taxonomy {str(name_or_path)!r}: use {', '.join(TAXONOMIES)}, or a .json, .csv or .tsv file"
        )
    try:
        text = path.read_text("utf-8-sig")
        if "\0" in text:
            raise UnicodeError
        return read(text, path.stem)
    except OSError as error:
        raise AnchorlabError(f"cannot read the taxonomy {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise AnchorlabError(f"the taxonomy {path} is not UTF-8 text: save it again as UTF-8") from error
    except AnchorlabError as error:
        raise AnchorlabError(f"the taxonomy {path}: {error}") from error


def _from_json(text: str, name: str) -> Taxonomy:
    try:
        content = json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise AnchorlabError(f"not valid JSON: {first_line(error)}") from error
    if isinstance(content, dict) and "categories" in (fields := _by_heading(content)):
        name, content = _text(fields.get("name")) or name, fields["categories"]
    if isinstance(content, dict):
        content = [
            {**value, "name": key} if isinstance(value, dict) else {"name": key, "description": value}
            for key, value in content.items()
        ]
    if not isinstance(content, list):
        raise AnchorlabError("expected a list of categories, or an object from names to descriptions")
    entries = [entry if isinstance(entry, dict) else {"name": entry} for entry in content]
    return Taxonomy(name, tuple(map(_category, entries)))


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """The parser would keep the last of two categories with one name, and say nothing."""
    content: dict[str, Any] = {}
    for key, value in pairs:
        if key in content:
            raise AnchorlabError(f"{key!r} appears twice")
        content[key] = value
    return content


def _from_csv(text: str, name: str) -> Taxonomy:
    lines = io.StringIO(text).readlines()
    categories = []
    try:
        start, delimiter, header = _find_header(lines)
        rows = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
        for row in rows:
            if not any(map(str.strip, row)):
                continue
            if any(map(str.strip, row[len(header) :])):
                raise AnchorlabError(
                    f"line {start + rows.line_num} has more cells than the header: "
                    f"put quotes around text that holds {delimiter!r}"
                )
            categories.append(_category(dict(zip(header, row, strict=False))))
            if not categories[-1].name:
                raise AnchorlabError(f"line {start + rows.line_num} has no category name")
    except csv.Error as error:
        raise AnchorlabError(f"not valid CSV, check its quotes: {error}") from error
    return Taxonomy(name, tuple(categories))


def _find_header(lines: list[str]) -> tuple[int, str, list[str]]:
    """The first line after the header, the delimiter, and the header up to its last named column.

    A title may come first, and may itself be a word like "Category": a full header is preferred.
    """
    names_only = None
    for number, line in enumerate(lines, 1):
        for delimiter in _DELIMITERS:
            header = list(map(_heading, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))))
            while header and not header[-1]:
                header.pop()
            named = set(header) - {""}
            if named & set(_NAME) and named & set(_DESCRIPTION):
                return number, delimiter, header
            if len(named) == 1 and named <= set(_NAME):
                names_only = names_only or (number, delimiter, header)
    if names_only is None:
        raise AnchorlabError("no header row with the columns name and description")
    return names_only


def _category(entry: Mapping[str, Any]) -> Category:
    fields = _by_heading(entry)
    name, description = (
        _text(next((fields[key] for key in keys if key in fields), None)) for keys in (_NAME, _DESCRIPTION)
    )
    return Category(name, description)


def _by_heading(entry: Mapping[str, Any]) -> dict[str, Any]:
    return {_heading(key): value for key, value in entry.items()}


def _heading(cell: str) -> str:
    return " ".join(cell.replace("_", " ").lower().split())


def _text(value: Any) -> str:
    if not isinstance(value, str | None):
        raise AnchorlabError(f"names and descriptions must be text, not {json.dumps(value)[:40]}")
    return " ".join((value or "").split())
