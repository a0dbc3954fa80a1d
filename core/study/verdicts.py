"""A rater's failure never replaces its verdict."""

from collections.abc import Sequence

import pandas as pd


def with_earlier(new: pd.DataFrame, old: pd.DataFrame, on: Sequence[str], *columns: str) -> pd.DataFrame:
    """Where the first of `columns` is null, all of them come from the row of `old` that agrees in `on`."""

    def keys(rows: pd.DataFrame) -> pd.MultiIndex:
        return pd.MultiIndex.from_frame(rows.reindex(columns=on).astype(object).fillna("").astype(str))

    old = old.dropna(subset=columns[0]).drop_duplicates(list(on))
    if new.empty or old.empty:
        return new
    earlier = old[list(columns)].set_axis(keys(old)).reindex(keys(new)).set_axis(new.index)
    now = new.reindex(columns=columns).astype(object)
    failed = now[columns[0]].isna() & earlier[columns[0]].notna()
    return new.assign(**{name: now[name].mask(failed, earlier[name].astype(object)) for name in columns})
