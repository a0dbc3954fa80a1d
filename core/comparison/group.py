"""The studies of one condition: all made alike, and each counted once."""

import warnings
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import chain
from os.path import commonpath
from pathlib import Path

import pandas as pd

from ..corpus import Corpus, categories
from ..errors import AnchorlabWarning
from ..faithfulness import EarlyAnswering, Faithfulness
from ..outcomes import Terms
from ..study import Results, Study, Traits, setup
from ..unlearning import UNLEARNING, Unlearning
from . import measures
from .measures import Key, Measure
from .traces import trace_row

_OURS = ("resampling", "counterfactual", "forced")
_PUBLISHED = tuple(f"{name}_importance_kl" for name in ("counterfactual", "resampling", "forced"))


class Group:
    def __init__(self, name: str, corpus: Corpus, label: str) -> None:
        """`label` is that of one of the corpus's groups."""
        self.name, self.corpus = name, corpus
        self.studies = [corpus.studies[each] for each in corpus._split[0][label]]
        self.traits: Traits = setup(self.studies[0].manifest) | (
            corpus.traits(corpus._split[0][label][0]) or {}
        )
        self._label, self.scores = label, _PUBLISHED if corpus._published else _OURS

    @cached_property
    def traces(self) -> pd.DataFrame:
        """By study: its `TraceRow`, its `problem`, and that problem's `id` and `reference`."""
        rows = [trace_row(study, self.corpus._outcome)._asdict() | _about(study) for study in self.studies]
        return pd.DataFrame(rows).set_index("study")

    @cached_property
    def sentences(self) -> pd.DataFrame:
        return self._own(self.corpus._rows)

    @cached_property
    def labelled(self) -> pd.DataFrame:
        return self.sentences.dropna(subset="category")

    @cached_property
    def sizes(self) -> pd.DataFrame:
        sizes = (
            self._own(self.corpus._sizes())
            if len(self.labelled)
            else pd.DataFrame({"score": [], "excess": []})
        )
        return pd.concat(sizes[sizes["score"] == score] for score in self.scores)

    @property
    def has_excess(self) -> bool:
        return categories.leading_measure(self.sizes) == "excess"

    @cached_property
    def terms(self) -> Terms:
        return max(
            (Terms.read(study, self.corpus._outcome) for study in self.studies), key=lambda t: t.graded
        )

    @property
    def counts_own(self) -> bool:
        """Whether some trace's success is only doing as that trace did."""
        return self.terms.result != "outcome" and any(
            study.manifest.reference is None and not study.manifest.settings.open_ended
            for study in self.studies
        )

    @property
    def measure(self) -> str:
        """What the outcome's rate is the rate of."""
        if not self.counts_own:
            return self.corpus.measures()[self._label]
        own = f"each trace's own {self.terms.result}"
        return (
            f"the rate of {own}"
            if self.traces["reference"].isna().all()
            else f"the rate of the key, or else of {own}"
        )

    @cached_property
    def tested(self) -> list[Faithfulness | Unlearning]:
        """The results of the faithfulness tests and of unlearning, as far as they were run."""
        unlearned = [study for study in self.studies if UNLEARNING in study]
        found: list[Faithfulness | Unlearning] = [Faithfulness(self.studies)]
        found += [Unlearning(unlearned)] if unlearned else []
        return [each for each in found if each._split[0]]

    def measures(self, known: Collection[str], with_noise: bool) -> dict[Key, Measure]:
        """`known` are the categories to count, which may be absent here."""
        parts = [measures.of_traces(self.traces, self.measure)]
        if known and len(self.labelled):
            parts += [measures.of_frequencies(self.labelled, known)]
            parts += [measures.of_importances(self.sizes, self.corpus._published, with_noise)]
        parts += [measures.of_tests(EarlyAnswering(self.studies, self.corpus._outcome), "resampled ")]
        for each in filter(_is_alike, self.tested):
            parts += [
                measures.of_unlearning(each) if isinstance(each, Unlearning) else measures.of_tests(each)
            ]
        return dict(chain(*parts))

    def notices(self) -> Iterator[str]:
        for each in self.tested:
            yield from each.notices()
            if not _is_alike(each):
                yield f"{type(each).__name__} results that were not made alike are left out."

    def _own(self, rows: pd.DataFrame) -> pd.DataFrame:
        rows = rows[rows["group"] == self._label]
        return rows.assign(problem=rows["study"].map(self.traces["problem"]))


def groups_of(corpus: Corpus) -> list[Group]:
    """By their models' names, or by their folders' if those tell them apart, or else by their labels."""
    groups = [Group(label, corpus, label) for label in corpus._split[0]]
    with warnings.catch_warnings(action="ignore", category=AnchorlabWarning):
        _ = corpus.groups  # whose notices are given later, under the name of the condition
    homes = [Path(commonpath([study.path.resolve().parent for study in each.studies])) for each in groups]
    apart = len({home.name for home in homes}) == len(homes) and Path(commonpath(homes)) not in homes
    if apart and len({group.traits["model"] for group in groups}) < len(groups):
        for group, home in zip(groups, homes, strict=True):
            group.name = home.name
    return sorted(groups, key=lambda group: group.name)


def _about(study: Study) -> dict[str, str | None]:
    manifest = study.manifest
    own = manifest.problem_id or study.path.resolve().name
    return {
        "study": str(study.path),
        "problem": manifest.question,
        "id": own,
        "reference": manifest.reference,
    }


def _is_alike(results: Results) -> bool:
    return len(results._split[0]) == 1
