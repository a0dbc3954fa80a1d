"""Faster layers for a CPU, swapped into the twin that samples. They compute what the originals do."""

import torch
from torch import Tensor, nn

from .identity import foreign_code
from .kernels import Kernel, kernel
from .machine import free_memory

# Families whose MLP is down(silu(gate(x)) * up(x)), and whose norm is weight * x / rms(x).
_LIKE_LLAMA = ("Llama", "Mistral", "Qwen2", "Qwen3", "SmolLM3")


class _PackedLinear(nn.Module):
    """oneDNN otherwise converts the weight to its own layout again at every call."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.linear = linear
        self.packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), 256)

    def forward(self, hidden: Tensor) -> Tensor:
        if hidden.numel() == 0:
            return self.linear(hidden)
        return torch.ops.mkldnn._linear_pointwise.default(
            hidden, self.packed, self.linear.bias, "none", [], ""
        )


class _GatedMLP(nn.Module):
    """Applies the activation and the product while each matrix product's result is still in registers."""

    def __init__(self, gate: _PackedLinear, up: _PackedLinear, down: _PackedLinear) -> None:
        super().__init__()
        self.gate, self.up, self.down = gate, up, down

    def forward(self, hidden: Tensor) -> Tensor:
        linear = torch.ops.mkldnn._linear_pointwise  # not at import: some builds of PyTorch lack it
        gate = linear.default(hidden, self.gate.packed, self.gate.linear.bias, "swish", [], "")
        return self.down(linear.binary(hidden, gate, self.up.packed, self.up.linear.bias, "mul"))


class _Norm(nn.Module):
    def __init__(self, weight: Tensor, epsilon: float, normalize: Kernel) -> None:
        super().__init__()
        self.weight, self.epsilon, self.normalize = weight, epsilon, normalize

    def forward(self, hidden: Tensor) -> Tensor:
        hidden = hidden.to(self.weight.dtype).contiguous()
        output = torch.empty_like(hidden)
        self.normalize(output, hidden, self.weight, hidden.numel() // len(self.weight), self.epsilon)
        return output


def fuse(twin: nn.Module) -> None:
    """Leaves alone any layer that carries a hook or an adapter, which must still apply."""
    first = next(twin.parameters())
    if not first.is_cpu or foreign_code(nn.Identity()):  # a hook on every module
        return
    native = first.dtype == torch.float32 or (
        first.dtype == torch.bfloat16 and torch.cpu._is_avx512_bf16_supported()
    )
    room = 3 * sum(parameter.nbytes for parameter in twin.parameters()) < free_memory(first.device)
    pack = native and room and torch.backends.mkldnn.is_available()
    silu = getattr(twin.config, "hidden_act", None) == "silu"

    adapted = tuple(f"{name}." for name, module in twin.named_modules() if hasattr(module, "base_layer"))
    for name, module in reversed(list(twin.named_modules())):  # children before their parents
        kind = type(module).__name__
        if any(_altered(part) for part in module.modules()) or name.startswith(adapted):
            continue
        if pack and type(module) is nn.Linear:
            twin.set_submodule(name, _PackedLinear(module))
        elif silu and kind.removesuffix("MLP") in _LIKE_LLAMA:
            parts = [module.get_submodule(f"{part}_proj") for part in ("gate", "up", "down")]
            if len(packed := [part for part in parts if isinstance(part, _PackedLinear)]) == 3:
                twin.set_submodule(name, _GatedMLP(*packed))
        elif kind.removesuffix("RMSNorm") in _LIKE_LLAMA:
            weight, epsilon = module.get_parameter("weight"), vars(module)["variance_epsilon"]
            if weight.dtype == first.dtype and (normalize := kernel("normalize", weight)):
                twin.set_submodule(name, _Norm(weight, float(epsilon), normalize))


def _altered(module: nn.Module) -> bool:
    return bool(module._forward_hooks or module._forward_pre_hooks or "forward" in vars(module))
