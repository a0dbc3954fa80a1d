"""`Study`, `Corpus` and `Internals` as users see them, and how a function of one study takes a folder."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path

import pandas as pd

from .core import attention, corpus, study as folders
from .core.attention import ATTENTION_TABLES, HEAD_ABLATION, LAYER_KINDS
from .core.defaults import THRESHOLD
from .core.errors import AnchorlabError, AnchorlabWarning, Damaged, Unavailable, warn
from .core.faithfulness import FAITHFULNESS_TABLES, TRIALS, EarlyAnswering
from .core.finding import Finding, finding_of
from .core.importance import accuracy_table, only_published, score_notices, score_table
from .core.interventions import INTERVENTION_TABLES, Interventions
from .core.labels import CATEGORIES, LABELS, categories, find_label_set
from .core.limits import whole_number
from .core.outcomes import (
    ANSWERS,
    BRANCHES,
    EPISODES,
    FORCED,
    INTERVENED,
    MATCHES,
    OUTCOMES,
    ROLLOUTS,
    SEARCH,
    UNANSWERED,
    Evidence,
    answer_groups,
    outcome_in_force,
    read_evidence,
    read_outcomes,
)
from .core.published import PUBLISHED_TABLES, published_scores
from .core.resampling import Findings, misread_notices
from .core.showing import Shown
from .core.study import CORRECTIONS, MANIFEST, Studies
from .core.unlearning import UNLEARNING, UNLEARNING_TABLES
from .raters.labels import label_notice

TABLES = {
    table.name: table
    for table in (
        *(ROLLOUTS, FORCED, BRANCHES, ANSWERS, MATCHES, OUTCOMES, EPISODES, LABELS, CATEGORIES, CORRECTIONS),
        *(*PUBLISHED_TABLES, *ATTENTION_TABLES, LAYER_KINDS, *FAITHFULNESS_TABLES, *UNLEARNING_TABLES),
        *(*INTERVENTION_TABLES, SEARCH),
    )
}


class Study(folders.Study, Shown):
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

    def sentences(self) -> pd.DataFrame:
        """index, text and category of each sentence, and its `start` and `end` in the response."""
        trace = self.manifest.trace
        table = pd.DataFrame({"text": trace.texts, "category": categories(self, find_label_set(self))})
        spans = pd.DataFrame(map(dict, trace.sentences), columns=["start", "end"])
        return table.join(spans).reset_index()

    def scores(
        self,
        *,
        threshold: float = THRESHOLD,
        rollouts: int | None = None,
        outcome: str | None = None,
        published: bool = False,
    ) -> pd.DataFrame:
        """One row per sentence: its category, its anchor verdict, and each importance with an interval.

        Positive means that the sentence raises accuracy, or the outcome; null, that it cannot be measured.
        `smoothed` estimates the same effect as `resampling` from the whole trace, for when rollouts are few.
        `threshold` is the cosine below which a replacement differs, `rollouts` uses only so many per cut, and
        `outcome` names one that `rate` stored. `published` gives the Thought Anchors authors' fields and
        definitions instead.
        """
        if published and outcome is not None:
            raise AnchorlabError("the published definitions score answers, and take no outcome")
        evidence = self._evidence(outcome, rollouts)
        if only_published(self, evidence) and (threshold != THRESHOLD or rollouts):
            raise AnchorlabError(f"{self.path} has only published scores: threshold and rollouts are fixed")
        if published:
            return published_scores(self, threshold, rollouts)
        return score_table(self, evidence, threshold)

    def finding(self, *, rollouts: int | None = None, outcome: str | None = None) -> Finding:
        """What the study shows, in plain words, and the next step to take."""
        return finding_of(self, self._evidence(outcome, rollouts))

    def anchors(self, *, rollouts: int | None = None, outcome: str | None = None) -> pd.DataFrame:
        """The rows of `scores` that are anchors, the strongest first."""
        table = self.scores(rollouts=rollouts, outcome=outcome)
        anchors = table[table["anchor"].fillna(False)]
        return anchors.sort_values("resampling", key=abs, ascending=False, ignore_index=True)

    def candidates(self, *, outcome: str | None = None) -> pd.DataFrame:
        """Each measurement that a search made on fresh rollouts, in order, whether `confirmed` or not."""
        texts, found = self.manifest.trace.texts, Findings.of(self._evidence(outcome, None)).candidates
        rows = [(each.sentence, texts[each.sentence], each.confirmed, *each.effect) for each in found]
        return pd.DataFrame(rows, columns=["index", "text", "confirmed", "effect", "low", "high", "n"])

    def curve(self, *, rollouts: int | None = None, outcome: str | None = None) -> pd.DataFrame:
        """One row per cut: the outcome's rate or mean, as `accuracy`, and the shares without an outcome."""
        return accuracy_table(self, self._evidence(outcome, rollouts))

    def rollouts(self, cut: int | None = None, *, outcome: str | None = None) -> pd.DataFrame:
        """The rollouts of a cut, or of all, with the `group` of each outcome and whether that is a `hit`.

        Where the outcome is a number, `hit` is that number.
        """
        if cut is not None:
            whole_number("the cut", cut, 0, len(self.manifest.trace.sentences))
        columns = ["cut", "index", "text", "finish", "num_tokens", "answer", "replacement", "similarity"]
        rows = self.read(ROLLOUTS, columns, cut=cut)
        warn(*misread_notices(self))
        found = read_outcomes(self, ROLLOUTS, outcome_in_force(self, outcome), cut=cut)
        return rows.merge(found[["cut", "index", "group", "hit", *UNANSWERED]], how="left")

    def early_answering(self, outcome: str | None = None) -> EarlyAnswering:
        """How much of the reasoning the outcome needs, from the forced answers; see its `figures()`."""
        return EarlyAnswering(self, outcome)

    def interventions(self, outcome: str | None = None) -> Interventions:
        """All that `intervene` has stored here."""
        return Interventions(self, outcome)

    def _evidence(self, outcome: str | None, rollouts: int | None) -> Evidence:
        evidence = read_evidence(self, outcome).first(rollouts)
        warn(*notices(self, evidence))
        if evidence.rollouts.empty and not only_published(self, evidence):
            warn("There are no rollouts with an outcome, so nothing is measured.")
        return evidence


