"""Outcomes other than the answer: the responses to rate, and the stored ratings."""

import pandas as pd

from ..errors import AnchorlabError, Unavailable, warn
from ..study import CORRECTIONS, Manifest, Study, Writer, corrections, with_earlier
from .actions import Actions
from .answers import forcing_cue
from .tables import BRANCHES, FORCED, OUTCOMES, ROLLOUTS, checksum


class Response(str):
    """What a rollout said, for a rater or a function to read."""

    cut_off = False


class _CutOff(Response):
    cut_off = True


def forced_after(manifest: Manifest, prefix: str) -> str:
    """What lies between a prefix and the text of its forced answers."""
    if actions := Actions.of(manifest):
        return actions.cue(prefix)
    return forcing_cue(prefix, manifest.trace.thinking, manifest.trace.markers, manifest.settings.open_ended)


def responses(study: Study, include_reasoning: bool = False, include_cut_off: bool = False) -> pd.DataFrame:
    """table, cut, index, edit, checksum and response of every rollout, forced answer and branch.

    Unless asked for, the response is null where the rollout was cut off or said nothing.
    """
    trace, rows = study.manifest.trace, []
    for table in (ROLLOUTS, FORCED, BRANCHES):
        for cut in study.read(table, ["cut"])["cut"].unique().tolist():
            before = trace.prefix(cut)
            if table is FORCED:
                before += forced_after(study.manifest, before)
            held = study.read(table, cut=cut).reindex(columns=["index", "edit", "text", "finish"])
            for index, edit, text, finish in held.to_numpy():
                whole = before + (trace.in_place(cut, edit) if table is BRANCHES else "") + text
                visible = trace.markers.reply_of(whole, trace.thinking).strip()
                response = (_CutOff if finish == "length" else Response)(
                    whole if include_reasoning else visible
                )
                shown = include_cut_off or (visible and not response.cut_off)
                rows.append((table.name, cut, index, edit, checksum(text), response if shown else None))
    return pd.DataFrame(rows, columns=["table", "cut", "index", "edit", "checksum", "response"], dtype=object)


def outcome_names(study: Study) -> list[str]:
    """The one rated last comes last."""
    return study.read(OUTCOMES, ["outcome"])["outcome"].unique().tolist()


def outcome_in_force(study: Study, chosen: str | None) -> str | None:
    """None stands for the answer. A study without answers falls back on the outcome rated last."""
    settings = study.manifest.settings
    if chosen is None and settings.task:
        return next(iter(outcome_names(study)), None)
    if chosen is None and settings.open_ended:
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


def definition(study: Study, outcome: str) -> str | None:
    """The question that was asked, or what identifies the function. Null if it was not recorded."""
    held = study.read(OUTCOMES, ["definition"], filters=[("outcome", "==", outcome)])["definition"]
    return next(iter(held.dropna()), None)


def unrated(study: Study, outcome: str | None) -> int:
    """How many rollouts the outcome leaves out, as they came later or their rating failed."""
    if (outcome := outcome_in_force(study, outcome)) is None:
        return 0
    rated = read_ratings(study, outcome).query("table == 'rollouts'")
    settled = rated[rated["value"].notna() | ~rated["answered"]][["cut", "index"]]
    rollouts = study.read(ROLLOUTS, ["cut", "index"])
    return len(rollouts) - len(rollouts.merge(settled))


def store_ratings(study: Study, writer: Writer, outcome: str, asked: str, rows: pd.DataFrame) -> None:
    """`asked` is the outcome's definition. Earlier ratings by the same one stand in for those that failed."""
    held, before = study.read(OUTCOMES), definition(study, outcome)
    earlier, place = held[held["outcome"] == outcome], ["table", "cut", "index", "edit"]
    if asked == (before or outcome):
        rows = with_earlier(rows, earlier, place, "value", "decided_by", "detail", "answered")
    elif rows["answered"].any() and rows["value"].isna().all() and earlier["value"].notna().any():
        cause = rows["detail"].dropna().iloc[0]
        raise AnchorlabError(f"every rating failed, so {study.path} keeps its earlier {outcome!r}: {cause}")
    with writer.together():
        if before not in (None, asked):
            _swap_corrections(study, writer, outcome, before, asked)
        parts = [held[held["outcome"] != outcome], rows.assign(outcome=outcome, definition=asked)]
        writer.write_parts(OUTCOMES, parts)


def _swap_corrections(study: Study, writer: Writer, outcome: str, before: str | None, asked: str) -> None:
    """Corrections belong to a definition. They wait under its name, in case it is rated again."""
    own = corrections(study, "outcome", outcome)
    waiting = f"; its {len(own)} corrections are set aside until that is rated again" * bool(own)
    warn(f"{outcome!r} stood for “{before}” until now, and its ratings are replaced{waiting}.")
    if CORRECTIONS in study:
        table = study.read(CORRECTIONS)
        moved = table["scope"].replace({outcome: f"{outcome}\n{before}", f"{outcome}\n{asked}": outcome})
        writer.write(CORRECTIONS, table.assign(scope=moved.where(table["kind"] == "outcome", table["scope"])))
