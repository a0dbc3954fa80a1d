"""Reading an answer as one exact number with a unit: `\\$1,000`, `1 1/2 cups`, `2e-7`, `five`."""

import re
import unicodedata
from fractions import Fraction
from string import ascii_lowercase
from typing import NamedTuple

from .number_words import CARDINALS, ONES, ORDINALS

FUNCTIONS = "sin|cos|tan|cot|sec|csc|arcsin|arccos|arctan|sinh|cosh|tanh|log|ln|exp|sqrt|pi"

_SPELLINGS = (
    "dollar $ usd buck 美元, euro € eur, pound £ lb lbs gbp, yen ¥ 円, yuan 元, rupee ₹, won ₩ 원, cent ¢, "
    "percent % pct percentage, degree ° deg 度, radian rad, celsius, fahrenheit, "
    "millimeter mm millimetre 毫米 мм, centimeter cm centimetre 厘米 см, meter m metre 米 м, "
    "kilometer km kilometre 千米 公里 км, inch inches, foot ft feet, yard yd, mile mi, mph, kph, "
    "milligram mg, gram g 克, kilogram kg 千克 公斤 кг, ounce oz, ton tonne, milliliter ml millilitre, "
    "liter l litre 升 л, gallon gal, cup, second s sec 秒, minute min 分钟, hour h hr 小时, day 天, week, "
    "month, year yr, am, pm, square sq ^2, cubic cu ^3"
)
MEASURES = {word: entry.split()[0] for entry in _SPELLINGS.split(",") for word in entry.split()}

_SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_SCALES |= {"lakh": 10**5, "crore": 10**7}
SCALES = "|".join(_SCALES)
PARTS = "dozens?|halves|thirds|fourths|fifths|sixths|sevenths|eighths|ninths|tenths|hundredths"

# Beside one of these words a number is no longer the answer: "at least 5", "5 squared", "3 fourths".
QUALIFIER = re.compile(
    rf"\b(?:{FUNCTIONS}|{SCALES}|{PARTS}|{'|'.join(ONES[1:])}|zero|not|no|never|cannot|non|"
    r"n?or|and|than|least|most|over|under|above|below|between|except|before|after|up|plus|minus|negative|"
    r"divided|multiples?|factors?|divisors?|twice|double|triple|squared|cubed|roots?|powers?|factorial|"
    r"mod|modulo|half|third|bce?|"
    r"alpha|beta|gamma|theta|lambda|omega|infinity)\b|n['’]t\b|\b(?:times|to)\b(?= *(?:[b-z]\b|the\b))",
    re.IGNORECASE,
)

_CURRENCIES = "$£¥฿৳\u20a0-\u20c0"
# From Cyrillic on, without Greek and mathematical letters: here even one letter is a word, and no variable.
_WORD_SCRIPTS = "\u0400-\u1cff\u3040-\ud7af"
_FOREIGN_WORDS = {
    r"[万萬]|(?<=[\d천백])만": "hundred hundred",
    r"[亿億]|(?<=[\d천백])억": "hundred million",
    r"千(?![克米瓦卡焦帕])|(?<=\d)천|тыс\w*": "thousand",
    r"ह(?:ज|\u095b)\u093c?ार|হাজার|พัน|[أآ]لا?ف": "thousand",
    r"百(?!分)|(?<=\d)백": "hundred",
    r"миллион\w*|млн|ล้าน|مليون": "million",
    r"миллиард\w*|млрд": "billion",
    r"लाख|লাখ|লক্ষ": "lakh",
    r"करोड\u093c?|কোটি": "crore",
    r"以[上下内]|未満|이[상하]|[不非或多余半十的]|[平立]方$": "not",
    r"\b(?:не|или|более|менее|больше|меньше)\b|नहीं": "not",
}

