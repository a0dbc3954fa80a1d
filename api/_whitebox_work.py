"""The white-box methods on one study, in the form that a worker takes."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from ._rating import answer_judge
from ._study import Study
from .core.attention import HEAD_KURTOSIS, measuring
from .core.attention import heads as experiments
from .core.memo import Memo
from .core.models import model_folder
from .core.models.local.model import LocalModel
from .core.outcomes import Grouper
from .core.whitebox import Inspector

_SMALL = 4 * 2**30  # bytes of weights on disk, up to which float32 is the default


class Bench(NamedTuple):
    subject: LocalModel
    inspector: Inspector
    grouper: Grouper


@contextmanager
def open_bench(model: Any, options: Mapping[str, Any]) -> Iterator[Bench]:
    dtype, progress = options["dtype"], options["progress"]
    if dtype is None and isinstance(model, str | PathLike):
        # Half precision rounds away weak effects, so it is kept for models that need the room.
        size = sum(file.stat().st_size for file in model_folder(str(model)).glob("*.safetensors"))
        dtype = "float32" if size <= _SMALL else None
    with Memo(options["cache"]) as memo, answer_judge(None, memo, progress) as judge:
        local = LocalModel(
            model,
            memo,
            tokenizer=options["tokenizer"],
            device=options["device"],
            dtype=dtype,
            trust_remote_code=options["trust_remote_code"] is True,
        )
        yield Bench(local, Inspector(local, memo, progress), judge.group)


def check(bench: Bench, folder: Path) -> None:
    bench.inspector.check([Study(folder)])


def measure(
    bench: Bench, folder: Path, methods: list[str], mode: str, sentence: int | None, k: int, seed: int
) -> None:
    """All that needs no other study."""
    inspector, study = bench.inspector, Study(folder)
    if "attention" in methods or ("head_ablation" in methods and not inspector.made(study, HEAD_KURTOSIS)):
        measuring.measure_attention(inspector, study)
    if "suppression" in methods:
        measuring.measure_suppression(inspector, study)
    if "layer_ablation" in methods:
        measuring.measure_layers(inspector, study, mode, sentence, seed)
    if "head_patching" in methods:
        experiments.patch_each_head(inspector, study, bench.grouper, k)


def confirm(bench: Bench, folder: Path, **chosen: Any) -> None:
    experiments.confirm_heads(bench.inspector, Study(folder), **chosen)


def ablate(bench: Bench, folder: Path, **chosen: Any) -> None:
    experiments.ablate_heads(bench.inspector, Study(folder), grouper=bench.grouper, **chosen)
