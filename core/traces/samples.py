"""Which samples of a log `--sample` picks, and what their studies are called.

A comma joins any filters, and each must match something. In comparisons, C, P and I count as 1, 0.5 and 0.
"""

import hashlib
import operator
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from ..errors import AnchorlabError

_COMPARISON = re.compile(r"([^<>=!]+)(<=|>=|!=|==?|<|>)(.+)")
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_NUMBERS = {"c": 1.0, "p": 0.5, "i": 0.0, "n": 0.0, "true": 1.0, "false": 0.0}  # as inspect_ai counts them


class Entry(NamedTuple):
    """What a log says of a sample, without its messages."""

    id: int | str
    epoch: int
    label: str  # what picks it: its id, with the epoch if the log has several
    scores: dict[str, Any]
    error: str | None
    messages: int | None
    input: str


def flat_scores(scores: Mapping[str, Any]) -> dict[str, Any]:
    """A scorer that gives several values has each as SCORER.KEY."""
    flat: dict[str, Any] = {}
    for name, value in scores.items():
        flat |= (
            {f"{name}.{key}": each for key, each in value.items()}
            if isinstance(value, dict)
            else {name: value}
        )
    return flat


def pick(entries: Sequence[Entry], sample: str | None) -> list[Entry]:
    if sample is None:
        if len(entries) > 1:
            raise AnchorlabError(f"the log holds {len(entries):,} samples; {_choices(entries)}")
        return list(entries)
    # An id may itself look like a filter.
    if named := _named(entries, sample):
        if len(named) > 1:
            raise AnchorlabError(
                f"sample {sample} ran in {len(named)} epochs: choose one, as in --sample {named[0].label}, "
                f"or all of them with '{sample}@*'"
            )
        return named
    chosen = set()
    for term in map(str.strip, sample.split(",")):
        if not (found := _named(entries, term) or _matching(entries, term)):
            raise AnchorlabError(f"no sample of the log matches {term[:60]!r}; {_choices(entries)}")
        chosen |= {(entry.id, entry.epoch) for entry in found}
    return [entry for entry in entries if (entry.id, entry.epoch) in chosen]


def picks_many(sample: str | None) -> bool:
    """Whether it is a filter, whose studies share a folder however few it finds."""
    return sample == "all" or bool(re.search(r"[*?,=<>]", sample or ""))


def is_by_score(entries: Sequence[Entry], sample: str | None) -> bool:
    terms = map(str.strip, (sample or "").split(","))
    return any(_COMPARISON.fullmatch(term) and not _named(entries, term) for term in terms)


def folder_names(entries: Sequence[Entry]) -> dict[tuple[int | str, int], str]:
    """They depend on the log alone, so that another filter finds the same studies."""
    alike = Counter(str(each).casefold() for each in {entry.id for entry in entries})
    has_epochs = any(entry.epoch > 1 for entry in entries)
    names = {}
    for entry in entries:
        name = safe_name(str(entry.id))
        if name != str(entry.id) or alike[name.casefold()] > 1:
            name += "-" + hashlib.sha256(ascii(entry.id).encode()).hexdigest()[:8]
        names[entry.id, entry.epoch] = name + f"-epoch{entry.epoch}" * has_epochs
    return names


def safe_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", text)[:60].strip(".-") or "sample"


def some(names: Iterable[object], most: int = 8) -> str:
    shown = list(dict.fromkeys(" ".join(str(name).split())[:60] for name in names))
    return ", ".join(shown[:most]) + f" and {len(shown) - most:,} more" * (len(shown) > most)


def _choices(entries: Sequence[Entry]) -> str:
    scores = some(f"{name}={value}" for entry in entries for name, value in flat_scores(entry.scores).items())
    by_score = f", a score ({scores})" if scores else ""
    return f"give --sample with an id ({some(entry.label for entry in entries)}){by_score} or all"


def _named(entries: Sequence[Entry], term: str) -> list[Entry]:
    return [entry for entry in entries if term in (str(entry.id), f"{entry.id}@{entry.epoch}")]


def _matching(entries: Sequence[Entry], term: str) -> list[Entry]:
    if term == "all":
        return list(entries)
    if comparison := _COMPARISON.fullmatch(term):
        name, sign, wanted = map(str.strip, comparison.groups())
        name = _scorer(entries, name)
        return [entry for entry in entries if _compares(flat_scores(entry.scores).get(name), sign, wanted)]
    return [
        entry for entry in entries if fnmatchcase(f"{entry.id}" + f"@{entry.epoch}" * ("@" in term), term)
    ]


def _scorer(entries: Sequence[Entry], name: str) -> str:
    names = list(dict.fromkeys(each for entry in entries for each in flat_scores(entry.scores)))
    if name in names:
        return name
    if name == "score" and len(names) == 1:
        return names[0]
    remedy = f"name one of {some(names)}" if names else "it was not scored"
    raise AnchorlabError(f"the log has no single score called {name[:40]!r}; {remedy}")


def _compares(value: object, sign: str, wanted: str) -> bool:
    number, bound = _number(value), _number(wanted)
    if sign in _ORDERS:
        if bound is None:
            raise AnchorlabError(f"a score can be {sign} a number, but not {sign} {wanted[:40]!r}")
        return number is not None and _ORDERS[sign](number, bound)
    if value is None or value != value:  # inspect_ai gives an unscored sample NaN
        return False
    # I and N are both worth 0, but are not the same grade.
    as_words = isinstance(value, str) and value.isalpha() and wanted.isalpha()
    equal = str(value).casefold() == wanted.casefold() or (
        not as_words and number is not None and number == bound
    )
    return equal != (sign == "!=")


def _number(value: object) -> float | None:
    try:
        return _NUMBERS[text] if (text := str(value).casefold()) in _NUMBERS else float(text)
    except ValueError:
        return None
