"""What kind of thing an answer is, once its markup is gone, and what that alone can settle."""

import re
import unicodedata
from functools import lru_cache
from string import ascii_uppercase
from typing import Literal, NamedTuple

from ..core.traces import box_content
from .dates import date_key
from .logic import formula, with_negations
from .number_words import CARDINALS
from .programs import as_latex
from .quantities import FUNCTIONS, Quantity, is_word, read_quantity, same_quantity

# Past this length an answer is compared as text only.
MAX_LENGTH = 1000

_WRAPPER = re.compile(
    r"\\(?:boxed|fbox|mbox|text(?:bf|it|rm|sf|tt|normal|circled)?|math(?:bf|rm|it|sf|ord)"
    r"|boldsymbol|emph|underline)\s*\{"
)
_SYMBOLS = str.maketrans(
    {"−": "-", "–": "-", "×": r"\times ", "·": r"\cdot ", "÷": r"\div ", "π": r"\pi ", "∞": r"\infty "}
    | {"≤": r"\le ", "≥": r"\ge ", "≠": r"\ne ", "≈": r"\approx ", "±": r"\pm ", "∪": r"\cup ", "⁄": "/"}
    | {"½": r"\frac{1}{2}", "⅓": r"\frac{1}{3}", "⅔": r"\frac{2}{3}", "¼": r"\frac{1}{4}"}
    | {"¾": r"\frac{3}{4}", "￥": "¥", "℃": "°C", "℉": "°F", "’": "'", "“": '"', "”": '"', "\u200b": ""}
    | {chr(ord("Ⓐ") + at): f"({letter})" for at, letter in enumerate(ascii_uppercase)}
    | {chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}  # full-width forms
)
_RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_SPACED_UNIT = re.compile(r"((?:[\d}]|\\pi|\b[a-z]) ?(?:\\[,; ] ?)?\\(?:mathrm|text) ?\{ ?)~")
_LOWERED = str.maketrans("₀₁₂₃₄₅₆₇₈₉", "0123456789")
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\\[dtc]frac(?![a-z])", r"\\frac"),
        (r"\\(?:left|right)(?![a-z])\.?|\\displaystyle|(?<!\\)\\[()\[\]]", ""),
        (r"(?<!\\)\\! ?", ""),
        (r"(?<!\\)\\[,;: ]|\\q?quad|~", " "),
        (r"(?<=\d)\{,\}(?=\d\d?(?!\d))", "."),
        (r"\{,\}", ","),
        (r"\^ ?(?:\\circ|\{\\circ\})|\\degree", "°"),
        (r"\\%", "%"),
        (r"\\frac ?(\d|\{[^{}]*\}) ?(\d)", r"\\frac{\1}{\2}"),
        (r"\\frac ?(\d) ?\{", r"\\frac{\1}{"),
        (r"\\frac ?\{\{([^{}]*)\}\}", r"\\frac{\1}"),
        (r"√ ?(\d+(?:\.\d+)?|[a-z]|\([^()]*\))", r"\\sqrt{\1}"),
        (r"(?<=\d)(?:\^|\\textsuperscript) *(?:\{ *(?:\\rm )?(st|nd|rd|th) *\}|(st|nd|rd|th)\b)", r"\1\2 "),
        (r"(?<=\d)[ -]+(?=(?:st|nd|rd|th)\b)", ""),
        (r"(?<=\d) ?(?:ˢᵗ|ⁿᵈ|ʳᵈ|ᵗʰ)", "th"),
        (r"^\((\d+)\)(?=_)|(?<=\d_\{)\((\d+)\)", r"\1\2"),
        (r"(?<![\\A-Za-z])pi\b", r"\\pi "),
        (r"\s+", " "),
    )
]
_TRUTH = {"yes": "yes", "true": "yes", "no": "no", "false": "no"}
_TRUTH |= dict.fromkeys(["oui", "ja", "sí", "да", "是", "是的", "はい"], "yes")
_TRUTH |= dict.fromkeys(["non", "nein", "não", "нет", "否", "不是", "いいえ"], "no")
_ANNOUNCED = re.compile(
    r"^(?:(?:the )?(?:final |correct |best )?(?:answer|option|choice)(?: is:?| ?:| [-—]) "
    r"|(?:答案|选项|选)[是为:]? ?)(?=.)",
    re.IGNORECASE,
)
_IN_BASE = re.compile(r"(\d+)(?:_\{? *(?:base )?([a-z]+|\d+) *\}?| \(?(?:in )?base[ -](\w+)\)?)")
_LETTER = re.compile(r"(?:(?i:option|choice|answer|letter):? )?[(\[]? ?([A-Za-z]) ?[)\]]?(?: is correct)?")
_LABELLED = re.compile(
    r"(?:(?i:option|choice) )?"
    r"(?:\(([A-Z])\)[.:]? ?|([A-Z]) ?(?:[).:]|[-—](?= [A-Z][a-z]{2})) |\(?([a-z])\) )(.+)"
)
_LABEL_LAST = re.compile(r"(.+) \((?:(?i:option|choice) )?([A-Z])\)")
_CLOCK = re.compile(r"0?(\d{1,2}:[0-5]\d(?::[0-5]\d)?) ?(?:([ap])\.? ?m)?", re.IGNORECASE)
# math-verify would divide or subtract the parts of a date or a telephone number.
_CODE = re.compile(r"\d+([-/.])\d+(?:\1\d+)+|\d+-\d+")
_NAME = re.compile(r"(?:\\[a-zA-Z]+ ?)?[A-Za-z ]*(?:_\{?\w+\}?)?(?:\([\w, ]+\))?")
_NOT_PROSE = re.compile(rf"\\(?:begin|end|operatorname)\{{\w+\}}|\\[a-zA-Z]+|\b(?:{FUNCTIONS}|and|or)\b")


