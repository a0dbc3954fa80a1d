"""What the white-box methods stored in one study or a corpus, as tables. Nothing here reaches a model."""

from functools import lru_cache
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from ..defaults import GAP, THRESHOLD, TOP_K
from ..errors import AnchorlabError
from ..importance import METHODS as BLACK_BOX
from ..importance import score_table
from ..models import Head
from ..outcomes import read_evidence
from ..stats import Interval, mean, named, spearman, split_half, t_intervals
from ..study import MADE_BY, Studies, Study, Table, by_name
from . import summaries
from .controls import halves
from .matrices import read_matrices
from .receivers import Floats, check_settings, kept_cells, kurtosis, recency_matrix, vertical_scores
from .tables import (
    ATTENTION_TABLES,
    HEAD_ABLATION,
    HEAD_KURTOSIS,
    HEAD_PATCHING,
    JOINT_PATCHING,
    LAYER_ABLATION,
    SUPPRESSION,
)

WHITE_BOX = ("receiver", "suppression", "recency")


class Internals:
    """The white-box results of a study, a folder of studies or a list of either.

    Receiver heads are chosen over all of them. Intervals are 95%, and `n` counts problems unless a
    method says otherwise. A method that has not been run gives an empty table. `study` names one
    study of several. Tables are read once, so make a new object after measuring more.
    """

    def __init__(self, studies: Studies) -> None:
        self.studies = by_name(Study.all(studies))
        self._stored = lru_cache(maxsize=None)(self._read)
        self._black_box = lru_cache(maxsize=None)(self._read_black_box)
        self._matrices = lru_cache(maxsize=8)(self._read_matrices)

    def __repr__(self) -> str:
        return f"Internals({len(self.studies)} studies)"

    def models(self) -> pd.DataFrame:
        """Which model made each table of each study: study, table, model, fingerprint, dtype."""
        rows = [
            study.read(table, list(MADE_BY)).drop_duplicates().assign(study=name, table=table.name)
            for name, study in self.studies.items()
            for table in ATTENTION_TABLES
            if table in study
        ]
        names = ["study", "table", *MADE_BY]
        return pd.concat(rows, ignore_index=True)[names] if rows else pd.DataFrame(columns=names)

    def heads(self, *, gap: int = GAP, k: int = TOP_K, depth_control: bool = False) -> pd.DataFrame:
        """Every head by falling kurtosis. `receiver` marks the top k of those that can be scored."""
        check_settings(gap, k)
        table = summaries.per_head(self._kurtosis(gap, depth_control), "kurtosis", "kurtosis")
        return table.assign(receiver=(table.index < k) & table["kurtosis"].notna())

    def reliability(self, *, gap: int = GAP, depth_control: bool = False) -> Interval:
        """Pearson's r between the heads' kurtosis in two halves of the problems, without layer 0."""
        check_settings(gap, 1)
        rows = self._kurtosis(gap, depth_control).dropna(subset="kurtosis")
        by_problem = rows[rows["layer"] > 0].groupby(["problem", "layer", "head"])["kurtosis"].mean()
        by_problem = by_problem.unstack(["layer", "head"])
        return split_half(*(by_problem.loc[half] for half in halves(by_problem.index)))

    def recency_kurtosis(self, *, gap: int = GAP, depth_control: bool = False) -> Interval:
        """What a head scores on these traces if its attention only falls with distance."""
        check_settings(gap, 1)
        traces = self._stored(HEAD_KURTOSIS).drop_duplicates("study")
        counts = [len(self.studies[name].manifest.trace.sentences) for name in traces["study"]]
        values = [
            float(kurtosis(vertical_scores(recency_matrix(count), gap, depth_control))) for count in counts
        ]
        return mean(pd.Series(values, traces.index), traces["problem"])

    def matrix(self, layer: int, head: int, study: str | None = None) -> Floats:
        """[i, j]: one head's mean attention from the tokens of sentence i to those of sentence j."""
        name, known = self._name(study), self._stored(HEAD_KURTOSIS)
        known = known[known["study"] == name]
        if known.empty:
            raise AnchorlabError(f"{self.studies[name].path} has no attention yet: run `anchorlab attention`")
        layers, heads = known["layer"].max() + 1, known["head"].max() + 1
        if not (0 <= layer < layers and 0 <= head < heads):
            raise AnchorlabError(
                f"there is no head {layer}.{head}: the model has {layers} layers of {heads} heads"
            )
        return self._matrices(name, ((layer, head),))[0].copy()

    def sentences(
        self, study: str | None = None, *, gap: int = GAP, k: int = TOP_K, depth_control: bool = False
    ) -> pd.DataFrame:
        """One row per sentence: its `receiver`, `recency` and `suppression` scores.

        Each is a mean over later sentences, which are what `_n` counts and the intervals spread over.
        """
        return self._sentences(self._name(study), self._receivers(gap, k, depth_control), gap, depth_control)

    def suppression(self, study: str | None = None) -> pd.DataFrame:
        """One row per source and later target. `score` is `log_kl` less the target's mean."""
        rows = self._stored(SUPPRESSION)
        rows = rows.loc[
            rows["study"] == self._name(study), ["source", "target", "num_tokens", "kl", "log_kl"]
        ]
        # A lone source is its own mean, which says nothing.
        by_target = rows.groupby("target")["log_kl"]
        score = (rows["log_kl"] - by_target.transform("mean")).where(by_target.transform("count") > 1)
        return rows.assign(score=score).reset_index(drop=True)

    def agreement(
        self, study: str | None = None, *, gap: int = GAP, k: int = TOP_K, depth_control: bool = False
    ) -> pd.DataFrame:
        """Spearman's correlation, within traces, of each white-box score with every other score.

        Black-box scores enter by size, since white-box ones have no direction. For one trace `n` counts
        sentences; for several, the problems whose correlations are averaged.
        """
        names = list(self.studies) if study is None else [self._name(study)]
        receivers = self._receivers(gap, k, depth_control)
        tables = [
            self._sentences(name, receivers, gap, depth_control).join(self._black_box(name)) for name in names
        ]
        problems = pd.Series([self.studies[name].manifest.question for name in names])
        rows = []
        for first, second in combinations([*WHITE_BOX, *BLACK_BOX], 2):
            if first in WHITE_BOX:
                found = [spearman(table[first], table[second]) for table in tables]
                pooled = (
                    found[0] if len(found) == 1 else mean(pd.Series([rho.value for rho in found]), problems)
                )
                rows.append((first, second, *np.clip(pooled[:3], -1, 1), pooled.n))
        return pd.DataFrame(
            rows, columns=["first", "second", "spearman", "spearman_low", "spearman_high", "n"]
        )

    def layer_ablation(self, study: str | None = None) -> pd.DataFrame:
        """One row per mode, sentence (null for all the reasoning) and layer, beside the control spans."""
        rows = self._stored(LAYER_ABLATION)
        return summaries.layer_effects(rows if study is None else rows[rows["study"] == self._name(study)])

    def head_ablation(self) -> pd.DataFrame:
        """Accuracy with no heads, random heads and the receivers silenced: three rows per experiment."""
        return summaries.head_ablation(self._stored(HEAD_ABLATION))

    def head_patching(self) -> pd.DataFrame:
        """Every head by falling recovery, over the problems in which reasoning changes the answer."""
        return summaries.per_head(self._stored(HEAD_PATCHING), "recovery", "recovery")

    def joint_patching(self) -> pd.DataFrame:
        """The best heads together against random ones, on problems that had no part in choosing them."""
        return summaries.joint_patching(self._stored(JOINT_PATCHING))

    def _name(self, study: str | None) -> str:
        if study is None and len(self.studies) == 1:
            return next(iter(self.studies))
        if study is None or study not in self.studies:
            raise AnchorlabError(
                f"name one of the {len(self.studies)} studies, such as {next(iter(self.studies))!r}"
            )
        return study

    def _read(self, table: Table) -> pd.DataFrame:
        parts = [
            study.read(table).assign(study=name, problem=study.manifest.question)
            for name, study in self.studies.items()
        ]
        rows = pd.concat(parts, ignore_index=True)
        if len(made := rows.drop_duplicates("fingerprint")) > 1:
            first, second = (f"{row.study} ({row.model})" for row in made[:2].itertuples())
            raise AnchorlabError(
                f"different models made the table {table.name} in {first} and {second}: take them apart"
            )
        return rows

    def _read_black_box(self, name: str) -> pd.DataFrame:
        study = self.studies[name]
        return score_table(study, read_evidence(study), THRESHOLD)[list(BLACK_BOX)].astype(float).abs()

    def _read_matrices(self, name: str, heads: tuple[Head, ...]) -> Floats:
        fingerprints = self._stored(HEAD_KURTOSIS)["fingerprint"]
        return read_matrices(self.studies[name], heads, fingerprints.iloc[0] if heads else "")

    def _kurtosis(self, gap: int, depth_control: bool) -> pd.DataFrame:
        rows = self._stored(HEAD_KURTOSIS)
        rows = rows[rows["gap"] == gap]
        return rows.assign(kurtosis=rows["kurtosis_ranked"]) if depth_control else rows

    def _receivers(self, gap: int, k: int, depth_control: bool) -> tuple[Head, ...]:
        return top_heads(self.heads(gap=gap, k=k, depth_control=depth_control))

    def _sentences(
        self, name: str, receivers: tuple[Head, ...], gap: int, depth_control: bool
    ) -> pd.DataFrame:
        study = self.studies[name]
        texts = study.manifest.trace.texts
        cells: Any = np.full((len(texts), len(texts)), np.nan)
        if receivers and HEAD_KURTOSIS in study:
            cells = kept_cells(self._matrices(name, receivers), gap, depth_control).mean(0)
        receiver = t_intervals(cells)
        receiver[["low", "high"]] = receiver[["low", "high"]].clip(0, 1)
        recency = pd.Series(vertical_scores(recency_matrix(len(texts)), gap, depth_control))
        if not depth_control and receiver["value"].sum() > 0:
            recency *= receiver["value"].mean() / recency.mean()  # so that the two can share an axis

        pairs, effects = self.suppression(name), np.full((len(texts), len(texts)), np.nan)
        effects[pairs["target"], pairs["source"]] = pairs["score"]
        parts = (
            named("receiver", receiver),
            recency.rename("recency"),
            named("suppression", t_intervals(effects)),
        )
        return pd.concat([pd.DataFrame({"index": range(len(texts)), "text": texts}), *parts], axis=1)


def top_heads(heads: pd.DataFrame) -> tuple[Head, ...]:
    chosen = heads[heads["receiver"]]
    return tuple(zip(chosen["layer"].tolist(), chosen["head"].tolist(), strict=True))
