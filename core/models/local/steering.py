"""Reading a layer's output, and changing it in the steps of the trunk sampler."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn

from ...errors import AnchorlabError
from ...progress import Progress
from ..alteration import Alteration
from .trunk import TrunkCache


def block(model: Any, layer: int) -> nn.Module:
    blocks = getattr(model.base_model, "h", None) or model.base_model.layers
    if not 0 <= layer < len(blocks):
        raise AnchorlabError(f"there is no layer {layer}: they are numbered from 0 to {len(blocks) - 1}")
    return blocks[layer]


@torch.inference_mode()
def outputs(model: Any, tokens: Sequence[int], layer: int, progress: Progress) -> Tensor:
    """[tokens, hidden size]: the residual stream after a layer."""
    chunks: list[Tensor] = []
    with block(model, layer).register_forward_hook(lambda *call: chunks.append(call[2][0].float().cpu())):
        TrunkCache(model, tokens, progress, {len(tokens)})
    return torch.cat(chunks)


@contextmanager
def steered(model: Any, alteration: Alteration, indices: Callable[[], Sequence[int]]) -> Iterator[None]:
    """`indices` gives the index of the rollout in each row of the step that is being run."""

    @cache
    def vector(index: int) -> Tensor:
        return torch.from_numpy(alteration.added(index)).to(model.device, model.dtype)

    def add(_: nn.Module, __: Any, output: Tensor) -> Tensor:
        return output + (vector(0) if alteration.seed is None else torch.stack([*map(vector, indices())]))

    with ExitStack() as stack:
        if alteration.vector:
            stack.enter_context(block(model, alteration.layer).register_forward_hook(add))
        for path, hook in alteration.hooks.items():
            stack.enter_context(model.get_submodule(path).register_forward_hook(partial(_by_row, hook)))
        yield


def _by_row(hook: Callable[..., Any], module: nn.Module, inputs: Any, output: Any) -> Any:
    """A step lays its rows end to end. The hook gets [rows, 1, ...], as it would from `generate`."""
    return _turned(hook(module, _turned(inputs), _turned(output)))


def _turned(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_turned, value))
    is_step = isinstance(value, Tensor) and value.dim() == 3 and 1 in value.shape[:2]
    return value.transpose(0, 1) if is_step else value
