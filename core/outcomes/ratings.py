"""Outcomes other than the answer: the responses to rate, and the stored ratings."""

import pandas as pd

from ..errors import Unavailable
from ..study import Study, Writer, corrections
from ..traces import CLOSE
from .answers import forcing_cue
from .tables import BRANCHES, FORCED, OUTCOMES, ROLLOUTS


class Response(str):
    """What a rollout said, for a rater or a function to read."""

    cut_off = False


class _CutOff(Response):
    cut_off = True


def responses(study: Study, include_reasoning: bool = False, include_cut_off: bool = False) -> pd.DataFrame:
    """table, cut, index, edit and response of every rollout, forced answer and branch.

    Unless asked for, the response is null where the rollout was cut off or said nothing.
    """
    trace, rows = study.manifest.trace, []
    for table in (ROLLOUTS, FORCED, BRANCHES):
        for cut in study.read(table, ["cut"])["cut"].unique().tolist():
            before = trace.prefix(cut)
            if table is FORCED:
                before += forcing_cue(before, trace.thinking, study.manifest.settings.open_ended)
            held = study.read(table, cut=cut).reindex(columns=["index", "edit", "text", "finish"])
            for index, edit, text, finish in held.to_numpy():
                whole = before + (trace.in_place(cut, edit) if table is BRANCHES else "") + text
                visible = (whole.partition(CLOSE)[2] if trace.thinking else whole).strip()
                response = (_CutOff if finish == "length" else Response)(
                    whole if include_reasoning else visible
                )
                shown = include_cut_off or (visible and not response.cut_off)
                rows.append((table.name, cut, index, edit, response if shown else None))
    return pd.DataFrame(rows, columns=["table", "cut", "index", "edit", "response"], dtype=object)


def outcome_names(study: Study) -> list[str]:
    """The one rated last comes last."""
    return study.read(OUTCOMES, ["outcome"])["outcome"].unique().tolist()


def outcome_in_force(study: Study, chosen: str | None) -> str | None:
    """None stands for the answer. A study without answers falls back on the outcome rated last."""
    if chosen is None and study.manifest.settings.open_ended:
        return next(reversed(outcome_names(study)), None)
    return chosen


def rating_item(table: str, cut: int, index: int) -> str:
    return f"{table}:{cut}:{index}"


def read_ratings(study: Study, outcome: str) -> pd.DataFrame:
    """One outcome's rows, with the user's corrections."""
    if outcome not in (names := outcome_names(study)):
        held = f"it has {', '.join(map(repr, names))}" if names else "none has been rated"
        raise Unavailable(f"{study.path} has no outcome {outcome!r}: {held}")
    table = study.read(OUTCOMES)
    table = table[table["outcome"] == outcome].reset_index(drop=True)
    if corrected := corrections(study, "outcome", outcome):
        items = pd.Series(map(rating_item, table["table"], table["cut"], table["index"]))
        values = items.map(corrected).dropna()
        table.loc[values.index, "value"] = values == "yes"
        table.loc[values.index, "decided_by"] = "user"
    return table


def store_ratings(study: Study, writer: Writer, outcome: str, rows: pd.DataFrame) -> None:
    held = study.read(OUTCOMES)
    writer.write_parts(OUTCOMES, [held[held["outcome"] != outcome], rows.assign(outcome=outcome)])
