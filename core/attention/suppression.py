"""Attention suppression: hide a sentence from every head, and see how far later predictions move.

The KL is over the whole vocabulary, at the study's temperature, or 0.6 if it has none. Of a later sentence,
`kl` is the mean over its tokens in nats, and `log_kl` the mean of ln(KL + 1e-9).
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..progress import Progress
from ..whitebox.hooks import Hooked
from ..whitebox.recording import Recording, block_size

_GROUP = 8  # masked runs that share one computation of the original logits
_LEAST_LOG = -80.0  # exp(80) is finite in float32


def suppress(
    model: Hooked, tokens: Sequence[int], spans: Sequence[range], temperature: float, progress: Progress
) -> Iterator[NDArray[np.float32]]:
    """For each span, KL(original ‖ masked) of the prediction of every token after it, in nats.

    Positions before a span cannot see it, so they are not run again. Progress is in tokens after spans.
    """
    # Position t predicts token t + 1: the last token is never an input, and the first prediction
    # after a span is made at the span's own last position.
    clean = Recording(model, tokens[:-1])
    for first in range(0, len(spans), _GROUP):
        runs = []
        for span in spans[first : first + _GROUP]:
            progress.check()
            # The mask also changes the span's own positions, which only a recurrent layer passes on.
            start = min(span.start, span.stop - 1) if "recurrent" in model.kinds else span.stop - 1
            runs.append(clean.rerun(start, masked=span)[0, span.stop - 1 - start :])
            progress.advance(len(runs[-1]))
        yield from _divergences(model, clean.hidden, runs, temperature)


@torch.inference_mode()
def _divergences(
    model: Hooked, clean: Tensor, runs: list[Tensor], temperature: float
) -> list[NDArray[np.float32]]:
    """All of `clean` and `runs` are [tokens, hidden size] and end at the same position."""

    def log_probabilities(hidden: Tensor) -> Tensor:
        logits = model.logits(hidden).div_(temperature)
        return torch.log_softmax(logits, -1, out=logits)

    def rows(values: Tensor, skipped: int, count: int) -> Tensor:
        end = max(len(values) - skipped, 0)
        return values[max(end - count, 0) : end]

    results = [torch.empty(len(run), device=run.device) for run in runs]
    longest, step = max(map(len, runs)), max(block_size(model.device, model.vocabulary_size), 128)
    for skipped in range(0, longest, step):  # from the end, where the runs line up
        log_p = log_probabilities(rows(clean[-longest:], skipped, step)).clamp_(min=_LEAST_LOG)
        p = log_p.exp()
        for run, result in zip(runs, results, strict=True):
            if count := len(hidden := rows(run, skipped, step)):
                # With r = ln(q/p), KL = Σ p (e^r - 1 - r). No term is negative, whereas the usual
                # -Σ p r cancels to rounding noise near 1e-7, above the weak effects we take logs of.
                ratio = log_probabilities(hidden).sub_(log_p[-count:])
                terms = ratio.expm1().sub_(ratio).mul_(p[-count:])
                rows(result, skipped, step).copy_(terms.sum(-1).clamp_(min=0))
    return [result.cpu().numpy() for result in results]
