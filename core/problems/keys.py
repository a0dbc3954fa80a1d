"""Keys as text. The whole file decides whether they are yes and no, or have decimal commas.

JSON's true and false become yes and no. So do keys that all go "Yes. Because ...", and keys that are all 0 or
1 where the column is `label` or the questions, in English, ask for yes or no. In a file separated by
semicolons, 2,5 is 2.5.
"""

import re

from .choices import Choices
from .roles import Roles, are_long, final_part
from .table import Table, is_empty, text_of

_WITH_REASON = re.compile(r"(?i)(yes|no|maybe)(?:[.!]?$|[.,;:!]\s+(?!\d+$)|\s+(?:[-–—(]|because\b|since\b))")
_ASKS_YES_OR_NO = re.compile(
    r"(?im)(?:^|[.?!:,] )[\"']?"
    r"(?:is|are|was|were|am|do|does|did|has|have|had|can|could|will|would|shall|should|may|might|must)"
    r"(?:n't)? (?!you (?:tell|find|compute|calculate|solve|work|count))|\byes or no\b|\btrue or false\b"
)
_ASKS_A_NUMBER = re.compile(
    r"(?im)(?:^|[.?!:,] )(?:what|how|which|compute|calculate|find|evaluate)\b"
    r"|\b(?:0 or 1|1 or 0|(?:answer|output|write|reply|return) (?:with )?[01])\b"
)
_DECIMAL_COMMA = re.compile(r"([-−+]?(?:\d+|\d{1,3}(?:[. ]\d{3})+)),(\d+)( ?[^\d\s,.;][^\d,;]{0,15})?")
_THOUSANDS = re.compile(r"[-−+]?[1-9]\d{0,2}[.,]\d{3}(?: ?[^\d,.;]+)?")
_WITH_UNIT = re.compile(r"(-?\d[\d.,/]*) \([a-z][a-z ]+\)")


def free_keys(
    table: Table,
    roles: Roles,
    stems: list[str],
    choices: list[Choices],
    remarks: list[str],
    doubts: list[str],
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
    if are_long((free | changed).values()):
        doubts.append(
            f"{table.source}: most keys in {table.names[roles.keys[0]]!r} are long texts, which few answers "
            "will match. Name a column of short ones with --answer-column, or use --rater or --open-ended."
        )
    return [changed.get(at, key) or None for at, key in enumerate(keys)]


def _yes_or_no(keys: dict[int, str], questions: list[str], is_label: bool) -> dict[int, str]:
    keys = {at: key for at, key in keys.items() if key.casefold() not in ("n/a", "na", "nan")}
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
    changed = {
        at: f"{re.sub('[. ]', '', found[1])}.{found[2]}{found[3] or ''}" for at, found in commas.items()
    }
    if kept := [at for at in unclear if at not in changed and (changed or "," in keys[at])]:
        key = keys[kept[0]]
        meant = "in thousands" if "," in key else "as a decimal"
        doubts.append(
            f"{table.places[kept[0]]}: the key {key!r} is read {meant}, but a file with semicolons may mean "
            "otherwise. Write decimals with a point, and no thousands marks."
        )
    return changed
