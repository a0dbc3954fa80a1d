"""Several sequences in one forward pass, with gradients. What they begin with in common is run once."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from ..models.local.architectures import Layer
from ..models.local.attention import additive
from ..models.local.recurrent import Recurrent, scan_forest


class Pack:
    """The sequences as a tree of tokens, in which each token sees only its ancestors."""

    def __init__(self, sequences: Sequence[Sequence[int]], device: torch.device) -> None:
        self.tokens: list[int] = []
        self.places: list[list[int]] = []  # where each sequence's tokens lie in `tokens`
        children: dict[tuple[int, int], int] = {}
        depths = []
        for sequence in sequences:
            path = [-1]
            for depth, token in enumerate(sequence):
                path.append(children.setdefault((path[-1], token), len(self.tokens)))
                if path[-1] == len(self.tokens):
                    self.tokens.append(token)
                    depths.append(depth)
            self.places.append(path[1:])
        self._parents = [parent for parent, _ in children]
        self.positions = torch.tensor(depths, device=device)

        together = torch.zeros(len(depths), len(depths), dtype=torch.bool, device=device)
        for places in self.places:
            member = torch.zeros(len(depths), dtype=torch.bool, device=device)
            member[places] = True
            together[places] |= member
        self._visible = together.tril()  # an ancestor always comes earlier
        self._masks: dict[int | None, Tensor] = {}

    def attend(self, layer: Layer) -> Tensor:
        assert layer.sinks is None  # the models that have them are mixtures of experts, which are refused
        mask = self._mask(layer.window, layer.query.dtype)
        group = len(layer.query) // len(layer.key)
        key, value = (each.repeat_interleave(group, 0) for each in (layer.key, layer.value))
        if not layer.softcap:
            mixed = scaled_dot_product_attention(
                layer.query[None], key[None], value[None], attn_mask=mask, scale=layer.scale
            )
            return mixed[0].transpose(0, 1)
        scores = layer.query.float() @ key.float().mT * layer.scale
        weights = ((scores / layer.softcap).tanh() * layer.softcap + mask).softmax(-1)
        return (weights.to(value.dtype) @ value).transpose(0, 1)

    def recur(self, layer: Recurrent) -> Tensor:
        return scan_forest(layer, self._parents, {})

    def _mask(self, window: int | None, dtype: torch.dtype) -> Tensor:
        if window not in self._masks:
            visible = self._visible
            if window:
                visible = visible & (self.positions[:, None] - window < self.positions)
            self._masks[window] = additive(visible, dtype)
        return self._masks[window]
