"""What became of edited sentences. An edit is off-policy: the model might never have written it."""

import pandas as pd

from ..outcomes import BRANCHES, NO_ANSWER, ROLLOUTS, answer_groups
from ..stats import UNMEASURED, difference
from ..study import Study


def branch_rollouts(study: Study, sentence: int) -> pd.DataFrame:
    rows = study.read(BRANCHES, ["edit", "index", "text", "answer"], cut=sentence)
    return rows.assign(group=rows["answer"].map(answer_groups(study)).astype("str").fillna(NO_ANSWER))


def compare_branches(study: Study, sentence: int) -> pd.DataFrame:
    """One row per edit: its accuracy minus that of the rollouts that follow the original sentence."""
    target = study.manifest.target
    original = (
        study.read(ROLLOUTS, ["answer"], cut=sentence + 1)["answer"].map(answer_groups(study)) == target
    )
    found = []
    for edit, groups in branch_rollouts(study, sentence).groupby("edit")["group"]:
        counts = int((groups == target).sum()), len(groups), int(original.sum()), len(original)
        found.append((edit, *counts, *(UNMEASURED if target is None else difference(*counts))))
    columns = ["edit", "hits", "n", "original_hits", "original_n", *UNMEASURED._fields]
    return pd.DataFrame(found, columns=columns)
