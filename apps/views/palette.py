"""One set of colours for every view: Okabe and Ito's, safe for colour-blind readers, then Tol's."""

from collections.abc import Iterable
from itertools import cycle

import altair as alt

from ...core.labels import PAPER_CATEGORIES
from .markup import Html, tag

_COLOURS = ("#0072b2", "#d55e00", "#d9c81e", "#009e73", "#cc79a7", "#56b4e9", "#e69f00", "#8c7b6b")
_MORE = ("#aa4499", "#44aa99", "#999933", "#cc6677", "#6f63c9", "#117733")
HELPS, HARMS, NEUTRAL = "#2a7fc1", "#d9662b", "#8a929b"
BAND_COLOURS = ("#1b5a8c", HELPS, "#6aaad9", "#a5cbe8", "#dcebf6")  # of numbers, from high to low


def category_colours(names: Iterable[str]) -> dict[str, str]:
    """The paper's categories keep their colours in any company."""
    names = list(dict.fromkeys(names))
    fixed = dict(zip(PAPER_CATEGORIES, _COLOURS, strict=True)) | {"unknown": NEUTRAL}
    taken = {fixed[name] for name in names if name in fixed}
    spare = cycle(colour for colour in (*_MORE, *_COLOURS) if colour not in taken)
    return {name: fixed.get(name) or next(spare) for name in names}


def category_scale(names: Iterable[str]) -> alt.Scale:
    colours = category_colours(names)
    return alt.Scale(domain=list(colours), range=list(colours.values()))


def answer_colours(count: int) -> list[str]:
    return ["#e69f00", "#cc79a7", "#d55e00", "#d9c81e", "#009e73", "#6f63c9", "#8c564b", "#117733"][:count]


def chip(category: str, colour: str) -> Html:
    return tag("span", tag("i", style=f"background:{colour}"), category.replace("_", " "), class_="al-chip")
