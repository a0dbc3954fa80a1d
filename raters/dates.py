"""Dates, which are the same however their parts are padded or spelled."""

import re

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_MONTH = (
    "(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|(?:nov|dec)(?:ember)?)\.?"
)
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<year>\d{4})"
_UNAMBIGUOUS = [
    re.compile(pattern, re.IGNORECASE | re.ASCII)
    for pattern in (
        rf"{_YEAR}([-/.])(?P<month>\d\d?)\2{_DAY}(?:[ T]00:00:00)?",
        rf"{_YEAR} ?年 ?(?P<month>\d\d?) ?月 ?{_DAY} ?日",
        rf"{_MONTH} {_DAY},? {_YEAR}",
        rf"{_DAY} (?:of )?{_MONTH},? {_YEAR}",
    )
]
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4})")


def month_comes_first(question: str) -> bool | None:
    """None unless the question names one order, as in MM/DD/YYYY."""
    orders = set(re.findall(r"\b(mm|month|dd|day)[-/.](?:dd|day|mm|month)[-/.]y", question.lower()))
    return orders.pop().startswith("m") if len(orders) == 1 else None


def date_key(text: str, month_first: bool | None = None) -> str | None:
    """As 2019-3-7, or as 3/7/2019 where the day cannot be told from the month."""
    if found := next(filter(None, (pattern.fullmatch(text) for pattern in _UNAMBIGUOUS)), None):
        month = found["month"].lower()
        number = int(month) if month.isdecimal() else _MONTHS.split().index(month[:3]) + 1
        return f"{int(found['year'])}-{number}-{int(found['day'])}"
    if not (found := _YEAR_LAST.fullmatch(text)):
        return None
    first, second, year = int(found[1]), int(found[3]), int(found[4])
    if max(first, second) > 12:
        month_first = first <= 12
    if month_first is None:
        return f"{first}/{second}/{year}"
    return f"{year}-{first}-{second}" if month_first else f"{year}-{second}-{first}"