class Form(NamedTuple):
    kind: Literal["truth", "letter", "number", "math", "text"]
    text: str  # without markup; for a letter, that alone
    key: str  # equal keys of one kind mean equal answers
    quantity: Quantity | None = None
    name: str = ""  # the x of "x = 5"
    rest: str = ""  # the 12 of "(B) 12"
    unit: frozenset[str] = frozenset()  # the cm of "2\sqrt{3} cm"; a number's is in its quantity


def tidy(answer: str) -> str:
    """One line without delimiters, fonts, spacing commands or a closing full stop."""
    text = unicodedata.normalize("NFC", answer).translate(_SYMBOLS).strip()
    if len(text) > MAX_LENGTH:
        return " ".join(text.split())
    if "\\begin" not in text:  # outside a matrix, a doubled backslash is an escaping accident
        text = re.sub(r"\\\\(?=[a-zA-Z]{2}|[$%])", r"\\", text)
    text = re.sub("[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+", lambda raised: f"^{{{raised[0].translate(_RAISED)}}}", text)
    text = re.sub("[₀-₉]+", lambda lowered: f"_{{{lowered[0].translate(_LOWERED)}}}", text)
    text = _SPACED_UNIT.sub(r"\1 ", text)
    if len(re.findall(r"(?<!\\)\$", text)) > 1:
        text = re.sub(r"(?<!\\)\$", "", text)
    text = text.replace("\\$", "$")
    for wrapper in reversed(list(_WRAPPER.finditer(text))):
        text = _unwrapped(text, wrapper)
    text = as_latex(with_negations(text.strip()))
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    text = text.strip()
    while (bare := _peeled(text)) != text:
        text = bare
    return text


def _unwrapped(text: str, wrapper: re.Match[str]) -> str:
    content = box_content(text, wrapper.end())
    if content is None:
        return text[: wrapper.start()] + text[wrapper.end() :]
    close = text.index("}", text.index(content, wrapper.end()) + len(content))
    after = text[close + 1 :]
    # The spaces keep "5\text{m}" a unit and "\pi\text{cm}" two tokens.
    return f"{text[: wrapper.start()]} {content}{' ' if after[:1].isalnum() else ''}{after}"


def _peeled(text: str) -> str:
    text = text.strip() if text.endswith("...") else text.rstrip(".,;。 ").lstrip()
    if marked := re.fullmatch(r"(\*{1,2}|__|[\"'`])(.+?)\1", text):
        return text if marked[1] in marked[2] else marked[2]
    if enclosed := re.fullmatch(r"\{([^{},]+)\}|\((-?[\d.]+)\)", text):
        return enclosed[1] or enclosed[2]
    return text


@lru_cache(maxsize=4096)
def normal_form(answer: str) -> Form:
    text = tidy(answer)
    if len(text) > MAX_LENGTH:
        return _prose(text)
    if (announced := _ANNOUNCED.match(text)) and not _LETTER.fullmatch(text):
        text = tidy(text[announced.end() :])
    if truth := _truth(text):
        return Form("truth", text, truth)
    if logical := formula(text):
        return Form("text", text, logical)
    if letter := _LETTER.fullmatch(text):
        # Case is notation among variables (R and r), but not among the usual option labels.
        is_label = letter[1] in "abcde" or len(text) > 1
        return Form("letter", letter[1], letter[1].upper() if is_label else letter[1])
    if labelled := _LABELLED.fullmatch(text):
        label = (labelled[1] or labelled[2] or labelled[3]).upper()
        another = rf"\([A-Z]\)|^\(?[A-Za-z]\)| {re.escape(chr(ord(label) + 1))}[.):] "
        if not re.search(rf"{another}|^(?:and|or)\b|^[-+*/^,=] ", labelled[4]):
            return Form("letter", label, label, rest=labelled[4])
    if (last := _LABEL_LAST.fullmatch(text)) and not re.search(r"\([A-Z]\)|(?:\bnot|\bor|\band)$", last[1]):
        return Form("letter", last[2], last[2], rest=last[1])
    return _value(text)


