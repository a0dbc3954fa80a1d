"""Fitting a model to the machine: device, dtype, memory and weight layout."""

import psutil
import torch
from torch import Tensor, nn

from ..errors import AnchorlabError, first_line

DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


def choose_device(name: str | None) -> torch.device:
    if name is None:
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:  # a build without CUDA asserts
        raise AnchorlabError(f"cannot use device {name!r}: {first_line(error)}") from error


def choose_dtype(name: str | None, device: torch.device) -> str:
    """bfloat16 where the hardware multiplies it natively; emulated, it is slower than float32."""
    if name is None:
        if device.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
        return "bfloat16" if native else "float32"
    if name not in DTYPES:
        raise AnchorlabError(f"unknown dtype {name!r}: choose from {', '.join(DTYPES)}")
    return name


def free_memory(device: torch.device) -> int:
    if device.type == "cuda":
        held = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + held
    return int(psutil.virtual_memory().available)


class _PackedLinear(nn.Module):
    """oneDNN otherwise converts the weight to its own layout again at every call."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.linear = linear
        self.packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), 256)

    def forward(self, hidden: Tensor) -> Tensor:
        if hidden.numel() == 0:
            return self.linear(hidden)
        return torch.ops.mkldnn._linear_pointwise(hidden, self.packed, self.linear.bias, "none", [], "")


def pack_weights(twin: nn.Module) -> None:
    """Swaps in packed copies of the linear layers, where that is faster and there is room for them."""
    first = next(twin.parameters())
    native = first.is_cpu and first.dtype == torch.bfloat16 and torch.cpu._is_avx512_bf16_supported()
    if not (native and torch.backends.mkldnn.is_available()):
        return
    if 3 * sum(parameter.nbytes for parameter in twin.parameters()) > free_memory(first.device):
        return
    for name, module in list(twin.named_modules()):
        if type(module) is nn.Linear:
            twin.set_submodule(name, _PackedLinear(module))
