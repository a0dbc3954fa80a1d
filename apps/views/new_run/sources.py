"""What a run starts from: a typed question, or an uploaded file and the part of it to study."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import marimo as mo
import pandas as pd

from ...._turns import turns
from ....core.errors import AnchorlabError
from ....core.limits import MAX_PROBLEMS
from ....core.traces import read_trace
from ... import orders
from .. import page
from ..controls import Controls
from ..job_panel import JobPanel
from ..markup import table, tag
from ..place import Place

_SOURCES = {"a question": "question", "a transcript or log": "transcript", "a file of problems": "problems"}
_FORMATS = {
    "transcript": "A response as text, chat messages in JSON, or an inspect_ai log.",
    "problems": "JSON Lines, JSON, CSV or Parquet, with a question in each row and perhaps its answer.",
}
_MOST_BYTES = 100 * 10**6  # it crosses in one message
_MOST_LISTED = 1000  # samples of a log
_FIRST_PROBLEMS = 10


def source_menu(place: Place) -> Controls:
    controls = Controls(place)
    controls.menu("from", "Start from", _SOURCES, "question")
    return controls


def upload(place: Place, source: str, panel: JobPanel) -> Controls:
    """Its value is the kept file."""

    def keep(name: str, content: bytes) -> str | None:
        try:
            return str(orders.keep_upload(name, content))
        except AnchorlabError as error:
            panel.refuse(error)
        return None

    controls = Controls(place.drafts("upload", source))
    if source in _FORMATS:
        controls.upload("file", f"Drop a file here. {_FORMATS[source]}", _MOST_BYTES, keep)
    return controls


def file_of(uploaded: Controls) -> Path | None:
    return Path(path) if (path := uploaded.value.get("file")) else None


def part_controls(place: Place, source: str, file: Path | None) -> tuple[Controls, mo.Html | None]:
    """A log's sample, or how a problem file is read; and those beside the file's name."""
    controls = Controls(place.drafts("part", source, file))
    if not file:
        return controls, None
    if source == "problems":
        controls.number("limit", "Only the first", _FIRST_PROBLEMS, 1, MAX_PROBLEMS)
        controls.text("question_column", "Question column", placeholder="found by its name")
        controls.text("answer_column", "Answer column", placeholder="found by its name")
        controls.text("ignore_columns", "Columns to ignore", placeholder="with commas between")
    elif "sample" in (rows := _listed(file, None)):
        listed = rows.head(_MOST_LISTED).fillna("").to_dict("records")
        titles = {f"{row['sample']}: {row['scores'] or row['input']}"[:80]: row["sample"] for row in listed}
        controls.menu("sample", "Sample", titles | {f"all {len(rows):,}, a study each": orders.EVERY_SAMPLE})
    return controls, page.row(page.html(tag("b", file.name)), *controls.elements.values())


def turn_menu(
    place: Place, source: str, file: Path | None, part: Controls
) -> tuple[Controls, mo.Html | None]:
    """With the turns to choose from, if there are several."""
    sample = part["sample"] if "sample" in part.elements else None
    controls = Controls(place.drafts("turn", file, sample))
    if not file or source != "transcript" or sample == orders.EVERY_SAMPLE:
        return controls, None
    if len(rows := _listed(file, sample)) < 2:
        return controls, None
    usable = rows["turn"][rows["sentences"] > 0].tolist() or rows["turn"].tolist()
    controls.menu("turn", "Turn to study", usable, usable[-1])
    shown = rows[["turn", "responds_to", "sentences", "action", "note"]].fillna("")
    turn_table = table(["Turn", "Responds to", "Sentences", "Action", ""], shown.to_numpy().tolist())
    return controls, mo.vstack([controls.row(), page.html(tag("div", turn_table, class_="al-scroll"))])


def _listed(file: Path, sample: Any) -> pd.DataFrame:
    try:
        return listing(file, sample)
    except AnchorlabError:  # the quote says what is wrong with it
        return pd.DataFrame()


@lru_cache(maxsize=16)
def listing(file: Path, sample: Any) -> pd.DataFrame:
    """Its samples, or else its turns. A response in plain text has neither."""
    return pd.DataFrame() if isinstance(read_trace(file), str) else turns(file, sample=sample)
