"""Which sentences of a study to intervene on."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..defaults import POSITIONS, THRESHOLD
from ..errors import AnchorlabError, Unavailable
from ..importance import score_table
from ..labels import categories, category_names, find_label_set
from ..limits import MAX_SENTENCES, listed, whole_number
from ..outcomes import read_evidence
from ..study import Study
from .tables import START

_NAMED = ("anchor", "all", "start")


@dataclass(frozen=True)
class Choice:
    sentences: str | tuple[int, ...]  # a word of `_NAMED`, or numbers
    category: str | None = None
    positions: int = POSITIONS  # the most that "all" or a category gives in one study

    @classmethod
    def given(
        cls, sentence: int | str | Iterable[int] | None, category: str | None, positions: int, kind: str
    ) -> "Choice":
        positions = whole_number("positions", positions, 1, MAX_SENTENCES)
        if category is not None and sentence is not None:
            raise AnchorlabError("choose the sentences by number or by category, not both")
        if sentence is None:
            sentence = "all" if category is not None or kind == "transplant" else "anchor"
        if not isinstance(sentence, str):
            numbers: Any = [whole_number("the sentence", each, 0, MAX_SENTENCES) for each in listed(sentence)]
            if not numbers:
                raise AnchorlabError("the list of sentences is empty")
            return cls(tuple(sorted(numbers)))
        if sentence not in _NAMED:
            raise AnchorlabError(
                f"the sentence must be a number, or one of {', '.join(_NAMED)}, not {sentence!r:.40}"
            )
        if sentence == "start" and kind in ("replace", "remove", "hide", "transplant"):
            raise AnchorlabError(f"there is no sentence to {kind} at the start: choose one")
        return cls(sentence, category, positions)

    def __str__(self) -> str:
        if self.category is not None:
            return f"category {self.category}"
        if isinstance(self.sentences, tuple):
            return f"sentence{'s' * (len(self.sentences) > 1)} {', '.join(map(str, self.sentences))}"
        return {
            "anchor": "the strongest anchor",
            "all": f"up to {self.positions} sentences",
            "start": "the start",
        }[self.sentences]

    def of(self, study: Study, outcome: str | None) -> list[int]:
        count = len(study.manifest.trace.sentences)
        if isinstance(self.sentences, tuple):
            if self.sentences[-1] >= count:
                raise Unavailable(
                    f"{study.path} has no sentence {self.sentences[-1]}: "
                    f"they are numbered from 0 to {count - 1}"
                )
            return list(self.sentences)
        if self.sentences == "start":
            return [START]
        if self.sentences == "anchor":
            return [strongest_anchor(study, outcome)]
        found = list(range(count)) if self.category is None else in_category(study, self.category)
        # Spread from the last one back, so that a curve reaches the whole reasoning.
        return sorted(
            {found[round(at)] for at in np.linspace(len(found) - 1, 0, min(self.positions, len(found)))}
        )


def strongest_anchor(study: Study, outcome: str | None) -> int:
    table = score_table(study, read_evidence(study, outcome), THRESHOLD)
    if (anchors := table[table["anchor"].fillna(False)]).empty:
        raise Unavailable(f"{study.path} has no anchor: choose a sentence with --sentence")
    return int(anchors["resampling"].abs().idxmax())


def in_category(study: Study, category: str) -> list[int]:
    if (label_set := find_label_set(study)) is None:
        raise Unavailable(f"{study.path} has no categories: run `anchorlab label` first")
    names = {_plain(name): name for name in category_names(study, label_set.taxonomy)}
    if _plain(category) not in names:
        raise Unavailable(
            f"{study.path} has no category {category!r}: choose from {', '.join(names.values())}"
        )
    if not (found := np.flatnonzero(categories(study, label_set) == names[_plain(category)]).tolist()):
        raise Unavailable(f"{study.path} has no sentence of the category {category}")
    return list(found)


def _plain(name: str) -> str:
    return "_".join(name.casefold().replace("-", " ").split())
