"""Problems from a file: which field is the question, the options and the answer. See docs/problems.md."""

import json
import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from string import ascii_uppercase
from typing import Any, NamedTuple

from ..errors import AnchorlabError
from ..memo import digest
from ..text_files import column_key
from ..traces import last_boxes
from .files import Record, read_records
from .options import options, with_options

_QUESTION = ("question.stem", "question", "problem", "input", "prompt", "query", "question_text", "questions")
_ANSWER = (
    *("answer", "answer_key", "final_answer", "correct_answer", "gold", "target", "ground_truth"),
    *("answers", "label", "solution"),
)
_OPTIONS = ("question.choices", "choices", "options")
_ID = ("id", "qid", "problem_id", "question_id", "unique_id")
_DEVICES = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)  # names that Windows reserves


@dataclass(frozen=True)
class Problem:
    id: str  # unique in its file, and safe as a folder name
    question: str  # with any options, lettered
    answer: str | None  # the letter, if there are options
    problem_id: str | None = field(default=None, compare=False)  # as the file gives it


class _Draft(NamedTuple):
    place: str
    stem: str
    labels: list[str]  # the file's own names for the options, if it has any
    options: list[str]
    answer: str | None
    answer_is_integer: bool


def read_problems(
    path: str | os.PathLike[str],
    *,
    question_column: str | None = None,
    answer_column: str | None = None,
    options_columns: Sequence[str] | str | None = None,
    id_column: str | None = None,
    limit: int | None = None,
) -> list[Problem]:
    """The first `limit` problems. The whole file is checked, so that `limit` never changes a problem.

    `options_columns` names one column that holds a list, or one per option; empty means no options.
    """
    if limit is not None and limit < 1:
        raise AnchorlabError(f"--limit must be at least 1, not {limit}")
    if isinstance(options_columns, str):
        options_columns = [name.strip() for name in options_columns.split(",") if name.strip()]
    questions = [question_column] if question_column else _QUESTION
    given = [name for name in (answer_column, id_column, *(options_columns or ())) if name]
    names = [name.partition(".")[0] for name in (*questions, *given)] + [*questions, *given, *_ANSWER]
    records = read_records(Path(path).expanduser(), names, numbered=questions[0].isdecimal())
    tables = [_flat(record) for record in records]
    present = {key for table in tables for key in table}

    def column(flag: str, chosen: str | None, usual: Sequence[str] = ()) -> str:
        """One column serves the whole file, so a missing answer is never filled from another."""
        key = next((k for k in map(column_key, [chosen] if chosen else usual) if k in present), "")
        if not key and (chosen or usual is _QUESTION):
            found = ", ".join(repr(name[:30]) for name in list(records[0].fields)[:12]) or "none"
            raise AnchorlabError(
                f"{path} has no column {chosen or 'question'!r}; name one with {flag}, by number if "
                f"there is no header (found: {found})"
            )
        return key

    question = column("--question-column", question_column, _QUESTION)
    answer = column("--answer-column", answer_column, _ANSWER)
    identity = column("--id-column", id_column, _ID)
    if options_columns is not None:
        choices = [column("--options-columns", name) for name in options_columns]
    else:
        choices = [listed] if (listed := column("", None, _OPTIONS)) else _option_columns(present)

    drafts = [_draft(r.place, t, question, choices, answer) for r, t in zip(records, tables, strict=True)]
    own = [_text(t.get(identity), r.place, "id") for r, t in zip(records, tables, strict=True)]
    first = _first_option_number(drafts)
    named = zip(_ids(own), own, drafts, strict=True)
    return [Problem(name, *_problem(draft, first), given or None) for name, given, draft in named][:limit]


def _flat(record: Record) -> dict[str, Any]:
    """Fields by column key, with those of a nested object as `outer.inner`."""
    flat = {column_key(name): value for name, value in record.fields.items() if column_key(name)}
    for outer, value in list(flat.items()):
        if isinstance(value, dict):
            flat |= {f"{outer}.{column_key(inner)}": item for inner, item in value.items()}
    return flat


def _option_columns(present: set[str]) -> list[str]:
    for prefix in ("option", "choice", ""):
        for suffixes in (ascii_uppercase.lower(), [str(n) for n in range(1, 27)] if prefix else []):
            run = list(takewhile(present.__contains__, (prefix + suffix for suffix in suffixes)))
            if len(run) > 1:
                return run
    return []


def _text(value: Any, place: str, role: str) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float) and value.is_integer():  # pandas makes floats of integers beside a gap
        return str(int(value))
    if isinstance(value, list) and len(value) < 2:
        return _text(value[0], place, role) if value else ""
    if isinstance(value, list | dict | bytes):
        held = {list: "a list", dict: "an object", bytes: "binary data"}[type(value)]
        raise AnchorlabError(f"{place}: the {role} is {held}, not text or a number")
    text = str(value).replace("\r\n", "\n").replace("\xa0", " ").strip()
    if re.search("[\0\ud800-\udfff]", text):
        raise AnchorlabError(f"{place}: the {role} holds a null byte or half of a Unicode character")
    return text


