"""What the commands, the app and the export all open with."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..outcomes import Terms
from ..stats import written_rate
from .instead import quoted
from .steps import Step

DOUBTFUL = "rests on cut-off rollouts"
SMALL = 0.2  # an effect whose whole interval lies within this of zero counts as little or none


@dataclass(frozen=True)
class Finding:
    """`verdict` and `change` lead to the `quote`, which is the text of `sentence`. `details` back them up."""

    verdict: str
    step: Step
    change: str = ""
    sentence: int | None = None
    quote: str = ""
    details: list[str] = field(default_factory=list)
    glossary: str = ""

    @property
    def headline(self) -> str:
        return f"{self.verdict} {self.change}".strip()

    def paragraphs(self, study: str = "STUDY") -> list[str]:
        quote = [f"    {quoted(self.quote, 600)}"] * (self.sentence is not None)
        command = self.step.command(study)
        step = f"Next: {self.step.advice}" + (f"\n    {command}" if command else "")
        return [self.headline, *quote, *self.details, step, *filter(None, [self.glossary])]

    def __repr__(self) -> str:
        return "\n".join(self.paragraphs())


def changes(before: float, after: float, terms: Terms) -> str:
    verb = "raises" if after > before else "lowers" if after < before else "takes"
    start, end = (written_rate(rate, terms.graded) for rate in (before, after))
    return f"{verb} {terms.measure} from {start} to {end}"


def coverage(measured: "pd.Series[bool]", terms: Terms) -> list[str]:
    if measured.all() or not measured.any():
        return []
    places, count = np.flatnonzero(measured), int(measured.sum())
    which = f" ({places[0]} to {places[-1]})" if count > 1 else f" ({places[0]})"
    have = ("has a score" if count == 1 else "have scores") + which * bool(np.ptp(places) + 1 == count)
    return [
        f"Only {count:,} of the {len(measured):,} {terms.unit}s {have}, and this says nothing of the rest."
    ]
