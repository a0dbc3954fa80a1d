"""`look_inside`, wired to local models and the default judge of answers."""

from collections.abc import Iterable
from numbers import Integral
from os import PathLike
from typing import TYPE_CHECKING

from ._rating import answer_judge
from ._terminal import reporting
from .core.errors import AnchorlabError
from .core.memo import Memo
from .core.progress import Progress
from .core.study import Study
from .core.weights import model_folder
from .core.whitebox.choices import GAP, METHODS, MODES, ROLLOUTS, TOP_K
from .core.whitebox.internals import Internals, Studies, open_corpus, top_heads
from .core.whitebox.receivers import FEWEST_SCORES, check_settings

if TYPE_CHECKING:
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

__all__ = ["Internals", "look_inside"]

_SMALL = 4 * 2**30  # bytes of weights on disk, up to which float32 is the default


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
    rollouts: int = ROLLOUTS,
    max_tokens: int | None = None,
    seed: int = 0,
    tokenizer: "PreTrainedTokenizerBase | None" = None,
    device: str | None = None,
    dtype: str | None = None,
    cache: str | PathLike[str] | None = None,
    progress: bool | Progress = True,
) -> Internals:
    """Runs white-box methods on a study, a folder of studies or a list, and adds their tables to each.

    `methods` are any of attention, suppression, layer_ablation, head_ablation and head_patching.
    `model` is the studies' own unless given. Layer ablation takes `mode` (mean, zero or noise) and
    `sentence` (all the reasoning if None). Head ablation silences the `k` receivers that `gap` and
    `depth_control` select, for `rollouts` answers to each question. Head patching confirms the best `k`.
    """
    wanted = {methods} if isinstance(methods, str) else set(methods)
    _check(wanted, mode, gap, k, sentence=sentence, rollouts=rollouts, max_tokens=max_tokens, seed=seed)
    seed, max_tokens = int(seed), max_tokens and int(max_tokens)  # they go into keys, which numpy's cannot
    corpus = list(open_corpus(studies).values())
    most = max(len(study.manifest.trace.sentences) for study in corpus)
    if sentence is not None and sentence >= most:
        raise AnchorlabError(f"there is no sentence {sentence}: they are numbered from 0 to {most - 1}")
    model = _own_model(corpus) if model is None else model
    if dtype is None and isinstance(model, str | PathLike):
        # Half precision rounds away weak effects, so it is kept for models that need the room.
        size = sum(file.stat().st_size for file in model_folder(str(model)).glob("*.safetensors"))
        dtype = "float32" if size <= _SMALL else None

    from .core.local.model import LocalModel
    from .core.whitebox import experiments, measuring
    from .core.whitebox.instrument import Instrument

    with Memo(cache) as memo, reporting(progress) as reporter, answer_judge(None, memo, reporter) as judge:
        local = LocalModel(model, memo, tokenizer=tokenizer, device=device, dtype=dtype)
        instrument = Instrument(local, memo, reporter)
        instrument.check(corpus)
        for study in corpus:
            if "attention" in wanted or (
                "head_ablation" in wanted and not instrument.made(study, "head_kurtosis")
            ):
                measuring.measure_attention(instrument, study)
            if "suppression" in wanted:
                measuring.measure_suppression(instrument, study)
            if "layer_ablation" in wanted:
                measuring.measure_layers(instrument, study, mode, sentence, seed)
        if "head_patching" in wanted:
            experiments.patch_heads(instrument, corpus, judge.group, k=k, seed=seed)
        if "head_ablation" in wanted:
            receivers = top_heads(Internals(corpus).heads(gap=gap, k=k, depth_control=depth_control))
            if not receivers:
                raise AnchorlabError(
                    f"no receiver heads: a gap of {gap} needs {gap + FEWEST_SCORES} sentences"
                )
            experiments.ablate_heads(
                instrument,
                corpus,
                receivers,
                judge.group,
                rollouts=rollouts,
                max_tokens=max_tokens,
                seed=seed,
            )
    return Internals(corpus)


def _check(methods: set[str], mode: str, gap: int, k: int, **numbers: int | None) -> None:
    for kind, given, known in [("method", methods, METHODS), ("mode", {mode}, MODES)]:
        if unknown := given - set(known):
            raise AnchorlabError(f"unknown {kind} {min(unknown)!r}: choose from {', '.join(known)}")
    check_settings(gap, k)
    limits = {
        "sentence": (0, 10**6),
        "rollouts": (1, 10_000),
        "max_tokens": (1, 10**7),
        "seed": (0, 2**63 - 1),
    }
    for name, value in numbers.items():
        least, most = limits[name]
        if value is not None and not (isinstance(value, Integral) and least <= int(value) <= most):
            raise AnchorlabError(
                f"{name.replace('_', '-')} must be a whole number from {least} to {most:,}, not {value}"
            )
    if numbers["sentence"] is not None and "layer_ablation" not in methods:
        raise AnchorlabError("a sentence is chosen only for layer ablation")


def _own_model(corpus: list[Study]) -> str:
    names = sorted({study.manifest.model.name for study in corpus})
    if len(names) > 1:
        raise AnchorlabError(
            f"the studies come from different models ({names[0]}, {names[1]}): name one with --model"
        )
    try:
        model_folder(names[0])
    except AnchorlabError as error:  # an imported study may not know its model by a hub name
        raise AnchorlabError(f"{error}; name the model to look inside with --model") from error
    return names[0]
