"""The finding of a study that has scores: its strongest anchor, or what can be said without one.

Without an anchor it quotes the likeliest sentence, as possibly chance. It quotes none if there is one outcome
throughout, no effect beyond 0.2, or a search that confirmed nothing.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..errors import enumerated
from ..importance import sides
from ..interventions import INTERVENTIONS, Interventions, finding as intervention_finding, rarity
from ..outcomes import NO_ANSWER, Evidence, Terms, search_rounds
from ..resampling import Findings
from ..stats import written, written_rate
from ..study import Study
from .finding import DOUBTFUL, SMALL, Finding, changes, coverage
from .instead import said_instead
from .steps import Steps

MOST_CUT_OFF = 0.5  # of the rollouts: with more cut off, the limit is what is being measured
_OTHERS_NAMED = 4


class Measured:
    def __init__(self, study: Study, evidence: Evidence, threshold: float, verdicts: pd.DataFrame) -> None:
        self.study, self.evidence, self.threshold = study, evidence, threshold
        self.terms, self.steps = Terms.of(study.manifest, evidence), Steps(study.manifest, evidence.outcome)
        self.sides = sides("resampling", evidence)
        self.table = self.sides.intervals().join(verdicts).assign(doubtful=self.sides.doubtful())
        self.search = None if evidence.candidates is None else Findings.of(evidence)

    def finding(self) -> Finding:
        sizes = self.table["value"].abs()[self.table["anchor"].fillna(False)]
        ranked = sizes.sort_values(ascending=False, kind="stable").index.tolist()
        found = self._anchored(*ranked) if ranked else self._searched() if self.search else self._unanchored()
        rest = (
            self.search.beyond_anchors(self.terms)
            if self.search
            else coverage(self.table["value"].notna(), self.terms)
        )
        compared = (
            self.evidence.rollouts
            if not ranked
            else max(self._around(ranked[0]), key=lambda rows: rows["cut_off"].mean())
        )
        lost = compared["cut_off"] & (compared["group"] == NO_ANSWER)
        step = self.steps.raise_limit() if lost.mean() > MOST_CUT_OFF else found.step
        return replace(found, details=[*found.details, *filter(None, [" ".join(rest)])], step=step)

    def _anchored(self, at: int, *others: int) -> Finding:
        unit, every = self.terms.unit, sorted([at, *others])
        verdict = f"{enumerated(unit, every).capitalize()} {'are anchors' if others else 'is an anchor'}"
        verdict += f", though that {DOUBTFUL}" * bool(self.table["doubtful"][every].any())
        who = f"The strongest, {unit} {at}," if others else "It"
        details, tried = self._evidence_for(at), set[str]()
        rare = rarity(self.study, at, self.threshold)
        threshold = (rare and rare.better) or self.threshold
        if INTERVENTIONS in self.study:
            stored = Interventions(self.study, self.evidence.outcome).by_summary()
            own = [(row, rows) for row, rows in stored if rows["sentence"].tolist() == [at]]
            # One that could not be met is worth repeating at a threshold that lets more through.
            tried = {
                row["kind"] for row, _ in own if pd.notna(row["effect"]) or row["threshold"] >= threshold
            }
            details += [
                " ".join(intervention_finding(row, rows, self.terms)[: 1 + pd.notna(row["control"])])
                for row, rows in own[-2:]
            ]
        named = [
            f"{unit.capitalize()} {each} {self._changes(each)}." for each in sorted(others[:_OTHERS_NAMED])
        ]
        details += [" ".join(named)] * bool(named)
        change, quote = f"{who} {self._changes(at)}.", self.study.manifest.trace.texts[at]
        return Finding(f"{verdict}.", self.steps.test(at, tried, threshold), change, at, quote, details)

    def _searched(self) -> Finding:
        assert self.search is not None
        search, steps = self.search, self.steps
        if search_rounds(self.study, self.evidence.outcome).empty:
            verdict = "The search was for another outcome, so it confirms no anchor for this one."
            return Finding(verdict, steps.search("Search for this outcome too"))
        if not search.ruled_out:
            step = steps.search("Search on, with more rollouts")
        elif len(search.searched) < search.num_sentences:
            step = steps.search("Search the rest of the trace too")
        elif search.stretches:
            step = steps.resample(f"Draw rollouts from every {self.terms.unit}, to see smaller effects.")
        else:
            step = steps.faithfulness()
        return Finding("The search confirmed no anchor.", step)

    def _unanchored(self) -> Finding:
        terms, rollouts, measured = self.terms, self.evidence.rollouts, self.table.dropna(subset="value")
        whole = len(measured) == len(self.table)
        verdict = f"No {'' if whole else 'measured '}{terms.unit} stands out from the noise"
        verdict += f", though that {DOUBTFUL}" * bool(measured["doubtful"].any()) + "."
        the_rest = self.steps.resample(f"Draw rollouts from every {terms.unit}, to measure the rest.")
        if rollouts["hit"].nunique() == 1:
            rate = written_rate(float(rollouts["hit"].iloc[0]), terms.graded)
            change = f"From wherever the {len(rollouts):,} rollouts start, {terms.measure} is {rate}."
            step = self.steps.rate() if terms.result == "action" else self.steps.faithfulness()
            return Finding(verdict, step if whole else the_rest, change)
        if (measured[["low", "high"]].abs() <= SMALL).all(axis=None):
            change = f"None changes {terms.measure} by more than {SMALL}."
            return Finding(
                verdict, self.steps.faithfulness() if whole else the_rest, change, details=self._ends()
            )
        if (moved := measured[measured["value"] != 0]).empty:
            return Finding(verdict, self.steps.resample("Draw more rollouts, to see smaller effects."))
        # Its probability allows for how few rollouts a cut has, which its raw change does not.
        at = int(moved["anchor_probability"].idxmax())
        change = f"The likeliest is {terms.unit} {at}, which may be chance: it {self._changes(at)}."
        quote, details = self.study.manifest.trace.texts[at], [*self._evidence_for(at), *self._ends()]
        return Finding(verdict, self.steps.top_up(at), change, at, quote, details)

    def _around(self, at: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The rollouts that its score compares: from before it, and from after it."""
        lacking, having = self.sides.lacking, self.sides.having
        return lacking[lacking["cut"] == at], having[having["cut"] == at + 1]

    def _changes(self, at: int) -> str:
        before, after = (rows["hit"].mean() for rows in self._around(at))
        return changes(before, after, self.terms)

    def _evidence_for(self, at: int) -> list[str]:
        (before, after), row = self._around(at), self.table.loc[at]
        value, low, high = (written(row[name]) for name in ("value", "low", "high"))
        said = (
            f"That is {value} (95% interval {low} to {high}), "
            f"from {len(before):,} {'fresh ' * bool(self.search)}rollouts that start before it and "
            f"{len(after):,} that start after it."
        )
        if any(lost := [int((rows["group"] == NO_ANSWER).sum()) for rows in (before, after)]):
            counted = "0" if self.terms.graded else "failures" if self.terms.name is None else "no"
            said += (
                f" Of those, {lost[0]:,} and {lost[1]:,} were cut off or gave no {self.terms.result}, "
                f"and count as {counted}."
            )
        if row["anchor"] and row["low"] <= 0 <= row["high"]:
            said += " Alone that could be chance; the rollouts from further before and after it settle it."
        return [said, *said_instead(self.study, at, before, self.terms, self.threshold)]

    def _ends(self) -> list[str]:
        """A change that is spread over the trace has no anchor, and is a finding too."""
        hits, n = self.evidence.tally(self.evidence.rollouts)
        first, last = np.flatnonzero(n)[[0, -1]]
        before, after = (
            f"{written_rate(hits[cut] / n[cut], self.terms.graded)} of {n[cut]:,}" for cut in (first, last)
        )
        unit = self.terms.unit
        said = (
            f"Before {unit} {first}, {self.terms.measure} is {before} rollouts, and after {unit} {last - 1} "
            f"it is {after}."
        )
        return [said] * bool(last - first > 1)
