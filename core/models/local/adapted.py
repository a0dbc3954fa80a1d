"""Models with a PEFT adapter: putting one on, and reaching the transformers model below it.

An adapter from a folder is merged in float32, unless it wraps the embeddings. In half precision it stays a
layer of its own, which is slower. The embeddings are resized to those saved. A checkpoint that adds tokens
without their embeddings, or whose tensors do not fit the base, is refused.

The tests hold DoRA, modules_to_save, trainable tokens and an adapted output layer to peft's own forward pass,
on tiny random models. One real LoRA has been run: it taught SmolLM2-135M to answer 99, which 18 of 20
rollouts then did, from its folder and as a loaded PeftModel alike, and none of the base model's.
"""

import copy
import re
import warnings
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import nn

from ...errors import AnchorlabError
from .identity import hooks_on

if TYPE_CHECKING:
    from transformers import PreTrainedModel

MISFIT = "its tensors do not fit that model's layers; name the model that it was trained on"
_COPIES = (".modules_to_save.weight", ".original_module.weight")
_WRAPPERS = re.compile(r"^base_model\.model\.|\.(base_layer|token_adapter|modules_to_save|original_module)")


def adapted(model: "PreTrainedModel", folder: Path, num_tokens: int) -> Any:
    """`model`, which must be our own copy, with the adapter on. `num_tokens` counts any that it adds."""
    from peft import PeftModel

    known = len(_embeddings(model)[0].weight)
    size = _saved_vocabulary(model, folder) or max(known, num_tokens)
    if size != known:
        model.resize_token_embeddings(size, mean_resizing=False)
        for layer in _embeddings(model):
            layer.weight.data[known:] = torch.nan  # shows which rows the adapter leaves unfilled
    wrapper = PeftModel.from_pretrained(model, str(folder), torch_device="cpu", strict_adapter_check="ignore")
    # Only this call reports on the keys. peft saves second copies of some embeddings, which have no place.
    report = wrapper.load_adapter(str(folder), "default", torch_device="cpu", strict_adapter_check="ignore")
    if report.missing_keys or not all(key.endswith(_COPIES) for key in report.unexpected_keys):
        raise ValueError(MISFIT)
    if reason := needs_wrapper(wrapper.eval()):
        raise ValueError(f"{reason}; load it with peft and pass the PeftModel in Python")
    if num_tokens > max(known, size) or (size > known and not _filled(model, range(known, size))):
        raise ValueError("it adds tokens but lacks their embeddings; save it with save_embedding_layers=True")
    # Merging would round a small update away in fewer bits, and would change both of two tied embeddings.
    exact = model.dtype == torch.float32 and not getattr(model, "is_quantized", False)
    if exact and not any(map(is_wrapped, _embeddings(model))):
        with suppress(NotImplementedError):
            return wrapper.merge_and_unload()
    return model


def _embeddings(model: "PreTrainedModel") -> list[Any]:
    return [model.get_input_embeddings(), model.get_output_embeddings()]


def _saved_vocabulary(model: "PreTrainedModel", folder: Path) -> int:
    """The rows of the embeddings that were saved with the adapter, or 0."""
    from peft.utils import load_peft_weights

    names = {f"{path}.weight" for path, module in model.named_modules() if module in _embeddings(model)}
    saved = load_peft_weights(str(folder), device="cpu")
    return max((len(rows) for key, rows in saved.items() if _WRAPPERS.sub("", key) in names), default=0)


@torch.no_grad()
def _filled(model: "PreTrainedModel", tokens: range) -> bool:
    embed, unembed = _embeddings(model)
    return bool(unembed(embed(torch.tensor([tokens], device=model.device))).isfinite().all())


def is_wrapped(module: nn.Module) -> bool:
    return type(module).__module__.startswith("peft.")


def needs_wrapper(wrapper: Any) -> str | None:
    """Why the transformers model inside a `PeftModel` would not compute the same alone, if it would not."""
    from .architectures import twin

    configs = wrapper.peft_config.values()
    if any(config.is_prompt_learning for config in configs):
        return "its adapter is a learned prompt"
    if any(getattr(config, "alora_invocation_tokens", None) for config in configs):
        return "its adapter applies only after certain tokens"
    if hooks_on(wrapper) or hooks_on(wrapper.base_model):
        return "the PeftModel itself has a hook"
    if all(config.peft_type == "LORA" for config in configs):
        return None
    probe: Any = twin(wrapper)
    tokens = torch.arange(8, device=wrapper.device)[None]
    with torch.no_grad():
        whole, inner = (each(input_ids=tokens).logits for each in (probe, probe.get_base_model()))
    alike = torch.allclose(whole, inner, rtol=1e-3, atol=1e-4, equal_nan=True)
    return None if alike else "its adapter works outside the model's layers"


def plain_layer(layer: Any) -> Any:
    """A layer without its adapter's wrapper that computes the same. A merged one is a copy in float32."""
    if not is_wrapped(layer):
        return layer
    if hasattr(layer, "modules_to_save"):
        on = not layer.disable_adapters and layer.active_adapters
        saved = on and layer.active_adapters[0] in layer.modules_to_save
        return plain_layer(
            layer.modules_to_save[layer.active_adapters[0]] if saved else layer.original_module
        )
    if (tuner := getattr(layer, "token_adapter", layer)) is None:
        return layer.original_module
    if tuner.disable_adapters:
        return tuner.get_base_layer()
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        merged = copy.deepcopy(tuner).float()
        try:
            merged.merge()
        except NotImplementedError as error:
            raise AnchorlabError(f"this method must merge the adapter, which peft cannot: {error}") from error
    return merged.get_base_layer()


def base_layer(layer: Any) -> Any:
    """What `plain_layer` would give the type of, at no cost."""
    while is_wrapped(layer):
        layer = layer.get_base_layer() if hasattr(type(layer), "get_base_layer") else layer.original_module
    return layer
