"""What a file's keys mean. The whole file decides, as one key alone can often be read in several ways."""

import re
from collections.abc import Callable, Sequence
from string import ascii_lowercase
from typing import NamedTuple

from ..errors import AnchorlabError
from . import names
from .choices import Choices
from .roles import Roles, final_part
from .table import Table, is_empty, loose_text, text_of

_WITH_REASON = re.compile(r"(?i)(yes|no|maybe)(?:[.!]?$|[.,;:!]\s+(?!\d+$)|\s+(?:[-–—(]|because\b|since\b))")
_ASKS_YES_OR_NO = re.compile(
    r"(?im)(?:^|[.?!:,] )[\"']?(?:is|are|was|were|am|do|does|did|has|have|had|can|could|will|would|shall|should"
    r"|may|might|must)(?:n't)? (?!you (?:tell|find|compute|calculate|solve|work|count))|\byes or no\b|\btrue or false\b"
)
_ASKS_A_NUMBER = re.compile(
    r"(?im)(?:^|[.?!:,] )(?:what|how|which|compute|calculate|find|evaluate)\b"
    r"|\b(?:0 or 1|1 or 0|(?:answer|output|write|reply|return) (?:with )?[01])\b"
)
_DECIMAL_COMMA = re.compile(r"([-−+]?(?:\d+|\d{1,3}(?:[. ]\d{3})+)),(\d+)( ?[^\d\s,.;][^\d,;]{0,15})?")
_THOUSANDS = re.compile(r"[-−+]?[1-9]\d{0,2}[.,]\d{3}(?: ?[^\d,.;]+)?")
_WITH_UNIT = re.compile(r"(-?\d[\d.,/]*) \([a-z][a-z ]+\)")


def free_keys(
    table: Table, roles: Roles, stems: list[str], choices: list[Choices], remarks: list[str], doubts: list[str]
) -> list[str | None]:
    """Each row's key as text. Options that only say yes and no are taken out of `choices`."""
    keys = []
    for at, (row, place) in enumerate(zip(table.rows, table.places, strict=True)):
        value = next((row[key] for key in roles.keys if not is_empty(row.get(key))), None)
        keys.append(final_part(text_of(value, place, "answer")))
        texts, _, right = choices[at]
        if right is not None and roles.are_scored and sorted(map(str.lower, texts)) == ["no", "yes"]:
            keys[at], choices[at] = texts[right].lower(), Choices([], [])
    free = {at: key for at, key in enumerate(keys) if key and not choices[at].texts}
    asked = [stems[at].rpartition("\n\n")[2] if len(roles.question.fields) > 1 else stems[at] for at in free]
    if changed := _yes_or_no(free, asked, roles.keys == ["label"]):
        remarks.append("The keys are read as yes and no.")
    elif table.decimal_comma and (changed := _decimal_points(free, table, doubts)):
        remarks.append("A comma in a key is read as a decimal point, as the file is separated by semicolons.")
    elif "body" in roles.question.fields:  # ASDiv writes "9 (apples)"
        changed = {at: found[1] for at, key in free.items() if (found := _WITH_UNIT.fullmatch(key))}
    return [changed.get(at, key) or None for at, key in enumerate(keys)]


def _yes_or_no(keys: dict[int, str], questions: list[str], is_label: bool) -> dict[int, str]:
    if all(key.removesuffix(".0") in ("0", "1") for key in keys.values()):
        numeric = sum(bool(_ASKS_A_NUMBER.search(question)) for question in questions)
        polar = sum(bool(_ASKS_YES_OR_NO.search(question)) for question in questions)
        if 2 * numeric < len(questions) and (is_label or 2 * polar >= len(questions)):
            return {at: "yes" if key[0] == "1" else "no" for at, key in keys.items()}
        return {}
    openings = {at: found for at, key in keys.items() if (found := _WITH_REASON.match(key))}
    if len(openings) < len(keys):
        return {}
    return {at: found[1].lower() for at, found in openings.items() if found.end() < len(keys[at])}


def _decimal_points(keys: dict[int, str], table: Table, doubts: list[str]) -> dict[int, str]:
    """`1,250` may be in thousands, so it is a decimal only beside a key that cannot be."""
    commas = {at: found for at, key in keys.items() if (found := _DECIMAL_COMMA.fullmatch(key))}
    unclear = [at for at, key in keys.items() if _THOUSANDS.fullmatch(key)]
    if commas.keys() <= set(unclear):
        commas = {}
    changed = {at: f"{re.sub('[. ]', '', found[1])}.{found[2]}{found[3] or ''}" for at, found in commas.items()}
    if kept := [at for at in unclear if at not in changed and (changed or "," in keys[at])]:
        key = keys[kept[0]]
        doubts.append(
            f"{table.places[kept[0]]}: the key {key!r} is read {'in thousands' if ',' in key else 'as a decimal'}"
            ", but a file with semicolons may mean otherwise. Write decimals with a point, and no thousands marks."
        )
    return changed


class _Key(NamedTuple):
    text: str
    choices: Choices
    place: str


Rights = dict[int, int]  # the right option, by row


def right_options(table: Table, roles: Roles, choices: list[Choices], texts: list[str | None]) -> list[int | None]:
    """The position of each row's right option, if it has options and a key."""

    def keyed(found: Sequence[str | None]) -> dict[int, _Key]:
        rows = (at for at, each in enumerate(choices) if each.texts and each.right is None)
        return {at: _Key(text, choices[at], table.places[at]) for at in rows if (text := found[at])}

    rights: Rights = {}
    if keys := keyed(texts):
        readings = _readings(keys, table, roles.keys[0])
        for name in roles.second_keys:
            others = _readings(keyed([loose_text(row.get(name)) for row in table.rows]), table, name)
            agreed = [(ours, theirs) for ours in readings for theirs in others if not _differing(ours, theirs)]
            if agreed and agreed[0][0].keys() & agreed[0][1].keys():
                rights = agreed[0][1] | agreed[0][0]
                break
            if readings and others and not agreed and _is_position(table.names[name]):
                raise AnchorlabError(
                    f"{table.places[_differing(readings[0], others[0])[0]]}: {table.names[roles.keys[0]]!r} and "
                    f"{table.names[name]!r} give different options; name the right one with --answer-column"
                )
        rights = rights or _alone(keys, table, roles.keys[0])
    return [rights.get(at, each.right) for at, each in enumerate(choices)]


def _differing(ours: Rights, theirs: Rights) -> list[int]:
    return [at for at, right in ours.items() if theirs.get(at, right) != right]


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
        usual = {first for layout, first in names.COUNTED_FROM.items() if name in layout and table.filled >= set(layout)}
        if len(usual) == 1 and (rights := from_1 if 1 in usual else from_0) and (not by_text or is_integer):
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
