"""A study and what the views compute from it, each part once. Visitors share it; it holds no rollout text."""

from functools import cached_property, lru_cache, partial

import pandas as pd

from .._study import Study
from ..core.importance import (
    Sides,
    anchors,
    link_table,
    methods_of,
    only_published,
    plus_sides,
    read_matches,
    resilience,
    sides,
    smoothed,
)
from ..core.labels import LabelSet, category_names, find_label_set, labels
from ..core.outcomes import Evidence, Terms, read_evidence, read_ratings
from ..core.published import stand_in, stored_scores
from ..core.resampling import tally
from ..core.study import corrections

PLUS = "counterfactual_plus"
SMOOTHED = "smoothed"  # has no measure but accuracy
MEASURES = ("accuracy", "distance", "kl")


class Opened:
    def __init__(self, name: str, study: Study) -> None:
        self.name, self.study = name, study
        self.texts = study.manifest.trace.texts
        self.evidence = lru_cache(maxsize=16)(self._evidence)
        self.anchors = lru_cache(maxsize=64)(
            lambda outcome, rollouts: anchors(self.evidence(outcome, rollouts))
        )
        self.links = lru_cache(maxsize=8)(self._links)
        self.resilience = lru_cache(maxsize=16)(self._resilience)
        self.ratings = lru_cache(maxsize=2)(partial(read_ratings, study))
        self._all_evidence = lru_cache(maxsize=8)(lambda outcome: read_evidence(study, outcome))
        self._measured = lru_cache(maxsize=256)(self._measure)

    @cached_property
    def label_set(self) -> LabelSet | None:
        return find_label_set(self.study)

    @cached_property
    def labels(self) -> pd.DataFrame | None:
        return labels(self.study, self.label_set) if self.label_set else None

    @cached_property
    def categories(self) -> list[str]:
        return category_names(self.study, self.label_set.taxonomy) if self.label_set else []

    @cached_property
    def deciders(self) -> dict[str, str]:
        """Who placed each answer in its group."""
        judged = self.study.table("answers", ["answer", "decided_by"])
        return dict(judged.to_numpy().tolist()) | dict.fromkeys(corrections(self.study, "answer"), "user")

    @cached_property
    def only_published(self) -> bool:
        return only_published(self.study, self.evidence(None, None))

    @cached_property
    def methods(self) -> list[str]:
        budgeted = self.study.manifest.budget is not None
        return [*[SMOOTHED] * budgeted, *methods_of(self.study), *[PLUS] * ("matches" in self.study.tables)]

    @cached_property
    def link_methods(self) -> list[str]:
        found = {*self.study.table("published_links", ["method"])["method"].unique()}
        found |= {
            method
            for method, table in [("resampling", "matches"), ("suppression", "suppression")]
            if table in self.study.tables
        }
        if self.labels is not None and any(len(row) for row in self.labels["depends_on"].dropna()):
            found.add("labels")
        return [method for method in ("resampling", "suppression", "labels") if method in found]

    def terms(self, outcome: str | None = None) -> Terms:
        return Terms.of(self.study.manifest, self.evidence(outcome, None))

    def scores(
        self,
        method: str,
        measure: str,
        outcome: str | None,
        rollouts: int | None,
        threshold: float,
        smoothing: float,
    ) -> pd.DataFrame:
        """value, low, high, floor, n_with and n_without. Unused settings are no part of its key."""
        threshold = threshold if method.startswith("counterfactual") else 0
        return self._measured(
            method, measure, outcome, rollouts, threshold, smoothing if measure == "kl" else 0
        )

    def _resilience(self, outcome: str | None, rollouts: int | None, threshold: float) -> pd.DataFrame:
        evidence = self.evidence(outcome, rollouts)
        return resilience(self._matches_of(evidence), evidence, threshold)

    def _evidence(self, outcome: str | None, rollouts: int | None) -> Evidence:
        return self._all_evidence(outcome).first(rollouts)

    @cached_property
    def _matches(self) -> pd.DataFrame:
        return read_matches(self.study)

    def _matches_of(self, evidence: Evidence) -> pd.DataFrame:
        return evidence.rollouts.merge(self._matches, on=["cut", "index"])

    def _measure(
        self,
        method: str,
        measure: str,
        outcome: str | None,
        rollouts: int | None,
        threshold: float,
        smoothing: float,
    ) -> pd.DataFrame:
        evidence = self.evidence(outcome, rollouts)
        if self.only_published and not (method == "forced" and len(evidence.forced)):
            return self._published(method, measure)
        if method == SMOOTHED:
            table = smoothed(tally(self.study, evidence), evidence.has_target)
            table = table.set_axis(["value", "low", "high"], axis=1).assign(floor=float("nan"))
            return table.join(sides("resampling", evidence, 0).counts())
        compared: Sides
        if method == PLUS:
            compared = plus_sides(self._matches_of(evidence), evidence, threshold)
        else:
            compared = sides(method, evidence, threshold)
        if measure == "accuracy":
            return compared.effects().join(compared.counts()).assign(rests_on_cut_off=compared.doubtful())
        return (compared.distances() if measure == "distance" else compared.divergences(smoothing)).join(
            compared.counts()
        )

    def _published(self, method: str, measure: str) -> pd.DataFrame:
        value = stand_in(self.study).reindex(columns=[method])[method]
        if measure != "accuracy":  # the source has a KL, and no distance
            field = f"{method}_importance_{measure}"
            value = stored_scores(self.study).reindex(columns=[field])[field].where(value.notna())
        return pd.DataFrame({"value": value}).reindex(
            columns=["value", "low", "high", "floor", "n_with", "n_without"]
        )

    def _links(self, method: str, threshold: float) -> pd.DataFrame:
        """source, target and score; low and high where there are rollouts behind it."""
        tables = self.study.tables
        if method == "labels" and self.labels is not None:
            pairs = self.labels[["index", "depends_on"]].explode("depends_on").dropna().astype(int)
            found = (
                pairs.set_axis(["target", "source"], axis=1).query("0 <= source < target").assign(score=1.0)
            )
        elif method == "resampling" and "matches" in tables:
            found = link_table(self._matches, len(self.texts), threshold)
        elif method == "suppression" and "suppression" in tables:
            found = self.study.table("suppression", ["source", "target", "log_kl"]).query("source < target")
            found = found.assign(score=found["log_kl"] - found.groupby("target")["log_kl"].transform("mean"))
        else:
            found = self.study.table("published_links")
            found = found[found["method"] == method]
        return found.reindex(columns=["source", "target", "score", "low", "high"]).dropna(subset="score")
