"""Log-probabilities of given continuations at many cuts of one trunk.

What follows the cuts forms a forest: the options after one cue share that cue. The forest goes through
the model as one sequence, in which each token sees its own length of the trunk and its own ancestors.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import torch
from torch import Tensor
from transformers import PreTrainedModel

from ...progress import Progress
from .architectures import Layer
from .attention import additive, attend_part, merge
from .recurrent import Recurrent, scan_forest
from .sampler import TrunkSampler
from .trunk import CHUNK, TrunkCache, forward, visible_keys


class Path(NamedTuple):
    cut: int  # tokens of the trunk before it
    suffix: tuple[int, ...]
    scored: tuple[int, ...]
    endings: list[int]  # the tokens that count as the last scored one


class _Forest:
    """The `Attend` and the `Recur` of one forward call."""

    def __init__(self, trunk: TrunkCache, paths: Sequence[Path]) -> None:
        self._trunk = trunk
        self.tokens: list[int] = []
        self.readers: list[list[int]] = []  # by path: the nodes whose logits predict its scored tokens
        nodes: dict[tuple[int, int, int], int] = {}  # by cut, parent and token
        lengths, depths, lines = [], [], []
        for path in paths:
            line: list[int] = []
            # The prefix's last token is run again, which yields the first logits.
            for depth, token in enumerate((trunk.tokens[path.cut - 1], *path.suffix, *path.scored[:-1])):
                line.append(nodes.setdefault((path.cut, line[-1] if line else -1, token), len(nodes)))
                if line[-1] == len(self.tokens):
                    self.tokens.append(token)
                    lengths.append(path.cut - 1)
                    depths.append(depth)
            lines.append(line)
            self.readers.append(line[-len(path.scored) :])

        self._parents = [parent for _, parent, _ in nodes]
        self._roots = {line[0]: lengths[line[0]] for line in lines}  # with their lengths of the trunk

        related = torch.zeros(len(nodes), len(nodes), dtype=torch.bool)
        for members in map(torch.tensor, lines):
            related[members[:, None], members] = True
        device = trunk.layers[0].device
        self._related = related.to(device)
        self._lengths = torch.tensor(lengths, device=device)
        self.positions = self._lengths + torch.tensor(depths, device=device)
        self._masks: dict[tuple[int | None, int], list[Tensor]] = {}

    def __call__(self, layer: Layer) -> Tensor:
        key_heads, num_nodes, size = layer.key.shape
        # The query heads that share a key head become more queries of that head.
        query = layer.query.reshape(1, key_heads, -1, size)
        trunk_mask, own_mask = self._mask(layer, group=len(layer.query) // key_heads)
        key, value = self._trunk.layers[layer.cache][:, None]
        own = attend_part(layer, query, layer.key[None], layer.value[None], own_mask)
        output = merge(layer, own, attend_part(layer, query, key, value, trunk_mask))
        return output.reshape(-1, num_nodes, size).transpose(0, 1)

    def recur(self, layer: Recurrent) -> Tensor:
        roots = {node: self._trunk.states[length][layer.number] for node, length in self._roots.items()}
        return scan_forest(layer, self._parents, roots)

    def _mask(self, layer: Layer, group: int) -> list[Tensor]:
        """Trunk [1, 1, group * nodes, trunk tokens] and forest [1, 1, group * nodes, nodes]."""
        if (layer.window, group) not in self._masks:
            trunk = visible_keys(self._lengths - 1, self._trunk.length, None)
            trunk &= visible_keys(self.positions, self._trunk.length, layer.window)
            distance = self.positions[:, None] - self.positions
            own = self._related & (distance >= 0) & (distance < (layer.window or 2**31))
            self._masks[layer.window, group] = [
                additive(visible, layer.query.dtype).repeat(group, 1)[None, None] for visible in (trunk, own)
            ]
        return self._masks[layer.window, group]


@torch.inference_mode()
def trunk_scores(
    sampler: TrunkSampler, tokens: Sequence[int], paths: Sequence[Path], progress: Progress
) -> list[float]:
    model, cuts = sampler.model, [path.cut for path in paths]
    trunk = sampler.prefilled(tokens[: max(cuts)], [min(cuts) - 1], progress)
    scores = [0.0] * len(paths)
    for numbers in _batches(paths):
        progress.check()
        trunk.keep({cuts[number] - 1 for number in numbers}, progress)
        forest = _Forest(trunk, [paths[number] for number in numbers])
        read = sorted({node for nodes in forest.readers for node in nodes})
        row = {node: place for place, node in enumerate(read)}
        logits = forward(model, forest.tokens, forest.positions, forest, read, recur=forest.recur)
        log_p = logits.float().log_softmax(-1)
        for number, nodes in zip(numbers, forest.readers, strict=True):
            scores[number] = _total(log_p[[row[node] for node in nodes]], paths[number])
    return scores


@torch.inference_mode()
def plain_scores(
    model: PreTrainedModel, tokens: Sequence[int], paths: Sequence[Path], progress: Progress
) -> list[float]:
    """One forward call a path, for architectures that the trunk cannot serve exactly."""
    scores = []
    for path in paths:
        progress.check()
        ids = torch.tensor([[*tokens[: path.cut], *path.suffix, *path.scored[:-1]]], device=model.device)
        logits = model(input_ids=ids, logits_to_keep=len(path.scored)).logits[0, -len(path.scored) :]
        scores.append(_total(logits.float().log_softmax(-1), path))
    return scores


def _total(log_p: Tensor, path: Path) -> float:
    """log_p: [scored tokens, vocabulary]."""
    endings = [token for token in path.endings if token < log_p.shape[1]]  # a tokenizer may list more
    leading = log_p[range(len(path.scored) - 1), path.scored[:-1]]
    return float(leading.sum() + log_p[-1, endings].logsumexp(0))


def _batches(paths: Sequence[Path]) -> Iterator[list[int]]:
    """The paths' numbers, about a chunk of tokens at a time, with those that share a cue together."""
    batch: list[int] = []
    size = 0
    order = sorted(range(len(paths)), key=lambda number: paths[number][:2])
    for (_, suffix), group in groupby(order, key=lambda number: paths[number][:2]):
        numbers = list(group)
        needed = len(suffix) + sum(len(paths[number].scored) for number in numbers)
        if batch and size + needed > CHUNK:
            yield batch
            batch, size = [], 0
        batch += numbers
        size += needed
    yield batch
