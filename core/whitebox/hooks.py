"""The one hooking layer: a forward pass whose attention, head outputs and block inputs are ours."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from ..errors import AnchorlabError
from ..models import Head
from ..models.local.adapted import base_layer, plain_layer
from ..models.local.architectures import Attend, Layer, routed, twin, unsupported
from ..models.local.identity import hooks_on
from .kernels import linear, use_fast_linear

Edit = Callable[[int, Tensor], Tensor]  # given the layer's number; must not write into its input


def _unchanged(_: int, values: Tensor) -> Tensor:
    return values


class Hooks(NamedTuple):
    residual: Edit = _unchanged  # a block's input: [rows, tokens, hidden size]
    heads: Edit = _unchanged  # before the output projection mixes them: [rows, tokens, heads, head size]
    first_layer: int = 0  # earlier blocks are skipped, so `residual` must supply this one's input


NO_HOOKS = Hooks()


def require_hookable(model: PreTrainedModel, name: str) -> None:
    reason = unsupported(model)
    if reason is None and type(base_layer(model.get_output_embeddings())) is not nn.Linear:
        reason = "its output layer is quantized or wrapped; use the unquantized weights"
    if reason is None and (hooks_on(model) or any(map(hooks_on, model.get_output_embeddings().modules()))):
        reason = "a hook on the whole model or on its output layer would be passed by"
    if reason:
        raise AnchorlabError(f"cannot look inside {name}: {reason}")


class Hooked:
    """Shares the weights of `model`, which is left as it was."""

    def __init__(self, model: PreTrainedModel, name: str = "the model") -> None:
        require_hookable(model, name)
        self._model: Any = routed(model)
        self._model.lm_head = plain_layer(self._model.lm_head)
        use_fast_linear(self._model)
        self.device = model.device
        self.shape: tuple[int, int] = model.config.num_hidden_layers, model.config.num_attention_heads
        self.vocabulary_size: int = self._model.lm_head.out_features
        body: Any = self._model.base_model
        for number, block in enumerate(getattr(body, "h", None) or body.layers):
            block.forward = partial(_enter, number, block.forward)

    @torch.inference_mode()
    def forward(
        self, tokens: Sequence[int], attend: Attend, *, start: int = 0, rows: int = 1, hooks: Hooks = NO_HOOKS
    ) -> Tensor:
        """Final hidden states [rows, tokens, hidden size] of `rows` copies of tokens placed at `start`.

        The copies travel end to end as one sequence; `attend` keeps them apart.
        """

        def edited(layer: Layer) -> Tensor:
            return hooks.heads(layer.number, attend(layer).unflatten(0, (rows, -1))).flatten(0, 1)

        output = self._model.base_model(
            input_ids=torch.tensor([tokens], device=self.device).repeat(1, rows),
            position_ids=torch.arange(start, start + len(tokens), device=self.device).repeat(1, rows),
            use_cache=False,
            attend=edited,
            hooked=(hooks, rows),
        )
        return output.last_hidden_state[0].unflatten(0, (rows, -1))

    def logits(self, hidden: Tensor) -> Tensor:
        """In float32 whatever the model's dtype: bfloat16 would round a logit of 20 by up to 0.06."""
        logits = linear(hidden.float(), *self._unembedding)
        softcap = getattr(self._model.config, "final_logit_softcapping", None)
        return logits.div_(softcap).tanh_().mul_(softcap) if softcap else logits

    @cached_property
    def _unembedding(self) -> list[Tensor]:
        return [parameter.detach().float() for parameter in self._model.lm_head.parameters()]


def _enter(
    number: int,
    block: Callable[..., Tensor],
    hidden: Tensor,
    *args: Any,
    hooked: tuple[Hooks, int],
    **kwargs: Any,
) -> Tensor:
    hooks, rows = hooked
    if number < hooks.first_layer:
        return hidden
    hidden = hooks.residual(number, hidden[0].unflatten(0, (rows, -1))).flatten(0, 1)[None]
    return block(hidden, *args, **kwargs)


def head_mask(heads: Sequence[Head], shape: tuple[int, int]) -> Tensor:
    """[layers, heads], true at `heads`."""
    mask = torch.zeros(shape, dtype=torch.bool)
    for head in heads:
        mask[head] = True
    return mask


def silenced(model: PreTrainedModel, heads: Sequence[Head]) -> PreTrainedModel:
    """A twin for the trunk sampler, in which `heads` output zero."""
    mask = head_mask(heads, (model.config.num_hidden_layers, model.config.num_attention_heads)).to(
        model.device
    )

    def intercept(_: nn.Module, args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        def attend(layer: Layer) -> Tensor:
            return kwargs["attend"](layer).masked_fill(mask[layer.number, :, None], 0)

        return args, kwargs | {"attend": attend}

    model = twin(model)
    model.register_forward_pre_hook(intercept, with_kwargs=True)
    return model
