"""The user's corrections. They lie beside the raters' records, win over them, and outlast a new rating."""

from typing import Literal

import pandas as pd

from .folder import Study
from .tables import Table
from .writer import Writer

# kind    | scope    | item                  | value
# label   | taxonomy | sentence index        | category
# answer  | ""       | answer                | an answer that it is the same as; itself, if none is
# outcome | outcome  | "rollouts:CUT:INDEX"  | "yes" or "no"
Kind = Literal["label", "answer", "outcome"]

CORRECTIONS = Table("corrections", "kind scope item value")


def corrections(study: Study, kind: Kind, scope: str = "") -> dict[str, str]:
    if CORRECTIONS not in study:  # as in most, and listing 1,000 must be quick
        return {}
    table = study.read(CORRECTIONS)
    table = table[(table["kind"] == kind) & (table["scope"] == scope)]
    return dict(zip(table["item"], table["value"], strict=True))


def correct(study: Study, kind: Kind, scope: str, item: str, value: str | None) -> None:
    """A `value` of None withdraws the correction."""
    with Writer.open(study.path) as writer:
        table = study.read(CORRECTIONS)
        rows = [row for row in table.itertuples(index=False, name=None) if row[:3] != (kind, scope, item)]
        rows += [] if value is None else [(kind, scope, item, value)]
        writer.write(CORRECTIONS, pd.DataFrame(rows, columns=table.columns))
