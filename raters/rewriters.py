"""Mistakes and paraphrases from an LLM rater, or from a local model that continues a list of examples."""

import re
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, Field

from ..core.models import MemoizedSubject, Request, Sampling
from ..core.outcomes import Edit
from ..core.progress import Progress
from ..core.resampling import Prefixes
from ..core.traces import box_content
from .mistake_rule import numbers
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
        instruction, label, examples = _SHOWN[self._kind]
        prompt = self._model.render(instruction, None)
        markers = self._model.markers
        shown = markers.closed("") if markers.opened_by(prompt) else markers.direct
        shown += (
            "".join(f"Sentence: {{{old}}}\n{label}: {{{new}}}\n\n" for old, new in examples) + "Sentence:"
        )
        prefixes = Prefixes.encoded(self._model, prompt, shown, [len(shown)])

        def request(text: str) -> Request:
            sampling = Sampling(0.0, 1.0, len(text) // 2 + 16, until_box_closes=True)
            suffix = f"{prefixes.remainder(0)} {{{' '.join(text.split())}}}\n{label}: {{"
            return Request(prefixes.cuts[0], sampling, suffix, purpose="rewrite")

        texts = [sentences[index] for index in chosen]
        self._progress.start(f"Rewriting sentences with {self.name}")
        replies = self._model.generations(prefixes.trunk, list(map(request, texts)), self._progress)
        return list(map(self._checked, texts, (box_content(reply.text) for reply in replies)))

    def _checked(self, original: str, text: str | None) -> Edit:
        if not text or not 1 / _LENGTH_RATIO <= len(text) / len(original) <= _LENGTH_RATIO:
            return Edit(None, "the model wrote nothing of a like length")
        # A small model's paraphrase is often a mistake, which would pass for dependence on wording.
        if self._kind == "paraphrase" and _content(text) != _content(original):
            return Edit(None, "the paraphrase changed a number, an option or a negation")
        return Edit(text)


def _content(text: str) -> tuple[set[str], set[str], bool]:
    return {number[0] for number in numbers(text)}, set(_LETTER.findall(text)), bool(_NEGATION.search(text))
