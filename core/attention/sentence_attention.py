"""Every head's sentence-by-sentence attention, from one pass that never holds a token-by-token matrix."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..models.local.architectures import Layer
from ..models.local.attention import scores
from ..progress import Progress
from ..whitebox.hooks import Hooked
from ..whitebox.recording import block_size


def sentence_attention(
    model: Hooked, tokens: Sequence[int], bounds: Sequence[int], progress: Progress
) -> NDArray[np.float32]:
    """[attention layers, heads, cells]: the lower triangle, by rows, of mean attention from sentence i to j.

    Sentence i is tokens[bounds[i] : bounds[i + 1]]; one without tokens gives NaN. Progress is in layers.
    """
    sizes = torch.tensor(bounds).diff()
    count = len(sizes)
    owner = torch.arange(count).repeat_interleave(sizes)  # the sentence of each token after the prompt
    rows, columns = torch.tril_indices(count, count)
    pooled = np.empty((len(model.attention_layers), model.shape[1], len(rows)), np.float32)

    def attend(layer: Layer) -> Tensor:
        progress.check()
        output, sums = _attend_and_pool(layer, bounds[0], owner, count)
        means = sums.cpu()[:, rows, columns] / (sizes[rows] * sizes[columns])
        pooled[model.attention_layers.index(layer.number)] = means.numpy()
        progress.advance()
        return output

    model.forward(tokens[: bounds[-1]], attend)
    return pooled


def _attend_and_pool(layer: Layer, prompt: int, owner: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The layer's output, and its attention summed by sentence: [heads, count, count]."""
    (heads, length, size), key_heads, device = layer.query.shape, len(layer.key), layer.query.device
    output = layer.value.new_empty(length, heads, size)
    sums = torch.zeros(heads, count, count, device=device)
    positions, owner_here = torch.arange(length, device=device), owner.to(device)
    key, value = layer.key.contiguous(), layer.value.float().contiguous()
    if key.is_cpu:
        key = key.float()  # `scores` would convert it again for every block

    step = min(max(block_size(device, heads * length), 64), 1024)
    for first in range(0, length, step):
        last = min(first + step, length)
        oldest = max(first - layer.window + 1, 0) if layer.window else 0
        # The query heads that share a key head become more queries of that head.
        query = layer.query[:, first:last].reshape(1, key_heads, -1, size)
        raw = scores(layer, query, key[None, :, oldest:last]).view(heads, last - first, -1)

        # Without a window, only keys within the block can be hidden from a query.
        edge = oldest if layer.window else first
        distance = positions[first:last, None] - positions[edge:last]
        raw[:, :, edge - oldest :].masked_fill_(
            (distance < 0) | (distance >= (layer.window or length)), -torch.inf
        )
        share = None if layer.sinks is None else (raw.logsumexp(-1) - layer.sinks[:, None]).sigmoid()
        weights = torch.softmax(raw, -1, out=raw)  # [heads, queries, keys]
        if share is not None:  # the sink takes the rest
            weights *= share[..., None]
        mixed = weights.view(key_heads, -1, last - oldest) @ value[:, oldest:last]
        output[first:last] = mixed.view(heads, -1, size).transpose(0, 1)

        if last > prompt:
            first_query, first_key = max(first, prompt), max(oldest, prompt)
            low, high = int(owner[first_query - prompt]), int(owner[last - 1 - prompt]) + 1
            present = torch.arange(low, high, device=device)[:, None]
            member = (owner_here[first_query - prompt : last - prompt] == present).float()
            by_sentence = member @ weights[:, first_query - first :, first_key - oldest :]
            sums[:, low:high].index_add_(2, owner_here[first_key - prompt : last - prompt], by_sentence)
    return output, sums
