"""`intervene` and `alternatives`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd

from ._agents import named_task
from ._planning import plan_of
from ._rating import given_name, rate
from ._rerating import Rerating, judge_of
from ._session import AnyModel, Keywords, on_studies
from ._study import Study, over
from ._subjects import Phase, phases
from ._terminal import reporting
from .core import defaults
from .core.errors import AnchorlabError, Unavailable, warn
from .core.interventions import (
    INTERVENTION_TABLES,
    Choice,
    Interventions,
    MeaningPlan,
    alternatives_at,
    check_study,
    drawn_conditions,
    intervene_on,
)
from .core.limits import check_study_rollouts, check_threshold
from .core.memo import Memo, digest
from .core.models import Embedder
from .core.outcomes import INTERVENED, outcome_in_force, outcome_names
from .core.progress import Progress
from .core.resampling import CHECKING, Each, check_sentences, sampling_of
from .core.study import Location, Studies
from .core.traces import Splitter
from .raters.outcomes import Function

Sentences = int | str | Iterable[int] | None


def intervene(
    studies: Studies,
    sentence: Sentences = None,
    *,
    replace: str | None = None,
    insert: str | None = None,
    remove: bool = False,
    ban: bool | str | Callable[[str], bool] = False,
    ban_words: str | Iterable[str] | None = None,
    prefer: str | Callable[[str], bool] | None = None,
    hide: bool = False,
    steer: Any = None,
    steer_category: str | None = None,
    steer_sentences: int | Iterable[int] | None = None,
    layer: int | None = None,
    strength: float | None = None,
    system: str | None = None,
    question: str | None = None,
    category: str | None = None,
    positions: int = defaults.POSITIONS,
    rollouts: int = defaults.INTERVENTION_ROLLOUTS,
    tries: int = defaults.TRIES,
    threshold: float = defaults.THRESHOLD,
    control: bool = True,
    outcome: str | Function | None = None,
    name: str | None = None,
    rater: str | None = None,
    splitter: Splitter | None = None,
    task: Any = None,
    task_args: Mapping[str, Any] | None = None,
    sample: str | int | None = None,
    episodes_at_once: int | None = None,
    max_tokens: int | None = None,
    seed: int | None = None,
    model: AnyModel | None = None,
    own_model: AnyModel | None = None,
    adapter: Location | None = None,
    template_options: Mapping[str, Any] | None = None,
    markers: str | Sequence[str] | None = None,
    tokenizer: Any = None,
    device: str | None = None,
    dtype: str | None = None,
    trust_remote_code: bool = False,
    memory_gib: float | None = None,
    base_url: str | None = None,
    concurrency: int | None = None,
    ray: bool | str = False,
    workers: int | None = None,
    cache: Location | None = None,
    progress: bool | Progress = True,
) -> Interventions:
    """Changes a sentence, and compares the outcome with fresh rollouts that keep it, and with a control.

    `sentence` is a number, several, "anchor" for the strongest (the default), "all" or "start"; or `category`
    picks them. "all" and a category give at most `positions` in each study. Choose one intervention:
    - `replace` or `insert`: your text in the sentence's place, or after it;
    - `remove`: the model's own other sentences;
    - `ban`: the same, and again whenever the thought comes back. It is True for the sentence itself, a
      description, or a function of a sentence. `ban_words` bans the sentences that hold one of them.
      An id from `thoughts`, such as "thought:3fa2c1d0", bans that thought, by default from the start;
    - `prefer`: the model's own first sentence that has a described meaning, or that a function picks;
    - `hide`: no head can attend to it;
    - `steer`: a vector or its safetensors file, or forward hooks by module path. `steer_category` and
      `steer_sentences` make the vector from activations. It is added after `layer`, times `strength`;
    - none of those, but another `system`, `question`, `model`, `adapter` or `template_options`: a transplant
      of the reasoning up to the sentence, by default as a curve. `own_model` draws its baseline.

    With any other intervention, `model` is the study's own, or stands in for an import's. Two sentences mean
    the same at a cosine of `threshold`, and a `rater` judges descriptions instead. A sentence is drawn up to
    `tries` times. `name` stands for what a function or hooks do. `outcome` is one that `rate` stored, or the
    function that gives it. A study of episodes needs its `task`. Asking for more `rollouts` in each arm adds
    to those stored. The other keywords are as for `run_problems`.
    """
    given, corpus = dict(locals()), Study.all(studies)
    plan = plan_of(given, corpus)
    if isinstance(plan, MeaningPlan) and plan.kind == "ban" and sentence is None and category is None:
        sentence = "start"  # a thought from many traces has no one place
    choice = Choice.given(sentence, category, positions, plan.kind)
    function = outcome if callable(outcome) else None
    rated = None if outcome is None else given_name(outcome, None, "outcome")
    with Memo(cache) as memo, reporting(progress) as reporter:
        given["progress"] = reporter
        sentences, reratings, alike = {}, list[Rerating](), defaultdict(list)
        for study in corpus:
            if function and rated not in outcome_names(study):
                rate(study, function, cache=cache, progress=reporter)
            try:
                _check(study, rated, given)
                rerating = Rerating.needed(study, rated, function, rater, memo)
                sentences[study.path] = {"sentences": (chosen := choice.of(study, rated))}
            except Unavailable as error:
                if len(corpus) == 1 or (study is corpus[-1] and not sentences):
                    raise
                warn(f"Skipped: {error}.")
                continue
            check_study_rollouts(3 * plan.rollouts * len(chosen))
            reratings += filter(None, [rerating])
            held, settings = study.manifest.model, study.manifest.settings
            made = digest([held.model_dump(), settings.template_options, settings.scorer])
            alike[made, judge_of(study, rater, memo)].append(study)
        work = [
            (some, judge, phase, named_task(given | {"scorer": some[0].manifest.settings.scorer}))
            for (_, judge), some in alike.items()
            for phase in phases(some[0], plan, given, memo, reporter)
        ]
        only = {(phase.plan.id, str(choice)) for _, _, phase, _ in work}
        while work:  # so that one model's weights are freed before the next are loaded
            some, judge, phase, named = work.pop(0)
            where = {"model": phase.model, "rater": judge} | {key: given[key] for key in _WHERE}
            on_studies(
                some, where, partial(_draw, phase, sentences, str(choice), named, given), INTERVENTION_TABLES
            )
        for rate_new in reratings:
            rate_new(INTERVENED.name, reporter)
    return Interventions([study for study in corpus if study.path in sentences], rated, only)


_WHERE = ("ray", "workers", "cache", "progress")


def _check(study: Study, outcome: str | None, given: Keywords) -> None:
    check_sentences(study)
    manifest = study.manifest
    if manifest.settings.task and given["task"] is None:
        raise Unavailable(
            f"the rollouts of {study.path} play on in a task, which runs only if you name it: give --task"
        )
    if given["task"] is not None and not manifest.settings.task:
        raise Unavailable(f"{study.path} was not made with a task: make it with `anchorlab run --task` first")
    if manifest.settings.task and (given["system"] is not None or given["question"] is not None):
        raise AnchorlabError(
            "a task has its own prompts, so its episodes can be transplanted only to another model"
        )
    if outcome_in_force(study, outcome) is None and (manifest.target is None or manifest.settings.open_ended):
        lacking = f"{study.path} has no outcome to count: give it one with `anchorlab rate`"
        if given["replace"] is None:  # what follows an edit is worth reading even so
            raise Unavailable(lacking)
        warn(lacking)


def _draw(
    phase: Phase,
    sentences: Mapping[Any, Any],
    chosen: str,
    task: Any,
    given: Keywords,
    each: Each,
    some: Sequence[Any],
    _: Progress,
) -> None:
    shared: dict[str, Any] = {"plan": phase.plan, "roles": phase.roles}
    each(CHECKING, check_study, some, **shared)
    if task:
        from .core.agents.intervened import environment_of, play_intervened

        sample = None if given["sample"] is None else str(given["sample"])
        apart: dict[Any, dict[str, Any]] = {
            study.path: {"environment": environment_of(study, task, sample)} for study in some
        }
    each(
        "Intervening",
        intervene_on,
        some,
        sentences,
        chosen=chosen,
        stored_baseline=phase.stored_baseline,
        **shared,
    )
    if task:
        for study in some:
            sampling = sampling_of(
                study.manifest.settings, max_tokens=phase.plan.max_tokens, seed=phase.plan.seed
            )
            apart[study.path] |= {
                "conditions": drawn_conditions(study, phase.plan, phase.roles),
                "sampling": sampling,
            }
        each("Playing on", play_intervened, some, apart, width=given["episodes_at_once"])


def alternatives(
    study: Studies,
    sentence: Sentences = None,
    *,
    threshold: float = defaults.THRESHOLD,
    outcome: str | None = None,
    cache: Location | None = None,
    progress: bool | Progress = True,
) -> pd.DataFrame:
    """What the model could have said in a sentence's place, from the rollouts that the study holds.

    One row per meaning: a typical `sentence`, which `intervene` can prefer, its `share` of the rollouts, and
    the `rate` of the outcome after it. `own` marks the trace's. The default sentence is the strongest anchor.
    """
    check_threshold(threshold)
    choice = Choice.given(sentence, None, defaults.POSITIONS, "replace")

    def one(study: Study) -> pd.DataFrame:
        check_sentences(study)
        embed = Embedder(memo, study.manifest.settings.embedder, reporter)
        found = {
            index: alternatives_at(study, index, embed, threshold, outcome)
            for index in choice.of(study, outcome)
        }
        return pd.concat(found, names=["index", None]).reset_index(0).reset_index(drop=True)

    with Memo(cache) as memo, reporting(progress) as reporter:
        return over(study, one)
