"""Outcomes other than the answer: the stored ratings.

Rating another definition under the same name replaces the ratings, and sets their corrections aside.
"""

import pandas as pd

from ..errors import AnchorlabError, Unavailable, count_of, warn
from ..study import CORRECTIONS, Study, Writer, corrected_number, corrections, damaged, with_earlier
from .episodes import FAILURES, has_status
from .tables import OUTCOMES, ROLLOUTS

SCORER = "the task's scorer "  # begins the definition of its outcome


def outcome_names(study: Study) -> list[str]:
    """The one rated last comes last."""
    return study.read(OUTCOMES, ["outcome"])["outcome"].unique().tolist()


def outcome_in_force(study: Study, chosen: str | None) -> str | None:
    """None stands for the answer. A study without answers falls back on the outcome rated last."""
    settings = study.manifest.settings
    if chosen is None and settings.task:
        return settings.scorer if settings.scorer in outcome_names(study) else None
    if chosen is None and settings.open_ended:
        return next(reversed(outcome_names(study)), None)
    return chosen


def rating_item(table: str, cut: int, index: int) -> str:
    return f"{table}:{cut}:{index}"


def read_ratings(study: Study, outcome: str) -> pd.DataFrame:
    """One outcome's rows, with the user's corrections.

    `number` is every rating, with 1 for yes. `value` is the same as true or false, unless some lie between.
    """
    if outcome not in (names := outcome_names(study)):
        held = f"it has {', '.join(map(repr, names))}" if names else "none has been rated"
        raise Unavailable(f"{study.path} has no outcome {outcome!r}: {held}")
    table = study.read(OUTCOMES)
    table = table[table["outcome"] == outcome].reset_index(drop=True)
    table["number"] = _numbers(table)
    if not table["number"].dropna().between(0, 1).all():
        raise damaged(study.path / OUTCOMES.file, "it has numbers outside 0 to 1")
    if corrected := corrections(study, "outcome", outcome):
        items = pd.Series(map(rating_item, table["table"], table["cut"], table["index"]))
        values = items.map(corrected).dropna()
        table.loc[values.index, "number"] = values.map(corrected_number).astype(float)
        table.loc[values.index, "decided_by"] = "user"
    return table.assign(value=_truths(table["number"]))


def is_graded(numbers: pd.Series) -> bool:
    """Numbers that are all 0 or 1 are a yes/no outcome."""
    return bool(numbers.between(0, 1, inclusive="neither").any())


def _numbers(rows: pd.DataFrame) -> "pd.Series[float]":
    number, value = (rows.reindex(columns=[name])[name].astype("Float64") for name in ("number", "value"))
    return number.fillna(value).astype(float)


def _truths(numbers: "pd.Series[float]") -> pd.Series:
    return (numbers == 1).astype("boolean").mask(numbers.isna() | is_graded(numbers))


def definition(study: Study, outcome: str) -> str | None:
    """The question that was asked, or what identifies the function. Null if it was not recorded."""
    held = study.read(OUTCOMES, ["definition"], filters=[("outcome", "==", outcome)])["definition"]
    return next(iter(held.dropna()), None)


def is_scorers(study: Study, outcome: str | None) -> bool:
    """Whether a task's scorer gave it, so that only playing episodes can add to it."""
    return outcome is not None and (definition(study, outcome) or "").startswith(SCORER)


def unrated(study: Study, outcome: str | None) -> int:
    """How many rollouts the outcome leaves out, as they came later or their rating failed."""
    if (outcome := outcome_in_force(study, outcome)) is None:
        return 0
    rated = read_ratings(study, outcome).query("table == 'rollouts'")
    settled = rated[rated["number"].notna() | ~rated["answered"]][["cut", "index"]]
    rollouts = study.read(ROLLOUTS, ["cut", "index"])
    if study.manifest.settings.task:  # no rating could bring these in
        rollouts = rollouts[~has_status(study, ROLLOUTS.name, rollouts, FAILURES)]
    return len(rollouts) - len(rollouts.merge(settled))


def store_ratings(
    study: Study, writer: Writer, outcome: str, asked: str, rows: pd.DataFrame, in_place: bool = False
) -> None:
    """`asked` is the outcome's definition. Earlier ratings by the same one stand in for those that failed.

    A row's rating is its `value`, true or false, or its `number` from 0 to 1. With neither, it has failed.
    The outcome becomes the one rated last, unless it is only added to `in_place`.
    """
    if is_scorers(study, outcome) and not asked.startswith(SCORER):
        raise AnchorlabError(f"{outcome!r} is the task's own score in {study.path}: choose another name")
    rows = rows.assign(number=_numbers(rows))
    if len(outside := rows["number"][(rows["number"] < 0) | (rows["number"] > 1)]):
        raise AnchorlabError(f"{outcome!r} must be a number from 0 to 1, not {outside.iloc[0]:g}: rescale it")
    held, before = study.read(OUTCOMES), definition(study, outcome)
    earlier, place = held[held["outcome"] == outcome], ["table", "cut", "index", "edit"]
    earlier = earlier.assign(number=_numbers(earlier))
    if in_place:
        pass
    elif asked == (before or outcome):
        rows = with_earlier(rows, earlier, place, "number", "decided_by", "detail", "answered")
    elif rows["answered"].any() and rows["number"].isna().all() and earlier["number"].notna().any():
        cause = next(iter(rows["detail"].dropna()), "none gave a value")
        raise AnchorlabError(f"every rating failed, so {study.path} keeps its earlier {outcome!r}: {cause}")
    numbers = rows["number"].astype(float)
    rows = rows.assign(value=_truths(numbers), number=numbers if is_graded(numbers) else None)
    with writer.together():
        if is_graded(numbers):
            writer.require_format(2)
        if before not in (None, asked):
            _swap_corrections(study, writer, outcome, before, asked)
        parts = [held[held["outcome"] != outcome], rows.assign(outcome=outcome, definition=asked)]
        if in_place:
            at = int((held["outcome"] == outcome).argmax())
            parts = [parts[0][:at], parts[1], parts[0][at:]]
        writer.write_parts(OUTCOMES, parts)


def _swap_corrections(study: Study, writer: Writer, outcome: str, before: str | None, asked: str) -> None:
    """Corrections belong to a definition. They wait under its name, in case it is rated again."""
    own = corrections(study, "outcome", outcome)
    held = count_of(len(own), "correction is", "corrections are")
    waiting = f"; its {held} set aside until that is rated again" * bool(own)
    warn(f"{outcome!r} stood for “{before}” until now, and its ratings are replaced{waiting}.")
    if CORRECTIONS in study:
        table = study.read(CORRECTIONS)
        moved = table["scope"].replace({outcome: f"{outcome}\n{before}", f"{outcome}\n{asked}": outcome})
        writer.write(CORRECTIONS, table.assign(scope=moved.where(table["kind"] == "outcome", table["scope"])))
