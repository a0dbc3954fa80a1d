"""A question that is built from fields: by the user's format, or as a passage and what is asked about it.

A passage is not added if the question already holds it, and a format that names the key is refused.
"""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..errors import AnchorlabError
from ..text_files import column_key
from .table import Table, text_of

# A shell passes on `\n` as two characters. `\neq` and `\nRightarrow` are LaTeX.
_NEWLINE = re.compile(r"(\\\\)|\\n(?![a-z]|Left|Right)")
_TOKEN = re.compile(r"(?P<takes>\\[A-Za-z]+\*?(?:\[[^][{}]*\])?|[\^_])|\\.|[{}]", re.DOTALL)
_PLACEHOLDER = re.compile(r"\{([^{}\\\n]+)\}")


class Field(NamedTuple):
    key: str


@dataclass(frozen=True)
class Question:
    parts: list[str | Field]
    joiner: str = ""  # between the parts that are not empty
    required: str = ""  # a field that no row may lack

    @property
    def fields(self) -> list[str]:
        return list(dict.fromkeys(part.key for part in self.parts if isinstance(part, Field)))

    def texts(self, table: Table) -> list[str]:
        found, fields = [], self.fields
        for row, place in zip(table.rows, table.places, strict=True):
            texts = {key: self._text(row.get(key), key, place, table) for key in fields}
            if not (texts[self.required] if self.required else any(texts.values())):
                raise AnchorlabError(f"{place}: the question is missing or empty")
            parts = (texts[part.key] if isinstance(part, Field) else part for part in self.parts)
            found.append(self.joiner.join(filter(None, parts)).strip())
        return found

    def _text(self, value: Any, key: str, place: str, table: Table) -> str:
        if key == self.required:
            return text_of(value, place, "question")
        if isinstance(value, list):  # of paragraphs
            return "\n".join(self._text(each, key, place, table) for each in value)
        return text_of(value, place, f"field {table.names[key]!r}")


def parse_format(text: str, table: Table) -> Question:
    r"""`{name}` is a field, unless it is an argument in LaTeX, as in `\boxed{answer}` or `x^{n}`."""
    text = _NEWLINE.sub(lambda found: found[1] or "\n", text)
    parts: list[str | Field] = []
    are_arguments: list[bool] = []  # of the braces that are open
    copied, argument_at = 0, -1
    for token in _TOKEN.finditer(text):
        at = token.start()
        if at < copied:
            continue
        if token["takes"] or (token[0] == "}" and are_arguments and are_arguments.pop()):
            argument_at = token.end()
        elif token[0] == "{":
            named = None if at == argument_at else _PLACEHOLDER.match(text, at)
            if named and (key := column_key(named[1])) in table.names:
                parts += [text[copied:at], Field(key)]
                copied = named.end()
            elif named and re.fullmatch(r"[^\W\d][\w. -]+", named[1]):
                raise table.lacks(named[1], "correct --question-format")
            else:
                are_arguments.append(at == argument_at)
    if not parts:
        raise AnchorlabError("--question-format names no field; write one in braces, as in {question}")
    return Question([*parts, text[copied:]])
