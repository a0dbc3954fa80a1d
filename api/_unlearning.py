"""`unlearn`: checking the choices, calibrating, and handing out the studies."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from os import PathLike
from typing import TYPE_CHECKING, Any

from ._study import Study
from ._terminal import reporting
from ._whitebox import _own_model
from ._workers import Setup, Task, spreading, values
from .core import defaults
from .core.errors import AnchorlabError
from .core.limits import whole_number
from .core.problems import Problem, read_problems
from .core.progress import Progress
from .core.study import Location, Studies, Writer
from .core.unlearning import (
    SPECIFICITY_FLOOR,
    UNLEARNING_CALIBRATION,
    UNLEARNING_TABLES,
    Plan,
    Unlearning,
    checked_rate,
    drawn,
)
from .raters.endpoints import find_endpoint

if TYPE_CHECKING:
    from transformers import PreTrainedModel, PreTrainedTokenizerBase


def unlearn(
    studies: Studies,
    *,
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
    model: "str | PathLike[str] | PreTrainedModel | None" = None,
    tokenizer: "PreTrainedTokenizerBase | None" = None,
    device: str | None = None,
    dtype: str | None = None,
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
    `ray` and `workers` are as for `run_problems`.
    """
    rates = _rates(calibrate, learning_rate, num_held_out)
    sampled = whole_number("calibration_studies", calibration_studies, 1, 10**6)
    plan = Plan(
        learning_rate=defaults.LEARNING_RATE if learning_rate is None else learning_rate,
        epochs=epochs,
        steps=steps,
        sentences=_listed(sentences),
        controls=controls,
        num_held_out=num_held_out,
        num_capability=num_capability,
        regenerate=regenerate,
        max_tokens=max_tokens,
        every_epoch=every_epoch,
        seed=seed,
    )
    plan = replace(
        plan,
        held_out=_questions(held_out, plan.num_held_out, plan.seed),
        capability=_questions(capability, plan.num_capability, plan.seed, graded=True),
    )
    corpus = Study.all(studies)
    most = max(len(study.manifest.trace.sentences) for study in corpus)
    if plan.sentences and (last := max(plan.sentences)) >= most:
        raise AnchorlabError(f"there is no sentence {last}: they are numbered from 0 to {most - 1}")

    if rater:  # calibration would otherwise come before the first call
        find_endpoint(rater).key()
    model = _own_model(corpus, fetch=not ray) if model is None else model
    options = {
        "tokenizer": tokenizer,
        "device": device,
        "dtype": dtype,
        "cache": cache,
        "rater": rater,
        "trust_remote_code": trust_remote_code,
    }

    from . import _unlearning_work as work

    with (
        reporting(progress) as reporter,
        spreading(Setup(work.open_session, model, options), ray, workers, reporter) as spread,
    ):

        def each(stage: str, do: Callable[..., bool], some: list[Study], **more: Any) -> None:
            arguments = {study.path: {"plan": asdict(plan), **more} for study in some}
            values(spread(Task(stage, do, arguments, UNLEARNING_TABLES, is_final=bool)))

        if not ray:  # bad input fails before any work. A cluster works on, and names the study.
            each("Checking", work.check, corpus)
        if rates:
            # Spread over the corpus, whose first studies may all come from one problem file.
            sampled = min(sampled, len(corpus))
            sample = [corpus[at * len(corpus) // sampled] for at in range(sampled)]
            each("Calibrating", work.sweep, sample, rates=rates)
            _clear_sweeps([study for study in corpus if study not in sample])
            plan = replace(plan, learning_rate=_chosen_rate(sample, reporter))
        each("Unlearning", work.measure, corpus)
    return Unlearning(corpus)


def _clear_sweeps(studies: list[Study]) -> None:
    """An earlier calibration's rows would be pooled with this one's. Their runs stay in the memo store."""
    for study in studies:
        if UNLEARNING_CALIBRATION in study:
            with Writer.open(study.path) as writer:
                writer.write_parts(UNLEARNING_CALIBRATION, [])


def _chosen_rate(sample: list[Study], progress: Progress) -> float:
    sweep = Unlearning(sample).calibration()
    if sweep.empty or sweep["specificity"].isna().all():
        raise AnchorlabError(
            "nothing to calibrate on: it takes a step and a held-out question with an answer"
        )
    if not sweep["chosen"].any():
        lowest = sweep.iloc[0]
        raise AnchorlabError(
            f"no learning rate keeps specificity at {SPECIFICITY_FLOOR}%: {lowest['learning_rate']:g} "
            f"keeps {lowest['specificity']:.0%}, so calibrate with lower rates"
        )
    best = sweep[sweep["chosen"]].iloc[0]
    progress.tell(
        f"Chose a learning rate of {best['learning_rate']:g}: efficacy {best['efficacy']:.0%}, "
        f"specificity {best['specificity']:.0%}, on {best['n']} steps."
    )
    return float(best["learning_rate"])


def _rates(calibrate: bool | Iterable[float], learning_rate: float | None, num_held_out: int) -> list[float]:
    if calibrate is False:
        return []
    if learning_rate is not None:
        raise AnchorlabError("give a learning rate or calibrate one, not both")
    if num_held_out == 0:
        raise AnchorlabError("calibration needs held-out questions")
    if not (rates := defaults.SWEEP if calibrate is True else _listed(calibrate)):
        raise AnchorlabError("the list of learning rates to try is empty")
    return sorted(set(map(checked_rate, rates)))


def _listed(given: Any) -> tuple[Any, ...] | None:
    if given is None:
        return None
    return tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)


def _questions(
    file: Location | None, count: int, seed: int, graded: bool = False
) -> tuple[Problem, ...] | None:
    """One more than needed, as a study's own question is left out of its sample."""
    if file is None:
        return None
    problems = [problem for problem in read_problems(file) if problem.answer is not None or not graded]
    if not problems:
        raise AnchorlabError(f"{file} gives no answers, which measuring capability needs")
    return drawn(problems, count + 1, seed)
