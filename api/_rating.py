"""`label`, `judge` and `rate`: the raters, applied to a study."""

from collections.abc import Iterator
from contextlib import contextmanager

import pandas as pd

from ._study import Study
from ._terminal import reporting
from .core.errors import AnchorlabError
from .core.labels import PAPER_TAXONOMY, LabelSet, labels, store_labels
from .core.memo import Memo
from .core.outcomes import ANSWERS, Judge, read_ratings, responses, store_groups, store_ratings
from .core.progress import Progress
from .core.study import Location, Writer
from .raters import labels as labellers
from .raters.equivalence import AnswerJudge
from .raters.outcomes import Outcome, pending_outcome, rate_outcome
from .raters.service import Rater


@contextmanager
def _llm(name: str | None, memo: Memo, progress: Progress) -> Iterator[Rater | None]:
    """Says what the rater used, also when the job is interrupted."""
    rater = Rater(name, memo, progress=progress) if name else None
    try:
        yield rater
    finally:
        if rater and (rater.usage.input_tokens or rater.usage.cached or rater.usage.failures):
            (progress.note if rater.usage.failures else progress.tell)(f"{rater.name}: {rater.usage}")


@contextmanager
def answer_judge(name: str | None, memo: Memo, progress: Progress) -> Iterator[Judge]:
    with _llm(name, memo, progress) as rater:
        yield Judge(AnswerJudge(memo, rater), rater.name if rater else None)


def label(
    study: Location,
    *,
    rater: str = "local",
    taxonomy: Location = PAPER_TAXONOMY,
    cache: Location | None = None,
    progress: bool | Progress = True,
) -> pd.DataFrame:
    """Gives each sentence a category, and puts these labels in force. Other raters' labels are kept.

    `rater` is "local", "rules", "openai/MODEL", "anthropic/MODEL" or "MODEL@URL". `taxonomy` is
    "reasoning", "safety" or a file. Where a call failed, `category` is null and `error` says why.
    """
    study, scheme = Study(study), labellers.load_taxonomy(taxonomy)
    manifest, is_llm = study.manifest, bool({"/", "@"} & set(rater))
    with (
        Memo(cache) as memo,
        reporting(progress) as reporter,
        _llm(rater if is_llm else None, memo, reporter) as llm,
        Writer.open(study.path) as writer,
    ):
        rows = labellers.label(
            manifest.trace.texts,
            question=manifest.question,
            rater=llm or rater,
            taxonomy=scheme,
            memo=memo,
            progress=reporter,
        )
        label_set = LabelSet(llm.name if llm else rater, scheme.name)
        descriptions = {category.name: category.description for category in scheme.categories}
        store_labels(study, writer, label_set, rows, descriptions)
    table = labels(study, label_set)
    table.insert(1, "text", manifest.trace.texts)
    return table


def label_calls(study: Study, rater: str, taxonomy: Location, cache: Location | None = None) -> int:
    manifest = study.manifest
    with Memo(cache) as memo:
        texts = manifest.trace.texts
        return labellers.pending(texts, question=manifest.question, rater=rater, taxonomy=taxonomy, memo=memo)


def judge(
    study: Location,
    *,
    rater: str | None = None,
    cache: Location | None = None,
    progress: bool | Progress = True,
) -> pd.DataFrame:
    """Groups the study's answers afresh, asking `rater` about the pairs that no rule decides."""
    study = Study(study)
    with (
        Memo(cache) as memo,
        reporting(progress) as reporter,
        answer_judge(rater, memo, reporter) as chosen,
        Writer.open(study.path) as writer,
    ):
        store_groups(study, writer, chosen, again=True)
    return study.read(ANSWERS, ["answer", "group", "decided_by"])


def judge_calls(study: Study, rater: str | None, cache: Location | None = None) -> int:
    manifest, answers = study.manifest, study.read(ANSWERS)["answer"].tolist()
    with Memo(cache) as memo:
        chosen = AnswerJudge(memo, Rater(rater, memo) if rater else None)
        return chosen.pending(manifest.question, manifest.target, answers)


def rate(
    study: Location,
    outcome: Outcome,
    *,
    rater: str | None = None,
    name: str | None = None,
    include_reasoning: bool = False,
    cache: Location | None = None,
    progress: bool | Progress = True,
) -> pd.DataFrame:
    """Rates every rollout's response, after which `scores(study, outcome=name)` is about that outcome.

    `outcome` is a yes/no question for `rater`, or a function from the response to True or False. `name`
    defaults to the question or the function's name. Where a rating failed, `value` is null.
    """
    study = Study(study)
    name = name or (outcome if isinstance(outcome, str) else getattr(outcome, "__name__", "<lambda>"))
    if name == "<lambda>":
        raise AnchorlabError(
            "this function has no name of its own: pass name=, so that it replaces no other outcome"
        )
    with (
        Memo(cache) as memo,
        reporting(progress) as reporter,
        _llm(rater, memo, reporter) as llm,
        Writer.open(study.path) as writer,
    ):
        rows = _responses(study, include_reasoning)
        texts = rows.pop("response").dropna()
        found = rate_outcome(outcome, study.manifest.question, texts.tolist(), rater=llm)
        rated = pd.DataFrame(found, columns=["value", "decided_by", "detail"], index=texts.index)
        rows = rows.assign(answered=rows.index.isin(texts.index)).join(rated.astype({"value": "boolean"}))
        store_ratings(study, writer, name, rows)
        if len(failed := rated[rated["value"].isna()]):
            reporter.note(
                f"{len(failed)} of {len(rated)} ratings failed and are left out: {failed['detail'].iloc[0]}"
            )
    return read_ratings(study, name)


def rate_calls(
    study: Study, outcome: str, rater: str | None, include_reasoning: bool, cache: Location | None = None
) -> int:
    texts = _responses(study, include_reasoning)["response"].dropna().tolist()
    with Memo(cache) as memo:
        return pending_outcome(
            outcome, study.manifest.question, texts, rater=Rater(rater, memo) if rater else None
        )


def _responses(study: Study, include_reasoning: bool) -> pd.DataFrame:
    rows = responses(study, include_reasoning)
    if rows.empty:
        raise AnchorlabError(f"{study.path} has no rollouts to rate")
    return rows
