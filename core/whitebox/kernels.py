"""float32 matrix products on a processor. torch's default, MKL, runs at half oneDNN's speed on AMD."""

import platform
from functools import partial

import torch
from torch import Tensor, nn

_ONEDNN = torch.backends.mkldnn.is_available() and platform.machine() in ("x86_64", "AMD64")


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if _ONEDNN and inputs.is_cpu and inputs.dtype == torch.float32 and inputs.dim() > 1 and inputs.numel():
        return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return nn.functional.linear(inputs, weight, bias)


def use_fast_linear(twin: nn.Module) -> None:
    """For inference only: the kernel has no gradient. Unlike packing, it copies no weight."""
    for module in twin.modules():
        if type(module) is nn.Linear:
            vars(module)["forward"] = partial(linear, weight=module.weight, bias=module.bias)
