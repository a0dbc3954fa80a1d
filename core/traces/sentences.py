"""Cutting reasoning into sentences that tile it.

Line breaks stay with the sentence before a cut and spaces go to the one after, which is where
tokenizers put them. Stops, closing marks and what continues a sentence are known by their Unicode
properties (SB is Sentence_Break), so they hold for every script.

Unlike in Unicode's rules, a full stop before a lower-case word ends a sentence, because reasoning often
starts one with a variable.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

import regex

from ..errors import AnchorlabError
from .abbreviations import LIST_NUMBER, is_abbreviation
from .protected import MOST_PROTECTED, protected

Splitter = Callable[[str], Iterable[str]]  # the user's own: from a text to its pieces, in order

REACH = 2 * MOST_PROTECTED  # characters: enough of a text to see where a sentence ends

_STOP = r"[\p{Sentence_Terminal}…]"
# Braces are TeX's, and stars and underscores Markdown's. French sets a space before a closing quote.
_CLOSER = r"[[\p{SB=Close}\p{SB=Extend}\p{SB=Format}*_]--[{}]]"
_CLOSERS = rf"(?:{_CLOSER}|\p{{SB=Sp}}[»›](?![\w„‚]))*+"
_END_OF_MATHS = r"\$\$?|\\[\])]|\\end\{[a-zA-Z]{1,20}\*?\}"
_TEX_SPACE = r"[\s}~]|\\[\\,;:! ]|\\q?quad|\\end\{[a-zA-Z]{1,20}\*?\}"
_STOP_IN_MATHS = rf"(?<!\\(?:right|left|[bB]igg?[lr]?)\s?)[.?。](?:{_TEX_SPACE}){{0,20}}"
_ENDINGS = [
    rf"(?<!{_STOP})(?P<spaced>[.!?…]++){_CLOSERS}(?:(?=\s)|(?<=[!?])(?=\p{{SB=OLetter}}))",
    # Other scripts' stops need no space after them, so an opening quote may come next.
    rf"(?<!{_STOP})[.!?…]*+(?P<unspaced>{_STOP}++)(?:{_CLOSERS}(?=\s)|[{_CLOSER}--[\p{{Ps}}\p{{Pi}}]]*+)",
    rf"(?=[$\\])(?<={_STOP_IN_MATHS})(?P<maths>{_END_OF_MATHS}){_CLOSERS}(?=\s|\p{{SB=Upper}}|\p{{SB=OLetter}})",
    r"(?=\n)",
]
_ENDING = regex.compile(rf"(?:{'|'.join(_ENDINGS)})(?P<breaks>(?:[ \t\r]*+\n)*+)", regex.VERSION1)
_CANDIDATE = regex.compile(rf"[{_STOP}$\\\n]", regex.VERSION1)
_CONTINUES = regex.compile(r"\p{SB=SContinue}")
_FULL_STOP = regex.compile(r"\p{SB=ATerm}")
_FOLLOWING = regex.compile(r"[\s\p{Quotation_Mark}¿¡]*+(.?)")
_FACTORIAL = re.compile(r"(?:\d|\)|\b[a-z])$")
_HEADING = re.compile(r"\s*(?:#{1,6} .*|.*:\**|\*\*[^*]+\*\*)\s*")
_NUMBERED_ITEM = re.compile(r"\s*(?:[-*•]|\(?\d{1,3}[.)])\s")
# A stop or a line break, and then the beginning of a word.
_NEXT = regex.compile(rf"(?:[.!?…]{_CLOSERS}\s|[{_STOP}--[.!?…]]|\n)\W*+\w", regex.VERSION1)
_WORD = re.compile(r"\w")


def sentence_spans(text: str, splitter: Splitter | None = None) -> list[tuple[int, int]]:
    """(start, end) of each sentence. Together they cover the text exactly, unless it is blank."""
    if not text.strip():
        return []
    if splitter:
        return list(pairwise([0, *_located(text, splitter(text)), len(text)]))
    inside = protected(text)

    # What has no word in it, such as a closing rule or trailing space, is no sentence.
    cuts, word = [0], _WORD.search(text)
    for ending in _endings(text):
        has_word = word and word.start() < ending.start()
        if has_word and not inside[ending.start("breaks")] and _ends_sentence(text, cuts[-1], ending):
            if not (word := _WORD.search(text, ending.end())):
                break
            cuts.append(ending.end())
    return list(pairwise([*cuts, len(text)]))


def _endings(text: str) -> Iterator[regex.Match]:
    """Searching for one character is several times faster than searching for a whole ending."""
    done = 0
    for candidate in _CANDIDATE.finditer(text):
        if candidate.start() >= done and (ending := _ENDING.match(text, candidate.start())):
            done = ending.end()
            yield ending


def _ends_sentence(text: str, start: int, ending: regex.Match) -> bool:
    mark = ending.start()
    line = text[max(start, mark - 200) : mark].rpartition("\n")[2]
    after = text[ending.end() : ending.end() + 200]
    if ending["breaks"]:
        return _ends_at_line_break(line, ending, after)
    if stop := ending["unspaced"]:
        if _FULL_STOP.fullmatch(stop):  # "３．１４", or a list number
            return not (LIST_NUMBER.fullmatch(line) or (line[-1:].isdigit() and after[:1].isdigit()))
        return not _CONTINUES.match(after)
    following = _FOLLOWING.match(after)[1]
    if ending["maths"]:
        if line.endswith(".."):
            return following.isupper()
        return not (following.islower() or re.fullmatch(r"\s*\$\d\d?\.", line))
    stop, is_closed = ending["spaced"], ending.end("spaced") < ending.end()
    if stop == ".":
        is_quoted = is_closed and ending[0][-1] not in ")]*_"
        return not ((is_quoted and following.islower()) or is_abbreviation(line, after.lstrip()))
    if stop == "!" and _FACTORIAL.search(line[-2:]):
        return following.isupper()
    # "1, 2, ... 9" and '"why?" she asked' go on.
    return following.isupper() or not (stop[-1] in ".…" or is_closed)


def _ends_at_line_break(line: str, ending: regex.Match, after: str) -> bool:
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
    return next(iter(split_sentences(text if splitter else text[:REACH], splitter)), "")


def has_next_sentence(text: str) -> bool:
    """A quick guess, for a text that is being written, at when it is worth splitting."""
    return not text.endswith("\ufffd") and bool(_NEXT.search(text[-200:]))


def last_sentence(text: str) -> str:
    return next(reversed(split_sentences(text[-REACH:])), "")


def _located(text: str, pieces: Iterable[str]) -> list[int]:
    """Where each piece after the first begins. What a splitter drops stays with the piece before."""
    starts, end = [], 0
    for piece in [None] if isinstance(pieces, str) or not isinstance(pieces, Iterable) else pieces:
        if not isinstance(piece, str):
            raise AnchorlabError("a splitter must return a list of strings")
        if (start := text.find(piece.strip(), end)) < 0:
            raise AnchorlabError(f"the splitter gave {piece!r:.50}, which does not come next in the text")
        if piece.strip():
            starts.append(end + len(text[end:start].rstrip(" \t")))
            end = start + len(piece.strip())
    return starts[1:]
