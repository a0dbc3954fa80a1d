"""Records as columns: a field's values by its column key, and a value as text or as a list."""

import ast
import json
import math
import re
import warnings
from functools import cache
from itertools import islice
from typing import Any

from ..errors import AnchorlabError
from ..text_files import column_key
from .files import Record

_SAMPLE = 200  # values that are enough to tell what a field holds
_ITEM = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[-+\d.e]++"""
_SPACED_LIST = re.compile(rf"\[\s*+(?:(?:{_ITEM})\s*+)++\]")  # numpy prints no commas


class Table:
    def __init__(self, source: str, records: list[Record]) -> None:
        self.source = source
        self.places = [record.place for record in records]
        self.decimal_comma = records[0].decimal_comma
        self.names: dict[str, str] = {}  # as the file writes them; a nested field is `outer.inner`
        self.filled: set[str] = set()  # fields that hold something in some row
        self.rows: list[dict[str, Any]] = []
        key_of = cache(column_key)
        for record in records:
            row: dict[str, Any] = {}
            for name, value in record.fields.items():
                if key := key_of(str(name)):
                    self._add(row, key, str(name), value)
                    for inner, item in value.items() if isinstance(value, dict) else ():
                        self._add(row, f"{key}.{key_of(str(inner))}", f"{name}.{inner}", item)
            self.rows.append(row)

    def _add(self, row: dict[str, Any], key: str, name: str, value: Any) -> None:
        row[key] = value
        self.names.setdefault(key, name)
        if key not in self.filled and not is_empty(value):
            self.filled.add(key)

    def find(self, name: str, flag: str) -> str:
        """The key of a column that the user named."""
        if (key := column_key(name)) not in self.names:
            raise self.lacks(name, f"name one with {flag}, by number if there is no header")
        return key

    def lacks(self, name: str, remedy: str) -> AnchorlabError:
        found = ", ".join(repr(name[:30]) for name in islice(self.names.values(), 12)) or "none"
        return AnchorlabError(f"{self.source} has no column {name!r}; {remedy} (found: {found})")

    def texts(self, key: str, role: str) -> list[str]:
        return [text_of(row.get(key), place, role) for row, place in zip(self.rows, self.places, strict=True)]

    def sample(self, key: str) -> dict[int, Any]:
        """The first values that are not empty, by row."""
        found = ((at, row[key]) for at, row in enumerate(self.rows) if not is_empty(row.get(key)))
        return dict(islice(found, _SAMPLE))


def is_empty(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    if isinstance(value, list | dict):
        return not value
    return value is None or (isinstance(value, float) and math.isnan(value))


def text_of(value: Any, place: str, role: str) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float) and value.is_integer():  # pandas makes floats of integers beside a gap
        return str(int(value))
    if isinstance(value, list) and all(item == value[0] for item in value[1:]):
        return text_of(value[0], place, role) if value else ""
    if isinstance(value, list | dict | bytes):
        held = {list: "a list", dict: "an object", bytes: "binary data"}[type(value)]
        raise AnchorlabError(f"{place}: the {role} is {held}, not text or a number")
    text = str(value).replace("\r\n", "\n").replace("\xa0", " ").strip()
    if re.search("[\0\ud800-\udfff]", text):
        raise AnchorlabError(f"{place}: the {role} holds a null byte or half of a Unicode character")
    return text


def loose_text(value: Any) -> str:
    """For guessing what a field holds, where no value is an error."""
    try:
        return text_of(value, "", "")
    except AnchorlabError:
        return str(value)


def unpacked(value: Any) -> Any:
    """The list or object in a cell, as JSON, Python or numpy writes it. Anything else is unchanged."""
    if not (isinstance(value, str) and (text := value.strip()).startswith(("[", "{", "("))):
        return value
    try:
        return json.loads(text, parse_float=str)
    except (ValueError, RecursionError):
        pass
    if _SPACED_LIST.fullmatch(text):
        text = f"[{', '.join(re.findall(_ITEM, text))}]"
    try:
        with warnings.catch_warnings(action="ignore"):  # of unknown escapes
            found = ast.literal_eval(_WithoutArrays().visit(ast.parse(text, mode="eval")))
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return value
    return list(found) if isinstance(found, tuple) else found if isinstance(found, list | dict) else value


class _WithoutArrays(ast.NodeTransformer):
    """`array([1, 2], dtype=object)` and `np.int64(1)` stand for their first argument."""

    def visit_Call(self, node: ast.Call) -> Any:
        is_numpy = re.fullmatch(r"array|np\.\w+", ast.unparse(node.func))
        return self.visit(node.args[0]) if is_numpy and node.args else node
