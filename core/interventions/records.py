"""One study's interventions: their arms, and the outcome of each rollout."""

import pandas as pd

from ..memo import digest
from ..outcomes import (
    BRANCHES,
    INTERVENED,
    ROLLOUTS,
    outcome_in_force,
    rated_as,
    read_outcomes,
    read_ratings,
    regrouped,
    with_outcomes,
    with_ratings,
)
from ..study import Study
from .tables import BASELINE, INTERVENTIONS, TREATED

COLUMNS = [
    "condition",
    "cut",
    "index",
    "text",
    "finish",
    "answer",
    "redraws",
    "met",
    "group",
    "hit",
    "cut_off",
    "empty",
]


def read_arms(study: Study) -> pd.DataFrame:
    """A branch is a replacement without a control, and its baseline is the study's own rollouts."""
    rows = []
    for cut, edit in study.read(BRANCHES, ["cut", "edit"]).drop_duplicates().to_numpy().tolist():
        shared = {"intervention": _branch(edit), "kind": "replace", "what": edit, "chosen": f"sentence {cut}"}
        shared |= {"sentence": cut, "model": study.manifest.model.label}
        rows.append(shared | {"arm": TREATED, "condition": _branch(edit), "cut": cut, "about": edit})
        rows.append(
            shared
            | {
                "arm": BASELINE,
                "condition": ROLLOUTS.name,
                "cut": cut + 1,
                "about": "the study's own rollouts",
            }
        )
    held = study.read(INTERVENTIONS)
    return pd.concat([pd.DataFrame(rows), held], ignore_index=True)[held.columns] if rows else held


def read_rollouts(study: Study, arms: pd.DataFrame, outcome: str | None, text: bool = False) -> pd.DataFrame:
    """Of those arms. `hit` is null where the rollout was given up, has no rating, or nothing is a success."""
    outcome, conditions = outcome_in_force(study, outcome), sorted(set(arms["condition"].dropna()))
    columns = [name for name in INTERVENED.columns if text or name != "text"]
    rows = study.read(INTERVENED, columns, filters=[("condition", "in", conditions or [""])])
    rows["met"] = rows["met"].fillna(True).astype(bool)
    met = rows[rows["met"]]
    if outcome is not None:
        ratings = read_ratings(study, outcome)
        parts = [
            with_ratings(study, own, ratings, rated_as(str(name))) for name, own in met.groupby("condition")
        ]
    else:
        group = regrouped(study, met)["group"]
        parts = [with_outcomes(met, group, group == study.manifest.target)]
    place = ["condition", "cut", "index"]
    found = pd.concat([part.reindex(columns=[*place, *COLUMNS[-4:]]) for part in parts or [rows[:0]]])
    parts = [rows.drop(columns="group").merge(found.astype({"hit": float}), how="left", on=place)]
    if ROLLOUTS.name in conditions:
        parts.append(
            read_outcomes(study, ROLLOUTS, outcome, ["text"] * text).assign(condition=ROLLOUTS.name, met=True)
        )
    if BRANCHES in study:
        branches = read_outcomes(study, BRANCHES, outcome, ["text"] * text)
        parts.append(branches.assign(condition=branches["edit"].map(_branch), met=True))
    every = pd.concat(
        [part.reindex(columns=COLUMNS).astype({"hit": float}) for part in parts], ignore_index=True
    )
    if outcome is None and (study.manifest.target is None or study.manifest.settings.open_ended):
        every["hit"] = float("nan")
    return every.astype({"met": bool, "cut_off": float, "empty": float, "redraws": float})


def _branch(edit: str) -> str:
    return f"branch {digest(edit)[:12]}"
