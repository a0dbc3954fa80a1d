"""What the white-box methods stored in one study or a corpus, as tables. Nothing here reaches a model.

Kurtosis is averaged within and then over problems. One trace's agreement has Bonett and Wright's interval.
`recency` is the vertical score of a head whose attention is 1 / distance, scaled to the receivers' mean.
"""

from collections.abc import Callable
from functools import lru_cache, partial
from itertools import chain, combinations
from typing import Any

import numpy as np
import pandas as pd

from ..defaults import GAP, THRESHOLD, TOP_K
from ..errors import AnchorlabError, warn
from ..importance import METHODS as BLACK_BOX, score_table
from ..models import Head
from ..outcomes import read_evidence, regrouped, unanswered, unanswered_notices
from ..stats import Estimate, pooled_mean, pooled_spearman, spearman, split_half
from ..study import MADE_BY, Results, Studies, Table, Traits
from . import summaries
from .controls import halves
from .coverage import coverage_notices
from .matrices import read_matrices
from .receivers import Floats, check_settings, kept_cells, kurtosis, recency_matrix, vertical_scores
from .tables import (
    ATTENTION_TABLES,
    HEAD_ABLATION,
    HEAD_KURTOSIS,
    HEAD_PATCHING,
    JOINT_PATCHING,
    LAYER_ABLATION,
    LAYER_KINDS,
    SUPPRESSION,
)

WHITE_BOX = ("receiver", "suppression", "recency")


