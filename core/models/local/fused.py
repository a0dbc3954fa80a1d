"""Faster layers for a CPU, swapped into the twin that samples. They compute what the originals do."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from .architectures import Attend, Layer
from .identity import foreign_code
from .kernels import Kernel, kernel
from .linear import PackedLinear
from .machine import free_memory

# Families whose layers `_Block` computes, and whose norm is weight * x / rms(x).
_LIKE_LLAMA = ("Llama", "Mistral", "Qwen2", "Qwen3", "SmolLM3")


class _Norm(nn.Module):
    def __init__(self, weight: Tensor, epsilon: float, normalize: Kernel) -> None:
        super().__init__()
        self._settings = weight.detach(), weight.shape[0], epsilon, normalize

    @classmethod
    def of(cls, norm: Any, dtype: torch.dtype) -> "_Norm | None":
        normalize = kernel("normalize", norm.weight) if norm.weight.dtype == dtype else None
        return cls(norm.weight, float(norm.variance_epsilon), normalize) if normalize else None

    def forward(self, hidden: Tensor) -> Tensor:
        weight, size, epsilon, normalize = self._settings
        hidden = hidden.to(weight.dtype).contiguous()
        output = torch.empty_like(hidden)
        normalize(output, hidden, weight, hidden.numel() // size, epsilon)
        return output


class _Block(nn.Module):
    """A routed decoder layer in nine calls. With few rows, calls cost more than their arithmetic.

    Its parts are no submodules: they are called directly, so a hook could not be put on them.
    """

    def __init__(self, layer: Any, norms: Sequence[_Norm], rotate: Kernel) -> None:
        super().__init__()
        attention, mlp, config = layer.self_attn, layer.mlp, layer.self_attn.config
        mixing = attention.q_proj, attention.k_proj, attention.v_proj
        others = attention.o_proj, mlp.gate_proj, mlp.up_proj, mlp.down_proj
        self._linears, self._norms = (PackedLinear(*mixing), *map(PackedLinear, others)), tuple(norms)
        self._rotate, self._turns = rotate, getattr(attention, "use_rope", True)
        self._shape = config.num_attention_heads, config.num_key_value_heads, attention.head_dim
        own = [getattr(attention, name, None) for name in ("q_norm", "k_norm")]
        self._head_weights = [norm and norm.weight.detach() for norm in own]
        self._epsilon, self._number = float(config.rms_norm_eps), attention.layer_idx
        # Mistral's window is its configuration's. Llama has none, whatever its configuration holds.
        window = getattr(config if config.model_type == "mistral" else attention, "sliding_window", None)
        self._settings = attention.scaling, window, None, None, attention.cache_number

    def forward(
        self, hidden: Tensor, *, position_embeddings: tuple[Tensor, Tensor], attend: Attend, **_: Any
    ) -> Tensor:
        (mix, out, gate, up, down), (first, second) = self._linears, self._norms
        (heads, key_heads, size), rows = self._shape, hidden.shape[1]
        hidden = hidden.to(dtype := mix.dtype).contiguous()
        parts = [hidden.new_empty(rows, count, size) for count in (heads, key_heads, key_heads)]
        angles = [each.to(dtype).contiguous() if self._turns else None for each in position_embeddings]
        mixed = mix.forward(first.forward(hidden))
        self._rotate(*parts, mixed, *self._head_weights, *angles, rows, key_heads, self._epsilon)
        query, key, value = (part.transpose(0, 1) for part in parts)
        attended = attend(Layer(self._number, query, key, value, *self._settings))
        hidden = out.forward(attended.reshape(1, rows, -1), "add", hidden)
        normed = second.forward(hidden)
        return down.forward(up.forward(normed, "mul", gate.forward(normed, "swish")), "add", hidden)


def fuse(twin: nn.Module) -> None:
    """Leaves alone any layer that carries a hook or an adapter, which must still apply."""
    first = next(twin.parameters())
    if not first.is_cpu or foreign_code(nn.Identity()):  # a hook on every module
        return
    native = first.dtype == torch.float32 or (
        first.dtype == torch.bfloat16 and torch.cpu._is_avx512_bf16_supported()
    )
    room = 3 * sum(parameter.nbytes for parameter in twin.parameters()) < free_memory(first.device)
    _swap(twin, first.dtype, pack=native and room and torch.backends.mkldnn.is_available())


def _swap(parent: nn.Module, dtype: torch.dtype, pack: bool) -> None:
    for name, module in parent.named_children():
        if hasattr(module, "base_layer"):  # an adapter
            continue
        if not any(map(_altered, module.modules())) and (faster := _faster(module, dtype, pack)):
            parent.add_module(name, faster)
        else:
            _swap(module, dtype, pack)


def _faster(module: Any, dtype: torch.dtype, pack: bool) -> nn.Module | None:
    kind = type(module).__name__
    if kind.removesuffix("RMSNorm") in _LIKE_LLAMA:
        return _Norm.of(module, dtype)
    if pack and type(module) is nn.Linear:
        return PackedLinear(module)
    if not pack or kind.removesuffix("DecoderLayer") not in _LIKE_LLAMA or not _is_stock(module, dtype):
        return None
    attention = module.self_attn
    rotate = kernel("rotate", torch.empty(attention.head_dim, dtype=dtype), attention.num_key_value_groups)
    norms = [_Norm.of(norm, dtype) for norm in (module.input_layernorm, module.post_attention_layernorm)]
    return _Block(module, list(filter(None, norms)), rotate) if rotate and all(norms) else None


def _is_stock(layer: Any, dtype: torch.dtype) -> bool:
    """Routed, and made of nothing but its family's own parts."""
    family, config = type(layer).__name__.removesuffix("DecoderLayer"), layer.self_attn.config
    own = {family + part for part in ("DecoderLayer", "Attention", "MLP", "RMSNorm")}
    return (
        hasattr(layer.self_attn, "cache_number")
        and config.hidden_act == "silu"
        and all(
            type(part) is nn.Linear or type(part).__name__ in {*own, "SiLU", "SiLUActivation"}
            for part in layer.modules()
        )
        and len({getattr(layer.self_attn, f"{part}_proj").bias is None for part in "qkv"}) == 1
        and all(parameter.dtype == dtype for parameter in layer.parameters())
        and config.rope_parameters.get("partial_rotary_factor", 1) == 1
    )


def _altered(module: nn.Module) -> bool:
    return bool(module._forward_hooks or module._forward_pre_hooks or "forward" in vars(module))
