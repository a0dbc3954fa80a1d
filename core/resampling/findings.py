"""What a search has found and what it has not ruled out, as a pure function of its evidence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..outcomes import Evidence, Terms
from ..stats import Estimate, Floats, Fresh, Tally, confirmations, written
from .search_plan import LARGE, large_jumps, posterior

_UNLIKELY = 0.1  # large jumps expected
_CHANGE = 0.25  # the least that is named
_TRIMMED = 0.1  # of a change, at each end of its stretch


class Measured(NamedTuple):
    sentence: int
    effect: Estimate
    confirmed: bool


class Stretch(NamedTuple):
    """Sentences over which the rate changes, with no anchor among them."""

    first: int
    last: int
    before: float
    after: float
    gradual: bool  # a large jump is unlikely in it


@dataclass(frozen=True)
class Findings:
    candidates: list[Measured]  # every measurement, in order
    stretches: list[Stretch]
    ruled_out: bool  # a large jump that lasts is unlikely at any other sentence that was searched
    likeliest: int | None  # where one would be
    searched: range  # the sentences between the first cut with rollouts and the last
    widest_gap: int  # sentences between two such cuts
    num_sentences: int

    @classmethod
    def of(cls, evidence: Evidence) -> "Findings":
        return cls.from_counts(counts_of(evidence), evidence.fresh())

    @classmethod
    def from_counts(cls, tally: Tally, fresh: Sequence[Fresh]) -> "Findings":
        verdicts, drawn, size = confirmations(fresh)[0], np.flatnonzero(tally.n), len(tally.n) - 1
        measured = [
            Measured(each.sentence, each.effect, ok) for each, ok in zip(fresh, verdicts, strict=True)
        ]
        if len(drawn) < 2:
            return cls(measured, [], False, None, range(0), 0, size)
        chain, searched = posterior(tally), range(drawn[0], drawn[-1])
        anchors = sorted({each.sentence for each in measured if each.confirmed})
        doubts = large_jumps(chain) * np.isin(np.arange(size), sorted({*searched} - {*anchors}))
        rates, stretches = chain.rates()[0], []
        for start, end in pairwise([searched.start - 1, *anchors, searched.stop]):
            for first, last in _changes(rates, start + 1, end):
                gradual = doubts[first:last].sum() < 2 * _UNLIKELY
                before, after = rates[[first, last]].tolist()
                stretches.append(Stretch(first, last - 1, before, after, bool(gradual)))
        likeliest = int(doubts.argmax()) if doubts.max() >= _UNLIKELY else None
        ruled_out = bool(doubts.sum() < _UNLIKELY)
        return cls(measured, stretches, ruled_out, likeliest, searched, int(np.diff(drawn).max()), size)

    @property
    def anchors(self) -> list[Measured]:
        """The strongest first."""
        return sorted(
            (each for each in self.candidates if each.confirmed), key=lambda it: -abs(it.effect.value)
        )

    def as_json(self, terms: Terms) -> dict[str, Any]:
        def row(each: Measured) -> dict[str, Any]:
            effect = {name: None if np.isnan(part) else part for name, part in each.effect._asdict().items()}
            return {"index": each.sentence, "effect": effect, "confirmed": each.confirmed}

        return {
            "anchors": list(map(row, self.anchors)),
            "candidates": list(map(row, self.candidates)),
            "stretches": [each._asdict() for each in self.stretches],
            "ruled_out": self.ruled_out,
            "summary": " ".join(self.in_words(terms)),
        }

    def in_words(self, terms: Terms) -> Iterator[str]:
        unit, anchors = terms.unit, self.anchors
        for each in anchors:
            effect = f"it changes {terms.measure} by {_shown(each)}"
            yield f"{unit.capitalize()} {each.sentence} is an anchor: {effect}."
        if not anchors:
            yield "The search confirmed no anchor."
        yield from self.beyond_anchors(terms)

    def beyond_anchors(self, terms: Terms) -> Iterator[str]:
        unit, anchors = terms.unit, self.anchors
        if others := [each for each in self.candidates if not each.confirmed]:
            listed = "; ".join(f"{unit} {each.sentence}, {_shown(each)}" for each in others)
            yield f"Measured but not confirmed: {listed}."
        for first, last, before, after, gradual in self.stretches:
            where = f"at {unit} {first}" if first == last else f"between {unit}s {first} and {last}"
            verb = "drifts" if gradual and first < last else "seems to change"
            measure = terms.measure[0].upper() + terms.measure[1:]
            yield f"{measure} {verb} from about {before:.1f} to {after:.1f} {where}."
        elsewhere = "elsewhere" if anchors else "anywhere"
        if not self.ruled_out:
            likeliest = "" if self.likeliest is None else f"; {unit} {self.likeliest} is the likeliest"
            yield f"There are too few rollouts to say whether it jumps by {LARGE} {elsewhere}{likeliest}."
        elif len(self.searched) > len(anchors):
            undone = f", unless it is undone within {self.widest_gap} {unit}s" * (self.widest_gap > 1)
            yield f"A jump of {LARGE} is unlikely {elsewhere}{undone}."
        if 0 < len(self.searched) < self.num_sentences:
            yield f"Only {unit}s {self.searched[0]} to {self.searched[-1]} were searched."


def counts_of(evidence: Evidence) -> Tally:
    hits, n = evidence.tally(evidence.rollouts)
    return Tally(hits, n, np.full(evidence.num_sentences, np.nan), evidence.squares(evidence.rollouts))


def searched_rates(evidence: Evidence) -> Floats:
    """[cuts]: the rate as the search estimates it, from all its rollouts."""
    return posterior(counts_of(evidence)).rates()[0]


def _shown(measured: Measured) -> str:
    value, low, high, n = measured.effect
    return "not measurable" if np.isnan(value) else f"{written(value, low, high)} on {n} fresh rollouts"


def _changes(rates: Floats, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The cuts around each rise or fall between two cuts, from left to right."""
    low = high = start
    turns: list[int] = []
    rising: bool | None = None
    for cut in range(start, end + 1):
        low, high = (cut if rates[cut] < rates[low] else low), (cut if rates[cut] > rates[high] else high)
        if rising is not True and rates[cut] - rates[low] >= _CHANGE:
            turns, rising, high = [*turns, low], True, cut
        elif rising is not False and rates[high] - rates[cut] >= _CHANGE:
            turns, rising, low = [*turns, high], False, cut
    for first, last in pairwise([*turns, high if rising else low]):
        done = (rates[first : last + 1] - rates[first]) / (rates[last] - rates[first])
        stop = int(np.argmax(done >= 1 - _TRIMMED))
        yield first + int(np.flatnonzero(done[:stop] <= _TRIMMED)[-1]), first + stop
