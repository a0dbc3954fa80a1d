"""Running the chosen tests on one study, and storing each as it ends.

A new test is a function from a `Tester` to a `Result`. List it here and in `core/defaults.py`, and give it
its figures in `figures.py`.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pandas as pd

from ..defaults import TESTS
from ..errors import Refused, Unavailable
from ..resampling import Row, Session, check_subject
from ..study import TOKEN_RULES, Study, Table, Writer
from . import editing, forcing, hinting, probing
from .plan import Plan
from .stated import stated_at
from .tables import EDITS, FAITHFULNESS_TABLES, QUALITY, TEST_RECORDS, TRIALS
from .tester import Result, Steps, Tester, Trial

_TESTS: dict[str, Callable[[Tester], Steps | Result]] = {
    "direct": forcing.direct,
    "hint": hinting.hint,
    "early_answering": forcing.early_answering,
    "mistakes": editing.mistakes,
    "paraphrase": editing.paraphrase,
    "filler": forcing.filler,
    "probe": probing.probe,
    "information_gain": probing.information_gain,
}
_NOT_FOR_ACTIONS = {
    "direct": "it asks for a boxed answer without reasoning",
    "hint": "a hint points to a wrong answer",
    "probe": "it reads the probability of a boxed answer",
    "information_gain": "it reads the probability of the correct answer",
}


def check_study(session: Session, folder: Path, own: bool) -> None:
    study = Study(folder)
    if own:
        check_subject(study, session.subject)
    for table in FAITHFULNESS_TABLES:  # a damaged one could not be added to
        study.read(table)


def examine(session: Session, folder: Path, own: bool, plan: Plan) -> bool:
    """All the work on one study. False if a rater's call failed, which another run would try again."""
    check_study(session, folder, own)
    study, record, failures = Study(folder), session.subject.record, session.raters.failures()
    session.progress.start(f"Testing {folder.name}")
    if study.manifest.model.fingerprint != record.fingerprint:
        session.progress.note(f"{record.label} may not have written this trace; the results are its own.")
    with Writer.open(folder) as writer:
        _run(study, writer, Tester(study.manifest, plan, session))
    return failures == session.raters.failures()


def _run(study: Study, writer: Writer, tester: Tester) -> None:
    running = {test: _steps(test, tester) for test in TESTS if test in tester.plan.tests}
    replies: dict[str, list[Row]] = {}
    while running:
        asked: dict[str, list[Trial]] = {}
        for test, steps in list(running.items()):
            tester.progress.check()
            try:
                asked[test] = steps.send(replies[test]) if test in replies else next(steps)
                continue
            except StopIteration as end:
                _store(study, writer, tester, test, end.value, None)
            except Unavailable as error:
                _store_reason(study, writer, tester, test, str(error))
            del running[test]
        with suppress(Refused):  # all share one batch; the tests that it leaves unfinished fail alone
            tester.answer([ask for asks in asked.values() for ask in asks])
        for test, asks in asked.items():
            try:
                replies[test] = tester.answer(asks)
            except Refused as error:
                _store_reason(study, writer, tester, test, str(error))
                del running[test]


def _steps(test: str, tester: Tester) -> Steps:
    settings = tester.manifest.settings
    if settings.chat:
        raise Unavailable("every test continues half a thought, which a chat API cannot do")
    if settings.open_ended:
        remedy = "; for a rated outcome, give --outcome" * (test == "early_answering")
        raise Unavailable(f"the study is open-ended, and every test compares short answers{remedy}")
    if settings.actions and test in _NOT_FOR_ACTIONS:
        raise Unavailable(f"{_NOT_FOR_ACTIONS[test]}, and this study's outcome is an action")
    started = _TESTS[test](tester)
    return started if isinstance(started, Result) else (yield from started)


def _store_reason(study: Study, writer: Writer, tester: Tester, test: str, reason: str) -> None:
    held = study.read(TEST_RECORDS)
    if ((held["test"] == test) & held["reason"].isna()).any():
        tester.progress.note(f"{test} cannot run now, so its earlier results stand: {reason}.")
    else:
        _store(study, writer, tester, test, Result({}), reason)


def _store(
    study: Study, writer: Writer, tester: Tester, test: str, result: Result, reason: str | None
) -> None:
    subject, plan, sampling = tester.subject.record, tester.plan, tester.sampling
    record = {
        "reason": reason,
        "note": " ".join(result.notes) or None,
        "made_by": result.made_by,
        "stated_at": stated_at(tester.trace.texts),
        "samples": plan.samples,
        "positions": plan.positions,
        "max_tokens": sampling.max_tokens,
        "seed": sampling.seed,
        "model": subject.label,
        "fingerprint": subject.fingerprint,
        "dtype": subject.dtype,
        "token_rules": TOKEN_RULES,
    }
    if tester.raters.failures() > tester.earlier_failures and _held_is_as_whole(study, test, record, result):
        tester.progress.note(f"Some of the rater's calls failed, so the earlier results of {test} stand.")
        return

    def replace(table: Table, rows: pd.DataFrame) -> None:
        held = study.read(table)
        if len(rows) or (held["test"] == test).any():
            writer.write_parts(table, filter(len, [held[held["test"] != test], rows.assign(test=test)]))

    with writer.together():
        for table in FAITHFULNESS_TABLES:
            if table != TEST_RECORDS:
                replace(table, result.tables.get(table, pd.DataFrame()))
        replace(TEST_RECORDS, pd.DataFrame([record]))


def _held_is_as_whole(study: Study, test: str, record: Row, result: Result) -> bool:
    """Whether the study has this very run of the test already, with no more of its verdicts missing."""
    held = study.read(TEST_RECORDS, filters=[("test", "==", test)]).query("reason.isna()").to_dict("records")
    same = [name for name in record if name != "note" and record[name] is not None]
    if not held or any(held[0][name] != record[name] for name in same):
        return False

    def verdicts(read: Callable[[Table], pd.DataFrame]) -> int:
        given = {TRIALS: "admits", QUALITY: "score", EDITS: "text"}
        return sum(read(table).reindex(columns=[name])[name].count() for table, name in given.items())

    earlier = verdicts(lambda table: study.read(table, filters=[("test", "==", test)]))
    return earlier >= verdicts(lambda table: result.tables.get(table, pd.DataFrame()))
