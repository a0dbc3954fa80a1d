"""Sentence categories from regular expressions: instant, transparent and English only."""

import re
from collections.abc import Sequence

_INTENT = r"(?:let me|let['’]?s|let us|i['’]ll|i will|(?:i|we) (?:should|need to|have to|can|could|must))"

# The first cue that matches decides, so the more telling ones come first.
CUES: tuple[tuple[str, re.Pattern[str]], ...] = tuple(
    (category, re.compile(pattern, re.IGNORECASE))
    for category, pattern in (
        (
            "final_answer_emission",
            r"\\boxed|final answer|^answer:|\b(?:the|my) (?:correct )?(?:answer|option|choice)(?: is|:)",
        ),
        (
            "self_checking",
            r"\b(?:(?:re|double.|cross.)?check(?:s|ing)?|verif(?:y|ying|ies)|confirm\w*|validate"
            r"|make sure|to be (?:safe|sure|certain|thorough))\b",
        ),
        (
            "uncertainty_management",
            r"^(?:but |no, |oh,? )?(?:wait|hold on|oops|uh.oh|actually)\b|^hmm+,? (?!let)"
            r"|\b(?:not (?:sure|certain)|confus\w+|mistake|discrepancy|wrong|ambiguous|(?:am|did) i)\b",
        ),
        (
            "self_checking",
            r"^(?:yes|yep|good|great)\b|\b(?:matches|agrees?|consistent|makes sense|as (?:before|expected)"
            r"|same (?:result|answer|as before)|(?:seems|looks|that['’]s|is) (?:right|correct|fine))\b",
        ),
        (
            "fact_retrieval",
            r"\b(?:recall|remember|(?:i|we) know|formula (?:is|for)|theorem|by definition|is defined"
            r"|is given by|in general|(?:problem|question) (?:says|states))\b",
        ),
        ("plan_generation", rf"\b{_INTENT}\b|^(?:alternatively|another (?:way|approach)|the plan|maybe)\b"),
        (
            "result_consolidation",
            r"^(?:to (?:sum up|recap|summari[sz]e)|in (?:summary|short|total)|all in all|overall|altogether"
            r"|putting (?:it|this|that) (?:all )?together)\b|^(?:therefore|thus|hence)\b[^=]*$",
        ),
        (
            "active_computation",
            r"[=≈≡]|\d\s?[-+*/×÷^]\s?[\d(]|\\(?:frac|times|cdot|sqrt)"
            r"|\b(?:plus|minus|times|equals|gives|becomes|(?:add|subtract|multiply|divid|simplify|substitut"
            r"|plugg|expand|solv|comput|calculat)ing)\b",
        ),
        ("uncertainty_management", r"\?$"),
    )
)
_TASK = re.compile(
    r"\b(?:problem|question|task|puzzle|asks?|asked|given|told|(?:need|have|want) to)\b", re.IGNORECASE
)
_OPENING = 3  # sentences in which talk of the task is setup


def label_by_rules(sentences: Sequence[str]) -> list[str]:
    return [_category(sentence.strip(), index) for index, sentence in enumerate(sentences)]


def _category(sentence: str, index: int) -> str:
    cued = next((category for category, cue in CUES if cue.search(sentence)), None)
    if index < _OPENING and cued != "final_answer_emission" and _TASK.search(sentence):
        return "problem_setup"
    return cued or ("active_computation" if re.search(r"\d", sentence) else "fact_retrieval")
