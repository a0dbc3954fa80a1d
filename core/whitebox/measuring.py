"""The methods that need one trace. Each is memoized and adds a table to the study."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..defaults import TEMPERATURE
from ..errors import AnchorlabError
from ..memo import digest
from ..study import Study, Writer
from .alignment import token_bounds
from .controls import UNRELATED, other_spans
from .instrument import Instrument, reasoning_end, states
from .matrices import MOST_CELLS, attention_rows, compact, kurtosis_rows

if TYPE_CHECKING:
    from .layers import LayerAblation
    from .readout import Answer

_CONTROL_SPANS = 3
_KL_FLOOR = 1e-9  # the paper's


def measure_attention(instrument: Instrument, study: Study) -> None:
    trace, progress = instrument.trace(study), instrument.progress
    (layers, heads), count = instrument.shape, len(trace.sentences)
    if layers * heads * count * (count + 1) // 2 > MOST_CELLS:
        raise AnchorlabError(
            f"{study.path}: {count:,} sentences and {layers * heads:,} heads make more than "
            f"{MOST_CELLS:,} attention cells"
        )
    tokens, bounds = trace.trunk.tokens or (), token_bounds(trace)
    key = instrument.key("sentence-attention", tokens=tokens, bounds=bounds)
    with Writer.open(study.path) as writer, writer.together():
        if stored := instrument.memo.get_bytes(key):
            cells = np.frombuffer(stored, "<f4").reshape(layers, heads, -1)
        else:
            from .pooling import sentence_attention

            progress.start(f"Attention in {study.path.name}", layers)
            cells = compact(sentence_attention(instrument.hooked, tokens, bounds, progress))
            has_tokens = np.diff(bounds) > 0
            _require_finite(
                instrument, cells.sum((0, 1))[np.outer(has_tokens, has_tokens)[np.tril_indices(count)]]
            )
            instrument.memo.set_bytes({key: cells.astype("<f4", copy=False).tobytes()})
        progress.start(f"Scoring the heads of {study.path.name}", layers * heads)
        kurtosis = kurtosis_rows(cells, progress)
        writer.write_parts(
            "sentence_attention", (rows.assign(**instrument.made_by) for rows in attention_rows(cells))
        )
        writer.write("head_kurtosis", kurtosis.assign(**instrument.made_by))


def measure_suppression(instrument: Instrument, study: Study) -> None:
    trace, progress = instrument.trace(study), instrument.progress
    if len(trace.sentences) < 2:
        progress.note(f"{study.path} has one sentence, so there is no later one for suppression to affect.")
        return
    bounds, temperature = token_bounds(trace), study.manifest.settings.temperature or TEMPERATURE
    tokens = (trace.trunk.tokens or ())[: bounds[-1]]
    spans = [range(*pair) for pair in pairwise(bounds)]
    text = digest(tokens)
    keys = {
        span: instrument.key(
            "suppression", tokens=text, span=[span.start, span.stop], temperature=temperature
        )
        for span in spans
        if span and span.stop < len(tokens)
    }
    stored = {span: instrument.memo.get_bytes(key) for span, key in keys.items()}
    if missing := [span for span in keys if stored[span] is None]:
        from .suppression import suppress

        progress.start(f"Suppression in {study.path.name}", sum(len(tokens) - span.stop for span in missing))
        for span, kl in zip(
            missing, suppress(instrument.hooked, tokens, missing, temperature, progress), strict=True
        ):
            _require_finite(instrument, kl)
            stored[span] = raw = kl.astype("<f4").tobytes()
            instrument.memo.set_bytes({keys[span]: raw})
    if instrument.made_by["dtype"] != "float32":
        instrument.note_once(
            "In half precision, rounding hides weak suppression effects; float32 shows them."
        )

    def rows() -> Iterator[dict[str, Any]]:
        for source, span in enumerate(spans):
            after = np.frombuffer(stored.get(span) or b"", "<f4").astype(float)
            for target, later in enumerate(spans[source + 1 :], source + 1):
                row: dict[str, Any] = {"source": source, "target": target, "num_tokens": len(later)}
                if len(kl := after[later.start - span.stop : later.stop - span.stop]):
                    row |= {"kl": kl.mean(), "log_kl": np.log(kl + _KL_FLOOR).mean()}
                yield row

    instrument.store(study, "suppression", pd.DataFrame(rows()).assign(temperature=temperature))


def measure_layers(instrument: Instrument, study: Study, mode: str, sentence: int | None, seed: int) -> None:
    """Ablates one sentence, or else all the reasoning, and equally long control spans."""
    trace, progress = instrument.trace(study), instrument.progress
    bounds, end = token_bounds(trace), reasoning_end(trace)
    reasoning = range(bounds[0], bounds[end])
    if sentence is not None and sentence >= end:
        progress.note(
            f"{study.path} is skipped: its reasoning, without the marked answer, ends at sentence {end - 1}."
        )
        return
    span = reasoning if sentence is None else range(bounds[sentence], bounds[sentence + 1])
    asked = instrument.ask(trace, end)
    answer = instrument.answer(asked.tokens) if span and not study.manifest.settings.open_ended else None
    if answer is None:
        progress.note(f"{study.path} is skipped: the model gives no short answer after the reasoning.")
        return

    plans = [(asked.tokens, "ablated", span)]
    plans += [
        (asked.tokens, "other reasoning", other)
        for other in other_spans(span, reasoning, _CONTROL_SPANS, seed)
    ]
    if len(plans) == 1 and instrument.fits(len(asked.tokens) + len(span) + len(answer.tokens)):
        # Nothing else in the trace is as long, so the control is text put between reasoning and cue.
        filler = np.resize(instrument.encode(UNRELATED), len(span)).tolist()
        inserted = range(len(asked.before), len(asked.before) + len(span))
        plans.append((asked.before + filler + asked.cue, "inserted text", inserted))

    progress.start(f"Ablating layers in {study.path.name}", len(plans) * instrument.shape[0])
    rows = pd.DataFrame(_ablate(instrument, plans, answer, reasoning, mode, seed))
    _require_finite(instrument, rows["log_prob_ablated"])
    stated = states(trace.prefix(end), answer.text)
    rows = rows.assign(mode=mode, sentence=sentence, seed=seed, answer=answer.text, stated=stated)
    instrument.store(study, "layer_ablation", rows, beside=["mode", "sentence"])


def _ablate(
    instrument: Instrument,
    plans: list[tuple[list[int], str, range]],
    answer: "Answer",
    reasoning: range,
    mode: str,
    seed: int,
) -> Iterator[dict[str, Any]]:
    held: dict[str, LayerAblation] = {}

    def run(context: list[int], span: range, layer: int) -> tuple[float, bool, float, bool]:
        from .layers import LayerAblation

        if (name := digest(context)) not in held:
            held.clear()  # a clean run holds every layer's input, so only one is kept
            held[name] = LayerAblation(instrument.hooked, context, answer, reasoning)
        return *held[name].unablated, *held[name].ablate(span, layer, mode, seed)

    for context, kind, span in plans:
        inputs = {"tokens": digest(context), "answer": answer, "mode": mode, "seed": seed * (mode == "noise")}
        spans = [[part.start, part.stop] for part in (span, reasoning)]
        for layer in range(instrument.shape[0]):
            instrument.progress.check()
            before, given, after, kept = instrument.recall(
                "layer-ablation", partial(run, context, span, layer), spans=spans, layer=layer, **inputs
            )
            instrument.progress.advance()
            yield {
                "span": kind,
                "token_start": span.start,
                "num_tokens": len(span),
                "layer": layer,
                "log_prob": before,
                "log_prob_ablated": after,
                "flipped": not kept if given else None,  # inserted text may itself change the answer
            }


def _require_finite(instrument: Instrument, values: Any) -> None:
    if not np.isfinite(values).all():
        made_by = instrument.made_by
        raise AnchorlabError(
            f"{made_by['model']} gives NaN or infinity in {made_by['dtype']}; try another dtype"
        )
