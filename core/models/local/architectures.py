"""Which models we can reach into exactly, and the one way we do it.

transformers lets a model's attention be swapped through `AttentionInterface`. We register one
function that hands each layer's queries, keys and values to a callable given with the forward
call, so no method needs code for a particular architecture. A hybrid's recurrent layers do likewise.
"""

import copy
from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from torch import Tensor
from transformers import AttentionInterface, PreTrainedModel

from .multimodal import MULTIMODAL
from .recurrent import is_stock, mix, mixers

# Each is tested against transformers' own attention. In others, tokens may also mix outside the
# attention function (state-space layers), or it may need more than we pass it (ALiBi).
SUPPORTED = frozenset(
    {
        "gemma",
        "gemma2",
        "gemma3_text",
        "gemma4_text",
        "gemma4_unified_text",
        "gpt2",
        "gpt_oss",
        "llama",
        "ministral3",
        "mistral",
        "olmo2",
        "olmo3",
        "phi3",
        "qwen2",
        "qwen3",
        "qwen3_5_moe_text",
        "qwen3_5_text",
        "qwen3_moe",
        "qwen3_next",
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
    sinks: Tensor | None = None  # [heads]: the score of one more key, which all see and whose value is zero
    cache: int = 0  # which set of keys and values it has; layers that share theirs have the same


Attend = Callable[[Layer], Tensor]  # -> [tokens, heads, head size]; causality is up to it


def unsupported(model: PreTrainedModel) -> str | None:
    """Why this model's attention cannot be replaced exactly, if it cannot."""
    config = model.config
    if len({parameter.device for parameter in model.parameters()}) > 1:
        return "its weights are spread over several devices; load it on one"
    if config.model_type in MULTIMODAL:
        return "its text model would not compute the same alone, as when the whole model is hooked"
    if config.model_type not in SUPPORTED or not type(model).__module__.startswith("transformers."):
        return f"{type(model).__name__} is not among the tested architectures"
    if any(rope in str(getattr(config, "rope_parameters", "")) for rope in ("dynamic", "longrope")):
        return "its position encoding changes with the length of the sequence"
    if getattr(config, "use_bidirectional_attention", None) not in (None, False, "vision"):
        return "its attention is not causal"
    if not key_sources(config):
        return "none of its layers has attention"
    if not all(map(is_stock, mixers(model))):
        return "a recurrent layer or its convolution is hooked, adapted or replaced"
    return None


def key_sources(config: Any) -> dict[int, int]:
    """For each layer with attention, the layer that computes its keys and values."""
    count = config.num_hidden_layers
    kinds = (getattr(config, "layer_types", None) or ["full_attention"] * count)[:count]
    own = count - getattr(config, "num_kv_shared_layers", 0)
    last = {kind: number for number, kind in enumerate(kinds[:own])}
    return {
        number: number if number < own else last[kind]
        for number, kind in enumerate(kinds)
        if kind != "linear_attention"
    }


def twin(model: PreTrainedModel) -> PreTrainedModel:
    """A copy of the modules that shares the weights, so that we never reconfigure a user's model."""
    shared: dict[int, Any] = {id(tensor): tensor for tensor in chain(model.parameters(), model.buffers())}
    return copy.deepcopy(model, shared).eval()


def routed(model: PreTrainedModel) -> PreTrainedModel:
    """A twin that takes one sequence and `attend=`, an `Attend`. A hybrid also takes `recur=`, a `Recur`."""
    model = twin(model)
    model.config._attn_implementation = _ROUTED
    sources = key_sources(model.config)
    caches = sorted(set(sources.values()))
    for module in model.modules():
        if (number := getattr(module, "layer_idx", None)) in sources:
            vars(module)["cache_number"] = caches.index(sources[number])
    for number, mixer in enumerate(mixers(model)):
        mixer.forward = partial(mix, mixer, number)
    return model


def _route(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,  # no mask function is registered, so none is built
    *,
    attend: Attend,
    scaling: float,
    sliding_window: int | None = None,
    softcap: float | None = None,
    s_aux: Tensor | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    settings = scaling, sliding_window, softcap, s_aux, module.cache_number
    return attend(Layer(module.layer_idx, query[0], key[0], value[0], *settings))[None], None


AttentionInterface.register(_ROUTED, _route)
