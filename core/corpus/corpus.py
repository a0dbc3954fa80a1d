"""The paper's figures as tables.

The published recipe drops a trace's sentences from the fifth in a row with accuracy outside 0.05 to 0.95,
omits setup, self-checking and final answers, and takes each trace's median, with a vote for every trace. The
intervals remain ours.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ..errors import AnchorlabError, count_of
from ..labels import PAPER_CATEGORIES
from ..outcomes import UNANSWERED, Terms, definition, is_searched, outcome_names, unrated
from ..resampling import misread_notices
from ..stats import among
from ..study import Results, Studies, Traits, setup, usable
from .categories import (
    JOINT,
    MEASURES,
    check_pair,
    contrasts,
    pooled_share,
    pooled_size,
    trace_shares,
    trace_sizes,
)
from .controls import adjusted_means, variance_explained
from .sentences import OURS, PUBLISHED, sentence_rows

_OMITTED = ["problem_setup", "self_checking", "final_answer_emission", "unknown"]
_SETTLED = (0.05, 0.95)
_SETTLED_RUN = 5
_ESTIMATE = ["low", "high", "n", "problems"]
_EXCESS = ("excess", "excess_low", "excess_high")
_JOINT_EXCESS = ("excess", *(f"excess_{end}" for end in JOINT))


class Corpus(Results):
    """The studies of a folder, or a list of them. Every table has 95% intervals over problems.

    Read `excess` first: noise adds to the size of every score, and excess is the size beyond that. Studies
    that differ in their model, prompt, taxonomy or outcome get rows of their own, by `group`.

    `published` uses the Thought Anchors authors' scores and their recipe for summarising them. `rater` names
    the labels to use instead of each study's newest, and `outcome` one that `rate` stored.
    """

    def __init__(
        self,
        studies: Studies,
        *,
        published: bool = False,
        rater: str | None = None,
        outcome: str | None = None,
    ) -> None:
        super().__init__(studies)
        if published and outcome is not None:
            raise AnchorlabError("the published definitions score answers, and take no outcome")
        self._published, self._rater, self._outcome = published, rater, outcome

    def sentences(self) -> pd.DataFrame:
        """One row per sentence of every study, labelled or not. A copy of a study has no `group`."""
        return self._rows.copy()

    def frequency(self) -> pd.DataFrame:
        """Each category's share of the sentences."""
        return self._table(self._labelled(), _shares)

    def positions(self, bins: int = 10) -> pd.DataFrame:
        """Each category's share of the sentences in each stretch of the traces; `position` is its middle."""
        if bins < 1:
            raise AnchorlabError(f"bins must be at least 1, not {bins}")
        rows = self._labelled()
        rows = rows.assign(position=(np.floor(rows["position"] * bins) + 0.5) / bins)
        return self._table(rows, lambda rows: _shares(rows, "position"))

    def importance(self) -> pd.DataFrame:
        """Per score and category, the mean over traces of the size of its sentences' scores."""
        return self._table(self._sizes(), self._importance)

    def by_correctness(self) -> pd.DataFrame:
        """`importance`, apart for traces that end in the right answer and in a wrong one."""
        return self._table(self._sizes(), lambda rows: self._importance(rows, "correct"))

    def contrasts(self, *categories: str) -> pd.DataFrame:
        """Per score, one category's importance less another's: for the two given, or for every pair.

        `differs` allows for the number of pairs.
        """
        pair = check_pair(categories, sorted(self._labelled()["category"].unique()))
        return self._table(self._sizes(), lambda rows: contrasts(rows, self._published, pair))

    def controlled(self) -> pd.DataFrame:
        """Per score and category, the mean size, raw and at average position and prior entropy."""
        return self._bounded(self._fitted(adjusted_means, ["category", "unadjusted", "adjusted"]), "adjusted")

    def explained(self) -> pd.DataFrame:
        """The share of variance in a score's size that position, prior entropy and category explain."""
        return self._fitted(variance_explained, ["term", "r_squared"])

    def measures(self) -> dict[str, str]:
        """For each group, what its scores are changes in: accuracy, or the rate or mean of its outcome."""
        found = {}
        for label, names in self.groups.items():
            terms = [Terms.read(self.studies[name], self._outcome) for name in names]
            one = len({each.name for each in terms}) == 1
            graded = max(terms, key=lambda each: each.graded)
            found[label] = graded.measure if one else "the rate of each trace's own action"
        return found

    def notices(self) -> list[str]:
        rows, total, lines = pd.concat(self._own.values()), len(self.studies), super().notices()
        studies = count_of(total, "study", "studies")
        if len(raters := rows["rater"].dropna().unique()) > 1:
            lines += [f"These studies were labelled by different raters: {', '.join(raters)}."]
        if len(unlabelled := rows[rows["category"].isna()]):
            lines += [
                f"Left out for want of a label: {count_of(len(unlabelled), 'sentence')}, "
                f"in {unlabelled['study'].nunique()} of {studies}."
            ]
        counts = {
            f"are left out, as they have no outcome {self._outcome!r}": total - len(self._rated),
            "are left out, as one of their tables is damaged": len(self._rated) - len(self._own),
            "have rollouts without a rating, which `anchorlab rate` adds": sum(
                unrated(self.studies[name], self._outcome) > 0 for name in self._own
            ),
            "have no rollouts, and give the scores that their source published, which have no excess": sum(
                own["published"].any() for own in self._own.values()
            ),
            "have verdicts that rest on rollouts that were cut off or gave no answer": sum(
                own["rests_on_cut_off"].any() for own in self._own.values()
            ),
            "were searched, so only sentences near a change are measured, and those are not typical": sum(
                is_searched(self.studies[name]) for name in self._own
            ),
            "hold answers that earlier rules misread, and their own scores say what to do": sum(
                bool(misread_notices(self.studies[name])) for name in self._own
            ),
            "were imported from outside the authors' layout, name no model, and are pooled as unknown": sum(
                self.studies[name].manifest.model.name == "unknown" for name in self._own
            ),
        }
        some = "This study is among those that" if total == 1 else f"{{}} of {total} studies"
        return lines + [f"{some.format(count)} {what}." for what, count in counts.items() if count]

    @cached_property
    def _rated(self) -> list[str]:
        def has_outcome(name: str) -> bool:
            return self._outcome is None or self._outcome in outcome_names(self.studies[name])

        return [name for name, has in usable(self.studies, has_outcome).items() if has]

    @cached_property
    def _own(self) -> dict[str, pd.DataFrame]:
        def rows(name: str) -> pd.DataFrame:
            return sentence_rows(self.studies[name], self._published, self._rater, self._outcome)

        return usable(self._rated or self.studies, rows)  # if none has the outcome, it says which there are

    def _like(self, studies: Studies) -> Self:
        return type(self)(studies, published=self._published, rater=self._rater, outcome=self._outcome)

    @cached_property
    def _taxonomy(self) -> str | None:
        """A study without labels goes with the first that has some."""
        return next((own["taxonomy"][0] for own in self._own.values() if pd.notna(own["taxonomy"][0])), None)

    def traits(self, name: str) -> Traits | None:
        if (own := self._own.get(name)) is None:
            return None
        asked = definition(self.studies[name], own["outcome"][0])
        outcome = {"outcome": own["outcome"][0], "outcome's definition": asked}
        outcome["kind of study"] = setup(self.studies[name].manifest)["outcome"]
        outcome["rollouts"] = "searched" if is_searched(self.studies[name]) else None
        return {"taxonomy": own["taxonomy"][0] or self._taxonomy, **outcome}

    @cached_property
    def _rows(self) -> pd.DataFrame:
        group = {name: label for label, names in self.groups.items() for name in names}
        return pd.concat(
            [own.assign(group=group.get(name)) for name, own in self._own.items()], ignore_index=True
        )

    def _labelled(self) -> pd.DataFrame:
        rows = self._rows.dropna(subset=["category", "group"])
        if rows.empty:
            raise AnchorlabError("none of these studies has labels: `anchorlab label DIR` gives them")
        return rows

    def _sizes(self) -> pd.DataFrame:
        """One row per sentence and score, with its absolute value."""
        rows = self._labelled()
        if self._published:
            rows = rows[_before_settling(self._rows)[rows.index] & ~rows["category"].isin(_OMITTED)]
        about = rows[["study", "model", "group", "problem", "correct", "category", "position", "entropy"]]
        parts = []
        for score in PUBLISHED if self._published else OURS:
            shares = {name: rows[f"{score.partition('_')[0]}_{name}"] for name in UNANSWERED}
            parts += [
                about.assign(
                    score=score, value=rows[score].abs(), excess=rows.get(f"{score}_excess", np.nan), **shares
                )
            ]
        return pd.concat(parts, ignore_index=True).dropna(subset="value")

    def _importance(self, sizes: pd.DataFrame, *by: str) -> pd.DataFrame:
        found = []
        for (score, *part), rows in sizes.groupby(["score", *by]):
            by_category = trace_sizes(rows, self._published)
            for category, traces in by_category.items():
                value, excess, *shares = (pooled_size(traces, name) for name in MEASURES)
                figures = *value[:3], traces["value"].count(), value.n, *excess[:3]
                joint = among(excess, len(by_category))[1:3]
                found.append((score, category, *part, *figures, *(s.value for s in shares), *joint))
        columns = ["score", "category", *by, "value", *_ESTIMATE, *_EXCESS, *UNANSWERED]
        return self._bounded(pd.DataFrame(found, columns=[*columns, *_JOINT_EXCESS[1:]]), "value")

    def _bounded(self, table: pd.DataFrame, size: str) -> pd.DataFrame:
        """Cuts intervals to what a size can be. A fit may lie beyond that, and stays inside its interval."""
        most = np.inf if self._published else 1
        for name, low, high, least in [(size, "low", "high", 0), (*_EXCESS, -1), (*_JOINT_EXCESS, -1)]:
            if low in table:
                table[low] = table[low].clip(lower=table[name].clip(upper=least))
                table[high] = table[high].clip(upper=table[name].clip(lower=most))
        return table

    def _fitted(self, fit: Callable[[pd.DataFrame], pd.DataFrame], columns: list[str]) -> pd.DataFrame:
        """The fit to the sizes, and beside it the same fit to their excess."""

        def both(sizes: pd.DataFrame) -> pd.DataFrame:
            parts = [pd.DataFrame()]
            for score, rows in sizes.groupby("score"):
                table = fit(rows).assign(score=score)
                if len(beyond := rows.assign(value=rows["excess"]).dropna(subset="value")):
                    excess = fit(beyond).set_index(columns[0])[[columns[-1], "low", "high"]]
                    table = table.join(excess.set_axis(list(_EXCESS), axis=1), on=columns[0])
                parts.append(table)
            return pd.concat(parts).reindex(columns=["score", *columns, *_ESTIMATE, *_EXCESS])

        return self._table(self._sizes().dropna(subset="entropy"), both)

    def _table(self, rows: pd.DataFrame, pool: Callable[[pd.DataFrame], pd.DataFrame]) -> pd.DataFrame:
        table = self._per_group(rows, pool)
        table.insert(0, "model", table["group"].map(rows.groupby("group")["model"].first()))
        rank = {name: place for place, name in enumerate([*OURS, *PUBLISHED, *PAPER_CATEGORIES])}

        def key(column: pd.Series) -> pd.Series:
            return column.map(rank).fillna(len(rank)) if column.name in ("score", "category") else column

        order = ["model", "group", "score", "category", "position", "correct"]
        keys = ["score", "model"] if "term" in table else [name for name in order if name in table]
        return table.sort_values(keys, key=key, kind="stable", ignore_index=True)


def _shares(rows: pd.DataFrame, *by: str) -> pd.DataFrame:
    found: list[tuple[Any, ...]] = []
    problems, categories = rows.groupby("study")["problem"].first(), rows["category"].unique()
    for part, some in rows.groupby(list(by)) if by else [((), rows)]:
        for category in categories:
            share = pooled_share(trace_shares(some, problems, category))
            found.append((category, *part, *share[:3], len(some), share.n))
    return pd.DataFrame(found, columns=["category", *by, "share", *_ESTIMATE])


def _before_settling(rows: pd.DataFrame) -> "pd.Series[bool]":
    """The authors drop a trace's sentences from the fifth in a row at which the answer is all but settled."""
    settled = (rows["accuracy"] < _SETTLED[0]) | (rows["accuracy"] > _SETTLED[1])
    return settled.groupby(rows["study"]).transform(
        lambda flags: (flags.rolling(_SETTLED_RUN).sum() == _SETTLED_RUN).cumsum() == 0
    )
