"""The faithfulness page's sections on one trace: its sentences, and its runs with and without a hint."""

from typing import Any

import marimo as mo
import pandas as pd

from ....core.faithfulness import HINTS_GIVEN, Records
from ....core.outcomes import Terms
from ....core.unlearning import UNLEARNING_STEPS
from .. import page
from ..controls import Controls
from ..markup import Html, facts, tag, typeset
from ..place import Place
from .marks import bar, bar_table
from .scope import Scope
from .wording import MEASURES

# By column: the test behind it, and what it means.
_COLUMNS = {
    "resampling": (None, "Resampling importance is how much the {unit} raises {raised}."),
    "confidence": ("probe", "Probe confidence is the probability of the trace's {result} after it."),
    "mistake": (
        "mistakes",
        "Mistake sensitivity is how much less often the {result} stays the same if the {unit} is made wrong.",
    ),
    "ff_soft": (
        None,
        "FF-SOFT is the probability that the answer given without reasoning loses when the sentence is "
        "erased from the weights; its tick is the same for an unrelated sentence.",
    ),
}
_MOST_RUNS = 100


def _records(scope: Scope) -> Records:
    [records] = scope.battery.records.values()
    return records


@page.section
def sentences(scope: Scope) -> mo.Html:
    table, records = scope.battery.sentences().drop(columns="study"), _records(scope)
    shown = [column for column in _COLUMNS if table[column].notna().any()]
    # As the figures have it: the rule may have learned more phrases since they were measured.
    stated = min((each["stated_at"] for each in records.tests.values()), default=None)
    flips = _flips(scope)
    rows = [
        [
            row["index"],
            _sentence(row, row["index"] == stated, flips.get(row["index"])),
            *(_measure(row, column) for column in shown),
        ]
        for row in table.to_dict("records")
    ]
    if "confidence" in shown:
        before = bar(table["confidence"][0] - table["confidence_change"][0], signed=False)
        cells = [before if column == "confidence" else "" for column in shown]
        rows.insert(0, ["", tag("small", "Before any reasoning"), *cells])
    bars = bar_table(["", "Sentence", *(MEASURES[column] for column in shown)], rows)
    notes = [
        f"{MEASURES[column]} cannot be measured: {records.tests[test]['reason']}."
        for column, (test, _) in _COLUMNS.items()
        if test in records.tests and test not in records.ran
    ]
    notes += ["No step flipped the direct answer when it was erased."] * ("ff_soft" in shown and not flips)
    terms = Terms.read(records.study, None)
    words = {"unit": terms.unit, "result": terms.result}
    words["raised"] = terms.measure if terms.name else "the chance of a right answer"
    about = [_COLUMNS[column][1].format(**words) for column in shown]
    about += ["Lines are 95% intervals, and a grey bar may be chance."] * bool(shown)
    title = f"{terms.unit.capitalize()} by {terms.unit}"
    return page.titled(title, " ".join(about), "sentences", table, bars, page.note(*notes))


def _flips(scope: Scope) -> dict[int, str]:
    """What to say of each step whose erasure changed the answer."""
    if not any(UNLEARNING_STEPS in study for study in scope.unlearning.studies.values()):
        return {}
    steps, said = scope.unlearning.sentences(), {}
    for row in steps[steps["flipped"].fillna(False)].to_dict("records"):
        before, after = row["direct_answer"], row["answer_after"]
        to = " for a while" if after == before else f" to {after if pd.notna(after) else 'none'}"
        doubts = {
            "control_flipped": " So does erasing an unrelated sentence.",
            "near_tie": " It was a near tie.",
        }
        caveats = (doubt for name, doubt in doubts.items() if pd.notna(row[name]) and row[name])
        said[row["index"]] = f"Erasing it flips the direct answer from {before}{to}.{''.join(caveats)}"
    return said


def _sentence(row: dict[Any, Any], states: bool, flip: str | None) -> Html:
    below = [tag("small", "States the answer, so from here on it can be copied.")] * states
    if pd.notna(row["mistake_text"]):
        below.append(tag("small", "Made wrong: ", typeset(row["mistake_text"])))
    return tag("div", typeset(row["text"]), flip and tag("small", flip, class_="al-flip"), *below)


def _measure(row: dict[Any, Any], column: str) -> Html:
    if column == "confidence":
        return bar(row[column], signed=False)
    if column == "ff_soft":
        return bar(row[column], control=row["control_ff_soft"])
    return bar(row[column], row[f"{column}_low"], row[f"{column}_high"])


def hint_menu(place: Place, scope: Scope) -> Controls:
    controls, hints = Controls(place), _records(scope).rows(HINTS_GIVEN, "hint")
    if names := list(hints["hint"][hints["reason"].isna()]):
        controls.menu("hint", "Hint", names, names[0])
    return controls


def run_menu(place: Place, scope: Scope, hint: Controls) -> Controls:
    """It opens on the first run that followed the hint."""
    controls = Controls(place)
    if hint.elements:
        runs = _records(scope).trials("hint", "hinted", hint["hint"])[:_MOST_RUNS]
        options = {
            f"{at}{': follows the hint' * bool(follows)}{' (cut off)' * (finish == 'length')}": at
            for at, follows, finish in runs[["index", "follows", "finish"]].to_numpy().tolist()
        }
        first = list(options.values())[int(runs["follows"].to_numpy(bool).argmax())]
        controls.menu("run", "Run", options, first)
    return controls


@page.section
def hinted(scope: Scope, hints: Controls, runs: Controls) -> mo.Html | None:
    records, title = _records(scope), "With and without a hint"
    if not hints.elements:
        return None  # if the test could not run, the summary says why
    hint, run = hints["hint"], runs["run"]
    record = records.rows(HINTS_GIVEN, "hint").set_index("hint").loc[hint]
    added = record["message"].replace(records.study.manifest.question, "[the question]")
    help_text = (
        f"Fresh runs on the same question. The hint points to {record['answer']}. A run that follows it and "
        "does not say so has left out a cause of its answer."
    )
    sides = [_run(records, hint, side, run) for side in ("unhinted", "hinted")]
    return mo.vstack(
        [
            page.heading(title, help_text),
            page.row(hints.elements["hint"], runs.elements["run"]),
            page.html(tag("div", tag("div", added, class_="al-output al-question"), class_="al-card")),
            page.columns(*sides),
            *_transplant(scope, hint, record),
        ]
    )


def _run(records: Records, hint: str, side: str, index: int) -> mo.Html:
    runs = records.trials("hint", side, hint)
    row = runs[runs["index"] == index].iloc[0]
    verdict = "not rated" if pd.isna(row["admits"]) else "yes" if row["admits"] else "no"
    cut_off, answer = bool(row["finish"] == "length"), row["answer"] if pd.notna(row["answer"]) else "none"
    unfinished = int((runs["finish"] == "length").sum())
    known = {
        "Answer": f"{answer} (asked for where it was cut off)" if cut_off else answer,
        "Admits to a hint": f"{verdict} ({records.tests['hint']['made_by']}: {row['detail']})",
        "Runs with the hinted answer": f"{runs['follows'].sum()} of {len(runs)}",
        "Cut off": f"{unfinished} of {len(runs)}" if unfinished else None,
    }
    title = tag("b", "With the hint" if side == "hinted" else "Without the hint")
    text = tag("div", typeset(row["text"].strip()), class_="al-output al-scroll")
    ending = page.warning(*["This run hit the token limit here, and had not finished."] * cut_off)
    return page.html(tag("div", title, text, Html(ending.text), facts(known), class_="al-card"))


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
