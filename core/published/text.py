"""How the published scores cut sentences and tell answers apart."""

import re

_BREAK = re.compile(r"(?<=[.?!])(?=[ \n])|(?=\n\n)")
_SHORT = 10


def split(text: str) -> list[str]:
    sentences: list[str] = []
    for piece in filter(None, map(str.strip, _BREAK.split(text))):
        if sentences and len(sentences[-1]) < _SHORT:
            sentences[-1] += f" {piece}"
        else:
            sentences.append(piece)
    if len(sentences) > 1 and len(sentences[-1]) < _SHORT:
        sentences[-2:] = [" ".join(sentences[-2:])]
    return sentences


def normalise(answer: str) -> str:
    """Wrong on purpose: 1,000 becomes 1.000, and \\frac{1}{23} meets \\frac{12}{3}."""
    text = re.sub(r"[dt]frac", "frac", "".join(answer.lower().split()))
    text = re.sub(r"\\?%|\{,\}", "", text)
    text = re.sub(r"\\times|\\cdot", "*", text)
    text = re.sub(r"(\d+),(\d+)", r"\1.\2", text)
    text = re.sub(r"\{([^{}]+)\}", r"\1", text)
    return re.sub(r"\\text|\\mathrm|\\(?=pi)", "", text)
