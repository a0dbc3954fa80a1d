"""`label`, `judge` and `rate`: the raters, applied to a study, a folder of studies or a list."""

from collections.abc import Iterable
from contextlib import ExitStack
from functools import cache as once
from os import PathLike

import pandas as pd

from ._rerating import Recipe, rated_rows
from ._session import AnyModel
from ._study import Study, over
from ._terminal import reporting
from .core.errors import AnchorlabError, Unavailable, count_of, warn
from .core.faithfulness import read_trials_again
from .core.labels import PAPER_TAXONOMY, LabelSet, labels, store_labels
from .core.limits import listed
from .core.memo import Memo
from .core.models import MemoizedSubject, Model
from .core.outcomes import read_ratings, responses, store_ratings
from .core.progress import Progress
from .core.resampling import check_subject, read_again
from .core.study import Location, Manifest, Studies, Writer
from .raters import labels as labellers
from .raters.equivalence import AnswerJudge
from .raters.labels import Labeller, label_notice
from .raters.outcome_rules import Rule, TagRule, ToolRule
from .raters.outcomes import Function, NumberQuestion, Outcome, definition_of, pending_outcome
from .raters.panel import answer_judge, open_rater
from .raters.service import Rater
from .raters.taxonomy import AGENT_TAXONOMY


def label(
    study: Studies,
    *,
    rater: str | Labeller = "local",
    taxonomy: Location | None = None,
    name: str | None = None,
    cache: Location | None = None,
    progress: bool | Progress = True,
) -> pd.DataFrame:
    """Gives each sentence a category, and puts these labels in force. Other raters' labels are kept.

    `rater` is "local", "rules", "openai/MODEL", "anthropic/MODEL", "MODEL@URL", or a function from a trace's
    sentences to their categories, whose labels are stored under `name` or its own. `taxonomy` is "reasoning",
    "safety", "agent" or a file; the default is the first, or "agent" where an LLM labels a conversation with
    tools. Where a call failed, `error` says why, and `category` is null or as it was.
    """
    named = None if taxonomy is None else labellers.load_taxonomy(taxonomy)
    if name and not callable(rater):
        raise AnchorlabError("name is for a labelling function; a rater's labels are stored under its own")
    who = given_name(rater, name, "labels")
    # A function's categories make a taxonomy of its name.
    foreign = callable(rater) and taxonomy in (None, PAPER_TAXONOMY)

    def one(study: Study) -> pd.DataFrame:
        manifest = study.manifest
        scheme = named or labellers.load_taxonomy(_taxonomy(manifest, rater, None))
        if taxonomy is None and _is_agent(manifest) and rater in labellers.KEYLESS:
            warn(
                f"The {rater} labeller knows only the {PAPER_TAXONOMY} taxonomy, made for mathematics. "
                f"The {AGENT_TAXONOMY} taxonomy needs an LLM: give --rater."
            )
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
            failed = count_of(len(errors), "sentence")
            warn(f"{failed} got no new label; running again retries them ({errors.iloc[0]})")
        table = labels(study, label_set).assign(error=rows["error"])
        table.insert(1, "text", manifest.trace.texts)
        return table

    with (
        Memo(cache) as memo,
        reporting(progress) as reporter,
        open_rater(who if _is_llm(rater) else None, memo, reporter) as llm,
    ):
        table = over(study, one)
    warn(*filter(None, [label_notice(who)]))
    return table


