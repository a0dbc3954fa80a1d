"""The paper's figures as tables. Models are never pooled."""

from collections.abc import Callable, Iterable
from functools import cache

import numpy as np
import pandas as pd

from ..errors import AnchorlabError
from ..labels import PAPER_CATEGORIES
from ..stats import mean_table
from ..study import Location, Study
from .controls import adjusted_means, variance_explained
from .sentences import OURS, PUBLISHED, sentence_rows

_OMITTED = ["problem_setup", "self_checking", "final_answer_emission", "unknown"]
_SETTLED = (0.05, 0.95)
_SETTLED_RUN = 5


class Corpus:
    """The studies of a folder, or a list of them. Every table has 95% intervals from resampling problems.

    `published` uses the Thought Anchors authors' scores and their recipe for summarising them. `rater`
    names the labels to use instead of each study's newest.
    """

    def __init__(
        self,
        studies: Location | Iterable[Location],
        *,
        published: bool = False,
        rater: str | None = None,
    ) -> None:
        opened, self._published = Study.all(studies), published
        self._rows = cache(lambda: sentence_rows(opened, published, rater))

    def sentences(self) -> pd.DataFrame:
        """One row per sentence of every study, labelled or not."""
        return self._rows().copy()

    def frequency(self) -> pd.DataFrame:
        """Each category's share of a model's sentences."""
        return _ordered(mean_table(self._indicators(), ["model", "category"], "share"))

    def positions(self, bins: int = 10) -> pd.DataFrame:
        """Each category's share of the sentences in each stretch of the traces; `position` is its middle."""
        if bins < 1:
            raise AnchorlabError(f"bins must be at least 1, not {bins}")
        rows = self._indicators()
        rows["position"] = (np.floor(rows["position"] * bins) + 0.5) / bins
        return _ordered(mean_table(rows, ["model", "category", "position"], "share"))

    def importance(self) -> pd.DataFrame:
        """Per score and category, the mean over traces of the size of its sentences' scores."""
        return _ordered(mean_table(self._per_trace(), ["model", "score", "category"], "value"))

    def by_correctness(self) -> pd.DataFrame:
        """`importance`, apart for traces that end in the right answer and in a wrong one."""
        return _ordered(mean_table(self._per_trace(), ["model", "score", "category", "correct"], "value"))

    def controlled(self) -> pd.DataFrame:
        """Per score and category, the mean size, raw and at average position and prior entropy."""
        return _ordered(self._per_score(adjusted_means, ["category", "unadjusted", "adjusted"]))

    def explained(self) -> pd.DataFrame:
        """The share of variance in a score's size that position, prior entropy and category explain."""
        return self._per_score(variance_explained, ["term", "r_squared"])

    def _labelled(self) -> pd.DataFrame:
        rows = self._rows().dropna(subset="category")
        if rows.empty:
            raise AnchorlabError("none of these studies has labels: `anchorlab label DIR` gives them")
        return rows

    def _indicators(self) -> pd.DataFrame:
        """Every sentence once per category of its model, with share 1 for its own and 0 for the others."""
        rows = self._labelled()[["model", "problem", "position", "category"]]
        crossed = rows.rename(columns={"category": "own"}).merge(
            rows[["model", "category"]].drop_duplicates()
        )
        return crossed.assign(share=(crossed["own"] == crossed["category"]).astype(float))

    def _sizes(self) -> pd.DataFrame:
        """One row per sentence and score, with its absolute value."""
        rows = self._labelled()
        if self._published:
            rows = rows[_before_settling(self._rows())[rows.index] & ~rows["category"].isin(_OMITTED)]
        scores = PUBLISHED if self._published else OURS
        about = ["study", "model", "problem", "correct", "category", "position", "entropy"]
        sizes = rows.melt(about, scores, var_name="score").dropna(subset="value")
        return sizes.assign(value=sizes["value"].abs())

    def _per_trace(self) -> pd.DataFrame:
        keys = ["model", "score", "category", "problem", "study", "correct"]
        groups = self._sizes().groupby(keys, dropna=False, sort=False)["value"]
        return (groups.median() if self._published else groups.mean()).reset_index()

    def _per_score(self, fit: Callable[[pd.DataFrame], pd.DataFrame], columns: list[str]) -> pd.DataFrame:
        groups = self._sizes().dropna(subset="entropy").groupby(["model", "score"], sort=False)
        parts = [fit(rows).assign(model=model, score=score) for (model, score), rows in groups]
        table = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()
        return table.reindex(columns=["model", "score", *columns, "low", "high", "n", "problems"])


def _before_settling(rows: pd.DataFrame) -> "pd.Series[bool]":
    """The authors drop a trace's sentences from the fifth in a row at which the answer is all but settled."""
    settled = (rows["accuracy"] < _SETTLED[0]) | (rows["accuracy"] > _SETTLED[1])
    return settled.groupby(rows["study"]).transform(
        lambda flags: (flags.rolling(_SETTLED_RUN).sum() == _SETTLED_RUN).cumsum() == 0
    )


def _ordered(table: pd.DataFrame) -> pd.DataFrame:
    rank = {name: place for place, name in enumerate([*OURS, *PUBLISHED, *PAPER_CATEGORIES])}

    def key(column: pd.Series) -> pd.Series:
        return column.map(rank).fillna(len(rank)) if column.name in ("score", "category") else column

    keys = [name for name in ("model", "score", "category", "position", "correct") if name in table]
    return table.sort_values(keys, key=key, kind="stable", ignore_index=True)
