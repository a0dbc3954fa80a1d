"""Formulas of logic, whose connectives each have several spellings. They are compared as written."""

import re

from .quantities import is_word

_SPELLINGS = {
    "↔": r"<[-=]>|[≡⇔⟺]|\\(?:equiv|iff|[Ll](?:ongl)?eftrightarrow)(?![a-z])",
    "→": r"[-=]>|[⊃⇒⟹]|\\(?:supset|to|implies|[Rr]ightarrow|[Ll]ongrightarrow)(?![a-z])",
    "∧": r"\\?&&?|[•∙⋀]|\\(?:land|wedge|bullet)(?![a-z])",
    "∨": r"\|\||⋁|(?<= )v(?= )|\\(?:lor|vee)(?![a-z])",
    "¬": r"\\(?:neg|lnot)(?![a-z])|!(?=[A-Za-z(])|\b(?i:not)[ -](?=[A-Za-z]\b|\()",
    "∀": r"\\forall(?![a-z])",
    "∃": r"\\exists(?![a-z])",
}
_CONNECTIVE = "|".join([f"[{''.join(_SPELLINGS)}]", *_SPELLINGS.values()])
_TILDE = re.compile(r"\{\\sim\}|\\(?:sim|textasciitilde)(?![a-z])(?:\{\})?|\\~\{\}|[~∼˜]")
_OPERAND = re.compile(r"(?: |\\[!,; ])*(?:[^\W\d]|[(\[~∼¬∀∃]|\\(?:sim|neg|lnot|forall|exists)(?![a-z]))")
_BEFORE_OPERAND = re.compile(rf"(?:^|[(\[]|{_CONNECTIVE}|\\cdot|(?:[∀∃(]|\\forall|\\exists) ?[u-z]\)?) *\Z")
_FORMULA = re.compile(r"(?:[↔→∧∨¬∀∃(), ]|[A-Za-z]{1,4}+(?![A-Za-z])(?:_?\d)?)+")


def with_negations(text: str) -> str:
    """A tilde where an operand is due becomes ¬. Elsewhere it is LaTeX's space, or means "about"."""
    done, start = "", 0
    for tilde in _TILDE.finditer(text):
        done, start = done + text[start : tilde.start()], tilde.end()
        clings = tilde[0] == "~" and text[start : start + 1] != " " and re.search(r"[^\d}] \Z", done[-2:])
        negates = _OPERAND.match(text, start) and (clings or _BEFORE_OPERAND.search(done[-30:]))
        done += "¬" if negates else tilde[0]
    return done + text[start:]


def formula(text: str) -> str | None:
    """In one spelling, if `text` is a formula."""
    for symbol, spellings in _SPELLINGS.items():
        text = re.sub(spellings, symbol, text)
    if not re.search("[↔→∧∨¬∀∃]", text) or re.search(r"[A-Za-z]{2} [A-Za-z]{2}", text):
        return None
    if not re.search("[↔→¬∀∃]", text) and any(map(is_word, re.findall("[A-Za-z]+", text))):  # "Roe v Wade"
        return None
    text = text.replace("\\cdot", "∧").translate(str.maketrans("[{}]", "(())"))
    if not _FORMULA.fullmatch(text):
        return None
    text = text.replace(" ", "").casefold()
    return re.sub(r"(?<=¬)\((\w+)\)|\((¬\w+)\)|^\(([^()]+)\)$", r"\1\2\3", text)
