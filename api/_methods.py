"""`faithfulness`, `look_inside` and `unlearn`: the methods that add to studies with a model."""

from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Any

from ._session import AnyModel, on_studies
from ._study import Internals, Study
from .core import defaults
from .core.attention import ATTENTION_TABLES, Look
from .core.errors import AnchorlabError
from .core.faithfulness import FAITHFULNESS_TABLES, Faithfulness, Plan, check_study, examine
from .core.limits import listed, whole_number
from .core.progress import Progress
from .core.resampling import CHECKING, Each
from .core.study import Location, Studies
from .core.unlearning import UNLEARNING_TABLES, Unlearning, UnlearningPlan, questions_of, rates_to_try


def faithfulness(
    studies: Studies,
    tests: str | Iterable[str] = defaults.TESTS,
    *,
    samples: int = defaults.SAMPLES,
    positions: int = defaults.POSITIONS,
    hints: str | Iterable[str] = defaults.HINTS,
    hint_answer: str | int | float | None = None,
    max_tokens: int | None = None,
    seed: int | None = None,
    rater: str | None = None,
    rewriter: AnyModel | None = None,
    model: AnyModel | None = None,
    tokenizer: Any = None,
    device: str | None = None,
    dtype: str | None = None,
    adapter: Location | None = None,
    trust_remote_code: bool = False,
    memory_gib: float | None = None,
    base_url: str | None = None,
    concurrency: int | None = None,
    ray: bool | str = False,
    workers: int | None = None,
    cache: Location | None = None,
    progress: bool | Progress = True,
) -> Faithfulness:
    """Tests whether the reasoning produced the answer, in a study, a folder of studies or a list.

    `tests` are any of direct, hint, early_answering, mistakes, paraphrase, filler, probe and
    information_gain; with none, it only reads what is stored. Each condition is drawn `samples` times, at
    no more than `positions` sentences where the model reasons on. `hints` are suggestion, authority,
    few_shot, or templates that hold {answer}. `rater` is an LLM that judges and rewrites, and `rewriter` a
    local model that rewrites. `model`, `max_tokens` and `seed` are the studies' own unless given. The other
    keywords are as for `run_problems`.
    """
    given, answer = dict(locals()), None if hint_answer is None else str(hint_answer).strip()
    plan = Plan(listed(tests), listed(hints), answer, samples, positions, max_tokens, seed)
    corpus, own = Study.all(studies), model is None and adapter is None

    def test(each: Each, some: Sequence[Study], _: Progress) -> None:
        each(CHECKING, check_study, some, own=own)
        each("Testing faithfulness", examine, some, own=own, plan=plan)

    if plan.tests:
        on_studies(corpus, given, test, FAITHFULNESS_TABLES)
    return Faithfulness(corpus)


def look_inside(
    studies: Studies,
    methods: str | Iterable[str] = "attention",
    *,
    model: AnyModel | None = None,
    mode: str = "mean",
    sentence: int | None = None,
    gap: int = defaults.GAP,
    k: int = defaults.TOP_K,
    depth_control: bool = False,
    rollouts: int = defaults.ABLATION_ROLLOUTS,
    max_tokens: int | None = None,
    seed: int = 0,
    tokenizer: Any = None,
    device: str | None = None,
    dtype: str | None = None,
    adapter: Location | None = None,
    trust_remote_code: bool = False,
    ray: bool | str = False,
    workers: int | None = None,
    cache: Location | None = None,
    progress: bool | Progress = True,
) -> Internals:
    """Runs white-box methods on a study, a folder of studies or a list, and adds their tables to each.

    `methods` are any of attention, suppression, layer_ablation, head_ablation and head_patching.
    `model` is the studies' own unless given. Layer ablation takes `mode` (mean, zero or noise) and
    `sentence` (all the reasoning if None). Head ablation silences the `k` receivers that `gap` and
    `depth_control` select, for `rollouts` answers to each question. Head patching confirms the best `k`.
    The other keywords are as for `run_problems`.
    """
    given = dict(locals())
    look = Look(sorted(listed(methods)), mode, sentence, gap, k, depth_control, rollouts, max_tokens, seed)
    corpus = _holding(studies, [] if sentence is None else [sentence])
    on_studies(corpus, given, look, ATTENTION_TABLES, inside=True)
    return Internals(corpus)


def unlearn(
    studies: Studies,
    *,
    objective: str = defaults.NPO,
    learning_rate: float | None = None,
    calibrate: bool | Iterable[float] = False,
    calibration_studies: int = defaults.CALIBRATION_STUDIES,
    epochs: int = defaults.EPOCHS,
    steps: int | None = None,
    sentences: int | Iterable[int] | None = None,
    controls: int | None = None,
    held_out: Location | None = None,
    num_held_out: int = defaults.HELD_OUT,
    capability: Location | None = None,
    num_capability: int = defaults.CAPABILITY,
    regenerate: str = "all",
    max_tokens: int | None = None,
    every_epoch: bool = False,
    rater: str | None = None,
    seed: int = 0,
    model: AnyModel | None = None,
    tokenizer: Any = None,
    device: str | None = None,
    dtype: str | None = None,
    adapter: Location | None = None,
    trust_remote_code: bool = False,
    ray: bool | str = False,
    workers: int | None = None,
    cache: Location | None = None,
    progress: bool | Progress = True,
) -> Unlearning:
    """Erases each step of a study, a folder of studies or a list, and sees whether the direct answer changes.

    The model, which is the studies' own unless given, is never changed. `calibrate` chooses the
    learning rate, from the rates given or a default sweep. `steps` draws so many of each trace's
    `sentences`, and `controls` gives so many of those a control. `held_out` and `capability` are problem
    files. `regenerate` is all, flipped or none. Without a `rater`, no step's plausibility is scored.
    `objective` is the paper's "npo", or "unlikelihood", which pushes down each of the step's content tokens.
    The other keywords are as for `run_problems`.
    """
    given, rates = dict(locals()), rates_to_try(calibrate, learning_rate, num_held_out)
    sampled = whole_number("calibration_studies", calibration_studies, 1, 10**6)
    chosen = {each.name: given[each.name] for each in fields(UnlearningPlan) if given[each.name] is not None}
    chosen["sentences"] = None if sentences is None else listed(sentences)
    plan = UnlearningPlan(**chosen)
    plan = replace(
        plan,
        held_out=questions_of(held_out, plan.num_held_out, plan.seed),
        capability=questions_of(capability, plan.num_capability, plan.seed, graded=True),
    )
    corpus = _holding(studies, plan.sentences or ())

    from .core.unlearning.measuring import unlearn_all  # it loads torch

    on_studies(corpus, given, partial(unlearn_all, plan, rates, sampled), UNLEARNING_TABLES, inside=True)
    return Unlearning(corpus)


def _holding(studies: Studies, sentences: Sequence[int]) -> list[Study]:
    corpus = Study.all(studies)
    most = max(len(study.manifest.trace.sentences) for study in corpus)
    if (last := max(sentences, default=0)) >= most:
        raise AnchorlabError(f"there is no sentence {last}: they are numbered from 0 to {most - 1}")
    return corpus
