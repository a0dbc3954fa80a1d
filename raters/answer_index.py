"""Which earlier groups an answer could be the same as, so that it need not meet them all."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from heapq import merge
from itertools import groupby, takewhile
from math import floor, isfinite
from typing import Literal, NamedTuple

from .cascade import Cascade, natural_log
from .math_check import CLOSE, Fingerprint, MathTimeout, sign_and_size
from .normal_form import Form

_FEW = 16  # so many groups are all met, which may spare starting math-verify

Bucket = tuple[int, int, int]


class _Profile(NamedTuple):
    # Formulas without a fingerprint take a proof. What is irregular follows no rule, and meets every group.
    state: Literal["fingerprinted", "provable", "unparsed", "irregular"]
    buckets: list[Bucket]


class AnswerIndex:
    """Leaves out only groups that `Cascade.compare` would neither join to the answer nor time out on.

    Answers must come by kind: letters, truths, numbers with the rounded ones last, formulas, and text.
    """

    def __init__(self, cascade: Cascade) -> None:
        self._cascade, self._forms = cascade, list[Form]()
        self._places: defaultdict[Hashable, list[int]] = defaultdict(list)
        self._unprofiled: list[int] = []  # until a formula comes, as only math-verify can profile some

    def add(self, form: Form, is_reference: bool = False) -> None:
        place = len(self._forms)
        self._forms.append(form)
        if is_reference or form.kind in ("letter", "truth"):
            self._places["irregular"].append(place)
            return
        keys = self._spellings(form)
        if form.quantity:
            keys += [form.quantity.value, ("size", *_bucket([sign_and_size(form.quantity.value)]))]
        for key in keys:
            self._places[key].append(place)
        self._unprofiled += [place] * (form.kind != "text")

    def candidates(self, form: Form, proves: Callable[[], bool]) -> Iterator[int]:
        """Their places, in order. Those that take a proof come only for as long as it `proves`."""
        everything = iter(range(len(self._forms)))
        if len(self._forms) <= _FEW or form.kind in ("letter", "truth"):
            return everything
        keys, slow = ["irregular", *self._spellings(form)], list[str]()
        if form.quantity:
            value = form.quantity.value
            keys += [value, value * 100, value / 100]  # either may be a percentage
            if form.quantity.places >= 6:
                keys += [("size", *each) for each in _around(_bucket([sign_and_size(value)]))]
        elif form.kind == "math":
            self._profile_groups()
            state, buckets = self._profile(form)
            if state == "irregular":
                return everything
            keys += [near for bucket in buckets for near in _around(bucket)]
            slow = {"fingerprinted": ["provable"], "provable": ["provable", "fingerprinted"]}.get(state, [])
        proofs = takewhile(lambda _: proves(), merge(*(self._places[state] for state in slow)))
        places = merge(proofs, *(self._places.get(key, ()) for key in keys))
        return (place for place, _ in groupby(places))

    def _spellings(self, form: Form) -> list[Hashable]:
        truth = self._cascade.yes_no(form.text) if form.kind == "text" else None
        return [(form.kind, form.key), *[("truth", truth)] * bool(truth)]

    def _profile_groups(self) -> None:
        for place in self._unprofiled:
            state, buckets = self._profile(self._forms[place])
            for key in [state, *buckets]:
                self._places[key].append(place)
        self._unprofiled.clear()

    def _profile(self, form: Form) -> _Profile:
        try:
            readings = [self._cascade.math.fingerprints(each) for each in (form, natural_log(form))]
        except MathTimeout:
            return _Profile("irregular", [])
        prints = [each for reading in readings for each in reading or ()]
        is_finite = all(isfinite(size) for each in prints for _, size in each)
        if not is_finite or len({(reading is None, not reading) for reading in readings}) > 1:
            return _Profile("irregular", [])
        if prints:
            return _Profile("fingerprinted", list(set(map(_bucket, prints))))
        return _Profile("unparsed" if readings[0] is None else "provable", [])


def _bucket(values: Fingerprint) -> Bucket:
    """Fingerprints that agree do so in their least and greatest values, and so lie in adjacent buckets."""
    (low_sign, low), (high_sign, high) = min(values, default=(0, 0)), max(values, default=(0, 0))
    return low_sign, high_sign, floor((low + 0.618 * high) / (2 * CLOSE))


def _around(bucket: Bucket) -> list[Bucket]:
    return [(bucket[0], bucket[1], bucket[2] + step) for step in (-1, 0, 1)]
