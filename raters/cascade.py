"""The keyless steps that compare two answers: option lookup, normalised match, math-verify."""

from typing import NamedTuple

from .math_check import MathCheck, MathTimeout
from .normal_form import Form, match, normal_form, tidy, units_differ

MATCH, MATH_VERIFY, UNDECIDED, TIMED_OUT = "match", "math-verify", "undecided", "math-verify timed out"


class Verdict(NamedTuple):
    same: bool | None
    decided_by: str


class Cascade:
    """Compares the answers to one question."""

    def __init__(self, options: dict[str, str], math: MathCheck) -> None:
        self.math = math
        self._timed_out: set[Form] = set()
        self._written = {letter: tidy(text) for letter, text in options.items()}
        self._options = {letter: normal_form(text) for letter, text in options.items()}

    def read(self, answer: str) -> Form:
        """The normal form; that of the letter if the answer is one option's text."""
        form = normal_form(answer)
        label = form.text.upper() if form.kind == "letter" and form.text.upper() in self._options else None
        if label and not form.rest:
            return normal_form(label)
        if label and tidy(answer) not in self._written.values():
            named = self._named(form.rest)
            if not named or label in named:
                return normal_form(label)
            return Form("text", tidy(answer), tidy(answer))  # one option's letter with another's text
        named = self._named(answer)
        return normal_form(named[0]) if len(named) == 1 else form

    def _named(self, answer: str) -> list[str]:
        if not self._options:
            return []
        # Exact text comes first: options can differ in case (Tt, TT) or only in form (1/2, 2/4).
        written, form = tidy(answer), normal_form(answer)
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
        except MathTimeout:
            return Verdict(None, TIMED_OUT)
        return Verdict(same, UNDECIDED if same is None else MATH_VERIFY)
