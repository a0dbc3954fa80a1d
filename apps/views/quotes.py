"""What a button is about to spend, in words that stand beside it."""

from collections.abc import Iterable

from ...core.errors import count_of
from ...core.models import is_downloaded
from ...core.resampling import tokens_left
from ...core.study import Study

# Of the models that New run lists, in GB. The pages ask no other host, so the size of any other is unknown.
SIZES = {
    "HuggingFaceTB/SmolLM2-360M-Instruct": 0.7,
    "HuggingFaceTB/SmolLM2-135M-Instruct": 0.3,
    "Qwen/Qwen3-1.7B": 4.1,
    "deepseek-ai/DeepSeek-R1-Distill-Qwen-1.5B": 3.6,
    "HuggingFaceTB/SmolLM3-3B": 6.2,
    "deepseek-ai/DeepSeek-R1-Distill-Qwen-14B": 30,
}


def download(model: str) -> list[str]:
    """A warning, if the model would first be fetched."""
    if not model or model[0] in "/.~" or is_downloaded(model):
        return []
    size = f"about {SIZES[model]:g} GB" if model in SIZES else "about 2 GB for each billion parameters"
    return [f"{model} is not on this machine, so it will be downloaded first: {size}."]


def loading(study: Study, named: str | None = None, *, inside: bool = False) -> list[str]:
    """The same for a study's model. To look `inside` one that was served takes its weights too."""
    held = study.manifest.model
    if named or not held.fingerprint:
        return download(named or "")
    return download(held.name) if inside or not held.server else []


def drawing(study: Study, cuts: Iterable[int], each: int) -> str:
    """So many rollouts from each of these cuts."""
    lengths = [tokens_left(study.manifest, cut) for cut in cuts]
    tokens = f", about {each * sum(lengths):,} tokens" * (study.manifest.trace.trunk.end.tokens is not None)
    return count_of(each * len(lengths), "rollout") + tokens
