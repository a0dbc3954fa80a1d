"""English numbers in words, cardinal and ordinal."""

import re

_ONES = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_IRREGULAR = {"one": "first", "two": "second", "three": "third", "five": "fifth", "eight": "eighth"}
_IRREGULAR |= {"nine": "ninth", "twelve": "twelfth"}


def _ordinal(cardinal: str) -> str:
    rest, space, last = cardinal.rpartition(" ")
    return rest + space + _IRREGULAR.get(last, re.sub("y$", "ie", last) + "th")


ONES = _ONES.split()
CARDINALS = {word: value for value, word in enumerate(ONES)}
for _tens, _word in enumerate(_TENS.split(), 2):
    CARDINALS[_word] = 10 * _tens
    CARDINALS |= {f"{_word} {one}": 10 * _tens + n for n, one in enumerate(ONES[1:10], 1)}
CARDINALS |= {
    f"{ONES[hundreds]} hundred {joint}{words}": 100 * hundreds + value
    for hundreds in range(1, 10)
    for joint in ("", "and ")
    for words, value in CARDINALS.items()
    if value
}
# "One hundredth" is left out, since it is a fraction too.
ORDINALS = {_ordinal(words): value for words, value in CARDINALS.items()}
ORDINALS |= {"hundredth": 100, "thousandth": 1000}
