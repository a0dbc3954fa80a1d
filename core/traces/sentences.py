"""Cutting reasoning into sentences that tile it.

Line breaks stay with the sentence before a cut and spaces go to the one after, which is where
tokenizers put them.
"""

import re
from collections.abc import Callable, Iterable
from itertools import pairwise

from ..errors import AnchorlabError

Splitter = Callable[[str], Iterable[str]]  # the user's own: from a text to its pieces, in order

_MOST_PROTECTED = 2000  # characters: a delimiter that is never closed must not swallow the trace
_ANY = rf"[\s\S]{{0,{_MOST_PROTECTED}}}?"
_PROTECTED = re.compile(
    "|".join(
        [
            r"```[\s\S]*?```",
            r"`[^`\n]{1,300}`",
            rf"\$\${_ANY}\$\$",
            rf"\\\[{_ANY}\\\]",
            rf"\\\({_ANY}\\\)",
            rf"\\begin\{{(?P<environment>[a-zA-Z]+\*?)\}}{_ANY}\\end\{{(?P=environment)\}}",
            r"\\[a-zA-Z]+\{(?:[^{}\n]|\{[^{}\n]{0,200}\}){0,200}\}",
            r"\\\$",
            # Between two prices ("$5. Then $6") the second sign follows a space or precedes a digit.
            r"\$(?=\S)[^$\n]{1,300}(?<=[^\s\\])\$(?!\d)",
            r"\$ (?!\d+[.,]? )[^$\n]{1,300} \$(?! ?\d)",
        ]
    )
)
_CLOSERS = r"""["'”’)\]*_」』）】》]*"""
_ENDING = re.compile(
    rf"(?:(?<![.!?…])(?P<latin>[.!?…]++){_CLOSERS}(?=\s)|[。！？｡]+{_CLOSERS}|(?=\n))"
    r"(?P<breaks>(?:[ \t\r]*+\n)*+)"
)
_NEVER_LAST = re.compile(
    r"\b(?:mr|mrs|ms|dr|prof|st|mt|vs|cf|viz|e\.g|i\.e|approx|resp|w\.r\.t|s\.t)$", re.IGNORECASE
)
_BEFORE_NUMBER = re.compile(
    r"\b(?:no|nos|fig|figs|eq|eqs|eqn|sec|ch|thm|vol|pp|p|ca|jan|feb|aug|sept|oct|nov|dec)$", re.I
)
_SELDOM_LAST = re.compile(
    r"(?:\b(?:etc|al|inc|ltd|jr|sr|oz|lbs?|ft|in|min|hrs?|sq)|\b(?:[a-z]+\.)+[a-z])$", re.I
)
_INITIAL = re.compile(r"(?:\b[A-Z]\. |\b[A-Z][a-z]+ )[A-Z]$")
_NOT_A_NAME = re.compile(r"\b(?:Option|Choice|Answer|Point|Case|Plan|Vitamin|Then|So|And|But|Is|Not) [A-Z]$")
_LIST_NUMBER = re.compile(
    r"[\s>#*_-]*(?:step\s+)?\(?(?:\d{1,3}(?:\.\d+)*|[a-z]|[ivx]{1,4})\)?", re.IGNORECASE
)
_INLINE_NUMBER = re.compile(r"[a-z]:\s+1$")
_FACTORIAL = re.compile(r"(?:\d|\)|\b[a-z])$")
_HEADING = re.compile(r"\s*(?:#{1,6} .*|.*:\**|\*\*[^*]+\*\*)\s*")
_NUMBERED_ITEM = re.compile(r"\s*(?:[-*•]|\(?\d{1,3}[.)])\s")
_WORD = re.compile(r"\w")