_DECIMAL = r"(?:\d+\.?\d*|\.\d+)"
_QUANTITY = re.compile(
    rf"""(?P<before>(?:[^\W\d_][^\W\d_'’]*(?:['’]s)?:?\ )*)
    (?P<sign>[-+]?)\ ?(?P<currency>[{_CURRENCIES}]?)\ ?(?P<inner_sign>-?)
    (?: (?:(?P<whole>\d+)\ ?)?\\frac\{{(?P<top>-?{_DECIMAL})\}}\{{(?P<bottom>-?{_DECIMAL})\}}
      | (?:(?P<whole2>\d+)\ )?(?P<top2>{_DECIMAL})\ ?/\ ?(?P<bottom2>-?{_DECIMAL})
      | (?P<digits>{_DECIMAL})_\{{?(?P<base>\d+)\}}?
      | (?P<decimal>{_DECIMAL})
        (?: [eE](?P<power>[-+]?\d{{1,3}})
          | \ ?(?:\\times|\\cdot|[x*])\ ?10\^(?:\{{(?P<power2>[-+]?\d{{1,3}})\}}|(?P<power3>-?\d{{1,3}}))
          | (?:st|nd|rd|th)\b )? )
    (?P<after>(?:[^\W\d]|[ {_CURRENCIES}¢%°/.'’-]|\^\{{?[23]\}}?
      |\((?:[^\W\d][^\d()]+|[{_WORD_SCRIPTS}](?<!\d))\))*)""",
    re.VERBOSE,
)
_GROUPED = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:(?:,\d{3})+|(?: \d{3})+)(?![\d/]|,\d)")
# A comma is a decimal mark only where it cannot separate a list or thousands.
_DECIMAL_COMMA = re.compile(r"^(-?0),(?=\d{3,}$)|^(-?\d+),(?=\d\d? ?[€$%]$)")
_UNIT_WORD = re.compile(rf"\^[23]|[{_CURRENCIES}¢%°]|[^\W\d_]+")
_FILLER = {"a", "an", "the", "per", "of", "in", "is", "are", "about", "approximately", "exactly", "unit"}


class Quantity(NamedTuple):
    value: Fraction
    unit: frozenset[str] = frozenset()  # every word that goes with the number
    places: int = 0  # digits written after the decimal point

    @property
    def base(self) -> int | None:
        """The 5 of 24_5, whose `value` is its digits as they stand."""
        return next((int(word[5:]) for word in self.unit if word.startswith("base ")), None)


def is_word(letters: str) -> bool:
    """Tells "apples" from a product of variables such as "xy" or "abc"."""
    if not letters.isascii():
        return len(letters) > 1 or bool(re.match(f"[{_WORD_SCRIPTS}]", letters))
    lower = letters.lower()
    return len(lower) > 2 and bool(re.search("[aeiou]|^[^x]{2,}y", lower)) and lower not in ascii_lowercase


def read_quantity(text: str) -> Quantity | None:
    """The number that `text`, already tidied, states. None if it says anything more than a unit."""
    text = re.sub(r"^(?:negative|minus) ", "-", text, flags=re.IGNORECASE)
    text = _DECIMAL_COMMA.sub(r"\1\2.", _with_digits(_from_other_scripts(text)))
    found = _QUANTITY.fullmatch(_GROUPED.sub(lambda number: re.sub("[, ]", "", number[0]), text))
    if not found or (found["sign"] and found["inner_sign"]):
        return None
    value = _magnitude(found)
    if value is None:
        return None
    after = found["after"]
    while scale := re.match(rf" ?({SCALES})\b", after, re.IGNORECASE):
        value, after = value * _SCALES[scale[1].lower()], after[scale.end() :]
    unit = _unit(found["before"], found["currency"], after)
    if unit is None:
        return None
    if found["base"]:
        unit |= {f"base {found['base']}"}
    plain = found["decimal"] and value == Fraction(found["decimal"])
    places = len(found["decimal"].partition(".")[2]) if plain else 0
    return Quantity(-value if "-" in found["sign"] + found["inner_sign"] else value, unit, places)


def _with_digits(text: str) -> str:
    found = re.fullmatch(r"(-?)([a-z]+(?:[- ][a-z]+)*)", text.lower())
    if not found:
        return text
    sign, words = found[1], found[2].replace("-", " ")
    if words in CARDINALS:
        return f"{sign}{CARDINALS[words]}"
    if (place := words.removeprefix("the ")) in ORDINALS:
        return f"{sign}{ORDINALS[place]}"
    place, _, noun = place.rpartition(" ")
    if place in ORDINALS and not noun.endswith(("est", "last")):  # "ninth floor", but not "second largest"
        return f"{sign}{ORDINALS[place]} {noun}"
    # "five hours" is a quantity, "One Direction" is not.
    number = words.rpartition(" ")[0]
    counts = noun in _SCALES or _singular(noun) in MEASURES
    return f"{sign}{CARDINALS[number]} {noun}" if number in CARDINALS and counts else text


