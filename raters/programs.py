"""Notation as Python, NumPy or SymPy prints it, rewritten as LaTeX. Nothing is evaluated."""

import re

_NAMED = "sin cos tan cot sec csc sinh cosh tanh arcsin arccos arctan ln"
_CALLS = {
    **{(name, 1): f"\\{name}(#1)" for name in _NAMED.split()},
    **{(f"a{name}", 1): f"\\arc{name}(#1)" for name in ("sin", "cos", "tan")},
    **{(name, 1): "#1" for name in ("Decimal", "Integer", "Float", "float32", "float64", "int32", "int64")},
    **{(name, 2): r"\frac{#1}{#2}" for name in ("Fraction", "Rational")},
    **{(name, 2): r"\binom{#1}{#2}" for name in ("binomial", "comb")},
    **{(name, 1): "|#1|" for name in ("abs", "Abs")},
    **{(name, 1): "#1" for name in ("array", "tensor", "Matrix")},
    ("sqrt", 1): r"\sqrt{(#1)}",
    ("cbrt", 1): r"\sqrt[3]{#1}",
    ("exp", 1): "e^{#1}",
    ("log10", 1): r"\log_{10}(#1)",
    ("log2", 1): r"\log_{2}(#1)",
    ("log", 2): r"\log_{#2}(#1)",
    ("pow", 2): "(#1)^{#2}",
    ("factorial", 1): "(#1)!",
    ("Eq", 2): "#1 = #2",
    ("Interval", 2): "[#1, #2]",
    ("Interval.open", 2): "(#1, #2)",
    ("Interval.Lopen", 2): "(#1, #2]",
    ("Interval.Ropen", 2): "[#1, #2)",
    ("^", 1): "^{#1}",
}
_CALL = re.compile(r"(?<![\\A-Za-z])([A-Za-z][\w.]*+)\(|(\^|\bsqrt|(?<=\d)sqrt) ?\(")
_MATRIX = re.compile(r"\[ ?\[[^\[\]]+\](?:, ?\[[^\[\]]+\])+ ?\]")
_SPELLINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\b(?:math|np|numpy|sp|sympy)\.(?=[A-Za-z])", ""),
        (r"(?<=[\w)]) \*\* (?=[\w(-])|(?<=[\w)])\*\*(?=[\d(]|-\w|[a-z]\b)", "^"),
        (r"\^(-\d+(?:\.\d+)?|-[a-z]\b|\d+\.\d+|\d{2,})", r"^{\1}"),
        (r"(?<![\\\w])(?:oo|inf)(?=$|[,)\]])", r"\\infty"),
        (r"(?<=[\d)])\*I\b|(?<=\d [-+] )I$", "i"),
        (r"(?<=[\d)]\*)E\b|\bE(?=\^[\d{(])", "e"),
        (r"^\((-?[\d.]+[-+][\d.]+)j\)$|^(-?[\d.]+(?:[-+][\d.]+)?)j$", r"\1\2i"),
        (r"^(-?\d{1,3}(?:_\d{3})+)$", lambda number: number[0].replace("_", "")),
    )
]


def as_latex(text: str) -> str:
    if listed := re.fullmatch(r"FiniteSet\((.+)\)|set\(\[(.+)\]\)", text):
        text = f"\\{{{listed[1] or listed[2]}\\}}"
    for pattern, replacement in _SPELLINGS:
        text = pattern.sub(replacement, text)
    for call in reversed(list(_CALL.finditer(text))):  # so that inner calls come first
        arguments, end = _arguments(text, call.end())
        if latex := _CALLS.get((call[1] or call[2], len(arguments))):
            text = text[: call.start()] + _filled(latex, arguments) + text[end:]
    if _MATRIX.fullmatch(text):
        rows = re.findall(r"\[([^\[\]]+)\]", text)
        return "\\begin{pmatrix}" + " \\\\ ".join(row.replace(",", " &") for row in rows) + "\\end{pmatrix}"
    return text


def _filled(latex: str, arguments: list[str]) -> str:
    return re.sub(r"#(\d)", lambda slot: arguments[int(slot[1]) - 1].strip(" '\""), latex)


def _arguments(text: str, start: int) -> tuple[list[str], int]:
    """Those of the call that opens before `start`, and where it ends. No arguments if it never does."""
    arguments, depth = [], 1
    for mark in re.compile(r"[()\[\]{},]").finditer(text, start):
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
        if depth == 0 or (depth == 1 and mark[0] == ","):
            arguments.append(text[start : mark.start()])
            start = mark.end()
        if depth == 0:
            return arguments, start
    return [], start