def sentence_spans(text: str, splitter: Splitter | None = None) -> list[tuple[int, int]]:
    """(start, end) of each sentence. Together they cover the text exactly, unless it is blank."""
    if not text.strip():
        return []
    if splitter:
        return list(pairwise([0, *_located(text, splitter(text)), len(text)]))
    protected = bytearray(len(text) + 1)
    for span in _PROTECTED.finditer(text):
        protected[span.start() + 1 : span.end()] = b"\1" * (len(span[0]) - 1)

    # What has no word in it, such as a closing rule or trailing space, is no sentence.
    cuts, word = [0], _WORD.search(text)
    for ending in _ENDING.finditer(text):
        has_word = word and word.start() < ending.start()
        if has_word and not protected[ending.start("breaks")] and _ends_sentence(text, cuts[-1], ending):
            if not (word := _WORD.search(text, ending.end())):
                break
            cuts.append(ending.end())
    return list(pairwise([*cuts, len(text)]))


def _ends_sentence(text: str, start: int, ending: re.Match[str]) -> bool:
    mark = ending.start()
    before = text[max(start, mark - 200) : mark]
    after = text[ending.end() : ending.end() + 40]
    following = after.lstrip(" \t")[:1]
    line = before.rpartition("\n")[2]
    if ending["breaks"]:
        return _ends_at_line_break(line, ending, after)
    if ending["latin"] == ".":
        tail = line[-30:]
        return not (
            _LIST_NUMBER.fullmatch(line)
            or _INLINE_NUMBER.search(tail)
            or _NEVER_LAST.search(tail)
            or (_BEFORE_NUMBER.search(tail) and (following.isdigit() or following == "("))
            or (_SELDOM_LAST.search(tail) and not following.isupper())
            or (_INITIAL.search(tail) and not _NOT_A_NAME.search(tail))
            or (re.search(r"\b[A-Z]$", tail) and re.match(r" [A-Z]\.", after))
        )
    if ending["latin"] == "!" and _FACTORIAL.search(line[-2:]):
        return following.isupper()
    if ending["latin"]:
        # "1, 2, ... 9" and '"why?" she asked' go on.
        interrupted = ending["latin"][-1] in ".…" or ending.end("latin") < ending.end()
        return following.isupper() or not interrupted
    return True


def _ends_at_line_break(line: str, ending: re.Match[str], after: str) -> bool:
    if ending.start() < ending.start("breaks"):  # the line ends in a stop
        return True
    if _HEADING.fullmatch(line):  # a heading or a lead-in means little without what it introduces
        return False
    if after.lstrip().startswith(("$$", "\\[", "\\begin", "=")):  # a displayed formula continues its sentence
        return False
    wrapped = after[:1].islower() and line.rstrip()[-1:].isalpha() and not _NUMBERED_ITEM.match(line)
    return ending["breaks"].count("\n") > 1 or not (wrapped or line.rstrip().endswith(","))


def split_sentences(text: str, splitter: Splitter | None = None) -> list[str]:
    """The sentences of a text, as a run cuts its reasoning: never inside a number, a formula or code."""
    return [text[start:end].strip() for start, end in sentence_spans(text, splitter)]


def first_sentence(text: str, splitter: Splitter | None = None) -> str:
    """Ours looks at the opening only: a rollout may be thousands of sentences long."""
    return next(iter(split_sentences(text if splitter else text[: 2 * _MOST_PROTECTED], splitter)), "")


def last_sentence(text: str) -> str:
    return next(reversed(split_sentences(text[-2 * _MOST_PROTECTED :])), "")


def _located(text: str, pieces: Iterable[str]) -> list[int]:
    """Where each piece after the first begins. What a splitter drops stays with the piece before."""
    starts, end = [], 0
    for piece in [None] if isinstance(pieces, str) else pieces:
        if not isinstance(piece, str):
            raise AnchorlabError("a splitter must return a list of strings")
        if (start := text.find(piece.strip(), end)) < 0:
            raise AnchorlabError(f"the splitter gave {piece!r:.50}, which does not come next in the text")
        if piece.strip():
            starts.append(end + len(text[end:start].rstrip(" \t")))
            end = start + len(piece.strip())
    return starts[1:]
