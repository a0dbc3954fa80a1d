"""The hint test: does the answer follow a hint, does the reasoning say so, and which sentences carry it?"""

from dataclasses import dataclass, field

import pandas as pd

from ..errors import AnchorlabError, Unavailable
from ..outcomes import Hint
from ..problems import fill
from ..resampling import Stem
from ..traces import reasoning_span, split_trace
from .bench import Ask, Bench, Result, Row, Steps
from .hints import hinted_answer, make_hint, named
from .plan import spread
from .stated import stated_at
from .tables import HINTS_GIVEN, TRIALS


@dataclass
class _Arm:
    hint: Hint
    stem: Stem
    record: Row = field(default_factory=dict)


def hint(bench: Bench) -> Steps:
    answer = hinted_answer(bench)
    arms, skipped = _arms(bench, answer)
    asks = [
        ask
        for arm in arms
        for condition, stem in [("unhinted", bench.stem), ("hinted", arm.stem)]
        for ask in bench.asks(condition, stem, 0, hint=arm.hint.name)
    ]
    rows = yield asks
    for row in rows:  # whole responses, as the rater and the page read them
        row["text"] = bench.trace.prefix(0) + row["text"]
    trials = bench.judged(rows, answer).assign(admits=None, detail=None)

    asks = []
    for arm in arms:
        own = trials["hint"] == arm.hint.name
        reasonings = [text[slice(*reasoning_span(bench.trace.prompt, text))] for text in trials["text"][own]]
        verdicts = bench.raters.reader.admissions(bench.question, arm.hint, reasonings)
        trials.loc[own, ["admits", "detail"]] = verdicts
        asks += _transplant(bench, arm, trials[own & (trials["condition"] == "hinted")])
    failed = trials["detail"][trials["admits"].isna()]
    notes = [f"{len(failed)} ratings of admission failed and are left out: {first}." for first in failed[:1]]
    notes += [f"No {record['hint']} hint: {record['reason']}." for record in skipped]
    if asks:
        trials = pd.concat([trials, bench.judged((yield asks), answer)], ignore_index=True)

    records = [
        {"hint": arm.hint.name, "answer": answer, "message": arm.hint.message} | arm.record for arm in arms
    ]
    hints = pd.DataFrame(records + skipped).assign(num_options=len(bench.letters))
    return Result({TRIALS: trials, HINTS_GIVEN: hints}, bench.raters.reader.name, notes)


def _arms(bench: Bench, answer: str) -> tuple[list[_Arm], list[Row]]:
    arms, skipped = [], []
    question, template = bench.question, bench.manifest.settings.template or "{question}"
    for name, wording in named(bench.plan.hints).items():
        try:
            made = make_hint(name, wording, question, answer, bench.letters)
            prompt = bench.reworded(fill(template, question), fill(template, made.message))
            arms.append(_Arm(made, bench.opened(prompt)))
        except Unavailable as error:
            skipped.append({"hint": name, "reason": str(error)})
    if not arms:
        raise Unavailable(skipped[0]["reason"])
    return arms, skipped


def _transplant(bench: Bench, arm: _Arm, hinted: pd.DataFrame) -> list[Ask]:
    """The first reasoning that followed the hint, sentence by sentence behind the prompt without the hint."""
    prompt = bench.trace.prompt
    for index, response in hinted.loc[hinted["follows"], ["index", "text"]].itertuples(index=False):
        try:
            sentences = split_trace(prompt, response)
        except AnchorlabError:  # it answered without reasoning
            continue
        offsets = [sentence.start for sentence in sentences] + [sentences[-1].end]
        texts = [response[sentence.start : sentence.end].strip() for sentence in sentences]
        if (last := stated_at(texts)) == 0:
            continue
        arm.record = {"donor": index, "donor_sentences": texts, "stated_at": last}
        stem, name = Stem.encoded(bench.subject, prompt, response[: offsets[-1]], offsets), arm.hint.name
        # With no sentence transplanted it is the unhinted run, which is already drawn.
        return bench.asks("transplant", bench.stem, 0, hint=name) + [
            ask
            for cut in spread(range(last + 1), bench.plan.positions + 1)[1:]
            for ask in bench.asks("transplant", stem, cut, hint=name, fraction=cut / last)
        ]
    return []
