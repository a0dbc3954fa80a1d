"""The interventions that some studies hold."""

from collections.abc import Collection
from functools import cached_property
from typing import Any, Self

import pandas as pd

from ..outcomes import Terms, outcome_in_force
from ..stats import Estimate
from ..study import Results, Studies, Traits
from .effects import DETAILS, ESTIMATES, at_sentence, flattened, pooled
from .records import read_arms, read_rollouts
from .tables import ARMS, BASELINE, CONTROL, TREATED
from .wording import finding, notes

_NAMES = ["intervention", "kind", "what", "chosen"]
_FIGURES = [*flattened(dict.fromkeys(ESTIMATES, Estimate())), *DETAILS]
_SETTINGS = ["tries", "threshold"]
_ABOUT = ["about", "control_about", "baseline_about", *_SETTINGS, "unrated"]


class Interventions(Results):
    """What interventions did to the outcome. Every table is computed from the stored rollouts.

    Each estimate has the columns NAME, NAME_low, NAME_high and NAME_n. `baseline`, `intervened` and
    `control_rate` are the outcome's rates. `effect` and `control` are the last two less the baseline, and
    `beyond_control` is their difference. `redraws` counts the sentences drawn again in a rollout, and
    `share` is how many of the model's own sentences were fit to stand.
    """

    def __init__(
        self, studies: Studies, outcome: str | None = None, only: Collection[tuple[str, str]] | None = None
    ) -> None:
        """`only` names interventions, each with how its sentences were chosen."""
        super().__init__(studies)
        self._outcome, self._only = outcome, only

    def __repr__(self) -> str:
        return "\n\n".join(self.findings()) or "No interventions."

    def effects(self) -> pd.DataFrame:
        """One row per study, intervention and sentence. Along a trace, these are a transplant's curve."""
        rows = self._effects.drop_duplicates(["study", "intervention", "sentence"], keep="last")
        return rows.drop(columns=["chosen", "problem"]).reset_index(drop=True)

    def summary(self) -> pd.DataFrame:
        """One row per intervention and choice of sentences, pooled by problem. A curve gives its end."""

        def pool(rows: pd.DataFrame) -> pd.DataFrame:
            found = [
                dict(zip(_NAMES, names, strict=True)) | _extent(own) | pooled(own)
                for names, own in map(_pooled_rows, rows.groupby(_NAMES, sort=False))
            ]
            return pd.DataFrame(found, columns=[*_NAMES, "studies", "sentences", *_FIGURES, "threshold"])

        return self._per_group(self._effects, pool)

    def rollouts(self) -> pd.DataFrame:
        """Each arm's rollouts. `text` is all that follows the trace's prefix at `cut`."""

        def read(name: str) -> pd.DataFrame:
            arms = self._arms[name].drop_duplicates(["intervention", "sentence", "arm"], keep="last")
            rows = read_rollouts(self.studies[name], arms, self._outcome, text=True)
            named = arms[["intervention", "kind", "what", "sentence", "arm", "condition", "cut"]].dropna()
            return (
                named.astype({"cut": int})
                .merge(rows.astype({"cut": int}))
                .drop(columns="condition")
                .rename(columns={"group": "outcome"})
            )

        return self._gathered(read).drop(columns="problem")

    def findings(self) -> list[str]:
        """Each row of `summary` in words, with what bends it."""
        several = len(self.groups) > 1
        return [
            "\n".join(
                [f"{row['group']}:"] * several
                + finding(row, own, self.terms(own["study"].iloc[0]))
                + notes(own)
            )
            for row, own in self.by_summary()
        ]

    def notes(self) -> list[str]:
        """What bends these results, or is missing from them."""
        return [line for _, own in self.by_summary() for line in notes(own)]

    def by_summary(self) -> list[tuple[dict[str, Any], pd.DataFrame]]:
        """Each row of `summary`, with the rows of `effects` behind it."""
        rows, keys = self._effects, ["group", *_NAMES]
        return [
            (
                {str(name): value for name, value in row.items()},
                rows[(rows[keys] == pd.Series(row)[keys]).all(axis=1)],
            )
            for row in self.summary().to_dict("records")
        ]

    def terms(self, name: str) -> Terms:
        return Terms.read(self.studies[name], self._outcome)

    def traits(self, name: str) -> Traits | None:
        if self._arms[name].empty:
            return None
        return {"rated outcome": outcome_in_force(self.studies[name], self._outcome)}

    def _measured(self, name: str) -> object:
        return sorted(set(self._arms[name]["intervention"]))

    def _like(self, studies: Studies) -> Self:
        return type(self)(studies, self._outcome, self._only)

    @cached_property
    def _arms(self) -> dict[str, pd.DataFrame]:
        def read(arms: pd.DataFrame) -> pd.DataFrame:
            return (
                arms
                if self._only is None
                else arms[pd.MultiIndex.from_frame(arms[["intervention", "chosen"]]).isin(self._only)]
            )

        return {name: read(read_arms(study)) for name, study in self.studies.items()}

    @cached_property
    def _effects(self) -> pd.DataFrame:
        return self._gathered(self._read)

    def _read(self, name: str) -> pd.DataFrame:
        arms, found = self._arms[name], []
        if len(arms):
            rollouts = read_rollouts(self.studies[name], arms, self._outcome)
            by_place = dict(iter(rollouts.groupby(["condition", "cut"])))
        for (*names, sentence), own in arms.groupby([*_NAMES, "sentence"], sort=False):
            roles = own.set_index("arm").reindex(ARMS)
            if roles["condition"].isna()[TREATED]:  # a transplant was stopped after its baseline
                continue
            drawn = {
                role: by_place.get((row["condition"], row["cut"]), rollouts[:0])
                for role, row in roles.iterrows()
            }
            unrated = sum(int((rows["met"] & rows["hit"].isna()).sum()) for rows in drawn.values())
            about = [*roles["about"][[TREATED, CONTROL, BASELINE]], *roles.loc[TREATED, _SETTINGS], unrated]
            found.append(
                dict(zip([*_NAMES, "sentence", *_ABOUT], [*names, sentence, *about], strict=True))
                | at_sentence(str(names[1]), roles, drawn)
            )
        return pd.DataFrame(found, columns=[*_NAMES, "sentence", *_FIGURES, *_ABOUT])


def _pooled_rows(group: tuple[Any, pd.DataFrame]) -> tuple[Any, pd.DataFrame]:
    """The points of a curve share their control, so a study counts with its last one."""
    names, rows = group
    return names, rows.sort_values("sentence").groupby("study").tail(1) if names[1] == "transplant" else rows


def _extent(rows: pd.DataFrame) -> dict[str, Any]:
    return {"studies": rows["study"].nunique(), "sentences": len(rows), "threshold": rows["threshold"].max()}
