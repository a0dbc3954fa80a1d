"""Which option a key means. The whole file decides, as one key alone can often be read in several ways.

Positions count from 0 if some key is 0, and from 1 if some key equals the number of options. If neither or
both happen, and neither a second key column nor a published layout settles it, the file is refused.
"""

import re
from collections.abc import Callable, Sequence
from string import ascii_lowercase
from typing import NamedTuple

from ..errors import AnchorlabError
from . import names
from .choices import Choices
from .roles import Roles
from .table import Table, loose_text

_SLIPS = 0.1  # two key columns that differ in more rows than this share do not say the same thing


class _Key(NamedTuple):
    text: str
    choices: Choices
    place: str


Rights = dict[int, int]  # the right option, by row


def right_options(
    table: Table, roles: Roles, choices: list[Choices], texts: list[str | None], doubts: list[str]
) -> list[int | None]:
    """The position of each row's right option, if it has options and a key."""

    def keyed(found: Sequence[str | None]) -> dict[int, _Key]:
        rows = (at for at, each in enumerate(choices) if each.texts and each.right is None)
        return {at: _Key(text, choices[at], table.places[at]) for at in rows if (text := found[at])}

    rights: Rights = {}
    if keys := keyed(texts):
        name = roles.keys[0]
        readings = _readings(keys, table, name)
        for second in roles.second_keys:
            others = _readings(keyed([loose_text(row.get(second)) for row in table.rows]), table, second)
            if rights := _agreed(keys, readings, others, (table.names[name], table.names[second]), doubts):
                break
        rights = rights or _alone(keys, table, name)
    return [rights.get(at, each.right) for at, each in enumerate(choices)]


def _agreed(
    keys: dict[int, _Key],
    readings: list[Rights],
    others: list[Rights],
    columns: tuple[str, str],
    doubts: list[str],
) -> Rights:
    """The one reading of the keys that a second column bears out, if there is just one."""

    def differing(ours: Rights, theirs: Rights) -> list[int]:
        texts = ((at, keys[at].choices.texts) for at in ours if at in theirs)
        return [at for at, options in texts if options[ours[at]] != options[theirs[at]]]

    if not (readings and others):
        return {}
    slips = [min((differing(ours, theirs) for theirs in others), key=len) for ours in readings]
    fewest = min(slips, key=len)
    best = [ours for ours, rows in zip(readings, slips, strict=True) if len(rows) == len(fewest)]
    if fewest:
        conflict = f"{keys[fewest[0]].place}: {columns[0]!r} and {columns[1]!r} give different options"
        if len(fewest) <= _SLIPS * len(keys):
            doubts.append(f"{conflict} (rows like it: {len(fewest):,}). {columns[0]!r} is used.")
        elif any(map(_is_position, columns)):
            raise AnchorlabError(f"{conflict}; name the right column with --answer-column")
        else:
            return {}
    return best[0] if all(ours == best[0] for ours in best) else {}


def _is_position(name: str) -> bool:
    return not names.words(name).isdisjoint(("idx", "index", "letter"))


def _all(keys: dict[int, _Key], way: Callable[[_Key], int | None]) -> Rights:
    """Nothing, unless every key can be read this way."""
    rights = {}
    for at, key in keys.items():
        if (right := way(key)) is None:
            return {}
        rights[at] = right
    return rights


def _readings(keys: dict[int, _Key], table: Table, name: str) -> list[Rights]:
    by_label, by_text = _all(keys, _by_label), _all(keys, _by_text)
    by_number = [_counted(keys, first) for first in (0, 1)]
    if _is_position(table.names[name]) and (by_label or any(by_number)):
        by_text = {}
    return [rights for rights in (by_label, by_text, *by_number) if rights]


def _alone(keys: dict[int, _Key], table: Table, name: str) -> Rights:
    by_text = {} if _is_position(table.names[name]) else _all(keys, _by_exact_text)
    from_0, from_1 = _counted(keys, 0), _counted(keys, 1)
    is_integer = type(table.rows[next(iter(keys))].get(name)) is int
    if _are_positions(keys) and (is_integer or not by_text):
        usual = {
            first
            for layout, first in names.COUNTED_FROM.items()
            if name in layout and table.filled >= set(layout)
        }
        if len(usual) == 1 and (rights := from_1 if 1 in usual else from_0):
            return rights
        if bool(from_0) != bool(from_1) and by_text in ({}, from_0 or from_1):
            return from_0 or from_1
        first = next(iter(keys.values()))
        raise AnchorlabError(
            f"{first.place}: cannot tell which option the answer {first.text} means, as the file does not "
            "show whether it counts from 0 or 1; give the answers as letters"
        )
    by_label = _all(keys, _by_label)
    # Some option's text is a letter. A key that is spelled as that text, and not as any label, is the text.
    is_text = "text" in names.words(table.names[name]) or not all(map(_is_spelled_as_label, keys.values()))
    if by_text and (is_text or not by_label):
        return by_text
    return by_label or _all(keys, _by_text) or {at: _any_way(key) for at, key in keys.items()}


def _number(key: _Key) -> int | None:
    is_number = not any(key.choices.labels) and re.fullmatch(r"[0-9]{1,2}(?:\.0)?", key.text)
    return int(float(key.text)) if is_number else None


def _are_positions(keys: dict[int, _Key]) -> bool:
    return all((n := _number(key)) is not None and n <= len(key.choices.texts) for key in keys.values())


def _counted(keys: dict[int, _Key], first: int) -> Rights:
    def position(key: _Key) -> int | None:
        number = _number(key)
        return number - first if number is not None and 0 <= number - first < len(key.choices.texts) else None

    return _all(keys, position)


def _find(wanted: str, among: Sequence[str]) -> int | None:
    return among.index(wanted) if wanted and wanted in among else None


def _by_label(key: _Key) -> int | None:
    label = key.text.strip("().").casefold()
    own = _find(label, [name.casefold() for name in key.choices.labels])
    return _find(label, list(ascii_lowercase[: len(key.choices.texts)])) if own is None else own


def _is_spelled_as_label(key: _Key) -> bool:
    return key.text in key.choices.labels or key.text.isupper()


def _by_exact_text(key: _Key) -> int | None:
    return _find(key.text, key.choices.texts)


def _by_text(key: _Key) -> int | None:
    texts = [text.casefold() for text in key.choices.texts]
    truths = [{"true": "yes", "false": "no"}.get(text, "") for text in texts]
    found = (_by_exact_text(key), _find(key.text.casefold(), texts), _find(key.text, truths))
    return next((right for right in found if right is not None), None)


def _by_label_and_text(key: _Key) -> int | None:
    """As in "B) tea"."""
    if found := re.fullmatch(r"\(?([A-Za-z]) ?[).:]\s*+(.+)", key.text, re.DOTALL):
        right = _by_label(key._replace(text=found[1]))
        return right if right == _by_text(key._replace(text=found[2])) else None
    return None


def _any_way(key: _Key) -> int:
    for way in (_by_label, _by_text, _by_label_and_text):
        if (right := way(key)) is not None:
            return right
    raise AnchorlabError(
        f"{key.place}: the answer {key.text[:40]!r} is not the letter or text of one of its "
        f"{len(key.choices.texts)} options; correct it, or name other columns with --answer-column or "
        "--options-columns"
    )
