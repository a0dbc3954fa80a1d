"""A twin of the model in which only the MLP down-projections can change, and only in private copies.

The model itself is never written to, so nothing has to be restored, whatever goes wrong.
"""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.pytorch_utils import Conv1D

from ..errors import AnchorlabError
from ..models import Request, Sampling
from ..models.local.adapted import base_layer, plain_layer
from ..models.local.architectures import routed, unsupported
from ..models.local.draws import Draw
from ..models.local.identity import hooks_on
from ..models.local.machine import free_memory
from ..models.local.sampler import TrunkSampler
from ..models.local.trunk import forward
from ..progress import Progress
from ..traces import Cut
from .packing import Pack

_DOWN = ("mlp.down_proj", "mlp.c_proj")
_ROWS = 2**14  # of a half-precision matrix that are converted to float32 at once
# Values that the backward pass keeps per token and layer, as multiples of the hidden and MLP sizes.
_KEPT_HIDDEN, _KEPT_MLP = 14, 5


def down_projections(model: PreTrainedModel, name: str = "the model") -> dict[str, nn.Module]:
    found = {path: module for path, module in model.named_modules() if path.endswith(_DOWN)}
    reason = unsupported(model)
    if reason is None and len(found) != model.config.num_hidden_layers:
        reason = "not every layer has one MLP down-projection, as in a mixture of experts"
    layers = [*found.values(), model.get_output_embeddings()]
    if reason is None and any(type(base_layer(layer)) not in (nn.Linear, Conv1D) for layer in layers):
        reason = "its layers are quantized or wrapped; use the unquantized weights"
    if reason is None and any(hooks_on(part) for layer in layers for part in layer.modules()):
        reason = "a hook on a down-projection or on the output layer would be lost"
    if reason:
        raise AnchorlabError(f"cannot unlearn in {name}: {reason}")
    return found


class _Widened(torch.autograd.Function):
    """A float32 product with a frozen half-precision matrix, of which no float32 copy is kept."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor) -> Tensor:
        ctx.weight = weight
        return torch.cat([inputs @ rows.float().T for rows in weight.split(_ROWS)], -1)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Any, None]:
        parts = zip(gradient.split(_ROWS, -1), ctx.weight.split(_ROWS), strict=True)
        return sum(part @ rows.float() for part, rows in parts), None


class _Float32Linear(nn.Module):
    """bfloat16 rounds away any update below 1/256 of a weight, and rounds a logit of 20 by up to 0.06."""

    def __init__(self, layer: Any, *, trainable: bool, keep_float: bool = False) -> None:
        super().__init__()
        layer = plain_layer(layer)
        weight = layer.weight.T if isinstance(layer, Conv1D) else layer.weight  # [outputs, inputs]
        if trainable:
            weight = weight.to(torch.float32, copy=True, memory_format=torch.contiguous_format)
        self.weight, self.bias = nn.Parameter(weight, requires_grad=trainable), layer.bias
        self._keep_float = keep_float

    def forward(self, hidden: Tensor) -> Tensor:
        if self.weight.dtype == torch.float32:
            output = nn.functional.linear(hidden.float(), self.weight)
        else:
            output = _Widened.apply(hidden.float(), self.weight)
        output = output if self.bias is None else output + self.bias
        return output if self._keep_float else output.to(hidden.dtype)


class Network:
    """Shares every weight of `model`, except that a trainable one has its own down-projections."""

    def __init__(self, model: PreTrainedModel, *, trainable: bool = False) -> None:
        self.device = model.device
        self._model: Any = routed(model)
        # New handles on the same storage, so that no gradient or flag reaches the user's parameters.
        for module in self._model.modules():
            for name, parameter in list(module.named_parameters(recurse=False)):
                setattr(module, name, nn.Parameter(parameter.detach(), requires_grad=False))
        self.matrices: list[nn.Parameter] = []
        for path, layer in down_projections(self._model).items():
            self._model.set_submodule(path, projection := _Float32Linear(layer, trainable=trainable))
            self.matrices.append(projection.weight)
        self._model.lm_head = _Float32Linear(self._model.lm_head, trainable=False, keep_float=True)

    def logits(self, pack: Pack, places: Sequence[int]) -> Tensor:
        """[places, vocabulary] in float32: the predictions after the tokens at `places`."""
        return forward(self._model, pack.tokens, pack.positions, pack.attend, places)

    def make_room(self, num_tokens: int) -> None:
        """Recomputes each block in the backward pass, if a pack's activations would not fit otherwise."""
        per_token = sum(_KEPT_HIDDEN * len(m) + _KEPT_MLP * m.shape[1] for m in self.matrices)
        optimizer = 2 * sum(matrix.nbytes for matrix in self.matrices)
        if 4 * per_token * num_tokens + optimizer > 0.7 * free_memory(self.device):
            self._model.activation_checkpointing_enable()
            body = self._model.base_model
            for block in getattr(body, "h", None) or body.layers:
                block.training = True  # not `train()`: the dropout inside must stay off

    def greedy(
        self,
        tokens: Sequence[int],
        limit: int,
        stop_tokens: Collection[int],
        progress: Progress,
        until: Callable[[list[int]], bool] | None = None,
    ) -> Draw:
        request = Request(Cut(0, len(tokens)), Sampling(temperature=0, top_p=1, max_tokens=limit))
        draw = Draw(request, len(tokens), (), limit, np.random.default_rng(0), stop_tokens, until)
        sampler = TrunkSampler(self._model, int(0.7 * free_memory(self.device)))
        sampler.sample(tokens, [draw], lambda _: None, progress)
        return draw
