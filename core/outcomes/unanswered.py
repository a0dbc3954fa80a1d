"""The one account of rollouts that were cut off by the token limit, or that ended with no outcome."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

UNANSWERED = ["cut_off", "empty"]

TRUNCATED = "The trace was cut off by the token limit; to study all of it, raise max-tokens in a new folder."
_MANY = 0.1


def unanswered(finish: pd.Series, outcome: pd.Series) -> dict[str, pd.Series]:
    """Flags under the names in `UNANSWERED`. No rollout has both."""
    cut_off = finish == "length"
    return {"cut_off": cut_off, "empty": outcome.isna() & ~cut_off}


def rests_on_cut_off(low: ArrayLike, high: ArrayLike, share: ArrayLike) -> NDArray[np.bool_]:
    """Whether counting those rollouts otherwise could move an end of a contrast's interval across 0.

    `share` is that of cut-off and empty rollouts together, on the side that has more of them.
    """
    return (np.asarray(share) > 0) & (np.minimum(np.abs(low), np.abs(high)) <= share)


def unanswered_notices(
    rows: pd.DataFrame,
    counted: str = "count as no answer",
    result: str = "answer",
    limit: str = "the token limit",
) -> list[str]:
    """When there are enough to bend a rate: early cuts, whose rollouts are long, are cut off more."""
    said = {"cut_off": f"hit {limit} and {counted}", "empty": f"end without an {result}"}
    return [
        f"{rows[name].sum():,} of {len(rows):,} rollouts {what}."
        for name, what in said.items()
        if rows[name].sum() > _MANY * len(rows)
    ]
