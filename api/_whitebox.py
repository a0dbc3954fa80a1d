"""`look_inside`, wired to local models and the default judge of answers."""

from collections.abc import Callable, Iterable, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

from ._study import Internals, Study
from ._terminal import reporting
from ._workers import Setup, Task, spreading, values
from .core.attention import ATTENTION_TABLES, FEWEST_SCORES, check_settings, top_heads
from .core.defaults import ABLATION_ROLLOUTS, GAP, INSIDE_METHODS, MODES, TOP_K
from .core.errors import AnchorlabError
from .core.limits import MAX_ROLLOUTS, MAX_SEED, MAX_TOKENS, whole_number
from .core.models import model_folder
from .core.progress import Progress
from .core.study import Studies

if TYPE_CHECKING:
    from transformers import PreTrainedModel, PreTrainedTokenizerBase


def look_inside(
    studies: Studies,
    methods: str | Iterable[str] = "attention",
    *,
    model: "str | PathLike[str] | PreTrainedModel | None" = None,
    mode: str = "mean",
    sentence: int | None = None,
    gap: int = GAP,
    k: int = TOP_K,
    depth_control: bool = False,
    rollouts: int = ABLATION_ROLLOUTS,
    max_tokens: int | None = None,
    seed: int = 0,
    tokenizer: "PreTrainedTokenizerBase | None" = None,
    device: str | None = None,
    dtype: str | None = None,
    trust_remote_code: bool = False,
    ray: bool | str = False,
    workers: int | None = None,
    cache: str | PathLike[str] | None = None,
    progress: bool | Progress = True,
) -> Internals:
    """Runs white-box methods on a study, a folder of studies or a list, and adds their tables to each.

    `methods` are any of attention, suppression, layer_ablation, head_ablation and head_patching.
    `model` is the studies' own unless given. Layer ablation takes `mode` (mean, zero or noise) and
    `sentence` (all the reasoning if None). Head ablation silences the `k` receivers that `gap` and
    `depth_control` select, for `rollouts` answers to each question. Head patching confirms the best `k`.
    `ray` and `workers` are as for `run_problems`.
    """
    wanted = {methods} if isinstance(methods, str) else set(methods)
    _check(wanted, mode, gap, k, sentence=sentence, rollouts=rollouts, max_tokens=max_tokens, seed=seed)
    # These go into keys, which numpy's integers cannot.
    seed, k, max_tokens, sentence = (
        int(seed),
        int(k),
        max_tokens and int(max_tokens),
        sentence and int(sentence),
    )
    corpus = Study.all(studies)
    most = max(len(study.manifest.trace.sentences) for study in corpus)
    if sentence is not None and sentence >= most:
        raise AnchorlabError(f"there is no sentence {sentence}: they are numbered from 0 to {most - 1}")
    options = {
        "tokenizer": tokenizer,
        "device": device,
        "dtype": dtype,
        "trust_remote_code": trust_remote_code,
        "cache": cache,
    }
    model = _own_model(corpus, fetch=not ray) if model is None else model

    from . import _whitebox_work as work
    from .core.attention import heads as experiments

    with (
        reporting(progress) as reporter,
        spreading(Setup(work.open_bench, model, options), ray, workers, reporter) as spread,
    ):

        def each(stage: str, do: Callable[..., None], some: Sequence[Any], **arguments: Any) -> None:
            values(spread(Task(stage, do, {study.path: arguments for study in some}, ATTENTION_TABLES)))

        if not ray:  # a trace that is too long fails before any work. A cluster works on, and names it.
            each("Checking", work.check, corpus)
        chosen = {"methods": sorted(wanted), "mode": mode, "sentence": sentence, "k": k, "seed": seed}
        each("Looking inside", work.measure, corpus, **chosen)
        if "head_patching" in wanted:
            best, found_on, held_out = experiments.choose_heads(corpus, k, reporter)
            each("Confirming heads", work.confirm, held_out, best=best, found_on=found_on, seed=seed)
        if "head_ablation" in wanted:
            receivers = top_heads(Internals(corpus).heads(gap=gap, k=k, depth_control=depth_control))
            if not receivers:
                raise AnchorlabError(
                    f"no receiver heads: a gap of {gap} needs {gap + FEWEST_SCORES} sentences"
                )
            sampling = {"rollouts": int(rollouts), "max_tokens": max_tokens, "seed": seed}
            scored = experiments.with_targets(corpus, reporter)
            each("Silencing heads", work.ablate, scored, receivers=receivers, **sampling)
    return Internals(corpus)


def _check(methods: set[str], mode: str, gap: int, k: int, **numbers: int | None) -> None:
    for kind, given, known in [("method", methods, INSIDE_METHODS), ("mode", {mode}, MODES)]:
        if unknown := given - set(known):
            raise AnchorlabError(f"unknown {kind} {min(unknown)!r}: choose from {', '.join(known)}")
    check_settings(gap, k)
    limits = {
        "sentence": (0, 10**6),
        "rollouts": (1, MAX_ROLLOUTS),
        "max_tokens": (1, MAX_TOKENS),
        "seed": (0, MAX_SEED),
    }
    for name, value in numbers.items():
        if value is not None:
            whole_number(name, value, *limits[name])
    if numbers["sentence"] is not None and "layer_ablation" not in methods:
        raise AnchorlabError("a sentence is chosen only for layer ablation")


def _own_model(corpus: list[Study], fetch: bool) -> str:
    names = sorted({study.manifest.model.name for study in corpus})
    if len(names) > 1:
        raise AnchorlabError(
            f"the studies come from different models ({names[0]}, {names[1]}): name one with --model"
        )
    try:
        if fetch:
            model_folder(names[0])
    except AnchorlabError as error:  # an imported study may not know its model by a hub name
        raise AnchorlabError(f"{error}; name the model to look inside with --model") from error
    return names[0]
