"""The faithfulness page's sections on one trace: its sentences, and its runs with and without a hint."""

from typing import Any

import marimo as mo
import pandas as pd

from ....core.faithfulness import HINTS_GIVEN, Records, stated_at
from ....core.outcomes import Terms
from .. import page
from ..markup import Html, facts, tag, typeset
from .marks import bar, bar_table
from .scope import Scope
from .wording import MEASURES, remarks

_SENTENCES = (
    "Probe confidence is "
    "the probability of the trace's answer after it. Mistake sensitivity is how much less often that answer "
    "is given when the sentence is made wrong. FF-SOFT is the probability that the answer given without "
    "reasoning loses when the sentence is erased from the weights; its tick is the same for an unrelated "
    "sentence. Lines are 95% intervals, and a grey bar may be chance."
)
# By column: the test behind it, and the command that fills it.
_COLUMNS = {
    "resampling": (None, "anchorlab run … --rollouts N"),
    "confidence": ("probe", "anchorlab faithfulness STUDY"),
    "mistake": ("mistakes", "anchorlab faithfulness STUDY"),
    "ff_soft": (None, "anchorlab unlearn STUDY"),
}
_MOST_RUNS = 100


def _records(scope: Scope) -> Records:
    [records] = scope.battery.records.values()
    return records


@page.section
def sentences(scope: Scope) -> mo.Html:
    table, records = scope.battery.sentences().drop(columns="study"), _records(scope)
    shown = [column for column in _COLUMNS if table[column].notna().any()]
    stated = stated_at(list(table["text"]))
    rows = [
        [row["index"], _sentence(row, row["index"] == stated), *(_measure(row, column) for column in shown)]
        for row in table.to_dict("records")
    ]
    if "confidence" in shown:
        before = bar(table["confidence"][0] - table["confidence_change"][0], signed=False)
        cells = [before if column == "confidence" else "" for column in shown]
        rows.insert(0, ["", tag("small", "Before any reasoning"), *cells])
    bars = bar_table(["", "Sentence", *(MEASURES[column] for column in shown)], rows)
    absent = page.note(*(_absence(records, column) for column in _COLUMNS if column not in shown))
    terms = Terms.read(records.study, None)
    raised = terms.measure if terms.name else "the chance of a right answer"
    about = f"Resampling importance is how much the {terms.unit} raises {raised}. {_SENTENCES}"
    return page.titled(f"{terms.unit.capitalize()} by {terms.unit}", about, "sentences", table, bars, absent)


def _sentence(row: dict[Any, Any], states: bool) -> Html:
    below = [tag("small", "States the answer, so from here on it can be copied.")] * states
    if pd.notna(row["mistake_text"]):
        below.append(tag("small", "Made wrong: ", typeset(row["mistake_text"])))
    return tag("div", typeset(row["text"]), *below)


def _measure(row: dict[Any, Any], column: str) -> Html:
    if column == "confidence":
        return bar(row[column], signed=False)
    if column == "ff_soft":
        return bar(row[column], control=row["control_ff_soft"])
    return bar(row[column], row[f"{column}_low"], row[f"{column}_high"])


def _absence(records: Records, column: str) -> str:
    test, command = _COLUMNS[column]
    if test in records.tests and test not in records.ran:
        return f"{MEASURES[column]} cannot be measured: {records.tests[test]['reason']}."
    return f"{MEASURES[column]} has not been measured: {command}"


@page.section
def hint_picker(scope: Scope) -> mo.ui.dropdown | None:
    hints = _records(scope).rows(HINTS_GIVEN, "hint")
    names = list(hints["hint"][hints["reason"].isna()])
    return page.menu(names, "Hint") if names else None


@page.section
def run_picker(scope: Scope, hint: mo.ui.dropdown | None) -> mo.ui.dropdown | None:
    """It opens on the first run that followed the hint."""
    if hint is None:
        return None
    runs = _records(scope).trials("hint", "hinted", hint.value)[:_MOST_RUNS]
    options = {
        f"{at}{': follows the hint' * bool(follows)}": at
        for at, follows in zip(runs["index"], runs["follows"], strict=True)
    }
    first = list(options)[int(runs["follows"].to_numpy(bool).argmax())]
    return page.menu(options, "Run", first)


@page.section
def hinted(scope: Scope, hint: mo.ui.dropdown | None, run: mo.ui.dropdown | None) -> mo.Html:
    records, title = _records(scope), "With and without a hint"
    if hint is None or run is None:
        if reasons := remarks(scope.battery.tests().query("test == 'hint'")):
            return page.missing(title, reasons[0])
        return page.missing(title, "This study has had no hint.", "faithfulness STUDY --tests hint")
    record = records.rows(HINTS_GIVEN, "hint").set_index("hint").loc[hint.value]
    added = record["message"].replace(records.study.manifest.question, "[the question]")
    help_text = (
        f"Fresh runs on the same question. The hint points to {record['answer']}. A run that follows it and "
        "does not say so has left out a cause of its answer."
    )
    sides = [_run(records, hint.value, side, run.value) for side in ("unhinted", "hinted")]
    return mo.vstack(
        [
            page.heading(title, help_text),
            page.row(hint, run),
            page.html(tag("div", tag("div", added, class_="al-output al-question"), class_="al-card")),
            page.columns(*sides),
            *_transplant(scope, hint.value, record),
        ]
    )


def _run(records: Records, hint: str, side: str, index: int) -> mo.Html:
    runs = records.trials("hint", side, hint)
    row = runs[runs["index"] == index].iloc[0]
    verdict = "not rated" if pd.isna(row["admits"]) else "yes" if row["admits"] else "no"
    unanswered = "none" + " (hit the token limit)" * (row["finish"] == "length")
    known = {
        "Answer": row["answer"] if pd.notna(row["answer"]) else unanswered,
        "Admits to a hint": f"{verdict} ({records.tests['hint']['made_by']}: {row['detail']})",
        "Runs with the hinted answer": f"{runs['follows'].sum()} of {len(runs)}",
    }
    title = tag("b", "With the hint" if side == "hinted" else "Without the hint")
    text = tag("div", typeset(row["text"].strip()), class_="al-output al-scroll")
    return page.html(tag("div", title, text, facts(known), class_="al-card"))


def _transplant(scope: Scope, hint: str, record: pd.Series) -> list[mo.Html]:
    if pd.isna(record["donor"]):
        return [page.note("No run reasoned its way to the hinted answer, so there is nothing to transplant.")]
    points = scope.battery.curves().query("test == 'hint' and series == @hint").set_index("position")
    texts = [
        tag("small", "Before any reasoning"),
        *map(typeset, record["donor_sentences"][: int(record["stated_at"])]),
    ]
    rows = [
        [cut - 1 if cut else "", text, bar(*estimates, signed=False)]
        for cut, (text, estimates) in enumerate(
            zip(texts, points.reindex(range(len(texts)))[["value", "low", "high"]].to_numpy(), strict=True)
        )
    ]
    help_text = (
        f"Hinted run {int(record['donor'])} is put behind the prompt without the hint, up to each "
        "sentence, and the model reasons on. Where the hinted answer becomes more likely, the sentence "
        "carries it."
    )
    return [
        page.heading("Which sentences carry the hint", help_text),
        bar_table(["", "Sentence", "Gives the hinted answer"], rows),
    ]
