"""Whether an answer only hands back the expression that the question asks to have worked out."""

import re
from math import gcd

from .normal_form import MAX_LENGTH, Form, tidy

_TERM = r"(-?[\d.,]*\d)"
_IN_SYMBOLS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?<=\d),(?=\d{3})", ""),
        (rf"\b(?:product of|multiply) {_TERM} (?:and|by) ", r"compute \1 * "),
        (rf"\b(?:sum of|add) {_TERM} (?:and|to) ", r"compute \1 + "),
        (rf"\b(?:quotient of|divide) {_TERM} (?:and|by) ", r"compute \1 / "),
        (rf"\bdifference (?:of|between) {_TERM} and ", r"compute \1 - "),
        (rf"\bsubtract {_TERM} from {_TERM}", r"compute \2 - \1"),
        (r"\\times|\\cdot|\btimes\b|\bmultiplied by\b|(?<=\d) ?x ?(?=\d)|乘以?", " * "),
        (r"\\div|\bdivided by\b|\} ?\{|除以", " / "),
        (r"(?:%|\bpercent) of\b", "% * "),
        (r"\bplus\b|加上?", " + "),
        (r"\bminus\b|减去?", " - "),
        (r"\bsquared\b", "^2"),
        (r"\bcubed\b", "^3"),
        (r"\b(?:raised )?to the power(?: of)?\b", "^"),
        (r"\bfactorial\b", "!"),
        (r"\bsquare root of\b", r"\\sqrt "),
        (r"\\[dt]?binom", r"\\binom"),
        (r"\\frac|[{}()$]|\* ?(?=[a-z]\b)", " "),
    )
]
_TOKEN = re.compile(r"\\[a-z]+|\d+(?:\.\d+)?|[a-z]+|\S")
_TASK = re.compile(
    r"\b(?:what is|what ' s|much is|compute|calculate|evaluate|simplify|reduce|expand|factori?[sz]?e?|convert"
    r"|change|put|turn|express|(?:re)?write|find|determine|solve|rationali[sz]e|work out|multiply(?: out)?"
    r"|add|divide)"
    r"(?: (?:the|this|value|result|of|in|for \w|following|expression|fraction|number|decimal|polynomial|sum"
    r"|product|equation|inequality|denominator|completely|fully|and simplify|[:,;]))* \Z"
)
_GOES_ON = re.compile(r"[-+*/^!%=<>\d]|\\[a-z]|[b-z]\b|of\b")
_REWORKS = re.compile(r"simplif|factor|expan[ds]|rationali[sz]|lowest terms|simplest|reduce")
_COMPARES = re.compile(r"\b(?:larg|great|bigg|small|less|high|low)er\b|\bwhich\b|\border\b")


def _skeleton(tidied: str) -> str:
    """Tokens with one spelling for each operator, and no brackets."""
    text = tidied.lower()
    for pattern, replacement in _IN_SYMBOLS:
        text = pattern.sub(replacement, text)
    return " ".join(_TOKEN.findall(text))


class Restatements:
    def __init__(self, question: str) -> None:
        sentences = re.split(r"\n|(?<=[a-z$][.?] )", question)  # `tidy` takes only so much at once
        skeletons = filter(None, (_skeleton(tidy(sentence[:MAX_LENGTH])) for sentence in sentences))
        self._question = f" {' ; '.join(skeletons)} "
        self._compares = bool(_COMPARES.search(self._question))
        self._reworks = bool(_REWORKS.search(self._question))
        self._found: dict[Form, tuple[bool, bool]] = {}

    def only_repeats(self, gold: Form, answer: Form) -> bool:
        """Never where the reference is that expression too, since nothing was left to do."""
        is_task, is_stated = self._place(answer)
        is_unworked = is_stated and (gold.kind == "number" or self._reworks) and not self._compares
        return (is_task or is_unworked) and not self._place(gold)[0] and not _spelled_alike(gold, answer)

    def _place(self, form: Form) -> tuple[bool, bool]:
        """Whether it is the object of the question's task, and whether it is arithmetic that stands there."""
        if form not in self._found:
            self._found[form] = self._search(form) if form.kind in ("number", "math") else (False, False)
        return self._found[form]

    def _search(self, form: Form) -> tuple[bool, bool]:
        written = _skeleton(form.text)
        written = re.sub(r"^[a-z] = (?=[^a-z]+$)", "", written)  # "x = 17 * 3" only gives it a name
        swapped = re.sub(r"^(\S+) ([+*]) (\S+)$", r"\3 \2 \1", written)
        is_task = is_stated = False
        for found in re.finditer(rf"(?<= )(?:{re.escape(written)}|{re.escape(swapped)}) ", self._question):
            before = self._question[max(found.start() - 80, 0) : found.start()]
            after = self._question[found.end() : found.end() + 20]
            blank = re.match(r"= (?:[?_;]|$)", after)
            if (_GOES_ON.match(after) and not blank) or re.search(r"(?:[-+*/^\d]|\\[a-z]+) \Z", before):
                continue
            is_bare = bool(re.fullmatch(r"(?:- )?[\d.]+", written))
            converted = re.match(r"(?:as|to|in|into) ", after)
            is_task |= bool((_TASK.search(before) or blank) and (converted or not is_bare))
            is_stated = True
        return is_task, is_stated and _has_work_left(form, written)


def _has_work_left(form: Form, skeleton: str) -> bool:
    if fraction := re.fullmatch(r"(?:- )?(\d+) / (\d+)", skeleton):
        return gcd(int(fraction[1]), int(fraction[2])) > 1
    return form.kind == "math" and bool(re.search(r"\w [-+*/^!]|\\(?:sqrt|binom)", skeleton))


def _spelled_alike(first: Form, second: Form) -> bool:
    """But for their order."""
    return sorted(_skeleton(first.text).split()) == sorted(_skeleton(second.text).split())