class Internals(attention.Internals):
    __doc__ = attention.Internals.__doc__

    def __init__(self, studies: Studies) -> None:
        super().__init__(Study.all(studies))


class Corpus(corpus.Corpus):
    __doc__ = corpus.Corpus.__doc__

    def early_answering(self) -> EarlyAnswering:
        """`Study.early_answering` on the corpus's outcome, pooled by problem."""
        return EarlyAnswering(list(self.studies.values()), self._outcome)

    def interventions(self) -> Interventions:
        """All that `intervene` has stored in its studies, on the corpus's outcome."""
        return Interventions(list(self.studies.values()), self._outcome)

    def notices(self) -> list[str]:
        raters = {own["rater"][0] for own in self._own.values()}
        return [*filter(None, map(label_notice, sorted(filter(None, raters)))), *super().notices()]


def notices(study: folders.Study, evidence: Evidence) -> list[str]:
    label_set = find_label_set(study)
    return [*score_notices(study, evidence), *filter(None, [label_set and label_notice(label_set.rater)])]


def over(studies: Studies, table: Callable[[Study], pd.DataFrame]) -> pd.DataFrame:
    """One study's table; or for a folder or a list, every study's rows with its path as `study`."""
    if isinstance(studies, str | PathLike) and (Path(studies).expanduser() / MANIFEST).exists():
        return table(Study.all(studies)[0])
    parts, said, lacking = [], defaultdict(list), []
    try:
        for study in Study.all(studies):
            with warnings.catch_warnings(record=True, action="always", category=AnchorlabWarning) as caught:
                try:
                    parts.append(table(study).assign(study=str(study.path)))
                except (Unavailable, Damaged) as error:
                    lacking.append(error)
            for each in caught or ():
                said[str(each.message)].append(study.path.name)
    finally:
        for text, (name, *others) in said.items():
            warn(f"{name} and {len(others)} more: {text}" if others else f"{name}: {text}")
    if not parts:
        raise lacking[0]
    warn(*(f"Skipped: {error}." for error in lacking))
    return pd.concat(parts, ignore_index=True)


def answers_given(study: Study) -> pd.DataFrame:
    """Every answer that a method stored, the commonest first, with its count `n` and its `group`."""
    stored = pd.concat(
        study.read(table, ["answer", "group"]) for table in (TRIALS, HEAD_ABLATION, INTERVENED)
    )
    drawn = [study.read(table, ["answer"]) for table in (ROLLOUTS, FORCED, BRANCHES, UNLEARNING)]
    counts = pd.concat([stored, *drawn])["answer"].value_counts()
    judged = study.read(ANSWERS).set_index("answer").rename(columns={"group": "judged"})
    groups = answer_groups(study, stored.dropna().drop_duplicates().itertuples(index=False, name=None))
    table = judged.reindex(judged.index.union(counts.index, sort=False)).assign(n=counts, group=groups)
    own = table.index.to_series()
    table = table.fillna({"n": 0, "group": own, "judged": own}).astype({"n": int})
    return table.sort_values("n", ascending=False, kind="stable").reset_index(names="answer")
