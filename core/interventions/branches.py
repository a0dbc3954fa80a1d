"""What became of edited sentences. An edit is off-policy: the model might never have written it."""

import pandas as pd

from ..outcomes import BRANCHES, ROLLOUTS, UNANSWERED, outcome_in_force, read_outcomes, rests_on_cut_off
from ..stats import difference_interval
from ..study import Study


def branch_rollouts(study: Study, sentence: int, outcome: str | None = None) -> pd.DataFrame:
    return read_outcomes(study, BRANCHES, outcome_in_force(study, outcome), ["text"], sentence)


def compare_branches(study: Study, sentence: int, outcome: str | None = None) -> pd.DataFrame:
    """One row per edit: its rate of success minus that of the rollouts that follow the original sentence."""
    outcome = outcome_in_force(study, outcome)
    original = read_outcomes(study, ROLLOUTS, outcome, cut=sentence + 1)
    edits = branch_rollouts(study, sentence, outcome).groupby("edit")
    table = edits["hit"].agg(hits="sum", n="size")
    table = table.assign(original_hits=original["hit"].sum(), original_n=len(original))
    measured = outcome is not None or study.manifest.target is not None
    value, low, high = difference_interval(*table.to_numpy(float).T * measured)
    shares = edits[UNANSWERED].mean()
    most = shares.sum(axis=1).clip(original[UNANSWERED].mean().sum())
    table = table.assign(value=value, low=low, high=high, **shares)
    return table.assign(rests_on_cut_off=rests_on_cut_off(low, high, most)).reset_index()
