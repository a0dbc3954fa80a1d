"""The code and formulas in a text, inside which no sentence ends."""

import re
from collections.abc import Iterator

import regex

MOST_PROTECTED = 2000  # characters: a delimiter that is never closed must not swallow the trace
_ANY = rf"[\s\S]{{0,{MOST_PROTECTED}}}?"
_IN_DOLLARS = r"(?:[^$\n\\]|\\.){1,300}+"
_SPAN = re.compile(
    "|".join(
        [
            r"`(?<!``)(?P<ticks>`?)[^`\n]{1,300}+`(?P=ticks)(?!`)",
            r"```(?<!````)[^`\s][^`\n]{0,300}+```",
            rf"\$\${_ANY}\$\$",
            rf"\\\[{_ANY}\\\]",
            rf"\\\({_ANY}\\\)",
            rf"\\begin\{{(?P<environment>[a-zA-Z]+\*?)\}}{_ANY}\\end\{{(?P=environment)\}}",
            r"\\[a-zA-Z]+\{(?:[^{}\n]|\{[^{}\n]{0,200}\}){0,200}\}",
            r"\\\$",
            # Between two prices ("$5. Then $6") the second sign follows a space or precedes a digit.
            rf"\$(?=\S){_IN_DOLLARS}(?<=\S)\$(?!\d)",
            rf"\$ (?!\d+[.,]? ){_IN_DOLLARS}(?<=[ .])\$(?! ?\d)",
            rf"\$(?=[a-zA-Z\\]){_IN_DOLLARS}(?<=\. )\$(?!\S| \d)",
        ]
    )
)
_FENCE = re.compile(r"```+|~~~+")
_MARGIN = re.compile(r"[\s>]*+(?:[-*+]\s+|\d+[.)]\s+)?")
_LANGUAGE = re.compile(r"[a-zA-Z][\w+#-]*\s*")
_PROSE = regex.compile(
    r"\n[\p{SB=Upper}\p{SB=OLetter}][^\n=]*?\p{Sentence_Terminal}\p{SB=Close}*+(?!\S)"
    r"|\n\r?\n[\p{SB=Upper}\p{SB=OLetter}]\p{L}*+,? \p{L}"
)


def protected(text: str) -> bytearray:
    """For each place between two characters, whether it is inside code or a formula."""
    inside = bytearray(len(text) + 1)
    for start, end in _spans(text):
        inside[start + 1 : end] = b"\1" * (end - start - 1)
    return inside


def _spans(text: str) -> Iterator[tuple[int, int]]:
    done = 0
    for start, end in _blocks(text):
        yield from (span.span() for span in _SPAN.finditer(text, done, start))
        yield start, end
        done = end
    yield from (span.span() for span in _SPAN.finditer(text, done))


def _blocks(text: str) -> Iterator[tuple[int, int]]:
    """Fenced code. A fence in the middle of a sentence is only being talked about."""
    opening = None
    for fence in _FENCE.finditer(text):
        before = text[max(fence.start() - 80, 0) : fence.start()].rpartition("\n")[2]
        after, _, below = text[fence.end() : fence.end() + 80].partition("\n")
        starts_line, names_language = _MARGIN.fullmatch(before), _LANGUAGE.fullmatch(after)
        if opening is None:
            is_introduced = not after.strip() and (before.rstrip().endswith(":") or below[:1].islower())
            if (starts_line and fence[0] not in after) or names_language or is_introduced:
                opening = fence
        elif fence[0].startswith(opening[0]):
            if starts_line and names_language:
                yield _unclosed(text, opening, fence.start() - len(before))
                opening = fence
            elif starts_line or not after.strip():
                yield opening.start(), fence.end()
                opening = None
    if opening:
        yield _unclosed(text, opening, len(text))


def _unclosed(text: str, opening: re.Match[str], limit: int) -> tuple[int, int]:
    """A block that was cut off, or that the model forgot to close, lasts until prose resumes."""
    prose = _PROSE.search(text, opening.end(), limit)
    code = text[opening.start() : prose.start() if prose else limit]
    return opening.start(), opening.start() + len(code.rstrip())
