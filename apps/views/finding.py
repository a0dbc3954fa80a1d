"""A study's finding as the card that the Trace page, the export and a notebook open with."""

from functools import lru_cache

from ...core.finding import Finding, finding_of
from ..opened import Opened
from .markup import Html, tag, typeset
from .settings import View


def finding(opened: Opened, view: View) -> Finding:
    return _finding(opened, view.outcome, view.rollouts, view.threshold)


@lru_cache(maxsize=16)
def _finding(opened: Opened, outcome: str | None, rollouts: int | None, threshold: float) -> Finding:
    evidence, verdicts = opened.evidence(outcome, rollouts), opened.anchors(outcome, rollouts)
    return finding_of(opened.study, evidence, threshold, verdicts)


def finding_card(found: Finding, study: str | None = "STUDY") -> Html:
    """`study` stands for its folder in the next step's command. None leaves the step to a button."""
    quote = found.sentence is not None and tag("blockquote", typeset(found.quote), data_goto=found.sentence)
    return tag(
        "div",
        tag("p", tag("span", found.verdict, class_="verdict"), " ", found.change, class_="al-headline"),
        quote or None,
        *(tag("p", typeset(line)) for line in found.details),
        tag("p", found.glossary, class_="al-glossary"),
        None if study is None else next_step(found, study),
        class_="al-finding",
    )


def next_step(found: Finding, study: str | None = None) -> Html:
    command = study and found.step.command(study)
    return tag(
        "p", tag("b", "Next: "), found.step.advice, " ", command and tag("code", command), class_="al-next"
    )
