"""Full stops that end no sentence: those of list numbers, abbreviations and initials.

Unicode leaves these to each language, so the words here are English. Most are also ordinary words or
units, and their neighbours decide.
"""

import re

import regex

LIST_NUMBER = re.compile(r"[\s>#*_-]*(?:step\s+)?\(?(?:\d{1,3}(?:\.\d+)*|[a-z]|[ivx]{1,4})\)?", re.IGNORECASE)
_SECOND_ITEM = re.compile(r"(?:[.!?;,)$\d] +|\n *)2\.\s")
_LAST_WORD = re.compile(r"(?:[^\W\d_]+\.)*[^\W\d_]+$")

_NEVER_LAST = re.compile(r"Ms|Prof|(?i:mrs?|vs|cf|viz|e\.g|i\.e|w\.r\.t|s\.t)")
_BEFORE_NAME = re.compile(r"Dr|St|Mt|dr|prof|[Aa]pprox|[Rr]esp")
_BEFORE_NUMBER = re.compile(r"ca|(?i:nos|figs?|eqs?|eqn|sec|ch|thm|vol|pp)")
_MONTH = re.compile(r"jan|feb|aug|sept|oct|nov|dec", re.IGNORECASE)
_UNIT = re.compile(r"oz|lbs?|ft|in|min|sec|ms|hrs?|sq|st|mt", re.IGNORECASE)
_SELDOM_LAST = re.compile(r"etc|al|inc|ltd|jr|sr|(?:[a-z]+\.)+[a-z]", re.IGNORECASE)

_CAPITAL = regex.compile(r"[\p{Quotation_Mark}(*_¿¡]*+[\p{SB=Upper}\p{SB=OLetter}]")
_QUANTITY = re.compile(rf"[\d./]+ ?(?:{_UNIT.pattern})\b")
_OPERAND = re.compile(r"(?:[\d+*/=^]|\ban?) ?$")
_CITING = re.compile(r"(?:\b(?:see|on|at|cf\.)|[(,]) ?$", re.IGNORECASE)
_REPLYING = re.compile(
    r"(?:^|[^\w\s(]|\b(?:is|was|be|says?|said|answer(?:s|ed)?|so|or|but|still|also|again|\w+ly))\s*$", re.I
)

_FIRST_NAME = regex.compile(r"\b(\p{Lu}\p{Ll}++|\p{L}\.|\p{Lu}\p{Ll}{1,3}\.) $")
_SURNAME = regex.compile(r"(?:\p{Lu}['’])?\p{Lu}\p{Ll}\p{L}*+")
_INITIAL = regex.compile(r"\p{Lu}\.(?!\w)")
_SMALL_WORD = regex.compile(r"\p{Ll}{3,}+(?![(\w])")
_LABELLED = re.compile(
    r"Option|Choice|Answer|Statement|Case|Part|Step|Plan|Point|Figure|Table|Type|Group|Team|Player|Vitamin"
)
_BARE_LABEL = regex.compile(r"\b(\p{Lu}\p{Ll}++) \p{Lu}\b(?!\.)")
# Words that open sentences and are nobody's name.
_OPENER = re.compile(
    r"(?:The|An?|This|That|These|Those|There|Here|Each|Every|Both|All|Any|Some|No|Not|None|One|Two|Only"
    r"|I|It|Its|We|You|He|She|They|My|Our|His|Her|Their|What|Which|Who|Why|How|Where|When|While"
    r"|And|But|Or|So|If|As|Since|Because|Although|After|Before|Once|Then|Now|Next|First|Second|Thus|Hence"
    r"|Therefore|However|Otherwise|Meanwhile|Instead|Also|Again|Maybe|Perhaps|In|On|At|By|For|From|To|With"
    r"|Is|Are|Was|Does|Did|Can|Could|Should|Would|Let|Suppose|Note|Wait|Hmm+|Okay|Yes|Well"
    r"|\w+(?:al|ar|nt|te|ve|ous)ly)\b"
)
# An object follows a verb ("Light the rope", "Adding 3"), and seldom a surname.
_VERB = re.compile(r"\w+ (?:(?:the|an?|this|that|these|it|its|them|both|each|all|[A-Z])\b(?!\.)|[\d$\\=])")
_ASKING = re.compile(r"\b(?:is|was) \w+ $", re.IGNORECASE)  # "Was Ida B. Wells a writer?"


def is_abbreviation(before: str, after: str) -> bool:
    """Of a full stop, given its sentence's line up to it, and the text after the space that follows it."""
    if LIST_NUMBER.fullmatch(before):
        return True
    if before.endswith(": 1"):
        return bool(_SECOND_ITEM.search(after))
    tail = before[-40:]
    if not (last := _LAST_WORD.search(tail, tail.rfind(" ") + 1)):
        return False
    word, lead, following = last[0], tail[: last.start()], after[:1]
    is_capital = bool(_CAPITAL.match(after))
    if _NEVER_LAST.fullmatch(word):
        return True
    if _BEFORE_NAME.fullmatch(word):
        return not _OPENER.match(after)
    if (following.isdigit() or following == "(") and _takes_number(lead, word):
        return True
    if _UNIT.fullmatch(word):
        is_subject = following.isdigit() and not _QUANTITY.match(after)
        return not (is_capital or following in ("$", "\\") or is_subject)
    if _SELDOM_LAST.fullmatch(word):
        return not (is_capital or (following.isdigit() and word == "etc"))
    return len(word) == 1 and not lead[-1:].isalnum() and _is_initial(before[:-1], word, after)


def _takes_number(lead: str, word: str) -> bool:
    """True of "item no. 5" and "see p. 5", but not of "it is no.", "30 sec." or "the prime p."."""
    if word.lower() == "no":
        is_rank = word == "No" and lead.endswith((" is ", " was ")) and "answer" not in lead.lower()
        return is_rank or not _REPLYING.search(lead)
    if word == "p":
        return bool(_CITING.search(lead))
    return bool(_MONTH.fullmatch(word) or (_BEFORE_NUMBER.fullmatch(word) and not _OPERAND.search(lead)))


def _is_initial(lead: str, letter: str, after: str) -> bool:
    """True of the letter in "Mary T. Okafor", but not of the label in "Jar B. Now"."""
    if not letter.isupper():
        return False
    if _INITIAL.match(after) or _SMALL_WORD.match(after):  # "J. K.", "E. coli"
        return True
    first, surname = _FIRST_NAME.search(lead[-30:]), _SURNAME.match(after)
    if not (first and surname) or _OPENER.match(after):
        return False
    if first[1].endswith("."):
        return True
    return not _is_label(lead, first[1], letter, after)


def _is_label(lead: str, noun: str, letter: str, after: str) -> bool:
    if _LABELLED.fullmatch(noun) or _OPENER.match(noun) or after.startswith(noun):
        return True
    if noun in _BARE_LABEL.findall(f"{lead}{letter}. {after}"):
        return True
    return letter in "ABCDXYZ" and bool(_VERB.match(after)) and not _ASKING.search(lead[-40:])
