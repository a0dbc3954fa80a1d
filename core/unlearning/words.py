"""Which tokens of a step carry its content. A stop list stands in for the paper's part-of-speech tagger."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

FEWEST_CONTENT_TOKENS = 3

DATA = Path(__file__).parent / "data"

_WORD = re.compile(r"[^\W_]+(?:['’][^\W_]+)*")
# "2." and "Step 2:" number the reasoning. They say nothing.
_NUMBERING = re.compile(r"^[\s#*>-]*(?:step \d+\b|\(?\d{1,3}[.)](?=[\s*]))", re.IGNORECASE | re.MULTILINE)
_CLITIC = re.compile(r"'(?:s|d|m|ll|re|ve)$")
# A capital A names an option, unless it opens a sentence and a word follows.
_ARTICLE = re.compile(r"(?:^[\W\d]*|[.:!?][\s*\"“]+)(A)(?= \w)", re.MULTILINE)


@cache
def _stop_words() -> frozenset[str]:
    return frozenset((DATA / "stop_words.txt").read_text("utf-8").split())


def content_words(text: str) -> list[re.Match[str]]:
    numbering = {at for match in _NUMBERING.finditer(text) for at in range(*match.span())}
    articles = {match.start(1) for match in _ARTICLE.finditer(text)}

    def counts(word: re.Match[str]) -> bool:
        if word[0] == "A":
            return word.start() not in articles
        plain = _CLITIC.sub("", word[0].lower().replace("’", "'"))
        return not (word.start() in numbering or plain in _stop_words() or plain.endswith("n't"))

    return list(filter(counts, _WORD.finditer(text)))


def content_tokens(text: str, ends: Sequence[int | None]) -> list[int]:
    """The tokens that overlap a content word. ends: where each stops in `text`; None inside a character."""
    content = {at for word in content_words(text) for at in range(*word.span())}
    found: list[int] = []
    start = first = 0
    for count, end in enumerate(ends, 1):
        if end is not None:  # the tokens of one character go together
            if not content.isdisjoint(range(start, end)):
                found += range(first, count)
            start, first = end, count
    return found
