"""What tells one loaded model from another: its weights, the state of its adapters, and foreign code."""

import hashlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import torch
from torch import nn

from ...memo import Memo, digest, memo_key

if TYPE_CHECKING:
    from transformers import PreTrainedModel

# What these libraries compute is decided by the weights and the configuration.
_STOCK = {"torch", "transformers", "transformers_modules", "kernels", "accelerate", "peft"}
_STOCK |= {"bitsandbytes", "torchao", "awq", "gptqmodel", "compressed_tensors", "hqq", "optimum"}


def loaded_fingerprint(model: "PreTrainedModel") -> str:
    """Reads every weight: a loaded model may have been fine-tuned or edited since it was loaded."""
    weights = hashlib.sha256()
    for name, tensor in _tensors(model).items():
        weights.update(name.encode())
        weights.update(tensor.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy().data)
    stop = model.generation_config.eos_token_id
    return digest([weights.hexdigest(), model.config.to_json_string(), stop])[:32]


def _tensors(model: nn.Module) -> dict[str, Any]:
    """`state_dict` would unpack, in place and not exactly, what bitsandbytes has packed for a CPU."""
    parameters = dict(model.named_parameters())
    states: dict[str, Any] = {name: getattr(each, "quant_state", None) for name, each in parameters.items()}
    if not any(getattr(state, "packing_format_for_cpu", False) for state in states.values()):
        return model.state_dict()
    scales = {f"{name}.absmax": state.absmax for name, state in states.items() if state is not None}
    return parameters | dict(model.named_buffers()) | scales


def with_adapter_state(fingerprint: str, model: nn.Module, memo: Memo) -> str:
    """PEFT switches and scales adapters without touching a weight."""
    layers: list[Any] = [module for module in model.modules() if hasattr(module, "_disable_adapters")]
    off = any(layer.disable_adapters for layer in layers) or vars(model).get("_adapters_disabled", False)
    if not (adapters := getattr(model, "peft_config", None)) and not layers:
        return fingerprint
    active = vars(model).get("_active_adapter"), getattr(model, "active_adapter", None)
    state = digest(
        [off, [name for name in active if isinstance(name, str)], [_state(layer) for layer in layers]]
    )
    # One adapter, as it was loaded, has the fingerprint of the weights, under which its results are cached.
    # Only its configured strength can still differ, and then the first to come keeps it.
    as_loaded = not off and len(adapters or ()) < 2 and all(map(_as_configured, layers))
    if as_loaded and memo.recall(memo_key("adapter", fingerprint), lambda: state) == state:
        return fingerprint
    return digest([fingerprint, state])[:32]


def _state(layer: Any) -> list[Any]:
    scales = {name: float(scale) for name, scale in getattr(layer, "scaling", {}).items()}
    return [layer.disable_adapters, list(layer.active_adapters), scales]


def _as_configured(layer: Any) -> bool:
    alphas = getattr(layer, "lora_alpha", {})
    scales = ((layer.scaling[name], alpha, layer.r[name]) for name, alpha in alphas.items())
    return bool(layer.active_adapters) and all(
        scale in (alpha / r, alpha / r**0.5) for scale, alpha, r in scales
    )


def foreign_code(model: nn.Module) -> list[tuple[str, str]]:
    """Each hook, replaced `forward` and layer of the user's own: where it is, and what it is called."""
    everywhere = [
        *nn.modules.module._global_forward_hooks.values(),
        *nn.modules.module._global_forward_pre_hooks.values(),
    ]
    found = [("*", name) for name in _foreign(everywhere)]
    return found + [(path, name) for path, module in model.named_modules() for name in hooks_on(module)]


def hooks_on(module: nn.Module) -> list[str]:
    return list(
        _foreign([*module._forward_hooks.values(), *module._forward_pre_hooks.values(), module.forward])
    )


def _foreign(functions: list[Any]) -> Iterator[str]:
    for function in (getattr(each, "func", each) for each in functions):
        # Its globals, since `functools.wraps` gives a wrapper the module of what it wraps.
        home = getattr(function, "__globals__", {}).get("__name__") or getattr(function, "__module__", None)
        if str(home).partition(".")[0] not in _STOCK:
            yield getattr(function, "__qualname__", type(function).__qualname__)