def _from_other_scripts(text: str) -> str:
    """Spaces a unit from its number, and puts English for the words that change the number."""
    if text.isascii():
        return text
    text = re.sub(r"^(?:第|제|大?[约約]|一?共) ?(?=\d)|(?<=\d)(?:\.?[ºª]|ème|-?[йя]$)", "", text)
    for pattern, english in _FOREIGN_WORDS.items():
        text = re.sub(pattern, f" {english} ", text)
    # The vowel signs of Indic scripts and Thai are no letters to a regular expression.
    text = "".join(char for char in text if not unicodedata.category(char).startswith("M"))
    return " ".join(re.sub(rf"(?<=\d)(?!\d)(?=[{_WORD_SCRIPTS}])", " ", text).split())


def _magnitude(found: re.Match[str]) -> Fraction | None:
    if found["digits"]:
        return Fraction(found["digits"])
    if found["decimal"]:
        power = int(found["power"] or found["power2"] or found["power3"] or 0)
        return Fraction(found["decimal"]) * Fraction(10) ** power
    whole = found["whole"] or found["whole2"]
    top, bottom = Fraction(found["top"] or found["top2"]), Fraction(found["bottom"] or found["bottom2"])
    if not bottom or (whole and not 0 < top < bottom):
        return None
    return Fraction(whole or 0) + top / bottom


def _singular(word: str) -> str:
    return word if word in MEASURES or len(word) < 3 else word.removesuffix("s")


def _unit(before: str, currency: str, after: str) -> frozenset[str] | None:
    if QUALIFIER.search(f"{before} {after}") or (before and not any(map(is_word, before.split()))):
        return None
    after = re.sub(r"\b([ap])\.m\b", r"\1m", re.sub("[{}]", "", after), flags=re.IGNORECASE)
    if words := _UNIT_WORD.findall(after):
        first = words[0]
        known = _singular(first.lower()) in MEASURES and first not in ("^2", "^3", "M")
        known |= unicodedata.category(first[0]) == "Sc"
        if first.isalpha() and after.startswith(first):  # "5km" has a unit; "5m" and "2ab" are products
            fits = known and (len(first) > 1 or after == "m/s")
        else:
            fits = known or is_word(first) or first in ("in", "a", "N", "J", "W", "V", "K", "Hz")
        if not fits or after.strip() == "a" or after.lstrip().startswith(("-", ".")):
            return None
    elif after.strip():
        return None
    singular = (_singular(word.lower()) for word in _UNIT_WORD.findall(f"{before} {currency} {after}"))
    return frozenset(MEASURES.get(word, word) for word in singular) - _FILLER


def same_quantity(a: Quantity, b: Quantity) -> bool | None:
    """None when it depends on what the units mean: 5 cats and 5 dogs, 1 hour and 60 minutes."""
    nested = a.unit <= b.unit or b.unit <= a.unit
    if _same_value(a, b):
        return True if nested else None
    for percent, bare in ((a, b), (b, a)):
        if "percent" in percent.unit and not bare.unit and percent.value == 100 * bare.value:
            return True
    if not nested and all(not quantity.unit.isdisjoint(MEASURES) for quantity in (a, b)):
        return None
    return False


def _same_value(a: Quantity, b: Quantity) -> bool:
    if a.value == b.value:
        return True
    if max(a.places, b.places) < 6:
        return False
    longer, other = (a, b) if a.places > b.places else (b, a)
    gap = abs(a.value - b.value)
    if longer.places >= 12 > other.places and gap * 10**14 < min(abs(other.value), Fraction(10**5)):
        return True  # floating-point noise: 0.6199999999999999
    # Six significant digits stand for the fraction that they round or cut: 0.333333 for 1/3.
    last_digit = Fraction(1, 10**longer.places)
    repeats = pow(10, 2000, other.value.denominator) != 0
    return repeats and abs(longer.value) >= last_digit * 10**5 and gap < last_digit