class Internals(Results):
    """The white-box results of a study, a folder of studies or a list of either.

    Receiver heads are chosen over each `group` of them. Intervals are 95%, and `n` counts problems unless a
    method says otherwise. A method that has not been run gives an empty table. `study` names one
    study of several. Tables are read once, so make a new object after measuring more.
    """

    measured = ATTENTION_TABLES

    def __init__(self, studies: Studies) -> None:
        super().__init__(studies)
        self._stored = lru_cache(maxsize=None)(lambda table: self._gathered(partial(self._read, table)))
        self._made = lru_cache(maxsize=None)(self._read_made)
        self._black_box = lru_cache(maxsize=None)(self._read_black_box)
        self._matrices = lru_cache(maxsize=8)(self._read_matrices)

    def models(self) -> pd.DataFrame:
        """Which model made each table of each study: study, table, model, fingerprint, dtype."""
        rows = [(name, *row) for name in self.studies for row in self._made(name)]
        return pd.DataFrame(rows, columns=["study", "table", *MADE_BY])

    def notices(self) -> list[str]:
        """What bends these results, or is left out of them, such as the layers that have no attention."""
        found = [self._coverage(table, name) for name in self.studies for table in ATTENTION_TABLES]
        return [*super().notices(), *dict.fromkeys(chain(*found))]

    def heads(self, *, gap: int = GAP, k: int = TOP_K, depth_control: bool = False) -> pd.DataFrame:
        """Every head by falling kurtosis. `receiver` marks the top k of those that can be scored."""
        check_settings(gap, k)
        table = self._per_group(
            self._kurtosis(gap, depth_control), partial(summaries.per_head, name="kurtosis")
        )
        top = table.groupby("group").cumcount() < k
        table.insert(len(table.columns) - 1, "receiver", top & table["kurtosis"].notna())
        return table

    def reliability(
        self, *, gap: int = GAP, depth_control: bool = False, group: str | None = None
    ) -> Estimate:
        """Pearson's r between the heads' kurtosis in two halves of the problems, without layer 0.

        Like `recency_kurtosis`, it is of one group: the largest, unless another is named.
        """
        check_settings(gap, 1)
        rows = self._within(group, self._kurtosis(gap, depth_control)).dropna(subset="kurtosis")
        by_problem = rows[rows["layer"] > 0].groupby(["problem", "layer", "head"])["kurtosis"].mean()
        by_problem = by_problem.unstack(["layer", "head"])
        return split_half(*(by_problem.loc[half] for half in halves(by_problem.index)))

    def recency_kurtosis(
        self, *, gap: int = GAP, depth_control: bool = False, group: str | None = None
    ) -> Estimate:
        """What a head scores on these traces if its attention only falls with distance."""
        check_settings(gap, 1)
        traces = self._within(group, self._stored(HEAD_KURTOSIS)).drop_duplicates("study")
        counts = [len(self.studies[name].manifest.trace.sentences) for name in traces["study"]]
        values = [
            float(kurtosis(vertical_scores(recency_matrix(count), gap, depth_control))) for count in counts
        ]
        return pooled_mean(values, traces["problem"])

    def matrix(self, layer: int, head: int, study: str | None = None) -> Floats:
        """[i, j]: one head's mean attention from the tokens of sentence i to those of sentence j."""
        name, known = self._name(study), self._stored(HEAD_KURTOSIS)
        known = known[known["study"] == name]
        if known.empty:
            raise AnchorlabError(f"{self.studies[name].path} has no attention yet: run `anchorlab attention`")
        layers, heads = known["layer"].max() + 1, known["head"].max() + 1
        if 0 <= layer < layers and layer not in set(known["layer"]):
            covered = ", ".join(map(str, sorted(set(known["layer"]))))
            raise AnchorlabError(f"layer {layer} is recurrent and has no attention: choose from {covered}")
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
        Hiding a sentence moves the next one most, so `suppression` favours the late sentences, which have
        only near ones after them. `suppression_far` leaves out those that are fewer than `gap` later.
        """
        return self._sentences(
            self._name(study), self.heads(gap=gap, k=k, depth_control=depth_control), gap, depth_control
        )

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
        heads = self.heads(gap=gap, k=k, depth_control=depth_control)

        def correlations(traces: pd.DataFrame) -> pd.DataFrame:
            tables = [
                self._sentences(name, heads, gap, depth_control).join(self._black_box(name))
                for name in traces["study"]
            ]
            rows = []
            for first, second in combinations([*WHITE_BOX, *BLACK_BOX], 2):
                if first in WHITE_BOX:
                    found = [spearman(table[first], table[second]) for table in tables] or [Estimate()]
                    mean = pooled_spearman(found, traces["problem"]) if found[1:] else found[0]
                    rows.append((first, second, *mean))
            return pd.DataFrame(
                rows, columns=["first", "second", "spearman", "spearman_low", "spearman_high", "n"]
            )

        return self._pooled(self._gathered(lambda _: pd.DataFrame(index=[0])), correlations, study)

    def layer_ablation(self, study: str | None = None) -> pd.DataFrame:
        """One row per mode, sentence (null for all the reasoning) and layer, beside the control spans."""
        return self._pooled(self._stored(LAYER_ABLATION), summaries.layer_effects, study)

    def head_ablation(self) -> pd.DataFrame:
        """Accuracy with no heads, random heads and the receivers silenced: three rows per experiment."""
        rows = self._stored(HEAD_ABLATION)
        warn(*unanswered_notices(pd.DataFrame(unanswered(rows["finish"], rows["answer"]))))
        return self._per_group(rows, summaries.head_ablation)

    def head_patching(self) -> pd.DataFrame:
        """Every head by falling recovery, over the problems in which reasoning changes the answer."""
        return self._per_group(self._stored(HEAD_PATCHING), partial(summaries.per_head, name="recovery"))

    def joint_patching(self) -> pd.DataFrame:
        """The best heads together against random ones, on problems that had no part in choosing them."""
        return self._per_group(self._stored(JOINT_PATCHING), summaries.joint_patching)

    def _pooled(
        self, rows: pd.DataFrame, pool: Callable[[pd.DataFrame], pd.DataFrame], study: str | None
    ) -> pd.DataFrame:
        if study is None:
            return self._per_group(rows, pool)
        return pool(rows[rows["study"] == self._name(study)]).assign(group=self.group_of(study))

    def _within(self, group: str | None, rows: pd.DataFrame) -> pd.DataFrame:
        if group is not None and group not in self.groups:
            raise AnchorlabError(f"there is no group {group!r}: choose from {', '.join(self.groups)}")
        return rows[rows["group"] == (group or next(iter(self.groups), None))]

    def traits(self, name: str) -> Traits | None:
        weights = sorted({fingerprint[:8] for *_, fingerprint, _ in self._made(name)})
        return {"weights looked into": " ".join(weights)} if weights else None

    def _measured(self, name: str) -> object:
        return self._made(name)

    def _read_made(self, name: str) -> list[tuple[str, ...]]:
        study = self.studies[name]
        made = {
            table: study.read(table, MADE_BY).drop_duplicates()
            for table in ATTENTION_TABLES
            if table in study
        }
        return [(table.name, *row) for table, rows in made.items() for row in rows.to_numpy()]

    def _name(self, study: str | None) -> str:
        if study is None and len(self.studies) == 1:
            return next(iter(self.studies))
        if study is None or study not in self.studies:
            raise AnchorlabError(
                f"name one of the {len(self.studies)} studies, such as {next(iter(self.studies))!r}"
            )
        return study

    def _read(self, table: Table, name: str) -> pd.DataFrame:
        study = self.studies[name]
        rows = study.read(table)
        return regrouped(study, rows, correct=study.manifest.target) if table is HEAD_ABLATION else rows

    def _coverage(self, table: Table, name: str) -> list[str]:
        if LAYER_KINDS not in self.studies[name]:
            return []
        made = [fingerprint for made, _, fingerprint, _ in self._made(name) if made == table.name]
        rows = self.studies[name].read(LAYER_KINDS)
        return coverage_notices(rows.loc[rows["fingerprint"].isin(made), "kind"].tolist(), table)

    def _read_black_box(self, name: str) -> pd.DataFrame:
        study = self.studies[name]
        return score_table(study, read_evidence(study), THRESHOLD)[list(BLACK_BOX)].astype(float).abs()

    def _read_matrices(self, name: str, heads: tuple[Head, ...]) -> Floats:
        made = {table: fingerprint for table, _, fingerprint, _ in self._made(name)}
        return read_matrices(self.studies[name], heads, made.get(HEAD_KURTOSIS.name, ""))

    def _kurtosis(self, gap: int, depth_control: bool) -> pd.DataFrame:
        rows = self._stored(HEAD_KURTOSIS)
        rows = rows[rows["gap"] == gap]
        return rows.assign(kurtosis=rows["kurtosis_ranked"]) if depth_control else rows

    def _sentences(self, name: str, heads: pd.DataFrame, gap: int, depth_control: bool) -> pd.DataFrame:
        study, receivers = self.studies[name], top_heads(heads, self.group_of(name))
        texts = study.manifest.trace.texts
        cells: Any = np.full((len(texts), len(texts)), np.nan)
        if receivers and HEAD_KURTOSIS in study:
            cells = kept_cells(self._matrices(name, receivers), gap, depth_control).mean(0)
        receiver = summaries.spread_columns("receiver", cells)
        receiver[["receiver_low", "receiver_high"]] = receiver[["receiver_low", "receiver_high"]].clip(0, 1)
        recency = pd.Series(vertical_scores(recency_matrix(len(texts)), gap, depth_control))
        if not depth_control and receiver["receiver"].sum() > 0:
            recency *= receiver["receiver"].mean() / recency.mean()  # so that the two can share an axis

        pairs, effects = self.suppression(name), np.full((len(texts), len(texts)), np.nan)
        effects[pairs["target"], pairs["source"]] = pairs["score"]
        parts = [receiver, recency.rename("recency"), summaries.spread_columns("suppression", effects)]
        parts.append(summaries.spread_columns("suppression_far", kept_cells(effects, gap, False)))
        return pd.concat([pd.DataFrame({"index": range(len(texts)), "text": texts}), *parts], axis=1)


def top_heads(heads: pd.DataFrame, group: str | None = None) -> tuple[Head, ...]:
    """The receivers of a group, or of the only one."""
    chosen = heads[heads["receiver"] & (group is None or heads["group"] == group)]
    return tuple(zip(chosen["layer"].tolist(), chosen["head"].tolist(), strict=True))
