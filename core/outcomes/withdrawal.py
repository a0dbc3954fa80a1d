"""Whether what follows a marked answer takes it back: a later answer in prose, or a box that failed."""

import re

# Each text that `withdraws` holds one of these, so a search for them can rule out the rest unread.
SIGNS = "(?i)answer|box|option|choice|####|答案"

_REACH = 300  # characters of a statement that are compared with the mark
_FAILED_MARK = re.compile(r"\\(?:boxed|fbox)\b|\bboxed\{|<answer>", re.IGNORECASE)
# "Put it in \boxed{}" speaks of the format, and tries no answer.
_MENTION = re.compile(r"\b(?:in|inside|within|into|using|use|with|requested)(?: an?| the)?[ $`\\(\"']*\Z")
_STATEMENT = re.compile(
    r"(?P<label>(?:\bfinal answer|^[ \t>#*_-]{0,9}(?:correct )?answer)[*_} ]{0,4}[:：=]"
    r"|\bfinal answer[*_ \r]{0,4}\n(?=\s*+\S)|答案\*{0,2}[是为為:：]|^####(?= *+-?\$?\d[^\n]*+\s*+\Z))"
    r"|(?<!\bif the )(?<!\bwhether the )\b(?:(?P<final>final answer)|answer|(?:correct|best|right) "
    r"(?:option|choice))(?: to (?:the|this|your) (?:question|problem))?\*{0,2}"
    r"(?: is| are| would be| should be| must be)\b:?",
    re.IGNORECASE | re.MULTILINE,
)
_LEAD = re.compile(r"(?:[\s:*_\"']|\b(?:therefore|thus|then|actually|really|indeed|now|option|choice)\b,?)*")
_VALUE = re.compile(
    r"(?:about |approximately |not )?(?:[-−]?\.?\d|[$\\(\[A-Z]|(?:yes|no|true|false)\b(?! \w))"
)
_REMARK = re.compile(
    r"(?:correct|right|consistent|reasonable|unique|valid|the same|as|in|above"
    r"|\w{2,}ed|given|shown|written)\b"
)
_CLAIM_END = re.compile(r"\n|[.!?。][*\s]|[,;] (?!or\b|and\b)[a-z]{2}| (?:because|since|as)\b")
_LABEL = re.compile(r"\(?[A-Z]\)")
_LAYOUT = re.compile(r"\\(?:text|math|box)[a-z]*|\\(?:left|right|displaystyle)\b|(?<=\d)\{?,\}?(?=\d{3})")
_TOKEN = re.compile(r"(?:[-−]\$?)?\d+(?:\.\d+)?|\\[a-z]+|[^\W\d_]+|[~¬√π^+/<>]")
_CHANGES = re.compile(
    r"[-−\d\\~¬√π^+/<>].*|[B-HJ-Zb-rt-z]|not|no|or"
    r"|times|twice|half|minus|negative|hundred|thousand|[bm]illion"
)


def withdraws(rest: str, answer: str) -> bool:
    """`rest` follows the mark that holds `answer`, and has no readable mark of its own."""
    for failed in _FAILED_MARK.finditer(rest):
        mentioned = _MENTION.search(rest[max(failed.start() - 30, 0) : failed.start()])
        held = rest[failed.end() : failed.end() + _REACH]
        is_attempt = not mentioned or re.match(r"\{[^}\s]+\s*\Z", held)
        if is_attempt and not _repeats(held, answer):
            return True
    for statement in _STATEMENT.finditer(rest):
        said = rest[statement.end() : statement.end() + _REACH]
        said = said[lead.end() :] if (lead := _LEAD.match(said)) else said
        states = statement["label"] or _VALUE.match(said) or (statement["final"] and not _REMARK.match(said))
        if states and not _repeats(said, answer):
            return True
    return False


def _repeats(said: str, answer: str) -> bool:
    """Whether it gives that answer again, with nothing beside it that makes another of it."""
    claim = _tokens(_CLAIM_END.split(said.lstrip("\\[$ \r\n") if said.startswith(("\\[", "$$")) else said)[0])
    marked = [token.casefold() for token in _tokens(answer)]
    if _LABEL.match(said):  # "(B) 12" repeats both B and 12
        label, *claim = claim
        if re.fullmatch("[a-z]", "".join(marked)):
            return marked == [label.lower()] and not any(re.fullmatch("[A-Z]|or", token) for token in claim)
    for start in range(len(claim)):
        if [token.casefold() for token in claim[start : start + len(marked)]] == marked:
            others = claim[:start] + claim[start + len(marked) :]
            is_article = marked == ["a"] and re.search(r"\b[Aa] [a-z]", said)
            return not is_article and not any(map(_CHANGES.fullmatch, others))
    return False


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(re.sub(r"\\[dt]frac", r"\\frac", _LAYOUT.sub("", text)))
