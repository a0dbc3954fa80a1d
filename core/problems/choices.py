"""A problem's options, however its file holds them, and the order in which they are asked.

Options are shuffled where the right one comes first by the file's layout, or in so many problems that chance
would do it less than once in 1,000. "None of the above" goes last, and a problem with an option such as "both
A and B" is not shuffled.
"""

import math
import re
from collections.abc import Sequence
from string import ascii_lowercase, ascii_uppercase
from typing import Any, NamedTuple

from ..errors import AnchorlabError
from ..memo import digest
from .options import options
from .roles import Roles
from .table import Table, is_empty, text_of, unpacked

_BY_CHANCE = 0.001  # below this, a file whose keys are all A was written that way
_MARKS = ("correct", "is_correct", "isCorrect")
_OF_THE_REST = re.compile(
    r"(?i)\b(?:all|none|both|neither|any) of (?:the (?:above|other|preceding)|these|them)\b"
)
_NAMES_OPTIONS = re.compile(r"\b[A-E]\)? ?(?:and|or|&) \(?[B-E]\b|\b(?i:option|choice|answer)s? \(?[A-E]\b")


class Choices(NamedTuple):
    texts: list[str]
    labels: list[str]  # the file's own names for the options, if it has any
    right: int | None = None  # if the options themselves say so


def choices_of(table: Table, at: int, roles: Roles) -> Choices:
    row, place = table.rows[at], table.places[at]
    cells = [row.get(key) for key in roles.options]
    labels: list[Any] = []
    scores: list[Any] = []
    if roles.are_wrong:
        right = next((row[key] for key in roles.keys if not is_empty(row.get(key))), None)
        if right is None:
            raise AnchorlabError(f"{place}: the right answer is missing, so there are only wrong options")
        wrong = [item for key, cell in zip(roles.options, cells, strict=True) for item in _wrong(key, cell)]
        values = [right, *wrong] if wrong else []
        scores = [1] + [0] * len(wrong) if wrong else []
    elif len(cells) == 1:
        values, labels, scores = _listed(cells[0], roles.are_scored, place)
    else:
        values = cells
    texts = [text_of(value, place, "option") for value in values]
    while texts and not texts[-1]:
        texts.pop()
    if "" in texts:
        raise AnchorlabError(f"{place}: option {texts.index('') + 1} is empty, but a later one is not")
    if len(texts) == 1 or len(texts) > len(ascii_uppercase):
        raise AnchorlabError(f"{place}: a question needs 2 to 26 options, not {len(texts)}")
    labels = [text_of(label, place, "option label") for label in labels][: len(texts)]
    if not scores or (roles.keys and not roles.are_wrong):
        return Choices(_unlettered(texts), labels)
    return Choices(texts if roles.are_wrong else _unlettered(texts), [], _best(scores, len(texts), place))


def _wrong(key: str, cell: Any) -> list[Any]:
    if key.endswith("s") and isinstance(cell := unpacked(cell), str):
        cell = cell.split(";")  # as in TruthfulQA's table
    return [item for item in (cell if isinstance(cell, list) else [cell]) if not is_empty(item)]


def _listed(value: Any, are_scored: bool, place: str) -> tuple[list[Any], list[Any], list[Any]]:
    """The texts, and any labels and scores, of options that share one field."""
    if is_empty(value := unpacked(value)):
        return [], [], []
    if isinstance(value, str):
        value = _spaced_letters(value) or options(value) or value
    if isinstance(value, dict):
        if isinstance(value.get("choices"), list) and isinstance(value.get("labels"), list):
            return value["choices"], [], value["labels"]
        if isinstance(value.get("text"), list):
            labels = value.get("label")
            return value["text"], labels if isinstance(labels, list) else [], []
        if are_scored:  # Parquet gives each row the options of all the others, with no score
            scored = {text: score for text, score in value.items() if score is not None}
            return list(scored), [], list(scored.values())
        return list(value.values()), list(value), []
    if not isinstance(value, list):
        raise AnchorlabError(f'{place}: the options must be a list such as ["4", "5"], or one column each')
    if not all(isinstance(item, dict) for item in value):
        return value, [], []
    if not all("text" in item for item in value):
        raise AnchorlabError(f'{place}: an option has no "text"')
    scores = [any(item.get(mark) in (True, "true") for mark in _MARKS) for item in value]
    return (
        [item["text"] for item in value],
        [item.get("label") for item in value],
        scores if any(scores) else [],
    )


def _spaced_letters(text: str) -> list[str]:
    """MathQA's `a ) 38 , b ) 27 , c ) 30`."""
    if not text.startswith("a ) "):
        return []
    found, rest = [], text.removeprefix("a ) ")
    for letter in ascii_lowercase[1:]:
        option, *more = re.split(rf", ?{letter} \) ?", rest, maxsplit=1)
        found.append(option)
        if not more:
            break
        rest = more[0]
    return found


def _best(scores: list[Any], count: int, place: str) -> int:
    try:
        numbers = list(map(float, scores))
    except (TypeError, ValueError) as error:
        raise AnchorlabError(f"{place}: the options' scores must be numbers, such as 1 and 0") from error
    if len(numbers) != count or numbers.count(max(numbers)) != 1:
        raise AnchorlabError(f"{place}: exactly one option must be marked as right; correct or remove it")
    return numbers.index(max(numbers))


def _unlettered(texts: list[str]) -> list[str]:
    """Options that come as "A) 4", "B) 5" are not lettered twice."""
    found = [
        re.fullmatch(rf"\(?{letter}(?: ?\)|[.:] )\s*(.+)", text, re.IGNORECASE | re.DOTALL)
        for letter, text in zip(ascii_uppercase, texts, strict=False)
    ]
    bare = [match[1] for match in found if match]
    return bare if len(bare) == len(texts) else texts


def is_always_first(choices: Sequence[Choices], rights: Sequence[int | None]) -> bool:
    keyed = [(each, right) for each, right in zip(choices, rights, strict=True) if right is not None]
    if not keyed or any(right for _, right in keyed):
        return False
    is_marked = all(each.right is not None for each, _ in keyed)
    return is_marked or math.prod(1 / len(each.texts) for each, _ in keyed) < _BY_CHANCE


def shuffled(stem: str, texts: list[str], seed: int) -> list[int]:
    """An order that depends on nothing but the problem and the seed, and that changes no option's meaning."""
    places = range(len(texts))
    if any(map(_NAMES_OPTIONS.search, texts)):
        return list(places)
    last = [at for at in places if _OF_THE_REST.search(texts[at])]
    start = digest([int(seed), stem, texts])
    return sorted((at for at in places if at not in last), key=lambda at: digest([start, at])) + last
