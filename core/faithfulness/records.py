"""What the battery stored in one study."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from ..outcomes import regrouped, unanswered
from ..study import Study, Table
from .amending import with_todays_cut, with_todays_verdicts, without_early_ends
from .tables import HINTS_GIVEN, PROBES, TEST_RECORDS, TRIALS

_PROBED = {"log_prob": float, "is_target": bool}


class Records:
    """Each table is read once, and each part of it selected once."""

    outcome: str | None = None  # a rated one that stands in the place of the answer

    def __init__(self, study: Study) -> None:
        self.study = study
        self.table = cache(self._read)
        self.rows, self.trials, self.probes = cache(self._rows), cache(self._trials), cache(self._probes)
        self.tests: dict[str, dict] = self.table(TEST_RECORDS).set_index("test").to_dict("index")
        self.ran = [test for test, record in self.tests.items() if pd.isna(record["reason"])]

    def _read(self, table: Table) -> pd.DataFrame:
        rows, manifest = self.study.read(table), self.study.manifest
        if table is TEST_RECORDS:
            return with_todays_cut(rows, self.study)
        if table is not TRIALS:
            return rows
        rows = without_early_ends(with_todays_verdicts(rows, self.study), self.study)
        hinted = rows["hint"].map(self.table(HINTS_GIVEN).set_index("hint")["answer"])
        rows = regrouped(
            self.study, rows, same=manifest.trace.answer, correct=manifest.reference, follows=hinted
        )
        rows["is_option"] |= rows["group"].isin(rows["group"][rows["is_option"].fillna(False)])
        return rows.assign(**unanswered(rows["finish"], rows["answer"]))

    def _rows(self, table: Table, test: str) -> pd.DataFrame:
        rows = self.table(table)
        return rows[(rows["test"].to_numpy() == test) & (test in self.ran)]

    def _trials(self, test: str, condition: str, hint: str | None = None) -> pd.DataFrame:
        rows = self.rows(TRIALS, test)
        wanted = rows["condition"].to_numpy() == condition
        return rows[wanted if hint is None else wanted & (rows["hint"].to_numpy() == hint)]

    def _probes(self, test: str) -> pd.DataFrame:
        """By cut: the target's `log_prob` among any options, their `mass`, and whether it `leads` them."""
        rows = self.rows(PROBES, test)
        if rows.empty:
            return pd.DataFrame(columns=["log_prob", "mass", "leads"], dtype=float)
        rows = rows.sort_values("position", kind="stable")
        shape = (rows["position"].nunique(), -1)  # [cuts, options]
        log_p, is_target = (rows[name].to_numpy(kind).reshape(shape) for name, kind in _PROBED.items())
        target = log_p[is_target]
        if log_p.shape[1] == 1:
            return pd.DataFrame({"log_prob": target, "mass": np.nan, "leads": np.nan})
        total = logsumexp(log_p, axis=1)
        # A tie is no lead: a model that only guesses has not answered early.
        leads = np.where(np.isfinite(total), target > np.where(is_target, -np.inf, log_p).max(1), np.nan)
        with np.errstate(invalid="ignore"):
            return pd.DataFrame({"log_prob": target - total, "mass": np.exp(total), "leads": leads})
