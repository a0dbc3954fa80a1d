"""The values in a tool call, as models spell them: JSON, Python's literals, bare text and Gemma's."""

import ast
import json
import re
from typing import Any, Literal

# In `mixed`, lists and objects are JSON while single values are Python's, as Jinja prints them.
Spelling = Literal["json", "compact", "mixed", "python"]
INVALID = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)

_STRING = "|".join(
    rf"{quote}(?:(?!{quote})[^\\]|\\.)*+(?:{quote}|\\?\Z)" for quote in ('"""', "'''", '"', "'")
)
_CONSTANTS = {"true": "True", "false": "False", "null": "None"}
_KINDS = {bool: "boolean", int: "integer", float: "number", list: "array", dict: "object", type(None): "null"}


def spelled(value: Any, spelling: Spelling) -> str:
    if spelling == "python" or (spelling == "mixed" and not isinstance(value, dict | list | str)):
        return repr(value)
    return json.dumps(value, ensure_ascii=False, separators=(",", ":") if spelling == "compact" else None)


def storable(value: Any) -> Any:
    """Raises for what JSON cannot hold, such as a set, NaN or half of a surrogate pair."""
    return json.loads(json.dumps(value, ensure_ascii=False, allow_nan=False).encode())


def literal(text: str) -> Any:
    """A value in JSON, in Python or in a mixture of both. Nothing is evaluated."""
    try:
        return storable(json.loads(text))
    except ValueError:
        source = re.sub(rf"{_STRING}|\b(?:true|false|null)\b", _as_python, text.strip(), flags=re.DOTALL)
        return storable(ast.literal_eval(source))


def _as_python(found: re.Match[str]) -> str:
    """Models break lines inside quotes, and Python warns of a backslash that escapes nothing."""

    def escaped(part: re.Match[str]) -> str:
        if part[0] == "\n":
            return r"\n"
        return part[0] if part[0][1] in "\n\\'\"abfnrtvxuUN01234567" else "\\" + part[0]

    if found[0] in _CONSTANTS:
        return _CONSTANTS[found[0]]
    if found.string.endswith(("r", "R"), 0, found.start()):
        return found[0]
    return re.sub(r"\\.|\n", escaped, found[0], flags=re.DOTALL)


def value_end(text: str, start: int, quote: str = "") -> int:
    """Where the value at `start` ends. With `quote`, strings lie between two of those and have no escapes."""
    string = rf"{re.escape(quote)}.*?(?:{re.escape(quote)}|\Z)" if quote else _STRING
    depth = 0
    for found in re.compile(rf"{string}|[][(){{}},]", re.DOTALL).finditer(text, start):
        if found[0] in ("(", "[", "{"):
            depth += 1
        elif found[0] in (")", "]", "}", ",") and depth == 0:
            return found.start()
        elif found[0] in (")", "]", "}"):
            depth -= 1
            if depth == 0:
                return found.end()
    raise ValueError("the value does not end")


def quoted(value: Any, quote: str) -> str:
    """Gemma's notation: bare keys, and strings between two of a special token."""
    if isinstance(value, str):
        return quote + value + quote
    if isinstance(value, list):
        return "[" + ",".join(quoted(each, quote) for each in value) + "]"
    if isinstance(value, dict):
        keys = [key if re.fullmatch(r"[^][{},:]+", key) else quoted(key, quote) for key in value]
        pairs = (f"{key}:{quoted(each, quote)}" for key, each in zip(keys, value.values(), strict=True))
        return "{" + ",".join(pairs) + "}"
    return json.dumps(value)


def unquoted(text: str, quote: str) -> Any:
    parts = text.split(quote)
    parts[1::2] = map(repr, parts[1::2])
    parts[::2] = [re.sub(r"(?<=[{,])[^][{},:]++(?=:)", _bare_key, part) for part in parts[::2]]
    return literal("".join(parts))


def _bare_key(found: re.Match[str]) -> str:
    return repr(found[0].strip().strip('"'))


def typed(text: str, schema: Any) -> Any:
    """A value written without quotes. Only the tool's schema can tell the text 7 from the number."""
    kinds = _kinds(schema)
    if kinds == {"string"}:
        return text
    try:
        value = literal(text) if _may_be_literal(text) else text
    except INVALID:
        return text
    if isinstance(value, str) or ("string" in kinds and _KINDS[type(value)] not in kinds):
        return text
    return value


def _may_be_literal(text: str) -> bool:
    """Python would also read `1, 2` and `3 # items`, which are text."""
    return text.lstrip().startswith(("[", "{")) or bool(re.fullmatch(r"[\w.+-]+", text.strip()))


def _kinds(schema: Any) -> set[str]:
    if not isinstance(schema, dict):
        return set()
    named = schema.get("type")
    kinds = {kind for kind in (named if isinstance(named, list) else [named]) if isinstance(kind, str)}
    for key in ("anyOf", "oneOf", "allOf"):
        if isinstance(schema.get(key), list):
            kinds.update(*map(_kinds, schema[key]))
    if isinstance(schema.get("enum"), list):
        kinds.update(_KINDS.get(type(each), "string") for each in schema["enum"])
    return kinds | {"integer"} if "number" in kinds else kinds
