"""The keys and values of the trunk, computed once and stored once."""

from collections.abc import Sequence

import torch
from torch import Tensor
from transformers import PreTrainedModel

from ...progress import Progress
from .architectures import Attend, Layer
from .attention import additive, attend_part

CHUNK = 512  # tokens per forward call: bounds activations and attention scores


def forward(
    model: PreTrainedModel, tokens: Sequence[int], positions: Tensor, attend: Attend, read: Sequence[int] = ()
) -> Tensor:
    """Runs a routed model. Returns logits [len(read), vocabulary] after the tokens at `read`."""
    device = positions.device
    return model(
        input_ids=torch.tensor([tokens], device=device),
        position_ids=positions[None],
        logits_to_keep=torch.tensor(read, dtype=torch.long, device=device),
        use_cache=False,
        attend=attend,
    ).logits[0]


def visible_keys(positions: Tensor, num_keys: int, window: int | None) -> Tensor:
    """[queries, keys]: causal, within the layer's window."""
    distance = positions[:, None] - torch.arange(num_keys, device=positions.device)
    return (distance >= 0) & (distance < window) if window else distance >= 0


class TrunkCache:
    def __init__(self, model: PreTrainedModel, tokens: Sequence[int], progress: Progress) -> None:
        self.tokens, self.length = tuple(tokens), len(tokens)
        self.layers: list[Tensor] = []  # each [keys and values, key heads, tokens, head size]
        for start in range(0, self.length, CHUNK):
            progress.check()
            self._positions = torch.arange(start, min(start + CHUNK, self.length), device=model.device)
            self._start = start
            forward(model, tokens[start : start + CHUNK], self._positions, self._extend)

    @property
    def bytes_per_token(self) -> int:
        return sum(layer.nbytes for layer in self.layers) // self.length

    def _extend(self, layer: Layer) -> Tensor:
        key_heads, num_tokens, size = layer.key.shape
        if self._start == 0:
            self.layers.append(layer.value.new_empty(2, key_heads, self.length, size))
        end = self._start + num_tokens
        key, value = self.layers[layer.number][:, :, :end]
        key[:, self._start :], value[:, self._start :] = layer.key, layer.value
        # The query heads that share a key head become more queries of that head.
        query = layer.query.reshape(1, key_heads, -1, size)
        mask = additive(visible_keys(self._positions, end, layer.window), query.dtype)
        mask = mask.repeat(len(layer.query) // key_heads, 1)[None, None]
        output = attend_part(layer, query, key[None], value[None], mask).output
        return output.reshape(-1, num_tokens, size).transpose(0, 1)
