"""The user's corrections. They lie beside the raters' records, win over them, and outlast a new rating."""

from typing import Literal

import pandas as pd

from ..errors import AnchorlabError
from .folder import Study
from .tables import Table
from .writer import Writer

# kind    | scope    | item                  | value
# label   | taxonomy | sentence index        | category
# answer  | ""       | answer                | an answer that it is the same as; itself, if none is
# outcome | outcome  | "rollouts:CUT:INDEX"  | "yes", "no", or a number from 0 to 1
Kind = Literal["label", "answer", "outcome"]

CORRECTIONS = Table("corrections", "kind scope item value")
_YES_NO = {"yes": 1.0, "no": 0.0}


def corrections(study: Study, kind: Kind, scope: str = "") -> dict[str, str]:
    if CORRECTIONS not in study:  # as in most, and listing 1,000 must be quick
        return {}
    table = study.read(CORRECTIONS)
    table = table[(table["kind"] == kind) & (table["scope"] == scope)]
    return dict(zip(table["item"], table["value"], strict=True))


def corrected_number(value: str) -> float:
    """What the correction of a rating stands for."""
    number = _YES_NO[value] if value in _YES_NO else float(pd.to_numeric(value, errors="coerce"))
    if not 0 <= number <= 1:
        raise AnchorlabError(f"a rating is yes, no or a number from 0 to 1, not {value!r}")
    return number


def correct(study: Study, kind: Kind, scope: str, item: str, value: str | None) -> None:
    """A `value` of None withdraws the correction."""
    with Writer.open(study.path) as writer:
        if kind == "outcome" and value is not None and value not in _YES_NO:
            value = str(corrected_number(value))
            writer.require_format(2)
        table = study.read(CORRECTIONS)
        rows = [row for row in table.itertuples(index=False, name=None) if row[:3] != (kind, scope, item)]
        rows += [] if value is None else [(kind, scope, item, value)]
        writer.write(CORRECTIONS, pd.DataFrame(rows, columns=table.columns))
