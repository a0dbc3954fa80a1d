"""Which weights can be used as they are stored, and what to say of the others.

A quantisation whose package is missing, or that transformers does not know, is refused. One with a tensor
type of its own gets plain generation by folder and is refused if loaded; that case has never been run, nor
has a model over several GPUs. bitsandbytes was tested at 0.51.
"""

from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from ...errors import AnchorlabError, warn
from .machine import DTYPES, free_memory

if TYPE_CHECKING:
    from transformers import PreTrainedModel

UNQUANTISED = "use the model's unquantised weights, or serve it and give --base-url"


def quantisation(config: Any, name: str) -> str | None:
    """The method that a checkpoint is quantised with. transformers would read on past an unknown one."""
    from transformers.quantizers.auto import AUTO_QUANTIZATION_CONFIG_MAPPING

    settings = getattr(config, "quantization_config", None)
    settings = settings or getattr(config.get_text_config(), "quantization_config", None)
    if not settings:
        return None
    if settings.get("load_in_4bit") or settings.get("load_in_8bit"):
        return "bitsandbytes"
    if (method := settings.get("quant_method")) not in AUTO_QUANTIZATION_CONFIG_MAPPING:
        raise AnchorlabError(f"{name} is quantised in a way that transformers cannot read: {UNQUANTISED}")
    return str(method)


def has_packed_weights(model: nn.Module) -> bool:
    """Some quantisers keep torch's layers and swap the weights for tensors that our kernels cannot read."""
    return any(type(parameter.data) is not Tensor for parameter in model.parameters())


def check_loaded(model: "PreTrainedModel") -> None:
    """Refuses a user's model whose weights cannot be read for its fingerprint, or be left unchanged."""
    if any(tensor.is_meta for tensor in chain(model.parameters(), model.buffers())):
        raise AnchorlabError(
            "some of this model's weights are offloaded or not loaded: load it without offloading to the "
            "CPU or the disk, or serve it and give base_url="
        )
    if has_packed_weights(model):
        raise AnchorlabError(
            "this model's weights are quantised or sharded in a form that cannot be fingerprinted: "
            "save it, and give its folder"
        )
    # peft would unmerge such a layer at its next call, in the user's own weights.
    if any(vars(each).get("merged_adapters") and each.disable_adapters for each in model.modules()):
        raise AnchorlabError("this model's adapter is both merged and switched off: call unmerge_adapter()")


def settle(model: Any) -> None:
    """bitsandbytes moves part of a weight into its layer at the first call. Were that a twin's layer, the
    model itself and every later twin would compute nonsense.
    """
    modes = {module: module.training for module in model.modules()}
    if not any(type(module).__module__.startswith("bitsandbytes.") for module in modes):
        return
    try:
        with torch.inference_mode(False), torch.no_grad():
            model.eval()(input_ids=torch.zeros(1, 1, dtype=torch.long, device=model.device))
    finally:
        for module, training in modes.items():
            module.training = training


def warn_if_too_large(folder: Path, config: Any, dtype: str, device: torch.device) -> None:
    """The system may kill a process that outgrows the memory, and then nothing can be said afterwards."""
    stored = sum(file.stat().st_size for file in folder.glob("*.safetensors"))
    needed = stored * DTYPES[dtype].itemsize / getattr(config.dtype, "itemsize", DTYPES[dtype].itemsize)
    if needed > (free := free_memory(device)):
        warn(
            f"The weights take about {needed / 2**30:.3g} GiB in {dtype}, and {free / 2**30:.3g} GiB are "
            f"free on {device}. If the run is killed, use a smaller dtype or model, or a server."
        )
