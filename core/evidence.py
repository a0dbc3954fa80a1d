"""The outcomes that scores are computed from, read from a study without any rollout's text."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .errors import AnchorlabError
from .study import Study

NO_ANSWER = "(no answer)"


@dataclass(frozen=True)
class Evidence:
    """`rollouts` and `forced` have cut, index, group and hit; `rollouts` also has similarity."""

    num_sentences: int
    rollouts: pd.DataFrame
    forced: pd.DataFrame
    has_target: bool  # without one, distributions can be compared but nothing is a hit

    @property
    def most_rollouts(self) -> int:
        return int(self.rollouts["cut"].value_counts().max()) if len(self.rollouts) else 0

    def first(self, count: int | None) -> "Evidence":
        """Only the first `count` rollouts and forced answers of each cut."""
        if count is None:
            return self
        if count < 1:
            raise AnchorlabError(f"rollouts must be at least 1, not {count}")
        rollouts, forced = (table.groupby("cut").head(count) for table in (self.rollouts, self.forced))
        return Evidence(self.num_sentences, rollouts, forced, self.has_target)

    def tally(self, table: pd.DataFrame) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Hits and trials at each cut."""
        cuts, size = table["cut"].to_numpy(int), self.num_sentences + 1
        return np.bincount(cuts[table["hit"].to_numpy(bool)], minlength=size), np.bincount(cuts, minlength=size)


def answer_evidence(study: Study) -> Evidence:
    manifest = study.manifest
    group_of = study.table("answers").set_index("answer")["group"]

    def read(name: str, *extra: str) -> pd.DataFrame:
        table = study.table(name, ["cut", "index", "answer", *extra])
        if manifest.settings.open_ended:
            table = table[:0]
        group = table["answer"].map(group_of).astype("str")
        if (group.isna() & table["answer"].notna()).any():
            raise AnchorlabError(f"the table answers of {study.path} lacks some of the answers in {name}")
        return table.assign(group=group.fillna(NO_ANSWER), hit=group == manifest.target)

    num_sentences = len(manifest.trace.sentences)
    return Evidence(num_sentences, read("rollouts", "similarity"), read("forced"), manifest.target is not None)
