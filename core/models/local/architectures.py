"""Which models we can reach into exactly, and the one way we do it.

transformers lets a model's attention be swapped through `AttentionInterface`. We register one
function that hands each layer's queries, keys and values to a callable given with the forward
call, so no method needs code for a particular architecture.
"""

import copy
from collections.abc import Callable
from itertools import chain
from typing import Any, NamedTuple

from torch import Tensor, nn
from transformers import AttentionInterface, PreTrainedModel

# Each is tested against transformers' own attention. In others, tokens may also mix outside the
# attention function (state-space layers), or it may need more than we pass it (ALiBi, sinks).
SUPPORTED = frozenset(
    {
        "gemma",
        "gemma2",
        "gemma3_text",
        "gpt2",
        "llama",
        "mistral",
        "olmo2",
        "phi3",
        "qwen2",
        "qwen3",
        "qwen3_moe",
        "smollm3",
    }
)
_ROUTED = "anchorlab"


class Layer(NamedTuple):
    """What one layer hands to its attention."""

    number: int
    query: Tensor  # [heads, tokens, head size]
    key: Tensor  # [key heads, tokens, head size]
    value: Tensor
    scale: float
    window: int | None  # a query sees this many positions, its own included
    softcap: float | None


Attend = Callable[[Layer], Tensor]  # -> [tokens, heads, head size]; causality is up to it


def unsupported(model: PreTrainedModel) -> str | None:
    """Why this model's attention cannot be replaced exactly, if it cannot."""
    config = model.config
    if config.model_type not in SUPPORTED or not type(model).__module__.startswith("transformers."):
        return f"{type(model).__name__} is not among the tested architectures"
    if any(rope in str(getattr(config, "rope_parameters", "")) for rope in ("dynamic", "longrope")):
        return "its position encoding changes with the length of the sequence"
    if getattr(config, "use_bidirectional_attention", False):
        return "its attention is not causal"
    if len({parameter.device for parameter in model.parameters()}) > 1:
        return "its weights are spread over several devices; load it on one"
    return None


def twin(model: PreTrainedModel) -> PreTrainedModel:
    """A copy of the modules that shares the weights, so that we never reconfigure a user's model."""
    shared: dict[int, Any] = {id(tensor): tensor for tensor in chain(model.parameters(), model.buffers())}
    return copy.deepcopy(model, shared).eval()


def routed(model: PreTrainedModel) -> PreTrainedModel:
    """A twin that takes one sequence and `attend=`, an `Attend`."""
    model = twin(model)
    model.config._attn_implementation = _ROUTED
    return model


def _route(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,  # no mask function is registered, so none is built
    *,
    attend: Attend,
    scaling: float,
    sliding_window: int | None = None,
    softcap: float | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    number: Any = module.layer_idx
    return attend(Layer(number, query[0], key[0], value[0], scaling, sliding_window, softcap))[None], None


AttentionInterface.register(_ROUTED, _route)
