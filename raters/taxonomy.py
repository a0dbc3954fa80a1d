"""Taxonomies: the shipped ones, and the user's own JSON or CSV file.

A table may be .csv or .tsv. JSON may map names to descriptions, or list names or objects with `name` and
`description`, also under "categories". It takes two distinct names. Descriptions are optional, but they are
all that a rater knows of a category.
"""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from ..core.errors import AnchorlabError, first_line
from ..core.limits import MAX_TAXONOMY_BYTES
from ..core.text_files import Row, column_key, find_header, read_rows, read_text, records

DEFAULT_TAXONOMY = "reasoning"
AGENT_TAXONOMY = "agent"
TAXONOMIES = (DEFAULT_TAXONOMY, "safety", AGENT_TAXONOMY)

# Column or key names, the preferred first.
_NAME = ("name", "category", "category_name", "label", "tag", "id")
_DESCRIPTION = ("description", "definition", "meaning", "explanation", "role")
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
    suffix, source = path.suffix.lower(), f"the taxonomy {path}"
    if suffix not in (".json", ".csv", ".tsv"):
        raise AnchorlabError(
            f"unknown taxonomy {str(name_or_path)!r}: "
            f"use {', '.join(TAXONOMIES)}, or a .json, .csv or .tsv file"
        )
    text = read_text(path, source, MAX_TAXONOMY_BYTES)
    listed = None if suffix == ".json" else _from_table(text, source)
    try:
        return _from_json(text, path.stem) if listed is None else Taxonomy(path.stem, listed)
    except AnchorlabError as error:
        raise AnchorlabError(f"{source}: {error}") from error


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


def _from_table(text: str, source: str) -> tuple[Category, ...]:
    rows = read_rows(text, source, _NAME + _DESCRIPTION)
    at = find_header(rows, _NAME + _DESCRIPTION)
    columns = set() if at is None else {column_key(cell) for cell in rows[at].cells if cell}
    named, described = (not columns.isdisjoint(map(column_key, keys)) for keys in (_NAME, _DESCRIPTION))
    # A second column under an unknown name probably holds descriptions, which would be lost.
    if at is None or not named or (len(columns) > 1 and not described):
        raise AnchorlabError(f"{source}: no header row with the columns name and description")
    width = max(number for number, cell in enumerate(rows[at].cells, 1) if cell)
    body = [Row(line, cells + [""] * (width - len(cells))) for line, cells in rows[at + 1 :]]
    categories = {line: _category(fields) for line, fields in records(rows[at], body, source)}
    for line, category in categories.items():
        if category.name.startswith("```"):
            raise AnchorlabError(f"{source}, line {line}: remove the Markdown code fence")
        if not category.name:
            raise AnchorlabError(f"{source}, line {line}: the category has no name")
    return tuple(categories.values())


def _category(entry: Mapping[str, Any]) -> Category:
    fields = _by_heading(entry)
    name, description = (
        _text(next((fields[key] for key in map(column_key, keys) if key in fields), None))
        for keys in (_NAME, _DESCRIPTION)
    )
    return Category(name, description)


def _by_heading(entry: Mapping[str, Any]) -> dict[str, Any]:
    return {column_key(key): value for key, value in entry.items()}


def _text(value: Any) -> str:
    if not isinstance(value, str | None):
        raise AnchorlabError(f"names and descriptions must be text, not {json.dumps(value)[:40]}")
    return " ".join((value or "").split())