def _truth(text: str) -> str | None:
    if text.lower() in _TRUTH:
        return _TRUTH[text.lower()]
    opening = re.match(r"(yes|no|true|false)(?:!*$|[,.;:!] | [-—(])", text, re.IGNORECASE)
    if not opening or re.match(r"\d", text[opening.end() :]):  # "No. 5"
        return None
    # "True, False" answers two questions.
    more = re.search(r"\b(?:yes|true|false)\b|\bno\b(?! \w)", text[opening.end() :], re.IGNORECASE)
    return None if more else _TRUTH[opening[1].lower()]


def _value(text: str) -> Form:
    if clock := _CLOCK.fullmatch(text):
        return Form("text", text, f"{clock[1]} {clock[2] or ''}".strip().lower())
    if (date := date_key(text)) or _CODE.fullmatch(text):
        return Form("text", text, date or text)
    if in_base := _IN_BASE.fullmatch(text):
        base = in_base[2] or in_base[3]
        text = f"{in_base[1]}_{{{CARDINALS.get(base, base)}}}"
        if not read_quantity(text):  # math-verify would drop the subscript of 11_b
            return Form("text", text, text)
    exact, approx, rounded = (part.strip() for part in text.partition("\\approx"))
    if approx:
        text = exact if not _NAME.fullmatch(exact) else f"{exact} = {rounded}".removeprefix(" = ")
    *left, right = (side.strip() for side in re.split(r"(?<![<>!])=", text))
    # The right side is the answer after a name ("x = 5") or working ("3 \times 4 = 12"), but "2x + y = 1"
    # is an equation and "x = 1, y = 2" a list.
    if left and ":" in left[0] and re.fullmatch(r"\d+ ?: ?\d+", right):  # "a:b = 7:32"
        return _value(right)
    named = bool(left and _NAME.fullmatch(left[0]))
    worked = bool(left) and not re.search(r"\b[a-wyzA-Z]\b|\d[a-zA-Z]\b|x(?! ?\d)|[<>]|\\[lgn]eq?\b", left[0])
    listed = re.search(r"[,;] |,\D|\b(?:and|or)\b|\d(?:and|or)", " ".join(left[1:]))
    if (not left or ((named or worked) and not listed)) and (quantity := read_quantity(right)):
        name = left[0] if named and not is_word(left[0].split(" ")[0]) else ""
        key = f"{name}|{quantity.value}|{sorted(quantity.unit)}"
        return Form("number", text, key, quantity, name)
    text, unit = _split_unit(text)
    letters = re.findall(r"[^\W\d_]+", _NOT_PROSE.sub(" ", text))
    if any(map(is_word, letters)) or not re.search(r"[\d\\=<>+^/*(-]|^\w(?:, ?\w)+$", text):
        return _prose(text)
    # "2 3" is not "23", and "\pi r" is not "\pir".
    return Form("math", text, re.sub(r"(?<![\w.]) | (?![\w.])", "", text), unit=unit)


def _split_unit(text: str) -> tuple[str, frozenset[str]]:
    """A formula, and the unit that follows it."""
    split = re.fullmatch(r"\$?(.*?(?:[\d})]|\\pi))( [^\W\d]{2}[\w ^{}/]*| ?°)", text)
    is_formula = split and re.search(r"\\[a-z]|[\^+]", split[1])
    if split and is_formula and (one := read_quantity(f"1{split[2]}")):
        return split[1], one.unit
    return text, frozenset()


def units_differ(a: Form, b: Form) -> bool:
    """Whether a formula's unit keeps it from being compared with the other answer by value."""
    first, second = (form.quantity.unit if form.quantity else form.unit for form in (a, b))
    return not (first <= second or second <= first)


def _prose(text: str) -> Form:
    words = re.sub(r"[\"]|(?<=[^\W\d])[-,.](?= ?[^\W\d])|(?<=[^\W\d])[!?]+$", " ", text.casefold())
    key = " ".join(words.split())
    # The A of "A and B" is no article.
    return Form("text", text, re.sub(r"^(?:the|an?) (?!and\b|or\b)(?=\w{2})", "", key))


def match(a: Form, b: Form) -> bool | None:
    """The verdict of normalisation alone, or None where that cannot tell."""
    if a.kind == b.kind == "letter":
        if a.key == b.key and a.rest and b.rest:  # "A. Lincoln" is not "A. Smith"
            return match(normal_form(a.rest), normal_form(b.rest)) or None
        return a.key == b.key
    if a.kind == b.kind and a.key == b.key:
        return None if units_differ(a, b) else True
    if a.rest or b.rest:
        return match(*(normal_form(form.rest) if form.rest else form for form in (a, b)))
    if a.quantity and b.quantity:
        same = same_quantity(a.quantity, b.quantity)
        return None if same and a.name and b.name and a.name != b.name else same
    kinds = {a.kind, b.kind}
    if "text" in kinds or ("math" in kinds and "truth" not in kinds):
        return None
    return False