def judge(
    study: Studies,
    *,
    rater: str | None = None,
    model: AnyModel | None = None,
    adapter: Location | None = None,
    base_url: str | None = None,
    cache: Location | None = None,
    progress: bool | Progress = True,
) -> pd.DataFrame:
    """Reads every answer again by today's rules, and groups them afresh.

    `rater` is asked about the pairs that no rule decides; if a call fails, the earlier verdict stands and
    `complete` is false. The study's own model is loaded only if a rollout must be asked for its answer;
    `model`, `adapter` or `base_url` say where it is, if it has moved or is on a server.
    """

    def one(study: Study) -> pd.DataFrame:
        @once
        def subject(fingerprint: str | None) -> MemoizedSubject | None:
            try:
                if model is None or isinstance(model, str | PathLike):
                    own = Model.of(study, {"model": model, "adapter": adapter, "base_url": base_url})
                else:
                    own = Model.given(model, {"adapter": adapter})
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
    outcome: str | Function | None = None,
    *,
    rater: str | None = None,
    name: str | None = None,
    number: bool = False,
    tool: str | None = None,
    arguments: str | None = None,
    tag: str | None = None,
    label: str | Iterable[str] | None = None,
    include_reasoning: bool = False,
    include_cut_off: bool = False,
    cache: Location | None = None,
    progress: bool | Progress = True,
) -> pd.DataFrame:
    """Rates every rollout's response, after which `scores(study, outcome=name)` is about that outcome.

    The outcome is one of these:
    - a question for `rater`, answered yes or no, or with `number` from 0 to 1;
    - a function from the response to True, False or a number from 0 to 1. The response is a string that also
      has `.system`, `.messages`, `.conversation`, `.calls` and `.cut_off`;
    - a call of `tool`, with arguments in which the regular expression `arguments` is found;
    - what a `tag` holds: a `label` that counts as yes, or else yes, no or a number from 0 to 1.

    `name` defaults to the question, the function's name or the rule in words. In the result, `number` is each
    rating, and `value` the same as true or false unless some lie between. Where a rating `failed`, they are
    null or the earlier ones. Rollouts that were cut off or said nothing count as no answer; with
    `include_cut_off` they are rated too.
    """
    chosen = choose_outcome(outcome, rater, number, tool, arguments, tag, label)
    name = rated_name(chosen, name)

    def one(study: Study) -> pd.DataFrame:
        with Writer.open(study.path) as writer:
            rows = _responses(study, include_reasoning, include_cut_off)
            rows = rated_rows(rows, chosen, study.manifest.question, llm)
            recipe = Recipe.of(chosen, llm, include_reasoning, include_cut_off).model_dump_json()
            store_ratings(study, writer, name, definition_of(chosen), rows.assign(recipe=recipe))
        rated = rows[rows["answered"]]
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


def label_calls(
    studies: Studies, rater: str, taxonomy: Location | None, cache: Location | None = None
) -> int:
    """How many API calls it would make, as do the next two."""
    with Memo(cache) as memo:
        manifests = (study.manifest for study in Study.all(studies))
        return sum(
            labellers.pending(
                each.trace.texts,
                question=each.question,
                rater=rater,
                taxonomy=_taxonomy(each, rater, taxonomy),
                memo=memo,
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
    studies: Studies,
    outcome: Outcome,
    rater: str | None,
    shown: tuple[bool, bool],
    cache: Location | None = None,
) -> int:
    def count(study: Study) -> pd.DataFrame:
        texts = _responses(study, *shown)["response"].dropna().tolist()
        llm = Rater(rater, memo) if rater else None
        calls = pending_outcome(outcome, study.manifest.question, texts, rater=llm)
        return pd.DataFrame({"calls": [calls]})

    with Memo(cache) as memo:
        return int(over(studies, count)["calls"].sum())


def choose_outcome(
    outcome: str | Function | None,
    rater: str | None,
    number: bool,
    tool: str | None,
    arguments: str | None,
    tag: str | None,
    label: str | Iterable[str] | None,
) -> Outcome:
    """The one that `rate`'s keywords describe. None of them is ignored."""
    mistakes = {
        "--arguments is a pattern on a tool's arguments: name it with --tool": arguments is not None
        and not tool,
        "--label is what a tag holds: name it with --tag": label is not None and not tag,
        "give one outcome to rate: a question, --tool or --tag": [outcome, tool, tag].count(None) != 2,
        "--tool and --tag are read by a rule, and take no --rater": outcome is None and rater,
        "a tool's call or a label is a yes or no, and takes no --number": number and (tool or label),
    }
    for mistake, made in mistakes.items():
        if made:
            raise AnchorlabError(mistake)
    if outcome is not None:
        return NumberQuestion(outcome) if number and isinstance(outcome, str) else outcome
    if tool is not None:
        return ToolRule(tool, arguments)
    return TagRule(str(tag), () if label is None else listed(label))


def _taxonomy(manifest: Manifest, rater: object, chosen: Location | None) -> Location:
    """Only an LLM can tell the categories of an agent's reasoning."""
    if chosen is not None:
        return chosen
    return AGENT_TAXONOMY if _is_agent(manifest) and _is_llm(rater) else PAPER_TAXONOMY


def _is_agent(manifest: Manifest) -> bool:
    held = manifest.conversation
    return held is not None and bool(held.tools or any(message.calls for message in held.messages))


def _is_llm(rater: object) -> bool:
    return isinstance(rater, str) and bool({"/", "@"} & set(rater))


def rated_name(chosen: Outcome, name: str | None) -> str:
    return given_name(chosen.name if isinstance(chosen, Rule | NumberQuestion) else chosen, name, "outcome")


def given_name(given: object, name: str | None, what: str) -> str:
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
