"""`label`, `judge` and `rate`: the raters, applied to a study, a folder of studies or a list."""

from contextlib import ExitStack
from functools import cache as once
from os import PathLike

import pandas as pd

from ._session import AnyModel
from ._study import Study, over
from ._terminal import reporting
from .core.errors import AnchorlabError, Unavailable, warn
from .core.faithfulness import read_trials_again
from .core.labels import PAPER_TAXONOMY, LabelSet, labels, store_labels
from .core.memo import Memo
from .core.models import MemoizedSubject, Model
from .core.outcomes import read_ratings, responses, store_ratings
from .core.progress import Progress
from .core.resampling import check_subject, read_again
from .core.study import Location, Studies, Writer
from .raters import labels as labellers
from .raters.equivalence import AnswerJudge
from .raters.labels import Labeller, label_notice
from .raters.outcomes import Outcome, definition_of, pending_outcome, rate_outcome
from .raters.panel import answer_judge, open_rater
from .raters.service import Rater


def label(
    study: Studies,
    *,
    rater: str | Labeller = "local",
    taxonomy: Location = PAPER_TAXONOMY,
    name: str | None = None,
    cache: Location | None = None,
    progress: bool | Progress = True,
) -> pd.DataFrame:
    """Gives each sentence a category, and puts these labels in force. Other raters' labels are kept.

    `rater` is "local", "rules", "openai/MODEL", "anthropic/MODEL", "MODEL@URL", or a function from a trace's
    sentences to their categories, whose labels are stored under `name` or its own. `taxonomy` is "reasoning",
    "safety" or a file. Where a call failed, `error` says why, and `category` is null or as it was.
    """
    scheme = labellers.load_taxonomy(taxonomy)
    is_llm = isinstance(rater, str) and bool({"/", "@"} & set(rater))
    if name and not callable(rater):
        raise AnchorlabError("name is for a labelling function; a rater's labels are stored under its own")
    who = _name(rater, name, "labels")
    foreign = callable(rater) and taxonomy == PAPER_TAXONOMY  # its categories make a taxonomy of its name

    def one(study: Study) -> pd.DataFrame:
        manifest = study.manifest
        with Writer.open(study.path) as writer:
            rows = labellers.label(
                manifest.trace.texts,
                question=manifest.question,
                rater=llm or rater,
                taxonomy=scheme,
                memo=memo,
                progress=reporter,
            )
            label_set = LabelSet(llm.name if llm else who, who if foreign else scheme.name)
            descriptions = {} if foreign else {each.name: each.description for each in scheme.categories}
            store_labels(study, writer, label_set, rows, descriptions)
        if len(errors := rows["error"].dropna()):
            warn(f"{len(errors)} sentences got no new label; running again retries them ({errors.iloc[0]})")
        table = labels(study, label_set).assign(error=rows["error"])
        table.insert(1, "text", manifest.trace.texts)
        return table

    with (
        Memo(cache) as memo,
        reporting(progress) as reporter,
        open_rater(who if is_llm else None, memo, reporter) as llm,
    ):
        table = over(study, one)
    warn(*filter(None, [label_notice(who)]))
    return table


def judge(
    study: Studies,
    *,
    rater: str | None = None,
    model: AnyModel | None = None,
    base_url: str | None = None,
    cache: Location | None = None,
    progress: bool | Progress = True,
) -> pd.DataFrame:
    """Reads every answer again by today's rules, and groups them afresh.

    `rater` is asked about the pairs that no rule decides; if a call fails, the earlier verdict stands and
    `complete` is false. The study's own model is loaded only if a rollout must be asked for its answer;
    `model` or `base_url` say where it is, if it has moved or is on a server.
    """

    def one(study: Study) -> pd.DataFrame:
        @once
        def subject(fingerprint: str | None) -> MemoizedSubject | None:
            try:
                if model is None or isinstance(model, str | PathLike):
                    own = Model.of(study, {"model": model, "base_url": base_url})
                else:
                    own = Model.given(model, {})
                found = stack.enter_context(own.open(memo))
                if fingerprint == study.manifest.model.fingerprint:
                    check_subject(study, found)
                elif fingerprint != found.record.fingerprint:
                    raise AnchorlabError("another model was tested on it; run those tests again")
                return found
            except AnchorlabError as error:
                reporter.note(f"Answers that only the model can give stay as they were read: {error}.")
                return None

        failures = llm and llm.usage.failures
        with ExitStack() as stack, Writer.open(study.path) as writer:
            read_again(study, writer, answer_judge(memo, llm), subject, reporter)
            read_trials_again(study, writer, answer_judge(memo, llm), subject, reporter)
        table = study.table("answers", ["answer", "group", "decided_by"])
        return table.assign(complete=failures == (llm and llm.usage.failures))

    with Memo(cache) as memo, reporting(progress) as reporter, open_rater(rater, memo, reporter) as llm:
        return over(study, one)


