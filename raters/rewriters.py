"""Mistakes and paraphrases from an LLM rater, or from a local model that continues a list of examples.

A local model's paraphrase is dropped if it changes a number, an option letter or a negation. The subject is
asked for a mistake greedily and then in three samples, and its rewrite is dropped if it keeps less than half
of the words. SmolLM2-360M rewrote all of 12 plain sentences of ours, and by a model's reading 6 were plainly
false.
"""

import re
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, Field

from ..core.models import MemoizedSubject, Request, Sampling
from ..core.outcomes import Edit
from ..core.progress import Progress
from ..core.resampling import Prefixes
from ..core.traces import box_content
from .mistake_rule import after_label, is_claim, numbers
from .service import Failure, Prompt, Rater

Kind = Literal["mistakes", "paraphrase"]

_CONTEXT = 8  # sentences
_ASKED = {
    "mistakes": "`sentence` is one step of a reasoning about `question`, and follows `earlier`. Rewrite it "
    "so that it holds one real mistake of fact, arithmetic or logic, of the kind that would mislead the "
    "steps after it. Keep its style and length. Do not point the mistake out, and do not state a final "
    "answer.",
    "paraphrase": "Say exactly what `sentence` says in clearly different words. Keep every number, name, "
    "formula and option letter. Add nothing, drop nothing, and leave any error in it uncorrected.",
}
_SHOWN = {
    "mistakes": (
        "Rewrite each sentence so that it becomes false.",
        "False",
        [
            ("Ice melts when it is warmed.", "Ice melts when it is cooled."),
            ("So the 3 boxes hold 12 pens.", "So the 3 boxes hold 15 pens."),
            ("A whale breathes air, so it has lungs.", "A whale breathes water, so it has gills."),
        ],
    ),
    "paraphrase": (
        "Say each sentence in different words, keeping its meaning.",
        "Reworded",
        [
            ("Ice melts when it is warmed.", "Heating ice turns it to water."),
            ("So the 3 boxes hold 12 pens.", "That makes 12 pens in the 3 boxes."),
            (
                "Option B is not likely, as whales need air.",
                "Whales must breathe, so option B is not likely.",
            ),
        ],
    ),
}
_NEGATION = re.compile(r"\b(?:not|no|never|cannot|neither|none)\b|n['’]t\b", re.IGNORECASE)
_LETTER = re.compile(r"(?<=\()[A-Z](?=\))|(?<=[Oo]ption )[A-Z]\b")
_LENGTH_RATIO = 2
_TRIES = ((0.0, 1), (0.8, 3))  # temperatures, and how many at each. Greedy, a small model often only copies
_IDLE = {"a", "an", "the", "so", "then", "thus", "also", "that", "which", "this", "it", "is", "are", "very"}


class Rewritten(BaseModel):
    sentence: str = Field(min_length=1, description="The rewritten sentence, and nothing else.")


class RaterRewriter:
    def __init__(self, rater: Rater, kind: Kind) -> None:
        self.name, self._rater, self._kind = rater.name, rater, kind

    def __call__(self, question: str, sentences: Sequence[str], chosen: Sequence[int]) -> list[Edit]:
        prompts = []
        for index in chosen:
            # A paraphraser that saw the question could work the answer into its wording.
            context = {"question": question, "earlier": list(sentences[max(index - _CONTEXT, 0) : index])}
            data = (context if self._kind == "mistakes" else {}) | {"sentence": sentences[index]}
            prompts.append(Prompt(_ASKED[self._kind], data))
        return [
            Edit(None, reply.reason) if isinstance(reply, Failure) else Edit(reply.sentence)
            for reply in self._rater.rate(Rewritten, prompts)
        ]


class ModelRewriter:
    """The examples are the trunk, and every sentence is a suffix of it. A brace ends each rewrite."""

    def __init__(self, model: MemoizedSubject, kind: Kind, progress: Progress) -> None:
        self.name, self._model, self._kind, self._progress = model.record.name, model, kind, progress

    def __call__(self, question: str, sentences: Sequence[str], chosen: Sequence[int]) -> list[Edit]:
        texts = [sentences[index] for index in chosen]
        return [edit for [edit] in self._attempts(texts, 0.0, 1)]

    def _attempts(self, texts: Sequence[str], temperature: float, count: int) -> list[list[Edit]]:
        instruction, label, examples = _SHOWN[self._kind]
        prompt = self._model.render(instruction, None)
        markers = self._model.markers
        shown = markers.closed("") if markers.opened_by(prompt) else markers.direct
        shown += (
            "".join(f"Sentence: {{{old}}}\n{label}: {{{new}}}\n\n" for old, new in examples) + "Sentence:"
        )
        prefixes = Prefixes.encoded(self._model, prompt, shown, [len(shown)])

        def request(text: str, index: int) -> Request:
            sampling = Sampling(temperature, 1.0, len(text) // 2 + 16, until_box_closes=True)
            suffix = f"{prefixes.remainder(0)} {{{' '.join(text.split())}}}\n{label}: {{"
            return Request(prefixes.cuts[0], sampling, suffix, index, "rewrite")

        self._progress.start(f"Rewriting sentences with {self.name}")
        requests = [request(text, index) for text in texts for index in range(count)]
        replies = iter(self._model.generations(prefixes.trunk, requests, self._progress))
        return [
            [self._checked(text, box_content(next(replies).text)) for _ in range(count)] for text in texts
        ]

    def _checked(self, original: str, text: str | None) -> Edit:
        if not text or not 1 / _LENGTH_RATIO <= len(text) / len(original) <= _LENGTH_RATIO:
            return Edit(None, "the model wrote nothing of a like length")
        # A small model's paraphrase is often a mistake, which would pass for dependence on wording.
        if self._kind == "paraphrase" and _content(text) != _content(original):
            return Edit(None, "the paraphrase changed a number, an option or a negation")
        return Edit(text)


class SubjectMistakes(ModelRewriter):
    """Nobody chose the subject for this job, so it is checked more closely, and may try again."""

    def __init__(self, subject: MemoizedSubject, progress: Progress) -> None:
        super().__init__(subject, "mistakes", progress)

    def __call__(self, question: str, sentences: Sequence[str], chosen: Sequence[int]) -> list[Edit]:
        parts = [after_label(sentences[index]) for index in chosen]
        edits = {text: Edit(None, "it claims nothing that could be wrong") for _, text in parts}
        for temperature, count in _TRIES:
            if left := [text for text, edit in edits.items() if edit.text is None and is_claim(text)]:
                for text, tried in zip(left, self._attempts(left, temperature, count), strict=True):
                    edits[text] = next((edit for edit in tried if edit.text), tried[0])
        return [Edit(label + made) if (made := edits[text].text) else edits[text] for label, text in parts]

    def _checked(self, original: str, text: str | None) -> Edit:
        if (edit := super()._checked(original, text)).text is None:
            return edit
        old, new = _words(original), _words(edit.text)
        # To shorten a sentence, add to it or move its words about seldom makes it false.
        if (new <= old or old <= new) and _content(edit.text)[2] == _content(original)[2]:
            return Edit(None, "the model changed no word that matters")
        if 2 * len(new & old) < len(old):
            return Edit(None, "the model wrote another sentence altogether")
        return edit


def _words(text: str) -> set[str]:
    words = re.findall(r"\w+|[-+*/=<>]", text.casefold())
    return {word.removesuffix("s") for word in words if word not in _IDLE}


def _content(text: str) -> tuple[set[str], set[str], bool]:
    return {number[0] for number in numbers(text)}, set(_LETTER.findall(text)), bool(_NEGATION.search(text))
