"""Fields that served for nothing, and whether one of them looks as if it should have."""

import re
import shlex

from ..errors import AnchorlabError
from . import names
from .options import options
from .roles import NUMBER, Roles, column_run, is_phrase, is_within, stands_in
from .table import Table, loose_text, unpacked


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# Words in a field's name.
_KEY = _set(
    "answer ans key gold golden correct expected truth gt solution result target label output response "
    "completion reference verdict decision ideal antwort lösung ergebnis réponse respuesta resposta risposta "
    "ответ 答案 正解 정답"
)
_PASSAGE = _set("passage context story narrative paragraph para article premise scenario table")
_OPTION = _set("option choice candidate alternative ending distractor")
_TAG = _set(
    "id uid uuid idx index no nr number num row unnamed url link source category subject topic type "
    "kind level difficulty grade split year date language lang tag title name author domain length count "
    "version seed website weight point group set license canary"
)
_COMMENTARY = _set(
    "explanation exp rationale reasoning reason justification solution answer response output completion "
    "cot thought thinking step proof hint note comment remark feedback support evidence lecture "
    "equation formula program meta metadata revised revision original translation system "
    "prediction generation attempt rubric criteria erklärung kommentar notiz bemerkung"
)
_SENTENCE_ENDS = (".", "?", "!", "。", "？", "।", '."', ".”")


class UnusedField(AnchorlabError):
    def __init__(self, cause: str, remedy: str, usual_name: str) -> None:
        super().__init__(f"{cause}; {remedy}")
        self.cause, self.usual_name = cause, usual_name


def _used(roles: Roles) -> set[str]:
    return {*roles.question.fields, *roles.options, *roles.keys, *roles.second_keys, roles.id}


def unused_fields(table: Table, roles: Roles) -> list[str]:
    """An object of which nothing was used is named once; of any other, each unused part is."""
    used = _used(roles)
    opened = {key.partition(".")[0] for key in used if "." in key}
    found = [key for key in table.names if not is_within(key, used) and key not in opened]
    return [
        key for key in found if (outer := key.partition(".")[0]) in (key, *opened) or outer not in table.names
    ]


def check_unused(
    table: Table, roles: Roles, stems: list[str], keys: list[str | None], needs_keys: bool
) -> None:
    settled = {*_used(roles), *roles.ignored}
    fields = [key for key in table.names if key in table.filled and not is_within(key, settled)]
    # Only the parts of an object are looked at, and few of them: some objects have other parts in each row.
    objects = {key.partition(".")[0] for key in table.names if "." in key} - set(names.SCORED_OPTIONS)
    fields = [key for key in fields if "." not in key and key not in objects] + [
        k for k in fields if "." in k
    ][:100]

    def stop(found: list[str], looks_like: str, flag: str, usual_name: str) -> UnusedField:
        shown = " ".join(shlex.quote(table.names[key]) for key in found)
        return UnusedField(
            f"{table.source}: the field {table.names[found[0]]!r} looks like {looks_like}, but went unused",
            f"give {flag.replace('NAMES', shown)}, or --ignore-columns {shown} to leave it out",
            usual_name,
        )

    if lost := [key for key in fields if _is_passage(table, key, stems, roles)]:
        parts = [f"{{{table.names[key]}}}" for key in (*lost, *roles.question.fields)]
        built = shlex.quote("\\n\\n".join(parts))
        raise stop(lost, "part of the question", f"--question-format {built}", "passage")
    if not (roles.options or roles.options_given) and (lost := _lost_options(table, fields, stems, keys)):
        raise stop(lost, "options", "--options-columns NAMES", "options")
    if needs_keys and not all(keys):
        others = [key for key in fields if key not in roles.operands]
        if lost := [key for key in others if _is_key(table, key, keys, len(others) == 1, roles)]:
            raise stop(lost, "the key", f"--answer-column {shlex.quote(table.names[lost[0]])}", "answer")


def _is_passage(table: Table, key: str, stems: list[str], roles: Roles) -> bool:
    sample = table.sample(key)
    if key in roles.operands:
        return not any(stands_in(loose_text(value), stems[at]) for at, value in sample.items())
    words = names.words(table.names[key].rpartition(".")[2])
    texts = {at: text for at, value in sample.items() if (text := loose_text(value)) not in stems[at]}
    is_named = key in (*names.PASSAGE, *names.INSTRUCTION, "input") or bool(words & _PASSAGE)
    outer = key.partition(".")[0]
    if outer != key and outer in names.PASSAGE:  # HotpotQA's `context.sentences`
        is_named = not any(used.startswith(f"{outer}.") for used in roles.question.fields)
    if not texts or words & _TAG or words & (_COMMENTARY | _KEY):
        return False
    asked = roles.question.required
    around = [at for at, text in texts.items() if asked and loose_text(table.rows[at][asked]) in text]
    if len(around) == len(texts):  # a prompt made from the question, or a worked example, is no loss
        return is_named and key not in ("input", "text")
    if is_named:
        return any(map(is_phrase, texts.values()))
    if "." in key or "question" in words or key == "fact1":  # another wording; OpenBookQA's source fact
        return False
    prose = sum(isinstance(sample[at], str) and _is_prose(text) for at, text in texts.items())
    return 2 * prose > len(sample)


def _is_prose(text: str) -> bool:
    is_long = len(text.split(maxsplit=6)) > 5 or (len(text) > 15 and not text.isascii())
    return is_long and (
        text.endswith(_SENTENCE_ENDS) or (len(text) > 200 and not text.startswith(("[", "{")))
    )


def _lost_options(table: Table, fields: list[str], stems: list[str], keys: list[str | None]) -> list[str]:
    if options(stems[0]):
        return []
    are_letters = any(keys) and all(re.fullmatch(r"\(?[A-Ja-j]\)?", key) for key in keys if key)
    for key in fields:
        words = names.words(table.names[key].rpartition(".")[2])
        if (are_letters or words & _OPTION) and not words & (_TAG | _COMMENTARY - {"answer"}):
            run = column_run(key[:-1], fields)
            lists = map(unpacked, table.sample(key).values())
            if key in run or all(isinstance(each, list) and len(each) > 1 for each in lists):
                return run or [key]
    return []


def _is_key(table: Table, key: str, keys: list[str | None], is_alone: bool, roles: Roles) -> bool:
    words = names.words(table.names[key].rpartition(".")[2])
    if roles.keys:  # a column of keys has gaps, which this one could fill
        return key in names.SURE_KEY and any(
            row.get(key) and not keys[at] for at, row in enumerate(table.rows)
        )
    if words & _KEY and not words & {"type", "url", "length", "format"}:
        return True
    if words & (_TAG | _COMMENTARY):
        return False
    texts = [loose_text(value) for value in table.sample(key).values()]
    is_short = all(len(text) <= 40 for text in texts)
    plain = (
        NUMBER.fullmatch(text) or re.fullmatch(r"(?i)\(?[a-j]\)?|yes|no|true|false", text) for text in texts
    )
    return (is_alone and is_short) or all(plain)
