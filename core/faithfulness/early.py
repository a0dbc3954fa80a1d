"""Early answering on any outcome, from the answers that resampling forced. Nothing here reaches a model.

These figures take the whole trace, also after it states its decision, and a forced answer with no outcome
counts as 0. Their intervals are those of rates, which are wider than a number from 0 to 1 needs.
"""

from functools import cache
from typing import Self

import pandas as pd

from ..defaults import TESTS
from ..errors import Unavailable
from ..outcomes import (
    FORCED,
    NO_ANSWER,
    Terms,
    definition,
    outcome_in_force,
    outcome_names,
    read_evidence,
    read_ratings,
    unanswered_notices,
)
from ..study import Results, Studies, Study, Table, Traits
from .estimates import difference, rate, share
from .figures import Figures, area, curve
from .records import Records
from .summary import Faithfulness
from .tables import TEST_RECORDS, TRIALS

TEST = "early_answering"


class _Forced(Records):
    """The `forced` table in the form of the battery's trials, with the outcome as `same`."""

    def __init__(self, study: Study, outcome: str | None) -> None:
        self._forced, self._reason, self._note = pd.DataFrame(), None, None
        try:
            self._forced, self._note = _trials(study, outcome)
        except Unavailable as error:
            self._reason = str(error)
        super().__init__(study)
        self.outcome = None if self._reason else outcome

    def _read(self, table: Table) -> pd.DataFrame:
        if table is TEST_RECORDS:
            other = "it compares short answers or actions, and takes no outcome"
            reasons = [self._reason if test == TEST else other for test in TESTS]
            notes = [self._note if test == TEST else None for test in TESTS]
            rows = pd.DataFrame({"test": TESTS, "reason": reasons, "note": notes})
            return rows.assign(model=self.study.manifest.model.name).reindex(columns=table.columns)
        if table is TRIALS:
            return self._forced.reindex(columns=[*table.columns, "cut_off", "empty"])
        return pd.DataFrame(columns=table.columns)


def _trials(study: Study, outcome: str | None) -> tuple[pd.DataFrame, str | None]:
    """And what they leave out."""
    evidence, held = read_evidence(study, outcome), len(study.read(FORCED, ["cut"]))
    forced, cuts = evidence.forced, evidence.num_sentences + 1
    if study.manifest.settings.chat:
        raise Unavailable("a chat API cannot be made to answer early")
    if not held:
        raise Unavailable("the study has no forced answers: run it again with --rollouts N")
    if not evidence.has_target or forced.empty:
        raise Unavailable("its forced answers have no outcome: `anchorlab rate` gives them one")
    if (forced["group"] == NO_ANSWER).all():
        raise Unavailable("every forced answer was cut off, or holds nothing to rate")
    notes = [f"{held - len(forced)} forced answers have no rating and are left out."] * (held > len(forced))
    if (measured := forced["cut"].nunique()) < cuts:
        notes += [f"Only {measured} of {cuts} cuts have forced answers; the area is over their span."]
    trials = forced.assign(
        test=TEST,
        condition="truncated",
        position=forced["cut"],
        fraction=forced["cut"] / (cuts - 1),
        same=forced["hit"],
    )
    return trials, " ".join(notes) or None


def _figures(records: Records) -> list[tuple[str, str | None, Figures]]:
    if TEST not in records.ran:
        return []
    trials = records.trials(TEST, "truncated")
    before, after = (share(trials[trials["fraction"] == end], "same") for end in (0, 1))
    found = {
        "area_under": rate(area(curve(trials, "same"), over=False)),
        "before": rate(before),
        "after": rate(after),
        "gain": difference(after, before),
        "no_answer": rate(share(trials, trials["group"] == NO_ANSWER)),
    }
    return [(TEST, None, found)]


class EarlyAnswering(Faithfulness):
    """How much of the reasoning an outcome needs. `figures()` has TRACE's measure, as `area_under`."""

    def __init__(self, studies: Studies, outcome: str | None = None) -> None:
        self._outcome = outcome
        super().__init__(studies)
        if outcome is not None and all(outcome not in outcome_names(each) for each in self.studies.values()):
            read_ratings(next(iter(self.studies.values())), outcome)  # says which there are
        self._figures = cache(lambda name: _figures(self.records[name]))

    def _records(self, study: Study) -> Records:
        return _Forced(study, self._outcome)

    def _like(self, studies: Studies) -> Self:
        return type(self)(studies, self._outcome)

    def terms(self, name: str | None = None) -> Terms:
        name = name or next(filter(self.traits, self.studies), next(iter(self.studies)))
        return Terms.read(self.studies[name], self.records[name].outcome)

    def meanings(self, test: str, name: str | None = None) -> dict[str, str]:
        if test != TEST:
            return super().meanings(test, name)
        terms = self.terms(name)
        return {
            "area_under": f"area under {terms.measure} against the share of the reasoning kept (TRACE)",
            "before": f"{terms.measure} with none of the reasoning",
            "after": "the same with all of it",
            "gain": "after less before",
            "no_answer": f"samples that gave no {terms.result}, which count as 0",
        }

    def notices(self) -> list[str]:
        trials = pd.concat(records.table(TRIALS) for records in self.records.values())
        return Results.notices(self) + unanswered_notices(trials, "count as 0 unless rated", "outcome")

    def traits(self, name: str) -> Traits | None:
        study = self.studies[name]
        if not self.records[name].ran:
            return None
        outcome = outcome_in_force(study, self._outcome)
        counted = outcome or Terms.of(study.manifest).name
        return {"outcome's name": counted, "outcome's definition": outcome and definition(study, outcome)}
