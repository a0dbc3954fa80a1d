"""Attention over part of the keys, in a form that merges exactly with attention over the rest."""

from typing import NamedTuple

import torch
from torch import Tensor

from .architectures import Layer

# Finite, so that a query that sees no key of one part gives that part weight 0 and not NaN.
HIDDEN = -1e30


class Partial(NamedTuple):
    output: Tensor  # [..., queries, head size]
    log_mass: Tensor  # [..., queries]: log-sum-exp of the scores


def additive(visible: Tensor, dtype: torch.dtype) -> Tensor:
    hidden = max(HIDDEN, torch.finfo(dtype).min)
    return torch.zeros_like(visible, dtype=dtype).masked_fill_(~visible, hidden)


def scores(layer: Layer, query: Tensor, key: Tensor) -> Tensor:
    """[batch, heads, queries, keys] in float32: bfloat16 would round a score of 64 by up to 0.25."""
    if query.is_cuda and query.dtype != torch.float32:
        flat = torch.bmm(query.flatten(0, 1), key.flatten(0, 1).mT, out_dtype=torch.float32)
        raw = flat.unflatten(0, query.shape[:2])
    else:
        raw = query.float() @ key.float().mT
    raw *= layer.scale
    return raw.div_(layer.softcap).tanh_().mul_(layer.softcap) if layer.softcap else raw


def attend_part(layer: Layer, query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Partial:
    """query: [batch, heads, queries, size]; key, value: [batch, heads, keys, size]; mask: additive."""
    if query.is_cpu and not layer.softcap:
        # The public SDPA does not return the log-sum-exp.
        flash = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
        return Partial(*flash(query, key, value, attn_mask=mask, scale=layer.scale))
    masked = scores(layer, query, key).add_(mask)
    weights = masked.softmax(-1)
    return Partial(weights.to(value.dtype) @ value, masked.amax(-1) - weights.amax(-1).log())


def merge(layer: Layer, first: Partial, second: Partial | None = None) -> Tensor:
    """Attention over both parts and the sinks. Parts are [batch, key heads, group * queries, ...]."""
    output, log_mass = first.output.float(), first.log_mass
    if second is not None:
        share = torch.sigmoid(second.log_mass - log_mass)[..., None]
        output = torch.lerp(output, second.output.float(), share)
    if layer.sinks is not None:
        log_mass = log_mass if second is None else log_mass.logaddexp(second.log_mass)
        by_head = log_mass.reshape(len(log_mass), len(layer.sinks), -1)
        output = output * torch.sigmoid(by_head - layer.sinks[:, None]).reshape(*log_mass.shape, 1)
    return output.to(first.output.dtype)