def _draft(place: str, fields: dict[str, Any], question: str, choices: list[str], answer: str) -> _Draft:
    stem = _text(fields.get(question), place, "question")
    if not stem:
        raise AnchorlabError(f"{place}: the question is missing or empty")
    cells = [fields.get(key) for key in choices]
    labels, values = _listed(cells[0], place) if len(cells) == 1 else ([], cells)
    texts = [_text(value, place, "option") for value in values]
    while texts and not texts[-1]:
        texts.pop()
    if "" in texts:
        raise AnchorlabError(f"{place}: option {texts.index('') + 1} is empty, but a later one is not")
    if len(texts) == 1 or len(texts) > len(ascii_uppercase):
        raise AnchorlabError(f"{place}: a question needs 2 to 26 options, not {len(texts)}")
    labels = [_text(label, place, "option label") for label in labels][: len(texts)]
    value = fields.get(answer)
    return _Draft(
        place, stem, labels, _unlettered(texts), _text(value, place, "answer") or None, type(value) is int
    )


def _listed(value: Any, place: str) -> tuple[list[Any], list[Any]]:
    """The labels, if any, and texts of options that share one field."""
    if isinstance(value, str) and value.strip():
        try:
            value = json.loads(value, parse_float=str)
        except (ValueError, RecursionError):
            value = options(value) or value
    if value is None or value == "":
        return [], []
    if isinstance(value, dict):
        if isinstance(value.get("text"), list):
            labels = value.get("label")
            return labels if isinstance(labels, list) else [], value["text"]
        return list(value), list(value.values())
    if not isinstance(value, list):
        raise AnchorlabError(f'{place}: the options must be a list such as ["4", "5"], or one column each')
    if all(isinstance(item, dict) for item in value):
        if not all("text" in item for item in value):
            raise AnchorlabError(f'{place}: an option has no "text"')
        return [item.get("label") for item in value], [item["text"] for item in value]
    return [], value


def _unlettered(texts: list[str]) -> list[str]:
    """Options that come as "A) 4", "B) 5" are not lettered twice."""
    found = [
        re.fullmatch(rf"\(?{letter}(?:\)|[.:] )\s*(.+)", text, re.IGNORECASE | re.DOTALL)
        for letter, text in zip(ascii_uppercase, texts, strict=False)
    ]
    bare = [match[1] for match in found if match]
    return bare if len(bare) == len(texts) else texts


def _first_option_number(drafts: list[_Draft]) -> int | None:
    """0 or 1 if the file's answers count its options from there, None if they are letters or text."""
    keyed = [draft for draft in drafts if draft.options and draft.answer and not any(draft.labels)]
    numbers = [int(d.answer) for d in keyed if d.answer and re.fullmatch("[0-9]{1,2}", d.answer)]
    if not keyed or len(numbers) < len(keyed):
        return None
    spare = min(len(draft.options) - number for draft, number in zip(keyed, numbers, strict=True))
    are_texts = all(draft.answer in draft.options for draft in keyed)
    if spare < 0 or (are_texts and not keyed[0].answer_is_integer):
        return None
    if (0 in numbers) != (spare == 0) and not are_texts:
        return 0 if 0 in numbers else 1
    raise AnchorlabError(
        f"{keyed[0].place}: cannot tell which option the answer {numbers[0]} means, as the file does not "
        "show whether it counts from 0 or 1; give the answers as letters"
    )


def _problem(draft: _Draft, first_number: int | None) -> tuple[str, str | None]:
    answer = draft.answer
    if answer and (final := re.search(r"(?:\A|\s)#### *([^\n#]+)\Z", answer)):  # GSM8K's worked solutions
        answer = final[1].strip()
    elif answer and (box := last_boxes(answer)):
        answer = box.content
    if not draft.options:
        return draft.stem, answer
    letter = ascii_uppercase[_option_index(draft, answer, first_number)] if answer else None
    return with_options(draft.stem, draft.options), letter


def _option_index(draft: _Draft, answer: str, first_number: int | None) -> int:
    if first_number is not None and not any(draft.labels):
        return int(answer) - first_number
    label = answer.strip("().").casefold()
    letters = ascii_uppercase[: len(draft.options)].lower()
    for names, wanted in (
        ([name.casefold() for name in draft.labels], label),
        (list(letters), label),
        (draft.options, answer),
        ([text.casefold() for text in draft.options], answer.casefold()),
        ([{"true": "yes", "false": "no"}.get(text.casefold(), "") for text in draft.options], answer),
    ):
        if wanted and wanted in names:
            return names.index(wanted)
    raise AnchorlabError(
        f"{draft.place}: the answer {answer[:40]!r} is not the letter or text of one of its "
        f"{len(draft.options)} options"
    )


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
