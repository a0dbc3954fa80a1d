"""`Study` as users see it: the folder, with every method's tables by name."""

from collections.abc import Sequence

import pandas as pd

from .core import attention, corpus
from .core import study as folders
from .core.attention import ATTENTION_TABLES
from .core.errors import AnchorlabError
from .core.faithfulness import FAITHFULNESS_TABLES
from .core.importance import MATCHES, score_notices
from .core.labels import CATEGORIES, LABELS, find_label_set
from .core.outcomes import ANSWERS, BRANCHES, FORCED, OUTCOMES, ROLLOUTS, Evidence
from .core.published import PUBLISHED_TABLES
from .core.study import CORRECTIONS, Studies
from .core.unlearning import UNLEARNING_TABLES
from .raters.labels import label_notice

TABLES = {
    table.name: table
    for table in (
        *(ROLLOUTS, FORCED, BRANCHES, ANSWERS, MATCHES, OUTCOMES, LABELS, CATEGORIES, CORRECTIONS),
        *(*PUBLISHED_TABLES, *ATTENTION_TABLES, *FAITHFULNESS_TABLES, *UNLEARNING_TABLES),
    )
}


class Study(folders.Study):
    """One trace and every record about it. Opening one needs no model, key or network."""

    def table(
        self, name: str, columns: Sequence[str] | None = None, *, cut: int | None = None
    ) -> pd.DataFrame:
        """A table of records, or only some columns or one cut of it. Empty if its method has not run."""
        if name not in TABLES:
            raise AnchorlabError(f"there is no table {name!r}: choose from {', '.join(TABLES)}")
        if unknown := set(columns or ()) - set(TABLES[name].columns):
            raise AnchorlabError(f"the table {name} has no column {min(unknown)!r}")
        return self.read(TABLES[name], columns, cut=cut)


class Internals(attention.Internals):
    __doc__ = attention.Internals.__doc__

    def __init__(self, studies: Studies) -> None:
        super().__init__(Study.all(studies))


class Corpus(corpus.Corpus):
    __doc__ = corpus.Corpus.__doc__

    def notices(self) -> list[str]:
        raters = {own["rater"][0] for own in self._own.values()}
        return [*filter(None, map(label_notice, sorted(filter(None, raters)))), *super().notices()]


def notices(study: folders.Study, evidence: Evidence) -> list[str]:
    label_set = find_label_set(study)
    return [*score_notices(study, evidence), *filter(None, [label_set and label_notice(label_set.rater)])]
