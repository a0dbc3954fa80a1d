"""Problems from a file or a table, and an account of how they were read. See docs/inputs.md."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from string import ascii_uppercase
from typing import Any

from ..errors import AnchorlabError, warn
from ..memo import digest
from .choices import Choices, choices_of, is_always_first, shuffled
from .files import Source, name_of, read_records
from .keys import free_keys
from .option_keys import right_options
from .options import with_options
from .roles import Columns, Roles, find_roles
from .table import Table
from .unused import check_unused, unused_fields

_DEVICES = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)  # names that Windows reserves
_SHOWN_CHARS = 1200
_SHOWN_NAMES = 20


@dataclass(frozen=True)
class Problem:
    id: str  # unique in its file, and safe as a folder name
    question: str  # with any options, lettered
    answer: str | None  # the letter, if there are options
    problem_id: str | None = field(default=None, compare=False)  # as the file gives it


@dataclass(frozen=True)
class Reading:
    source: str
    problems: list[Problem]
    fields: dict[str, list[str]]  # the file's own names, by what they served for
    remarks: list[str]  # what was done to options and keys
    doubts: list[str]  # to be warned of

    def preview(self, message: str) -> str:
        """`message` is the first problem as the model will be asked it."""
        if len(message) > _SHOWN_CHARS:
            half, hidden = _SHOWN_CHARS // 2, len(message) - _SHOWN_CHARS
            message = f"{message[:half]} [{hidden:,} characters not shown] {message[-half:]}"
        lines = [f"The first problem of {self.source}, as it will be asked:"]
        lines += [f"  | {line}" for line in message.split("\n")]
        if key := self.problems[0].answer:
            lines.append(f"Its key: {key[:200]}")
        for role, found in self.fields.items():
            more = f" and {len(found) - _SHOWN_NAMES} more" if len(found) > _SHOWN_NAMES else ""
            lines.append(f"  {role + ':':<10}{', '.join(found[:_SHOWN_NAMES]) or '(none)'}{more}")
        return "\n".join(lines + self.remarks)


def read_problems(path: Source, **options: Any) -> list[Problem]:
    """The problems alone. `options` are those of `read`."""
    reading = read(path, **options)
    warn(*reading.doubts)
    return reading.problems


def read(
    source: Source,
    *,
    question_column: str | None = None,
    question_format: str | None = None,
    answer_column: str | None = None,
    options_columns: Sequence[str] | str | None = None,
    id_column: str | None = None,
    ignore_columns: Sequence[str] | str | None = None,
    shuffle_seed: int = 0,
    keep_order: bool = False,
    limit: int | None = None,
    needs_keys: bool = True,
) -> Reading:
    """The first `limit` problems. The whole file is checked, so that `limit` never changes a problem.

    `options_columns` names one column that holds a list, or one per option; empty means no options.
    """
    if limit is not None and limit < 1:
        raise AnchorlabError(f"--limit must be at least 1, not {limit}")
    chosen = Columns(
        question=question_column,
        question_format=question_format,
        answer=answer_column,
        options=None if options_columns is None else _listed(options_columns),
        id=id_column,
        ignored=_listed(ignore_columns or ()),
    )
    table = Table(name_of(source), read_records(source, chosen.header_names(), chosen.are_numbered()))
    roles = find_roles(table, chosen)
    stems = roles.question.texts(table)
    choices = [choices_of(table, at, roles) for at in range(len(stems))]
    remarks: list[str] = []
    doubts: list[str] = []
    keys = free_keys(table, roles, stems, choices, remarks, doubts)
    rights = right_options(table, roles, choices, keys, doubts)
    check_unused(
        table, roles, stems, keys, needs_keys and not any(each.right is not None for each in choices)
    )

    seed = shuffle_seed if not keep_order and is_always_first(choices, rights) else None
    if seed is not None:
        remarks.append(
            f"The right option always comes first, so options are shuffled (--shuffle-seed {shuffle_seed}); "
            "--keep-order prevents that."
        )
    own = table.texts(roles.id, "id")
    problems = []
    for name, given, stem, each, right, key in zip(_ids(own), own, stems, choices, rights, keys, strict=True):
        question, answer = _lettered(stem, each, right, seed) if each.texts else (stem, key)
        problems.append(Problem(name, question, answer, given or None))
    problems = problems[:limit]
    if needs_keys and (keyless := sum(problem.answer is None for problem in problems)):
        remarks.append(
            f"Problems without a key: {keyless:,} of {len(problems):,}. "
            "For those, success means reaching the trace's own answer, right or wrong."
        )
    return Reading(table.source, problems, _fields(table, roles), remarks, doubts if needs_keys else [])


def _listed(given: Sequence[str] | str) -> list[str]:
    if isinstance(given, str):
        return [name.strip() for name in given.split(",") if name.strip()]
    return list(given)


def _lettered(stem: str, choices: Choices, right: int | None, seed: int | None) -> tuple[str, str | None]:
    order = list(range(len(choices.texts))) if seed is None else shuffled(stem, choices.texts, seed)
    question = with_options(stem, [choices.texts[at] for at in order])
    return question, None if right is None else ascii_uppercase[order.index(right)]


def _fields(table: Table, roles: Roles) -> dict[str, list[str]]:
    keys = roles.keys + roles.second_keys or (roles.options if roles.are_scored else [])
    served = {
        "question": roles.question.fields,
        "options": roles.options,
        "key": keys,
        "id": [roles.id] if roles.id else [],
        "unused": unused_fields(table, roles),
    }
    return {role: [table.names[key][:60] for key in found] for role, found in served.items()}


def _ids(given: list[str]) -> list[str]:
    """The file's ids where they are safe, and positions where it has none."""
    ids, taken = [], set()
    for position, original in enumerate(given, 1):
        name = re.sub(r"[^A-Za-z0-9_-]+", "-", original).strip("-")[:60]
        if not original:
            name = f"{position:04}"
        elif name != original or _DEVICES.fullmatch(name):
            name = f"{name}-{digest(original)[:6]}".lstrip("-")  # "a/b" and "a.b" stay apart
        while name.lower() in taken:  # some file systems ignore case
            name = f"{name}-{position}"
        taken.add(name.lower())
        ids.append(name)
    return ids
