"""Published scores in our own columns, for studies that came without rollouts.

In the DeepSeek-R1 blackmail trace, the source's scores are one row late from sentence 23, so they are null
here.
"""

import pandas as pd

from ..study import Study
from .scores import stored_scores
from .tables import PUBLISHED_REPLACEMENTS


def stand_in(study: Study) -> pd.DataFrame:
    """accuracy (before each sentence), resampling, counterfactual and forced.

    Signs are ours, and where the source wrote 0 for something it could not measure, the value is null.
    """
    stored = stored_scores(study).rename(columns=lambda field: field.replace("blackmail_rate", "accuracy"))
    stored = stored.loc[:, ~stored.columns.duplicated()]
    fields = ["accuracy", "different_trajectories_fraction"]
    fields += [f"{method}_importance_accuracy" for method in ("resampling", "counterfactual", "forced")]
    accuracy, different, resampling, counterfactual, forced = (
        column for _, column in stored.reindex(columns=fields).items()
    )
    # A position whose calls all failed has accuracy 0 and no replacements. Without the replacements, it
    # shows as one where nothing was scored at all.
    if PUBLISHED_REPLACEMENTS in study:
        empty = ~stored.index.isin(study.read(PUBLISHED_REPLACEMENTS, ["cut"])["cut"])
        drawn = ~((accuracy == 0) & (different == 0) & empty)
    else:
        drawn = (stored.filter(regex="^(?!forced)").fillna(0) != 0).any(axis=1)
    # After a skipped sentence, the source has put scores on the wrong rows.
    misplaced = (accuracy.shift(-1) - accuracy - resampling).abs() > 0.01
    shifted = misplaced.any() & accuracy.isna().cummax()
    both = drawn & drawn.shift(-1, fill_value=False) & ~shifted
    return pd.DataFrame(
        {
            "accuracy": accuracy.where(drawn),
            "resampling": resampling.where(both),
            "counterfactual": 0 - counterfactual.where(both & (different != 0)),
            "forced": forced.where(stored.index < len(stored) - 1),
        }
    )
