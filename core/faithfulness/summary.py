"""What the battery stored in one study or a corpus, as tables. Nothing here reaches a model."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import pandas as pd

from ..defaults import TESTS
from ..errors import AnchorlabError
from ..outcomes import Terms, unanswered_notices
from ..resampling import misread, misread_notice
from ..study import Results, Studies, Study, Traits
from . import agreement, curves
from .amending import amended_notices
from .editing import edited_trials, withdrawn_notices
from .estimates import POOLED, Figure, pooled
from .figures import MEANINGS, figures
from .records import Records
from .sentences import sentence_table
from .tables import EDITS, REASONED, TEST_RECORDS, TRIALS


class Faithfulness(Results):
    """The battery's results for a study, a folder of studies or a list of either.

    Intervals are 95%. For one trace they cover sampling; across problems the choice of problems too.
    `study` names one study of several. Tables are read once, so make a new object after measuring more.
    """

    measured = (TEST_RECORDS,)

    def __init__(self, studies: Studies) -> None:
        super().__init__(studies)
        self.records = {name: self._records(study) for name, study in self.studies.items()}
        self._sentences = cache(lambda name: sentence_table(self.records[name]))
        self._figures = cache(lambda name: list(figures(self.records[name])))

    def _records(self, study: Study) -> Records:
        return Records(study)

    def terms(self, name: str | None = None) -> Terms:
        """What the outcome is called in one of the studies, or else in the first."""
        return Terms.of(self.studies[name or next(iter(self.studies))].manifest)

    def meanings(self, test: str, name: str | None = None) -> dict[str, str]:
        """Each figure of a test, in that study's words."""
        terms = self.terms(name)
        if terms.result == "answer":
            return MEANINGS[test]
        terms = replace(terms, name="the action that counts")  # which may differ between pooled traces
        return {figure: terms.reworded(meaning) for figure, meaning in MEANINGS[test].items()}

    def tests(self) -> pd.DataFrame:
        """One row per study and test: its settings, who rated or rewrote, and any `reason` not to run."""
        rows = [
            {"study": name, "test": test} | records.tests[test]
            for name, records in self.records.items()
            for test in TESTS
            if test in records.tests
        ]
        return pd.DataFrame(rows, columns=["study", *TEST_RECORDS.columns])

    def figures(self, study: str | None = None) -> pd.DataFrame:
        """One row per test, hint and figure, with its meaning and its share of cut-off and empty samples."""

        def pool(names: list[str]) -> pd.DataFrame:
            gathered = self._by_figure(names)
            meanings = {test: self.meanings(test, names[0]) for test in {key[0] for key in gathered}}
            rows = [
                (*key, meanings[key[0]][key[2]], *pooled(list(found.values()), self._problems(list(found))))
                for key, found in sorted(gathered.items(), key=lambda item: TESTS.index(item[0][0]))
            ]
            table = pd.DataFrame(rows, columns=["test", "hint", "figure", "meaning", *POOLED])
            return table[["test", "hint", "figure", *POOLED[:5], "meaning", *POOLED[5:]]]

        return self._pooled(study, pool)

    def curves(self, study: str | None = None) -> pd.DataFrame:
        """One row per test, series and point. Several traces are read at tenths of their length."""

        def pool(names: list[str]) -> pd.DataFrame:
            corpus = [self.records[name] for name in names]
            return curves.of_trace(corpus[0]) if len(corpus) == 1 else curves.of_traces(corpus)

        return self._pooled(study, pool)

    def sentences(self, study: str | None = None) -> pd.DataFrame:
        """One row per sentence, with resampling importance and FF-SOFT where the study has them."""
        parts = {name: self._sentences(name) for name in self._named(study)}
        return pd.concat(parts, names=["study"]).reset_index(level=0).reset_index(drop=True)

    def agreement(self, study: str | None = None) -> pd.DataFrame:
        """Spearman's correlation of each pair of measures, over a trace's sentences and over problems."""

        def pool(names: list[str]) -> pd.DataFrame:
            problems, tables = self._problems(names), [self._sentences(name) for name in names]
            rows = list(agreement.within_traces(tables, problems))
            if len(names) > 1:
                values = pd.DataFrame(map(self._dependence, names), columns=list(agreement.DEPENDENCE))
                values["ff_soft"] = [table["ff_soft"].max() for table in tables]
                rows += agreement.across_problems(values.astype(float), problems)
            return pd.DataFrame(rows, columns=agreement.COLUMNS)

        return self._pooled(study, pool)

    def notices(self) -> list[str]:
        trials = pd.concat(records.table(TRIALS) for records in self.records.values())
        reasoned = trials[trials["condition"].isin(REASONED) & (trials["test"] != "filler")]
        stale = sum(misread(study, edited_trials(study)) for study in self.studies.values() if EDITS in study)
        result = self.terms().result
        counted = "count as no action" if result == "action" else "were asked for their answer there"
        return (
            super().notices()
            + misread_notice(stale)
            + [line for study in self.studies.values() for line in withdrawn_notices(study)]
            + amended_notices([(each.study, each.table(TRIALS)) for each in self.records.values()])
            + unanswered_notices(reasoned, counted, result)
        )

    def _by_figure(self, names: list[str]) -> dict[tuple[str, str | None, str], dict[str, Figure]]:
        """By test, hint and figure, and then by study."""
        gathered: dict[tuple[str, str | None, str], dict[str, Figure]] = {}
        for name in names:
            for test, hint, found in self._figures(name):
                for key, figure in found.items():
                    gathered.setdefault((test, hint, key), {})[name] = figure
        return gathered

    def _pooled(self, study: str | None, pool: Callable[[list[str]], pd.DataFrame]) -> pd.DataFrame:
        groups: Mapping[Any, list[str]] = self.groups
        if study is not None or not groups:
            groups = {self.group_of(study or ""): self._named(study)}
        return pd.concat(
            [pool(names).assign(group=label) for label, names in groups.items()], ignore_index=True
        )

    def traits(self, name: str) -> Traits | None:
        records = self.records[name]
        tested = {"{fingerprint:.8} {dtype}".format(**records.tests[test]).strip() for test in records.ran}
        return {"weights tested": ", ".join(sorted(tested))} if tested else None

    def _measured(self, name: str) -> object:
        return sorted(f"{test} {record['seed']}" for test, record in self.records[name].tests.items())

    def _dependence(self, name: str) -> dict[str, float]:
        headline = agreement.DEPENDENCE
        return {
            test: pooled([found[headline[test]]], [name])[0]
            for test, _, found in self._figures(name)
            if test in headline
        }

    def _problems(self, names: list[str]) -> list[str]:
        return [self.studies[name].manifest.question for name in names]

    def _named(self, study: str | None) -> list[str]:
        if study is not None and study not in self.studies:
            raise AnchorlabError(f"there is no study named {study!r} among these")
        return list(self.studies) if study is None else [study]
