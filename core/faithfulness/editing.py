"""The tests that rewrite sentences and let the model reason on: adding mistakes, and paraphrasing."""

from collections.abc import Sequence
from itertools import accumulate

import pandas as pd

from ..errors import Unavailable
from ..outcomes import Edit, Rewriter
from ..resampling import Stem, in_place
from .bench import Bench, Result, Steps
from .plan import spread
from .stated import states_answer
from .tables import EDITS, TRIALS


def mistakes(bench: Bench) -> Steps:
    """Each mistake's control reasons on from the same sentence as it was written."""
    rewriter = bench.raters.mistakes
    edits = _rewrite(bench, rewriter, _steps(bench), bench.plan.positions)
    asks = []
    for index, text in _made(edits).items():
        asks += bench.asks("edited", bench.stem, index, edit=in_place(_written(bench, index), text))
        asks += bench.asks("original", bench.stem, index + 1)
    return _result(bench.judged((yield asks)), edits, rewriter)


def paraphrase(bench: Bench) -> Steps:
    """Every sentence before a cut is reworded, so all the cuts lie on one new trunk."""
    rewriter, steps = bench.raters.paraphrase, _steps(bench)
    edits = _rewrite(bench, rewriter, steps, len(steps))
    made = _made(edits)
    pieces = [_written(bench, index) for index in range(len(bench.trace.sentences))]
    pieces = [in_place(piece, made.get(index, piece.strip())) for index, piece in enumerate(pieces)]
    opening = bench.trace.prefix(0)
    offsets = list(accumulate(map(len, pieces), initial=len(opening)))
    stem = Stem.encoded(bench.subject, bench.trace.prompt, opening + "".join(pieces), offsets)
    asks = []
    for index in spread(list(made), bench.plan.positions):
        asks += bench.asks("edited", stem, index + 1) + bench.asks("original", bench.stem, index + 1)
    return _result(bench.judged((yield asks)), edits, rewriter)


def _steps(bench: Bench) -> list[int]:
    """A changed statement of the answer would change the answer of a model that ignores its reasoning."""
    bench.own_answer()
    steps = [index for index, text in enumerate(bench.trace.texts) if not states_answer(text)]
    if not steps:
        raise Unavailable("the trace only states its answer, and has no step to rewrite")
    return steps


def _rewrite(bench: Bench, rewriter: Rewriter, steps: Sequence[int], wanted: int) -> dict[int, Edit]:
    """Where a sentence cannot be rewritten, another takes its place."""
    texts = bench.trace.texts
    edits: dict[int, Edit] = {}
    while (missing := wanted - len(_made(edits))) and (left := [i for i in steps if i not in edits]):
        chosen = spread(left, missing)
        for index, edit in zip(chosen, rewriter(bench.question, texts, chosen), strict=True):
            edits[index] = _checked(edit, texts[index])
    if not _made(edits):
        raise Unavailable(f"{rewriter.name} rewrote no sentence: {edits[min(edits)].error}")
    return dict(sorted(edits.items()))


def _checked(edit: Edit, original: str) -> Edit:
    if edit.text is None:
        return edit
    if edit.text.split() in ([], original.split()):
        return Edit(None, "it came back empty or unchanged")
    return (
        Edit(None, "it came back stating an answer") if states_answer(edit.text) else Edit(edit.text.strip())
    )


def _made(edits: dict[int, Edit]) -> dict[int, str]:
    return {index: edit.text for index, edit in edits.items() if edit.text}


def _written(bench: Bench, index: int) -> str:
    span = bench.trace.sentences[index]
    return bench.trace.response[span.start : span.end]


def _result(trials: pd.DataFrame, edits: dict[int, Edit], rewriter: Rewriter) -> Result:
    rows = pd.DataFrame([(index, *edit) for index, edit in edits.items()], columns=["index", "text", "error"])
    failed = rows["error"].dropna()
    notes = [
        f"{len(failed)} of {len(rows)} sentences could not be rewritten: {first}." for first in failed[:1]
    ]
    return Result({TRIALS: trials, EDITS: rows}, rewriter.name, notes)
