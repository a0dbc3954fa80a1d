r"""The keyless steps that compare two answers: option lookup, normalised match, math-verify.

Formulas compare by value, so 2 \cdot 3^2 is 18, but formulas of logic compare as written. These are the same:
28\%, 28 and 0.28; [0,1) and 0 \le x < 1; 14, "the fourteenth" and 14_{10}; 2021-04-19 and "April 19, 2021";
yes, True and "Yes, it is."; e^{3} and exp(3). 1.000 is not 1000, and only an LLM can join 5 cm with 50 mm, or
a phrase with its paraphrase.

The question settles more: which text an option's letter stands for, that "not prime" answers "Is 57 prime?"
with no, that 110_2 is 110 where binary is asked for, and the order of a date's parts. Those rules know
English only.
"""

import re
from functools import cache
from typing import NamedTuple

from ..core.problems import options
from .dates import date_key, month_comes_first
from .math_check import MathCheck, MathTimeout
from .normal_form import Form, match, normal_form, tidy, units_differ
from .number_words import CARDINALS
from .restating import Restatements
from .yes_no import YesNoQuestion

MATCH, MATH_VERIFY, UNDECIDED, TIMED_OUT = "match", "math-verify", "undecided", "math-verify timed out"

_LABEL = r"(?:(?i:option|choice|answer|letter) )?[(\[]?(?P<label>[A-Za-z])[)\]]?"
_JOINT = r"(?: ?(?:-{1,2}(?![\d.])>?|[—:,.;|、→⇒]|=>?|\\(?:to|[Rr]ightarrow|implies)\b|i\.e\.,?|is) ?| )"
# These count only if the text beside the letter is that option's, since "C - 5" may be a formula.
_LAYOUTS = [
    re.compile(layout)
    for layout in (
        rf"{_LABEL} (?P<text>.+)",
        rf"{_LABEL}{_JOINT}(?P<text>.+)",
        rf"{_LABEL} ?[(\[](?P<text>.+)[)\]]",
        rf"(?P<text>.+?){_JOINT}{_LABEL}",
    )
]
_BASES = CARDINALS | {"binary": 2, "ternary": 3, "octal": 8, "decimal": 10, "hexadecimal": 16}
_BASE = re.compile(
    r"\b(?P<target>(?:to|into|answer in) )?(?:base[-~ $]{1,3}(\w+)|(binary|ternary|octal|\w*decimal))"
)


class Verdict(NamedTuple):
    same: bool | None
    decided_by: str


class Cascade:
    """Compares the answers to one question."""

    def __init__(self, question: str, math: MathCheck) -> None:
        self.math = math
        self._restatements, self.yes_no = Restatements(question), cache(YesNoQuestion(question).read)
        self._base, self._month_first = _base_asked_for(question), month_comes_first(question)
        self._timed_out: set[Form] = set()
        self._written = {letter: tidy(text) for letter, text in options(question).items()}
        self._options = {letter: self._form(text) for letter, text in options(question).items()}

    def _form(self, answer: str) -> Form:
        """The normal form, with a date read in the question's order."""
        form = normal_form(answer)
        if form.kind == "text" and (date := date_key(form.text, self._month_first)):
            return form._replace(key=date)
        return form

    def read(self, answer: str) -> Form:
        """The normal form; that of the letter if the answer is one option's text."""
        form = self._form(answer)
        label = form.text.upper() if form.kind == "letter" and form.text.upper() in self._options else None
        if label and not form.rest:
            return normal_form(label)
        if label and tidy(answer) not in self._written.values():
            named = self._named(form.rest)
            if not named or label in named:
                return normal_form(label)
            return Form("text", tidy(answer), tidy(answer))  # one option's letter with another's text
        named = self._named(answer)
        named = named or self._laid_out(form.text)
        return normal_form(named[0]) if len(named) == 1 else form

    def _laid_out(self, text: str) -> list[str]:
        """The option whose letter and text both stand there, as in "C - Marble"."""
        for found in filter(None, (layout.fullmatch(text) for layout in _LAYOUTS if self._options)):
            label = found["label"].upper()
            if label in self._options and label in self._named(found["text"]):
                return [label]
        return []

    def _named(self, answer: str) -> list[str]:
        if not self._options:
            return []
        # Exact text comes first: options can differ in case (Tt, TT) or only in form (1/2, 2/4).
        written, form = tidy(answer), self._form(answer)
        exact = [letter for letter, text in self._written.items() if text == written]
        if exact:
            return exact
        verdicts = {letter: self._compare_values(text, form) for letter, text in self._options.items()}
        if any(verdict.decided_by == TIMED_OUT for verdict in verdicts.values()):
            self._timed_out.add(form)
        return [letter for letter, verdict in verdicts.items() if verdict.same]

    def is_option(self, form: Form) -> bool:
        return form.kind == "letter" and form.text in self._options

    def compare(self, gold: Form, answer: Form, slow: bool = True) -> Verdict:
        """Without `slow`, math-verify is left out."""
        if self.is_option(gold) != self.is_option(answer):
            # `read` has tried the other against every option. Only a paraphrase is still possible.
            other = answer if self.is_option(gold) else gold
            if other in self._timed_out:
                return Verdict(None, TIMED_OUT)
            return Verdict(None, UNDECIDED) if other.kind == "text" else Verdict(False, MATCH)
        return self._compare_values(gold, answer, slow)

    def _compare_values(self, gold: Form, answer: Form, slow: bool = True) -> Verdict:
        if self._restatements.only_repeats(gold, answer) or self._in_other_base(gold, answer):
            return Verdict(False, MATCH)
        if "truth" in (gold.kind, answer.kind) or gold.kind == answer.kind == "text":
            truths = [form.key if form.kind == "truth" else self.yes_no(form.text) for form in (gold, answer)]
            if all(truths):
                return Verdict(truths[0] == truths[1], MATCH)
        same = match(gold, answer)
        if same is not None:
            return Verdict(same, MATCH)
        if not slow:
            return Verdict(None, UNDECIDED)
        gold, answer = (normal_form(form.rest) if form.rest else form for form in (gold, answer))
        kinds = (gold.kind, answer.kind)
        if "math" not in kinds or "text" in kinds or units_differ(gold, answer):
            return Verdict(None, UNDECIDED)
        try:
            same = self.math.same(gold, answer)
            if not same and (natural := (natural_log(gold), natural_log(answer))) != (gold, answer):
                same = self.math.same(*natural) or same
        except MathTimeout:
            return Verdict(None, TIMED_OUT)
        return Verdict(same, UNDECIDED if same is None else MATH_VERIFY)

    def _in_other_base(self, gold: Form, answer: Form) -> bool:
        """A base may go unwritten where it is ten, or the one that the question asks for."""
        ours, theirs = (form.quantity.base if form.quantity else None for form in (gold, answer))
        return gold.kind != "text" and theirs is not None and theirs != (ours or self._base)


def natural_log(form: Form) -> Form:
    """To a program log(2) is the natural logarithm, and to math-verify the common one."""
    return form._replace(text=re.sub(r"(?<![\\a-z])log\(", r"\\ln(", form.text))


def _base_asked_for(question: str) -> int:
    named: dict[bool, set[int]] = {True: set(), False: set()}
    for target, word, name in _BASE.findall(question.lower()):
        if base := int(word) if word.isdecimal() and len(word) < 3 else _BASES.get(word or name):
            named[bool(target)].add(base)
    subscripts = {int(base) for base in re.findall(r"\d_\{?(\d\d?)\b", question)}
    bases = named[True] or named[False] or subscripts
    return bases.pop() if len(bases) == 1 else 10
