"""A BERT sentence embedder's forward pass on a CPU, with no padding and on weights packed for oneDNN."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from .local.linear import PackedLinear

_TOKENS = 768  # a batch, whose activations then stay in the processor's cache
_TRIAL = ["Wait, THAT gives $x^2 = 17$ at the café.", " no\n"]
_TOLERANCES = {torch.float32: 1e-5, torch.bfloat16: 2e-2}  # of the distance from the library's vector

Encode = Callable[[Sequence[str]], NDArray[np.float32]]


def encoder(model: Any, rough: bool) -> Encode:
    """The fastest way to a SentenceTransformer's unit vectors. With `rough` it may multiply in bfloat16."""

    def plain(texts: Sequence[str]) -> NDArray[np.float32]:
        return np.asarray(model.encode(list(texts), normalize_embeddings=True, show_progress_bar=False))

    is_bert = type(getattr(model[0], "auto_model", None)).__name__ == "BertModel"
    on_cpu = all(each.is_cpu and each.dtype == torch.float32 for each in model.parameters())
    if not (is_bert and on_cpu and torch.backends.mkldnn.is_available()):
        return plain
    # A trial covers whatever else a model may be set to do: another pooling or activation, or a prompt.
    expected = plain(_TRIAL)
    for dtype in [torch.bfloat16] * (rough and torch.cpu._is_avx512_bf16_supported()) + [torch.float32]:
        found = (packed := _PackedBert(model.eval(), dtype))(_TRIAL)
        if (
            found.shape == expected.shape
            and np.linalg.norm(found - expected, axis=1).max() < _TOLERANCES[dtype]
        ):
            return packed
    return plain


class _PackedBert:
    """Only the matrix products' inputs and results are rounded to `dtype`."""

    def __init__(self, model: Any, dtype: torch.dtype) -> None:
        self._model, self._bert, self._dtype = model, model[0].auto_model, dtype
        packed = partial(PackedLinear, dtype=dtype, rows=_TOKENS, kernels=False)
        self._layers = [
            (
                packed(*(getattr(each.attention.self, part) for part in ("query", "key", "value"))),
                packed(each.attention.output.dense),
                each.attention.output.LayerNorm,
                packed(each.intermediate.dense),
                packed(each.output.dense),
                each.output.LayerNorm,
            )
            for each in self._bert.encoder.layer
        ]

    @torch.inference_mode()
    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """[texts, dimensions], in rows of unit length."""
        tokens = self._model.tokenizer(list(texts), truncation=True, max_length=self._model.max_seq_length)
        rows = tokens["input_ids"]
        order = np.argsort([len(row) for row in rows], kind="stable")
        batches = np.cumsum([len(rows[at]) for at in order]) // _TOKENS
        vectors = torch.empty(len(rows), self._bert.config.hidden_size)
        for batch in np.split(order, np.flatnonzero(np.diff(batches)) + 1):
            vectors[batch] = self._forward([rows[at] for at in batch])
        return functional.normalize(vectors).numpy()

    def _forward(self, rows: list[list[int]]) -> Tensor:
        """The rows lie end to end. Those of one length are neighbours, and attend in one call."""
        ids = torch.tensor([[token for row in rows for token in row]])
        positions = torch.tensor([[at for row in rows for at in range(len(row))]])
        hidden = self._bert.embeddings(ids, torch.zeros_like(ids), positions)[0]
        shapes = [(len(list(same)), length) for length, same in groupby(map(len, rows))]

        def by_length(values: Tensor) -> list[Tensor]:  # each [rows, length, width]
            parts = values.split([count * length for count, length in shapes])
            return [part.unflatten(0, shape) for part, shape in zip(parts, shapes, strict=True)]

        for project, merge, first_norm, widen, narrow, second_norm in self._layers:
            attended = torch.cat([self._attend(part) for part in by_length(project(hidden))])
            hidden = first_norm(hidden.add_(merge(attended)))
            hidden = second_norm(hidden.add_(narrow(widen(hidden, "gelu"))))
        return torch.cat([part.mean(1) for part in by_length(hidden)])

    def _attend(self, projected: Tensor) -> Tensor:
        heads = projected.unflatten(2, (3, self._bert.config.num_attention_heads, -1)).permute(2, 0, 3, 1, 4)
        query, key, value = heads.to(torch.float32, memory_format=torch.contiguous_format)
        # On sentences this is faster than the fused kernel.
        weights = (query @ key.mT).mul_(key.shape[-1] ** -0.5).softmax(-1)
        attended = (weights @ value).transpose(1, 2).to(self._dtype, memory_format=torch.contiguous_format)
        return attended.flatten(2).flatten(0, 1)
