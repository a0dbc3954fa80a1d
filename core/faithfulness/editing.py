"""The tests that rewrite sentences and let the model reason on: adding mistakes, and paraphrasing."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate, compress

import pandas as pd

from ..errors import count_of
from ..outcomes import FAILED, RULES, AnswerGroup, Judge, marked_answer
from ..progress import Progress
from ..resampling import Subjects, misread, reread
from ..study import Study, Writer
from .plan import spread
from .rewriting import Made, rewrite, steps_of, texts_made
from .tables import EDITS, HINTS_GIVEN, REASONED, TEST_RECORDS, TRIALS
from .tester import Result, Steps, Tester, judged

_EDITING = ["mistakes", "paraphrase"]


def mistakes(tester: Tester) -> Steps:
    """Each mistake's control reasons on from the same sentence as it was written."""
    rewriters = filter(None, [tester.raters.mistakes, tester.raters.spare_mistakes])
    edits = rewrite(tester, list(rewriters), steps_of(tester, claims=True), tester.plan.positions)
    asks = []
    for index, text in texts_made(edits).items():
        asks += tester.trials("edited", tester.prefixes, index, edit=tester.trace.in_place(index, text))
        asks += tester.trials("original", tester.prefixes, index + 1)
    return _result(tester.judged((yield asks)), edits)


def paraphrase(tester: Tester) -> Steps:
    """Every sentence before a cut is reworded, so all the cuts lie on one new trunk."""
    steps = steps_of(tester)
    edits = rewrite(tester, [tester.raters.paraphrase], steps, len(steps))
    made = texts_made(edits)
    pieces = [tester.trace.in_place(index, made.get(index)) for index in range(len(tester.trace.sentences))]
    opening = tester.trace.prefix(0)
    offsets = list(accumulate(map(len, pieces), initial=len(opening)))
    prefixes = tester.rewritten(opening + "".join(pieces), offsets)
    asks = []
    for index in spread(list(made), tester.plan.positions):
        asks += tester.trials("edited", prefixes, index + 1)
        asks += tester.trials("original", tester.prefixes, index + 1)
    return _result(tester.judged((yield asks)), edits)


def _result(trials: pd.DataFrame, edits: dict[int, Made]) -> Result:
    rows = pd.DataFrame([(index, *edit) for index, edit in edits.items()], columns=["index", *Made._fields])
    failed, makers = rows["error"].dropna(), rows["made_by"][rows["text"].notna()].value_counts().sort_index()
    notes = [
        f"{len(failed)} of {len(rows)} sentences could not be rewritten: {first}." for first in failed[:1]
    ]
    if len(makers) > 1:
        notes.append(f"Of the edits, {' and '.join(f'{n} by {name}' for name, n in makers.items())}.")
    return Result({TRIALS: trials, EDITS: rows}, " and ".join(makers.index), notes)


def edited_trials(study: Study) -> pd.DataFrame:
    """The stored trials of both tests, each with the `cut` and the `suffix` that it went on from.

    No other test goes on from a prefix that can hold an answer.
    """
    trace, trials = study.manifest.trace, study.read(TRIALS)
    trials = trials[trials["test"].isin(_EDITING)]
    edits = study.read(EDITS).dropna(subset="text").set_index(["test", "index"])["text"].to_dict()

    def start(test: str, condition: str, position: int) -> tuple[int, str]:
        cut = position if condition == "original" else position - 1 if test == "mistakes" else 0
        return cut, "".join(trace.in_place(index, edits.get((test, index))) for index in range(cut, position))

    starts = map(start, trials["test"], trials["condition"], trials["position"])
    return trials.join(pd.DataFrame(starts, trials.index, ["cut", "suffix"]))


def read_trials_again(
    study: Study, writer: Writer, judge: Judge, subjects: Subjects, progress: Progress
) -> None:
    """Tests of earlier rules are grouped afresh too, or their verdicts would join what is now apart."""
    stored, tested = study.read(TRIALS), study.read(TEST_RECORDS).set_index("test")["fingerprint"]
    trials = stored.copy()
    for test, rows in edited_trials(study).groupby("test"):
        if misread(study, rows):
            new = reread(study, rows, partial(subjects, tested[test]), progress)
            trials.loc[rows.index, ["answer", "rules"]] = new[["answer", "rules"]]
    hinted = study.read(HINTS_GIVEN).set_index("test")["answer"].to_dict()
    earlier = stored["test"][stored["rules"] != RULES]
    for test, rows in trials[trials["test"].isin(earlier)].groupby("test"):
        failures: list[AnswerGroup] = []
        new = judged(study.manifest, _noting(judge, failures), rows, hinted.get(test))
        if not failures or not rows["answer"].equals(stored["answer"][rows.index]):
            trials = pd.concat([trials.drop(rows.index), new.astype(stored.dtypes)]).sort_index()
    if not trials.equals(stored):
        writer.write(TRIALS, trials)
    for notice in withdrawn_notices(study):
        progress.note(f"{study.path}: {notice}")


def _noting(judge: Judge, failures: list[AnswerGroup]) -> Judge:
    """So that a rater's failure replaces no verdict."""

    def group(question: str, reference: str | None, answers: Sequence[str]) -> list[AnswerGroup]:
        records = judge.group(question, reference, answers)
        failures.extend(record for record in records if record.decided_by.endswith((FAILED, " timed out")))
        return records

    return judge._replace(group=group)


def withdrawn_notices(study: Study) -> list[str]:
    """The other tests that reason go on from prompts of their own, so only running them again can ask."""
    trials = study.read(TRIALS, ["test", "condition", "text", "finish", "rules"])
    reasoned = trials["condition"].isin(REASONED) & ~trials["test"].isin([*_EDITING, "filler"])
    trials = trials[reasoned & (trials["rules"] != RULES) & (trials["finish"] == "stop")]
    endings = (text.rpartition(study.manifest.trace.markers.close)[2] for text in trials["text"])
    stale = [not marked_answer(text) and bool(marked_answer(text, withdrawn=True)) for text in endings]
    tests = ", ".join(sorted(set(compress(trials["test"], stale))))
    said = (
        f"{count_of(sum(stale), 'answer was', 'answers were')} read by earlier rules, from a mark that the "
        f"trial withdrew. Run these faithfulness tests again, which reuses the cache: {tests}."
    )
    return [said] * any(stale)
