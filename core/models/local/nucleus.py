"""Exact temperature and top-p sampling without sorting the vocabulary.

The nucleus is the smallest set of likeliest tokens whose mass reaches top-p. It nearly always lies
among a few dozen candidates; the rows where their mass falls short are redone with more.
"""

import torch
from torch import Tensor

from ...errors import AnchorlabError
from .kernels import kernel

_CANDIDATES = 32
_WIDEN = 16
_KERNEL_WIDTH = 512  # it sorts by insertion
_CPU_ROWS = 16  # keeps a chunk's float32 probabilities in the processor's cache


def choose(logits: Tensor, rows: Tensor, uniforms: Tensor, temperature: float, top_p: float) -> Tensor:
    """One token per draw, by inverting the cumulative distribution at the draw's own uniform number.

    logits: [rows, vocabulary]. rows, uniforms: [draws]; several draws may share a row.
    """
    if temperature == 0:
        return logits.argmax(-1)[rows]
    tokens = torch.empty_like(rows)
    open_draws = torch.arange(len(rows), device=rows.device)
    width = _CANDIDATES
    while len(open_draws):
        width = min(width, logits.shape[1])
        needed, row_of_draw = rows[open_draws].unique(return_inverse=True)
        cumulative, candidates = _candidates(logits, needed, temperature, width, top_p)
        if cumulative[:, -1].isnan().any():
            raise AnchorlabError("the model's logits are not finite; try dtype float32")

        whole = candidates.shape[1] == logits.shape[1]
        last = (cumulative < top_p).sum(-1, keepdim=True).clamp_(max=candidates.shape[1] - 1)
        mass = cumulative.gather(1, last)[row_of_draw]  # [draws, 1]
        targets = uniforms[open_draws, None] * mass
        # Rounding may lift a target to the mass itself, which belongs to no token.
        targets = torch.minimum(targets, mass.nextafter(torch.zeros_like(mass)))
        picks = torch.searchsorted(cumulative[row_of_draw], targets, right=True)[:, 0]
        tokens[open_draws] = candidates[row_of_draw, picks]
        if whole:
            break
        open_draws = open_draws[mass[:, 0] < top_p]
        width *= _WIDEN
    return tokens


def _candidates(
    logits: Tensor, rows: Tensor, temperature: float, width: int, top_p: float
) -> tuple[Tensor, Tensor]:
    """Cumulative probabilities and their tokens, both [rows, width]."""
    if top_p < 1 and width <= _KERNEL_WIDTH and (likeliest := kernel("likeliest", logits)):
        probabilities = torch.empty(len(rows), width, dtype=torch.float32)
        tokens = torch.empty(len(rows), width, dtype=torch.long)
        likeliest(probabilities, tokens, logits.contiguous(), rows, len(rows), width, float(temperature))
    else:
        chunks = rows.split(_CPU_ROWS if logits.is_cpu else len(rows))
        found = [_likeliest(logits[chunk], temperature, width, top_p) for chunk in chunks]
        probabilities, tokens = (torch.cat(part) for part in zip(*found, strict=True))
    return probabilities.cumsum(-1, dtype=torch.float32 if logits.is_mps else torch.float64), tokens


def _likeliest(logits: Tensor, temperature: float, width: int, top_p: float) -> tuple[Tensor, Tensor]:
    probabilities = (logits.float() / temperature).softmax(-1)
    if top_p == 1:  # every token is in the nucleus, so their order does not matter
        return probabilities, torch.arange(logits.shape[1], device=logits.device).expand_as(logits)
    return probabilities.topk(width)
