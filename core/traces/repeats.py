"""Finding a trace's sentences in another text, even those that the splitter would now cut elsewhere.

A study keeps the cuts it was made with. A sentence of it may be several by today's rules, or part of one.

Links compare rewordings one sentence at a time, so they can miss a rewording of such a sentence.
"""

import re
from collections.abc import Iterator

from .sentences import REACH, sentence_spans, split_sentences
from .trace import Trace

Edges = tuple[str | None, str | None]  # at each end of a passage: None for a cut, else the mark beside it

_NEXT_MARK = re.compile(r"[ \t\r]*+(\n)|(.?)")


class _Text:
    """A text as the splitter cuts it."""

    def __init__(self, text: str) -> None:
        self.text, self.spans = text, [_stripped(text, *span) for span in sentence_spans(text)]
        self._starts, self._ends = {start for start, _ in self.spans}, {end for _, end in self.spans}

    def edges(self, start: int, end: int) -> Edges:
        before = self.text[max(start - 80, 0) : start].rstrip(" \t")[-1:]
        after = _NEXT_MARK.match(self.text, end)
        return (
            None if start in self._starts else before,
            None if end in self._ends or not after else after[1] or after[2],
        )

    def places(self, sentence: str, edges: Edges) -> Iterator[int]:
        """Where it stands between cuts, or is set off as in the trace. So "5." is not found in "5.5"."""
        start = self.text.find(sentence)
        while start >= 0:
            found = self.edges(start, start + len(sentence))
            if all(edge in (None, own) for edge, own in zip(found, edges, strict=True)):
                yield start
            start = self.text.find(sentence, start + len(sentence))


class Repeats:
    def __init__(self, trace: Trace) -> None:
        first = trace.sentences[0].start
        today = _Text(trace.response[first : trace.sentences[-1].end])
        spans = [_stripped(today.text, each.start - first, each.end - first) for each in trace.sentences]
        self._texts, self._edges = trace.texts, [today.edges(*span) for span in spans]
        unchanged = set(today.spans)
        alone = [len(split_sentences(text)) for text in self._texts]
        self._counts = [1 if span in unchanged else max(n, 1) for span, n in zip(spans, alone, strict=True)]
        # The others come out of the splitter as they are. A few depend on what is around them.
        self._irregular = [at for at, span in enumerate(spans) if span not in unchanged or alone[at] > 1]

    def opening(self, text: str, index: int) -> str:
        """Sentence `index` if the text opens with it, else as many sentences as that one now makes."""
        sentence = self._texts[index] if index < len(self._texts) else ""
        cut = _Text(text[: len(sentence) + REACH])
        if not cut.spans:
            return ""
        start = cut.spans[0][0]
        if sentence and next(cut.places(sentence, self._edges[index]), None) == start:
            return sentence
        return text[start : cut.spans[: self._counts[index] if sentence else 1][-1][1]]

    def sentences(self, text: str) -> list[str]:
        """The text's own, then those of the trace that stand in it across their cuts."""
        cut = _Text(text)
        found = [text[start:end] for start, end in cut.spans]
        for index in self._irregular:
            if (sentence := self._texts[index]) and list(cut.places(sentence, self._edges[index])):
                found.append(sentence)
        return found


def _stripped(text: str, start: int, end: int) -> tuple[int, int]:
    piece = text[start:end]
    start += len(piece) - len(piece.lstrip())
    return start, start + len(piece.strip())
