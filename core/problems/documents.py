"""The problems inside one JSON object: under a name, by id, or by column as pandas writes them."""

from collections.abc import Collection
from typing import Any

from ..text_files import column_key

_LIST_NAMES = ("problems", "questions", "examples", "data", "items", "rows", "records")
_SHARED = ("taskprefix", "instruction", "instructions", "passage", "context", "story", "article")


def unwrapped(document: dict[Any, Any], keys: Collection[str]) -> Any:
    """A list of records. An object that is itself a problem comes back unchanged. `keys` are known fields."""
    return _from_columns(document, keys) or _by_id(document, keys) or _listed(document, keys)


def _knows(names: Collection[Any], keys: Collection[str]) -> bool:
    return any(column_key(str(name)) in keys for name in names)


def _from_columns(document: dict[Any, Any], keys: Collection[str]) -> list[dict[str, Any]]:
    columns = list(document.values())
    if not columns or not all(isinstance(column, dict | list) and column for column in columns):
        return []
    if document.keys() - {"index"} == {"columns", "data"}:  # orient="split"
        names, rows = document["columns"], document["data"]
        if all(isinstance(row, list) and len(row) == len(names) for row in rows):
            return [dict(zip(map(str, names), row, strict=True)) for row in rows]
    first = columns[0]
    if not all(type(column) is type(first) and len(column) == len(first) for column in columns):
        return []
    if isinstance(first, list):
        is_table = _knows(document, keys) and any(isinstance(column[0], str) for column in columns)
        index: Collection[Any] = range(len(first))
    else:
        is_indexed = all(str(name).isdecimal() for name in first)
        is_table = is_indexed or (len(columns) > 1 and _knows(document, keys) and not _knows(first, keys))
        is_table, index = is_table and all(column.keys() == first.keys() for column in columns), first
    return [{name: column[at] for name, column in document.items()} for at in index] if is_table else []


def _by_id(document: dict[Any, Any], keys: Collection[str]) -> list[dict[str, Any]]:
    if not all(isinstance(value, dict) and _knows(value, keys) for value in document.values()):
        return []
    if _knows(document, keys):
        return []
    if list(map(str, document)) == list(map(str, range(len(document)))):  # pandas' row numbers are no ids
        return list(document.values())
    return [value if _knows(value, ["id"]) else {"id": name} | value for name, value in document.items()]


def _listed(document: dict[Any, Any], keys: Collection[str]) -> Any:
    """The list in `{"examples": [...]}`, each with any text that the document gives for all of them."""
    fields = {column_key(str(name)): (name, value) for name, value in document.items()}
    lists = {
        key: value
        for key, (_, value) in fields.items()
        if isinstance(value, list) and all(isinstance(item, dict) for item in value)
    }
    named = [lists[name] for name in _LIST_NAMES if name in lists]
    shared = dict(fields[key] for key in _SHARED if key in fields and isinstance(fields[key][1], str))
    # Beside a list of problems these describe the set; alone, they may be a question.
    beside = (*_SHARED, "task", "text", "goal") if named else ()
    if any(key in keys for key in fields if key not in lists and key not in beside):
        return document
    found = named or list(lists.values())
    return [shared | item for item in found[0]] if len(found) == 1 else document
