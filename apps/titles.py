"""A question as one short line of plain text, for menus, which cannot show typeset mathematics."""

import re
from contextlib import suppress
from xml.etree.ElementTree import Element, ParseError, fromstring

from ..core.errors import printable
from .views.markup import typeset

_LONGEST = 60
_READ = 600  # characters, which leaves room for the markup of what is shown
_SHAPES = {
    **{"mfrac": "{}/{}", "msub": "{}_{}", "munder": "{}_{}", "msup": "{}^{}", "mroot": "{1}√{0}"},
    **{"msubsup": "{}_{}^{}", "munderover": "{}_{}^{}"},
}


def title_of(question: str) -> str:
    # XML has no place for what the last pattern finds.
    line = re.sub(r"[\ud800-\udfff\ufffe\uffff]", "", printable(" ".join(question[:_READ].split())))
    with suppress(ParseError, RecursionError):  # one odd question must not take the list of studies down
        line = _plain(fromstring(f"<p>{typeset(line)}</p>")).replace("^∘", "°")
    title = " ".join(line.split())
    return title if len(title) <= _LONGEST else f"{title[: _LONGEST - 1]}…"


def _plain(element: Element) -> str:
    parts = [_plain(child) for child in element]
    if (shape := _SHAPES.get(element.tag)) and len(parts) == shape.count("{"):
        text = shape.format(*map(_grouped, parts))
    elif element.tag == "msqrt":
        text = f"√{_grouped(''.join(parts))}"
    else:
        text = (element.text or "") + "".join(parts) + " " * (element.tag in ("mspace", "mtd"))
    return text + (element.tail or "")


def _grouped(text: str) -> str:
    return text if len(text) < 2 or re.fullmatch(r"[\w.]+|.*\)", text) else f"({text})"
