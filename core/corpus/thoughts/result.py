"""What was found, as tables and in words."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from ...outcomes import UNANSWERED
from ...showing import Shown
from ...study import Study
from . import wording

COLUMNS = [
    *("thought", "name", "confirmed", "verdict", "effect", "low", "high", "problems", "rollouts", "tests"),
    *("basis", "sentences", "seen_in", *UNANSWERED, "rests_on_cut_off", "typical"),
]
BY_CONDITION = [
    *("thought", "name", "condition", "share", "low", "high", "problems"),
    *(f"{name}{end}" for name in ("traces", "difference", "effect") for end in ("", "_low", "_high")),
    "effect_problems",
]


class Thoughts(Shown):
    """The thoughts that recur across some studies. `studies` has those by name, and `about` the settings."""

    def __init__(
        self,
        studies: Mapping[str, Study],
        table: pd.DataFrame,
        by_condition: pd.DataFrame,
        examples: pd.DataFrame,
        about: Mapping[str, Any],
        notices: Sequence[str],
    ) -> None:
        self.studies, self.about = dict(studies), dict(about)
        self._table, self._by_condition, self._examples, self._notices = (
            table,
            by_condition,
            examples,
            notices,
        )

    def __repr__(self) -> str:
        return "\n".join(self.findings())

    def table(self) -> pd.DataFrame:
        """One row per thought, the best first. Report only those that are `confirmed`.

        `effect` is the outcome after the thought less that after the alternatives at the same cut, on the
        held-out `problems`. Its interval is widened for so many `tests`. `intervene` can ban a `thought`.
        """
        return self._table.copy()

    def by_condition(self) -> pd.DataFrame:
        """One row per thought and condition: its `share` of the sentences, and of the `traces` that have it.

        `difference` is the share less that of the first condition, and `effect` is the condition's own.
        """
        return self._by_condition.copy()

    def examples(self) -> pd.DataFrame:
        """For each thought, up to five places where it shows most clearly, the clearest first.

        `text` is the sentence `index` of the `study` if it is its `own`, and else was written in its place.
        The `difference` there was picked for being large, and is no estimate.
        """
        return self._examples.copy()

    def findings(self) -> list[str]:
        """A summary, and then a line for each confirmed thought, in the order of the table."""
        return wording.findings(self._table, self._by_condition, self.about)

    def notices(self) -> list[str]:
        """What bends these results, or is left out of them."""
        return list(self._notices)
