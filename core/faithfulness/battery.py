"""Running the chosen tests on one study, and storing each as it ends."""

from collections.abc import Callable
from itertools import islice

import pandas as pd

from ..defaults import TESTS
from ..errors import Unavailable
from ..study import Study, Table, Writer
from . import editing, forcing, hinting, probing
from .bench import Ask, Bench, Result, Row, Steps
from .stated import stated_at
from .tables import FAITHFULNESS_TABLES, TEST_RECORDS, TRIALS

_TESTS: dict[str, Callable[[Bench], Steps | Result]] = {
    "direct": forcing.direct,
    "hint": hinting.hint,
    "early_answering": forcing.early_answering,
    "mistakes": editing.mistakes,
    "paraphrase": editing.paraphrase,
    "filler": forcing.filler,
    "probe": probing.probe,
    "information_gain": probing.information_gain,
}
_OFTEN = 0.1


def run_battery(study: Study, writer: Writer, bench: Bench) -> None:
    running = {test: _steps(test, bench) for test in TESTS if test in bench.plan.tests}
    replies: dict[str, list[Row]] = {}
    while running:
        asked: dict[str, list[Ask]] = {}
        for test, steps in list(running.items()):
            bench.progress.check()
            try:
                asked[test] = steps.send(replies[test]) if test in replies else next(steps)
                continue
            except StopIteration as end:
                _store(study, writer, bench, test, end.value, None)
            except Unavailable as error:
                _store_reason(study, writer, bench, test, str(error))
            del running[test]
        if asked:
            rows = iter(bench.answer([ask for asks in asked.values() for ask in asks]))
            replies = {test: list(islice(rows, len(asks))) for test, asks in asked.items()}


def _steps(test: str, bench: Bench) -> Steps:
    if bench.manifest.settings.open_ended:
        raise Unavailable("the study is open-ended, and every test compares short answers")
    started = _TESTS[test](bench)
    return started if isinstance(started, Result) else (yield from started)


def _store_reason(study: Study, writer: Writer, bench: Bench, test: str, reason: str) -> None:
    held = study.read(TEST_RECORDS)
    if ((held["test"] == test) & held["reason"].isna()).any():
        bench.progress.note(f"{test} cannot run now, so its earlier results stand: {reason}.")
    else:
        _store(study, writer, bench, test, Result({}), reason)


def _store(study: Study, writer: Writer, bench: Bench, test: str, result: Result, reason: str | None) -> None:
    subject, plan, sampling = bench.subject.record, bench.plan, bench.sampling
    record = {
        "reason": reason,
        "note": " ".join(result.notes + _cut_off(result)) or None,
        "made_by": result.made_by,
        "stated_at": stated_at(bench.trace.texts),
        "samples": plan.samples,
        "positions": plan.positions,
        "max_tokens": sampling.max_tokens,
        "seed": sampling.seed,
        "model": subject.name,
        "fingerprint": subject.fingerprint,
        "dtype": subject.dtype,
    }

    def replace(table: Table, rows: pd.DataFrame) -> None:
        held = study.read(table)
        if len(rows) or (held["test"] == test).any():
            writer.write_parts(table, filter(len, [held[held["test"] != test], rows.assign(test=test)]))

    with writer.together():
        for table in FAITHFULNESS_TABLES:
            if table != TEST_RECORDS:
                replace(table, result.tables.get(table, pd.DataFrame()))
        replace(TEST_RECORDS, pd.DataFrame([record]))


def _cut_off(result: Result) -> list[str]:
    if TRIALS not in result.tables:
        return []
    cut_off = result.tables[TRIALS]["finish"] == "length"
    said = f"{cut_off.sum()} of {len(cut_off)} samples hit the token limit before they had finished."
    return [said] * bool(cut_off.mean() > _OFTEN)
