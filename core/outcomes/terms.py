"""What to call a study's outcome, wherever people read of it."""

import re
from dataclasses import dataclass

import pandas as pd

from ..study import Manifest, Study
from ..traces import MALFORMED, REPLY
from .evidence import NO_ANSWER, Evidence
from .ratings import is_graded, outcome_in_force, read_ratings


def outcome_name(manifest: Manifest, outcome: str | None) -> str | None:
    """`outcome` is the rated one that is in force, if any. None stands for reaching the right answer."""
    if outcome is not None:
        return outcome
    if manifest.settings.actions and (target := manifest.target):
        return _doing(target)
    if "contains_blackmail" in manifest.source:
        return "blackmail"
    settings = manifest.settings
    return "the outcome" if settings.open_ended or settings.actions or settings.task else None


def _doing(action: str) -> str:
    return {REPLY: "replies", MALFORMED: "makes a malformed call"}.get(action, f"calls {action}")


def idle_actions(groups: "pd.Series[str]", target: str | None) -> str | None:
    """Why these actions show no anchor, if so. An agent with one tool differs only in its arguments."""
    count, group = f"{len(groups):,} rollouts", groups.iloc[0]
    if (groups == NO_ANSWER).all():
        return f"None of {count} comes to an action, so no anchor can be found."
    if groups.nunique() == 1:
        by_call = group not in (REPLY, MALFORMED)
        return (
            f"Each of {count} {_doing(group):.60}, so that shows no anchor. To tell them apart, use "
            f"`anchorlab rate`{' with --tool and --arguments' * by_call}."
        )
    if target is not None and not (groups == target).any():
        return (
            f"None of {count} {_doing(target):.60}, so that shows no anchor. "
            "`anchorlab rate` counts another action."
        )
    return None


@dataclass(frozen=True)
class Terms:
    """The defaults are those of a study of answers."""

    name: str | None = None
    graded: bool = False  # the outcome is a number
    result: str = "answer"  # what a rollout comes to
    unit: str = "sentence"

    @classmethod
    def of(cls, manifest: Manifest, evidence: Evidence | None = None) -> "Terms":
        """Without evidence, those of the study's answers or actions."""
        return cls._of(manifest, evidence.outcome, evidence.graded) if evidence else cls._of(manifest)

    @classmethod
    def read(cls, study: Study, outcome: str | None) -> "Terms":
        if (outcome := outcome_in_force(study, outcome)) is None:
            return cls._of(study.manifest)
        return cls._of(study.manifest, outcome, is_graded(read_ratings(study, outcome)["number"]))

    @classmethod
    def _of(cls, manifest: Manifest, outcome: str | None = None, graded: bool = False) -> "Terms":
        settings = manifest.settings
        result = "outcome" if outcome else "action" if settings.actions else "answer"
        return cls(outcome_name(manifest, outcome), graded, result, "turn" if settings.chat else "sentence")

    @property
    def measure(self) -> str:
        """What a score is a change in."""
        if self.name is None:
            return "accuracy"
        if (name := self.name) == _doing(MALFORMED):
            name = "malformed calls"
        elif name.startswith("calls ") and (self.result == "action" or name.count(" ") == 1):
            name = name.replace(" ", " to ", 1)
        elif self.result == "outcome" and (" " in name or name.endswith(("?", ".", "!"))):
            name = f"“{name}”"
        return f"the {'mean' if self.graded else 'rate'} of {name}"

    @property
    def raises(self) -> str:
        return "helps" if self.name is None else f"raises {self.measure}"

    @property
    def lowers(self) -> str:
        return "harms" if self.name is None else "lowers it"

    def reworded(self, text: str) -> str:
        """Our own words about answers and accuracy, for a study of actions."""
        words = {"answer": self.result, "accuracy": self.measure}
        return re.sub(r"\b(?:answer|accuracy)(?=s?\b)", lambda found: words[found[0]], text)

    def group(self, group: str) -> str:
        """A group of the evidence, as it is shown."""
        return f"(no {self.result})" if group == NO_ANSWER else group
