"""What a memo store holds, by model and kind, and clearing part of it."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

import pandas as pd

from .errors import AnchorlabError
from .memo import NAME, Memo, memo_key

_SHORT = 8  # characters of a fingerprint


class _Entry(NamedTuple):
    model: str
    fingerprint: str  # empty for a rater, and for what no model made
    kind: str
    key: str
    size: int


def inventory(memo: Memo, models: Collection[str] = (), kinds: Collection[str] = ()) -> pd.DataFrame:
    """One row per model and kind, the largest first. Two sets of weights under one name stay apart."""
    totals: defaultdict[tuple[str, ...], list[int]] = defaultdict(lambda: [0, 0])
    for entry in _chosen(memo, models, kinds):
        total = totals[entry.model, entry.fingerprint[:_SHORT], entry.kind]
        total[0], total[1] = total[0] + 1, total[1] + entry.size
    rows = [(*group, *total) for group, total in sorted(totals.items(), key=lambda item: -item[1][1])]
    return pd.DataFrame(rows, columns=["model", "fingerprint", "kind", "entries", "bytes"])


def clear(memo: Memo, models: Collection[str], kinds: Collection[str]) -> None:
    memo.delete([entry.key for entry in _chosen(memo, models, kinds)])


def _chosen(memo: Memo, models: Collection[str], kinds: Collection[str]) -> Iterator[_Entry]:
    """A model is given by name, or by its fingerprint. What matches nothing may be a typing error."""
    unmatched = {("model", model) for model in models} | {("kind", kind) for kind in kinds}
    for entry in _entries(memo):
        named = {entry.model, entry.fingerprint, entry.fingerprint[:_SHORT]}.intersection(models)
        unmatched -= {("kind", entry.kind), *(("model", name) for name in named)}
        if (named or not models) and (entry.kind in kinds or not kinds):
            yield entry
    if unmatched:
        raise AnchorlabError("the cache holds nothing of the {} {!r}".format(*min(unmatched)))


def _entries(memo: Memo) -> Iterator[_Entry]:
    owners: dict[str, tuple[str, str]] = {}
    for key, size in memo.sizes():
        kind, _, rest = key.partition("|")
        if kind == NAME:
            continue
        model = rest.rpartition("|")[0]
        if kind.startswith("unlearned-"):  # these count towards the model that they were made from
            model = model.partition("+")[0]
        if model not in owners:
            is_fingerprint = len(model) == 32 and model.isalnum()
            name = memo.get(memo_key(NAME, model)) or "(unnamed)"
            owners[model] = (str(name), model) if is_fingerprint else (model or "(none)", "")
        yield _Entry(*owners[model], kind, key, size)
