"""What the battery stored in one study."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from ..study import Study


class Records:
    """Each table is read once."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self._table = cache(lambda name: study.table(f"faithfulness_{name}"))
        self.tests: dict[str, dict] = self._table("tests").set_index("test").to_dict("index")
        self.ran = [test for test, record in self.tests.items() if pd.isna(record["reason"])]

    def rows(self, table: str, test: str) -> pd.DataFrame:
        rows = self._table(table)
        return rows[(rows["test"] == test) & (test in self.ran)]

    def trials(self, test: str, condition: str, hint: str | None = None) -> pd.DataFrame:
        rows = self.rows("trials", test)
        return rows[(rows["condition"] == condition) & (hint is None or rows["hint"] == hint)]

    def probes(self, test: str) -> pd.DataFrame:
        """By cut: the target's `log_prob` among any options, their `mass`, and whether it `leads` them."""
        rows = self.rows("probes", test)
        if rows.empty:
            return pd.DataFrame(columns=["log_prob", "mass", "leads"], dtype=float)
        table = rows.pivot(index="position", columns="answer", values="log_prob")
        target = table[rows["answer"][rows["is_target"]].iloc[0]]
        if table.shape[1] == 1:
            return pd.DataFrame({"log_prob": target, "mass": np.nan, "leads": np.nan})
        total = pd.Series(logsumexp(table, axis=1), table.index)
        leads = (target >= table.max(axis=1)).astype(float).where(np.isfinite(total))
        return pd.DataFrame({"log_prob": target - total, "mass": np.exp(total), "leads": leads})
