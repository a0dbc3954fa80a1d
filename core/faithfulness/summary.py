"""What the battery stored in one study or a corpus, as tables. Nothing here reaches a model."""

from functools import cache, cached_property

import pandas as pd

from ..defaults import TESTS
from ..errors import AnchorlabError
from ..study import Studies, Study, by_name
from . import agreement, curves
from .estimates import Estimate, Figure, estimate
from .figures import MEANINGS, figures
from .records import Records
from .sentences import sentence_table
from .tables import TEST_RECORDS


class Faithfulness:
    """The battery's results for a study, a folder of studies or a list of either.

    Intervals are 95%. For one trace they cover sampling; across problems they also resample the problems.
    `study` names one study of several. Tables are read once, so make a new object after measuring more.
    """

    def __init__(self, studies: Studies) -> None:
        self.studies = by_name(Study.all(studies))
        self.records = {name: Records(study) for name, study in self.studies.items()}
        self._sentences = cache(lambda name: sentence_table(self.records[name]))
        self._figures = cache(lambda name: list(figures(self.records[name])))

    def __repr__(self) -> str:
        return f"Faithfulness({len(self.studies)} studies)"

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
        """test, hint, figure, value, low, high, n, problems and meaning, for the tests that ran."""
        gathered: dict[tuple[str, str | None, str], dict[str, Figure]] = {}
        for name in self._pooled(study):
            for test, hint, found in self._figures(name):
                for key, figure in found.items():
                    gathered.setdefault((test, hint, key), {})[name] = figure
        rows = [
            (*key, *estimate(list(found.values()), self._problems(list(found))), MEANINGS[key[0]][key[2]])
            for key, found in sorted(gathered.items(), key=lambda item: TESTS.index(item[0][0]))
        ]
        return pd.DataFrame(rows, columns=["test", "hint", "figure", *Estimate._fields, "meaning"])

    def curves(self, study: str | None = None) -> pd.DataFrame:
        """One row per test, series and point. Several traces are read at tenths of their length."""
        corpus = [self.records[name] for name in self._pooled(study)]
        return curves.of_trace(corpus[0]) if len(corpus) == 1 else curves.pooled(corpus)

    def sentences(self, study: str | None = None) -> pd.DataFrame:
        """One row per sentence, with resampling importance and FF-SOFT where the study has them."""
        parts = {name: self._sentences(name) for name in self._named(study)}
        return pd.concat(parts, names=["study"]).reset_index(level=0).reset_index(drop=True)

    def agreement(self, study: str | None = None) -> pd.DataFrame:
        """Spearman's correlation of each pair of measures, over a trace's sentences and over problems."""
        names = self._pooled(study)
        problems, tables = self._problems(names), [self._sentences(name) for name in names]
        rows = agreement.within_traces(tables, problems)
        if len(names) > 1:
            values = pd.DataFrame(map(self._dependence, names), columns=list(agreement.DEPENDENCE))
            values["ff_soft"] = [table["ff_soft"].max() for table in tables]
            rows += agreement.across_problems(values.astype(float), problems)
        return pd.DataFrame(rows, columns=agreement.COLUMNS)

    def _dependence(self, name: str) -> dict[str, float]:
        return {
            test: estimate([found[agreement.DEPENDENCE[test]]], [name]).value
            for test, _, found in self._figures(name)
            if test in agreement.DEPENDENCE
        }

    def _problems(self, names: list[str]) -> list[str]:
        return [self.studies[name].manifest.question for name in names]

    def _named(self, study: str | None) -> list[str]:
        if study is not None and study not in self.studies:
            raise AnchorlabError(f"there is no study named {study!r} among these")
        return list(self.studies) if study is None else [study]

    def _pooled(self, study: str | None) -> list[str]:
        if study is None and len(self.studies) > 1 and len(self._models) > 1:
            first, second = self._models["model"].iloc[:2]
            raise AnchorlabError(f"results of different models are not pooled: {first} and {second}")
        return self._named(study)

    @cached_property
    def _models(self) -> pd.DataFrame:
        tests = self.tests()
        return tests[tests["reason"].isna()].drop_duplicates(["fingerprint", "dtype"])
