"""Text as HTML. What a model or a user wrote comes out as written or as mathematics, never as markup."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from html import escape, unescape
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element

_MATH = re.compile(
    r"\$\$(.{1,2000}?)\$\$|\\\[(.{1,2000}?)\\\]|\\\((.{1,2000}?)\\\)"
    # Between two prices ("$5, then $6") the second sign follows a space or precedes a digit.
    r"|(?<![\\$\w])\$(?=\S)([^$\n]{1,300})(?<=[^\s\\])\$(?!\w)",
    re.DOTALL,
)
# No links, colours or sizes, and nothing that hides its content.
_TAGS = {"math", "mrow", "mi", "mn", "mo", "mtext", "mspace", "mfrac", "msqrt", "mroot", "menclose", "mstyle"}
_TAGS |= {"msub", "msup", "msubsup", "munder", "mover", "munderover", "mtable", "mtr", "mtd"}
_ATTRIBUTES = {"stretchy", "fence", "form", "accent", "mathvariant", "columnalign", "linethickness"}


class Html(str):
    """Markup of our own, which `tag` and `table` pass through. They escape every other string."""


def plain(text: str) -> Html:
    return Html(escape(text).replace("\n", "<br>"))


@lru_cache(maxsize=20_000)
def typeset(text: str) -> Html:
    parts, at = [], 0
    for found in _MATH.finditer(text):
        parts += [plain(text[at : found.start()]), _mathml(found[found.lastindex or 0]) or plain(found[0])]
        at = found.end()
    return Html("".join([*parts, plain(text[at:])]))


def tag(name: str, *children: object, **attributes: object) -> Html:
    """`class_` stands for class."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    inside = "".join(
        child if isinstance(child, Html) else plain(str(child)) for child in children if child is not None
    )
    return Html(f"<{name}{written}>{inside}</{name}>")


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> Html:
    head = tag("thead", tag("tr", *(tag("th", cell) for cell in header)))
    return tag(
        "table",
        head,
        tag("tbody", *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows)),
        class_="al-table",
    )


def facts(values: Mapping[str, object], class_: str = "al-facts") -> Html:
    """Names with their values in a row, without those that are None."""
    known = (tag("span", f"{name} ", tag("b", value)) for name, value in values.items() if value is not None)
    return tag("div", *known, class_=class_)


def _mathml(latex: str) -> Html | None:
    try:
        # In LaTeX a bare % would hide the rest of the line.
        return _written(convert_to_element(re.sub(r"(?<!\\)%", r"\\%", latex)))
    except Exception:  # models write broken LaTeX, and the converter has an exception for each kind
        return None


def _written(element: Element) -> Html:
    if element.tag not in _TAGS:
        raise ValueError(element.tag)
    attributes = {key: value for key, value in element.attrib.items() if key in _ATTRIBUTES}
    text = re.sub(r"&#x[0-9A-Fa-f]+;", lambda entity: unescape(entity[0]), element.text or "")
    children = [Html(escape(text)), *map(_written, element)]
    if element.tag == "menclose":  # Chromium does not draw it
        return tag("mrow", *children, class_="al-boxed")
    return tag(
        element.tag, *children, **attributes, **({"width": "0.2em"} if element.tag == "mspace" else {})
    )
