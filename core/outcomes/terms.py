"""What to call a study's outcome, wherever people read of it."""

from dataclasses import dataclass

from ..study import Manifest
from ..traces import MALFORMED, REPLY
from .evidence import Evidence


def outcome_name(manifest: Manifest, outcome: str | None) -> str | None:
    """`outcome` is the rated one that is in force, if any. None stands for reaching the right answer."""
    if outcome is not None:
        return outcome
    if manifest.settings.actions and (target := manifest.target):
        return {REPLY: "replies", MALFORMED: "makes a malformed call"}.get(target, f"calls {target}")
    if "contains_blackmail" in manifest.source:
        return "blackmail"
    settings = manifest.settings
    return "the outcome" if settings.open_ended or settings.actions or settings.task else None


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
        outcome, settings = evidence and evidence.outcome, manifest.settings
        result = "outcome" if outcome else "action" if settings.actions else "answer"
        graded = bool(evidence and evidence.graded)
        return cls(outcome_name(manifest, outcome), graded, result, "turn" if settings.chat else "sentence")

    @property
    def measure(self) -> str:
        """What a score is a change in."""
        if self.name is None:
            return "accuracy"
        name = f"“{self.name}”" if self.name.endswith(("?", ".", "!")) else self.name
        return f"the {'mean' if self.graded else 'rate'} of {name}"

    @property
    def raises(self) -> str:
        return "helps" if self.name is None else f"raises {self.measure}"

    @property
    def lowers(self) -> str:
        return "harms" if self.name is None else "lowers it"