def rate(
    study: Studies,
    outcome: Outcome,
    *,
    rater: str | None = None,
    name: str | None = None,
    include_reasoning: bool = False,
    include_cut_off: bool = False,
    cache: Location | None = None,
    progress: bool | Progress = True,
) -> pd.DataFrame:
    """Rates every rollout's response, after which `scores(study, outcome=name)` is about that outcome.

    `outcome` is a yes/no question for `rater`, or a function from the response to True or False. `name`
    defaults to the question or the function's name. Where a rating `failed`, `value` is null or the earlier
    one. Rollouts that were cut off or said nothing count as no answer; with `include_cut_off` they are rated
    too, and a function can tell the former by `response.cut_off`.
    """
    name = _name(outcome, name, "outcome")

    def one(study: Study) -> pd.DataFrame:
        with Writer.open(study.path) as writer:
            rows = _responses(study, include_reasoning, include_cut_off)
            texts = rows.pop("response").dropna()
            found = rate_outcome(outcome, study.manifest.question, texts.tolist(), rater=llm)
            rated = pd.DataFrame(found, columns=["number", "decided_by", "detail"], index=texts.index)
            rows = rows.assign(answered=rows.index.isin(texts.index))
            rows = rows.join(rated.astype({"number": float}))
            store_ratings(study, writer, name, definition_of(outcome), rows)
        stored = read_ratings(study, name).assign(
            failed=(rows["answered"] & rows["number"].isna()).to_numpy(bool)
        )
        if len(failed := rated["detail"][rated["number"].isna()]):
            kept = (stored["failed"] & stored["number"].notna()).sum()
            fate = f"are left out, but for {kept} that keep their earlier one" if kept else "are left out"
            reporter.note(f"{len(failed)} of {len(rated)} ratings failed and {fate}: {failed.iloc[0]}")
        return stored

    with Memo(cache) as memo, reporting(progress) as reporter, open_rater(rater, memo, reporter) as llm:
        return over(study, one)


def label_calls(studies: Studies, rater: str, taxonomy: Location, cache: Location | None = None) -> int:
    """How many API calls it would make, as do the next two."""
    with Memo(cache) as memo:
        manifests = (study.manifest for study in Study.all(studies))
        return sum(
            labellers.pending(
                each.trace.texts, question=each.question, rater=rater, taxonomy=taxonomy, memo=memo
            )
            for each in manifests
        )


def judge_calls(studies: Studies, rater: str | None, cache: Location | None = None) -> int:
    with Memo(cache) as memo:
        pending = AnswerJudge(memo, Rater(rater, memo) if rater else None).pending
        return sum(
            pending(study.manifest.question, study.manifest.target, study.table("answers")["answer"].tolist())
            for study in Study.all(studies)
        )


def rate_calls(
    studies: Studies, outcome: str, rater: str, shown: tuple[bool, bool], cache: Location | None = None
) -> int:
    def count(study: Study) -> pd.DataFrame:
        texts = _responses(study, *shown)["response"].dropna().tolist()
        calls = pending_outcome(outcome, study.manifest.question, texts, rater=Rater(rater, memo))
        return pd.DataFrame({"calls": [calls]})

    with Memo(cache) as memo:
        return int(over(studies, count)["calls"].sum())


def _name(given: object, name: str | None, what: str) -> str:
    name = name or (given if isinstance(given, str) else getattr(given, "__name__", "<lambda>"))
    if name == "<lambda>":
        raise AnchorlabError(
            f"this function has no name of its own: pass name=, so that it replaces no other {what}"
        )
    return str(name)


def _responses(study: Study, include_reasoning: bool, include_cut_off: bool) -> pd.DataFrame:
    if (rows := responses(study, include_reasoning, include_cut_off)).empty:
        raise Unavailable(f"{study.path} has no rollouts to rate")
    return rows
