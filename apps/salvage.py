"""A study without its damaged tables, so that a page shows the rest as if those methods had not run.

No button is offered until the file is restored or deleted. Scores would be wrong without the rollouts,
answers, ratings or corrections, so a section that needs one of those shows the error instead.
"""

from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from .._study import TABLES, Study
from ..core.errors import Damaged
from ..core.faithfulness import FAITHFULNESS_TABLES
from ..core.interventions import INTERVENTION_TABLES
from ..core.study import Table
from ..core.unlearning import UNLEARNING_TABLES

# Tables that are read together go together. Without any other, the scores would be wrong and not just fewer,
# so a section that needs one of those shows the error instead.
_DISPENSABLE = [
    *({name} for name in ("forced", "matches", "branches", "published_links", "suppression")),
    *({name} for name in ("layer_ablation", "head_ablation", "layer_kinds")),
    {"labels", "categories"},
    {"sentence_attention", "head_kurtosis"},
    {"head_patching", "joint_patching"},
    *(
        {table.name for table in each}
        for each in (FAITHFULNESS_TABLES, UNLEARNING_TABLES, INTERVENTION_TABLES)
    ),
]
_MOST_READ = 10**6  # bytes. Of a larger table only the footer is tried, which a cut or a stray file spoils


class Salvaged(Study):
    """Only for reading: a method would take the tables that it hides for missing, and replace them."""

    def __init__(self, path: Path, thorough: bool = True) -> None:
        """Unless it is `thorough`, only footers are tried."""
        super().__init__(path)
        self._most_read = _MOST_READ if thorough else 0
        self.hidden: set[str] = set()
        held = set(self.tables)
        faults = {
            name: self._fault(TABLES[name]) for family in _DISPENSABLE for name in sorted(family & held)
        }
        self.faults = [fault for fault in faults.values() if fault]
        self.hidden = {
            name for family in _DISPENSABLE if any(map(faults.get, family)) for name in family & held
        }

    def __contains__(self, table: Table) -> bool:
        return table.name not in self.hidden and super().__contains__(table)

    @property
    def tables(self) -> list[str]:
        return [name for name in super().tables if name not in self.hidden]

    def _fault(self, table: Table) -> str | None:
        file = self.path / table.file
        with suppress(pa.ArrowException, OSError):
            if file.stat().st_size > self._most_read and pq.read_metadata(file):
                return None
        try:
            self.read(table)
        except Damaged as error:
            return str(error)
        return None
