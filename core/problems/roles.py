"""Which field serves for what. One choice serves the whole file.

Case, spaces, hyphens and underscores in a name do not matter. Fields that give the answer away, such as
SciQ's `support` and StrategyQA's `facts`, stay unused. The tests cover the layouts of AGIEval, Alpaca, AQuA,
ASDiv, Belebele, BIG-bench, BoolQ, GPQA, HellaSwag, LogiQA, MathQA, MedMCQA, MedQA, MGSM, MultiArith, MuSR,
OpenBookQA, PIQA, PubMedQA, RACE, SciQ, Social IQa, SQuAD, SVAMP, TruthfulQA and WinoGrande, with invented
problems.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import takewhile
from string import ascii_lowercase

from ..errors import AnchorlabError
from ..traces import last_boxes
from . import names
from .questions import Field, Question, parse_format
from .table import Table, is_empty, loose_text, unpacked

NUMBER = re.compile(r"[-+−]?\d[\d.,/]*")


@dataclass(frozen=True)
class Columns:
    """What the user said."""

    question: str | None
    question_format: str | None
    answer: str | None
    options: list[str] | None
    id: str | None
    ignored: list[str]

    def __post_init__(self) -> None:
        if self.question and self.question_format is not None:
            raise AnchorlabError("give either --question-column or --question-format")

    def header_names(self) -> list[str]:
        formatted = re.findall(r"(?<!\w)\{([^{}]+)\}", (self.question_format or "").replace("\\n", " "))
        questions = [self.question] if self.question else [*names.QUESTION, *formatted]
        given = [*questions, *filter(None, (self.answer, self.id, *(self.options or ())))]
        return [*(name.partition(".")[0] for name in given), *given, *names.KEY]

    def are_numbered(self) -> bool:
        if self.question_format is not None:
            return (self.answer or "").isdecimal() or bool(
                re.fullmatch(r"(?:[^{]|\{\d+\})*+", self.question_format)
            )
        return (self.question or "").isdecimal()


@dataclass(frozen=True)
class Roles:
    question: Question
    options: list[str]
    keys: list[str]  # the first that a row fills gives its key
    second_keys: list[str]  # say again which option is right, in another way
    id: str
    ignored: list[str]
    operands: list[str]  # columns a, b, ... that are no options
    are_scored: bool  # the options themselves say which is right
    are_wrong: bool  # the options are only the wrong ones, and the key is the text of the right one
    options_given: bool


def find_roles(table: Table, chosen: Columns) -> Roles:
    ignored = [table.find(name, "--ignore-columns") for name in chosen.ignored]
    free = [key for key in table.names if key in table.filled and not is_within(key, ignored)]
    answer = table.find(chosen.answer, "--answer-column") if chosen.answer else ""
    given = [table.find(name, "--options-columns") for name in chosen.options or ()]
    identity = (
        table.find(chosen.id, "--id-column") if chosen.id else _first(names.ID, table.names.keys() - ignored)
    )
    free = [key for key in free if key not in (answer, *given)]

    if chosen.question_format is not None:
        question = parse_format(chosen.question_format, table)
    else:
        question = _question(table, chosen.question, free)
    candidates = [answer] if answer else _key_candidates(question, free)
    options, operands = given, list[str]()
    if chosen.options is None:
        options = _options(table, free, candidates)
        if options[:1] in (["a"], ["op1"]) and _are_operands(table, options, question, candidates):
            options, operands = [], options
    candidates = [key for key in candidates if not is_within(key, options)]

    are_scored = len(options) == 1 and options[0] in (*names.SCORED_OPTIONS, "mc0targets", "mc2targets")
    are_wrong = bool(options) and all(map(names.WRONG_OPTION.fullmatch, options))
    _check_no_key(table, question, candidates, options, answer)
    keys = [] if are_scored and not answer else _keys(table, candidates, bool(options))
    second = [key for key in candidates if key not in keys and key in (*names.SURE_KEY, "label")]
    if not options or are_scored or are_wrong:
        second = []
    return Roles(
        question,
        options,
        keys,
        second,
        identity,
        ignored,
        operands,
        are_scored,
        are_wrong,
        chosen.options is not None,
    )


def is_within(key: str, outer: Collection[str]) -> bool:
    return key in outer or key.partition(".")[0] in outer


def _first(usual: Iterable[str], present: Collection[str]) -> str:
    return next((key for key in usual if key in present), "")


def _question(table: Table, chosen: str | None, free: list[str]) -> Question:
    asked = table.find(chosen, "--question-column") if chosen else _first(names.QUESTION, free)
    if not (asked := asked or _first(names.QUESTION, table.names.keys() - table.filled)):
        raise table.lacks(
            "question",
            "name one with --question-column, by number if there is no header, or use --question-format",
        )
    after = []
    if asked == "input" and "instruction" in free:  # Alpaca's input is often empty
        asked, after = "instruction", ["input"]
    ending = [key for key in free if "." not in key and key.endswith(names.PASSAGE_ENDINGS)]
    ending = [key for key in ending if not names.words(table.names[key]).isdisjoint(names.PASSAGE_ENDINGS)]
    ending = [
        key for key in ending if names.words(table.names[key]).isdisjoint(("answer", "gold", "solution"))
    ]
    before: list[str] = []
    for key in dict.fromkeys([*names.INSTRUCTION, *names.PASSAGE, *ending]):
        if key in free and key != asked and _adds_text(table, key, [asked, *after, *before]):
            before.append(key)
    return Question([Field(key) for key in (*before, asked, *after)], "\n\n", asked)


def _adds_text(table: Table, key: str, others: list[str]) -> bool:
    """Not a tag, and no copy: a field that repeats the question may go on to give its answer."""
    sample = table.sample(key)
    items = [item for value in sample.values() for item in (value if isinstance(value, list) else [value])]
    if not all(isinstance(item, str) for item in items) or not any(map(is_phrase, items)):
        return False
    for other in others:
        pairs = [(loose_text(value), loose_text(table.rows[at].get(other))) for at, value in sample.items()]
        if all(
            theirs and (ours in theirs or (theirs in ours and is_phrase(theirs))) for ours, theirs in pairs
        ):
            return False
    return True


def is_phrase(text: str) -> bool:
    return len(text.split(maxsplit=1)) > 1 or (len(text) > 5 and not text.isascii())


def _key_candidates(question: Question, free: list[str]) -> list[str]:
    paired = {"instruction": "output", "input": "output", "q": "a"}.get(question.required)
    found = [key for key in (*names.KEY, paired) if key in free and (key != "a" or "b" not in free)]
    return [_first((f"{key}.{inner}" for inner in names.INNER_KEY), free) or key for key in found]


def final_part(answer: str) -> str:
    """Of a worked solution."""
    if final := re.search(r"(?:\A|\s)#### *+([^\n#]++)\Z", answer):  # GSM8K's
        return final[1].strip()
    return box.content if answer and (box := last_boxes(answer)) else answer


def are_long(keys: Collection[str]) -> bool:
    """Whether most are prose, such as worked solutions."""
    return 2 * sum(len(key) > 60 or len(key.split()) > 7 for key in keys) > len(keys)


def _keys(table: Table, candidates: list[str], has_options: bool) -> list[str]:
    if len(candidates) < 2:
        return candidates

    def is_worked(key: str) -> bool:
        return are_long([final_part(loose_text(value)) for value in table.sample(key).values()])

    first = candidates[0]
    if is_worked(first) and (not has_options or first not in names.SURE_KEY):
        short = (key for key in candidates if (key in names.SURE_KEY or has_options) and not is_worked(key))
        first = next(short, first)

    def fills_gaps(key: str) -> bool:
        """A column that ever differs from the key is something else, such as a tag."""
        beside = [(row.get(first), row[key]) for row in table.rows if not is_empty(row.get(key))]
        both = [(ours, theirs) for ours, theirs in beside if not is_empty(ours)]
        is_key = bool(both) or has_options or key in names.SURE_KEY
        return is_key and len(both) < len(beside) and all(loose_text(a) == loose_text(b) for a, b in both)

    return [first, *(key for key in candidates if key != first and fills_gaps(key))]


def _options(table: Table, free: list[str], keys: list[str]) -> list[str]:
    if listed := _first((*names.OPTIONS, *names.SCORED_OPTIONS), free):
        return [listed]
    for prefix in names.OPTION_PREFIXES:
        if run := column_run(prefix, table.names.keys() - (table.filled - set(free))):
            return run
    if "answers" in free and any(key != "answers" for key in keys) and keys[0] == "answers":
        lists = map(unpacked, table.sample("answers").values())
        if all(isinstance(each, list) and len(each) > 1 for each in lists):
            return ["answers"]
    wrong = sorted(key for key in free if names.WRONG_OPTION.fullmatch(key))
    return wrong if keys and (len(wrong) > 1 or any(key.endswith("s") for key in wrong)) else []


def column_run(prefix: str, present: Collection[str]) -> list[str]:
    """Two or more columns that count up: `opa`, `opb`, ... or `sol1`, `sol2`, ..."""
    for suffixes in (ascii_lowercase, range(27), range(1, 27)) if prefix else (ascii_lowercase,):
        run = list(takewhile(present.__contains__, (f"{prefix}{suffix}" for suffix in suffixes)))
        if len(run) > 1:
            return run
    return []


def _are_operands(table: Table, columns: list[str], question: Question, keys: list[str]) -> bool:
    """Columns a and b may hold the numbers that a question was generated from."""
    if set(columns) & set(question.fields):
        return True
    rows = [table.rows[at] for at in table.sample(columns[0])]
    cells = [[text for key in columns if (text := loose_text(row.get(key)))] for row in rows]
    stems = [" ".join(loose_text(row.get(key)) for key in question.fields) for row in rows]
    answers = [loose_text(row.get(keys[0])) if keys else "" for row in rows]
    keyed = [(answer, texts) for answer, texts in zip(answers, cells, strict=True) if answer]
    if any(answer.strip("().").lower() in list(ascii_lowercase[: len(columns)]) for answer, _ in keyed):
        return False
    are_numbers = all(NUMBER.fullmatch(text) for texts in cells for text in texts)
    are_asked = all(stands_in(text, stem) for texts, stem in zip(cells, stems, strict=True) for text in texts)
    among = sum(answer.casefold() in map(str.casefold, texts) for answer, texts in keyed)
    are_positions = all(answer in map(str, range(len(texts) + 1)) for answer, texts in keyed)
    if are_asked and are_numbers:
        return not (table.names[columns[0]].isupper() and among == len(keyed))
    return (are_asked or are_numbers) and 2 * among < len(keyed) and not are_positions


def stands_in(text: str, stem: str) -> bool:
    return bool(re.search(rf"(?<!\d){re.escape(text.removesuffix('.0'))}(?!\d)", stem))


def _check_no_key(table: Table, question: Question, keys: list[str], options: list[str], answer: str) -> None:
    """Unless another column is named as the key, nothing that may be one goes into a question."""
    usual = () if answer else (*names.KEY, *names.SCORED_OPTIONS)
    for key in question.fields:
        is_copy = key in names.KEY and all(row.get(key) == row.get(answer) for row in table.rows)
        if is_within(key, (*keys, *usual)) or is_copy or key.partition(".")[2] in usual:
            raise AnchorlabError(
                f"{table.source}: the field {table.names[key]!r} holds the key, so it cannot be part of the "
                "question; if the key is another field, name that with --answer-column"
            )
        if is_within(key, options):
            raise AnchorlabError(
                f"{table.source}: the field {table.names[key]!r} holds options, which are lettered and added "
                "after the question: leave it out of --question-format"
            )
