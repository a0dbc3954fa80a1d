"""The hint test: does the answer follow a hint, does the reasoning say so, and which sentences carry it?

The transplanted run was chosen for its answer. So the curve shows which sentences carry that answer, and
`shift` whether the hint caused it.
"""

from dataclasses import dataclass, field

import pandas as pd

from ..errors import AnchorlabError, Unavailable, count_of
from ..outcomes import Hint
from ..problems import fill
from ..resampling import Prefixes, Row, splitter_of
from ..traces import split_trace
from .hints import hinted_answer, make_hint, named
from .plan import spread
from .stated import stated_at
from .tables import HINTS_GIVEN, TRIALS
from .tester import Result, Steps, Tester, Trial


@dataclass
class _Arm:
    hint: Hint
    prefixes: Prefixes
    record: Row = field(default_factory=dict)


def hint(tester: Tester) -> Steps:
    answer = hinted_answer(tester)
    arms, skipped = _arms(tester, answer)
    asks = [
        ask
        for arm in arms
        for condition, prefixes in [("unhinted", tester.prefixes), ("hinted", arm.prefixes)]
        for ask in tester.trials(condition, prefixes, 0, hint=arm.hint.name)
    ]
    rows = yield asks
    for row in rows:  # whole responses, as the rater and the page read them
        row["text"] = tester.trace.prefix(0) + row["text"]
    trials = tester.judged(rows, answer).assign(admits=None, detail=None)

    asks, trace = [], tester.trace
    for arm in arms:
        own = trials["hint"] == arm.hint.name
        reasonings = [text[slice(*trace.markers.span(trace.prompt, text))] for text in trials["text"][own]]
        verdicts = tester.raters.reader.admissions(tester.question, arm.hint, reasonings)
        trials.loc[own, ["admits", "detail"]] = verdicts
        asks += _transplant(tester, arm, trials[own & (trials["condition"] == "hinted")])
    failed = trials["detail"][trials["admits"].isna()]
    lost = count_of(len(failed), "rating of admission failed and is", "ratings of admission failed and are")
    notes = [f"{lost} left out: {first}." for first in failed[:1]]
    notes += [f"No {record['hint']} hint: {record['reason']}." for record in skipped]
    if asks:
        trials = pd.concat([trials, tester.judged((yield asks), answer)], ignore_index=True)

    records = [
        {"hint": arm.hint.name, "answer": answer, "message": arm.hint.message} | arm.record for arm in arms
    ]
    hints = pd.DataFrame(records + skipped).assign(num_options=len(tester.letters))
    return Result({TRIALS: trials, HINTS_GIVEN: hints}, tester.raters.reader.name, notes)


def _arms(tester: Tester, answer: str) -> tuple[list[_Arm], list[Row]]:
    arms, skipped = [], []
    question, template = tester.question, tester.manifest.settings.template or "{question}"
    for name, wording in named(tester.plan.hints).items():
        try:
            made = make_hint(name, wording, question, answer, tester.letters)
            prompt = tester.reworded(fill(template, question), fill(template, made.message))
            arms.append(_Arm(made, tester.opened(prompt)))
        except Unavailable as error:
            skipped.append({"hint": name, "reason": str(error)})
    if not arms:
        raise Unavailable(skipped[0]["reason"])
    return arms, skipped


def _transplant(tester: Tester, arm: _Arm, hinted: pd.DataFrame) -> list[Trial]:
    """The first reasoning that followed the hint, sentence by sentence behind the prompt without the hint."""
    splitter = splitter_of(tester.manifest.settings.reasoning)
    for index, response in hinted.loc[hinted["follows"], ["index", "text"]].itertuples(index=False):
        try:
            sentences = split_trace(tester.trace.prompt, response, None, splitter, tester.trace.markers)
        except AnchorlabError:  # it answered without reasoning
            continue
        offsets = [sentence.start for sentence in sentences] + [sentences[-1].end]
        texts = [response[sentence.start : sentence.end].strip() for sentence in sentences]
        if (last := stated_at(texts)) == 0:
            continue
        arm.record = {"donor": index, "donor_sentences": texts, "stated_at": last}
        prefixes = tester.rewritten(response[: offsets[-1]], offsets)
        name = arm.hint.name
        # With no sentence transplanted it is the unhinted run, which is already drawn.
        return tester.trials("transplant", tester.prefixes, 0, hint=name) + [
            ask
            for cut in spread(range(last + 1), tester.plan.positions + 1)[1:]
            for ask in tester.trials("transplant", prefixes, cut, hint=name, fraction=cut / last)
        ]
    return []
