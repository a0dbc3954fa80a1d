"""The methods that need one trace. Each is memoized and adds a table to the study.

Ablations with another mode or sentence are stored beside the earlier ones. Their controls are up to three
other stretches of the reasoning. Where none fits, as much unrelated text is put before the cue and ablated.
Its effect is against the run with that text intact, and its flip is null if the text alone changes the
answer.
"""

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
from ..traces import token_bounds
from ..whitebox import Inspector, reasoning_end, states
from .controls import UNRELATED, other_spans
from .matrices import MOST_CELLS, attention_rows, compact, kurtosis_rows
from .tables import HEAD_KURTOSIS, LAYER_ABLATION, LAYER_KINDS, SENTENCE_ATTENTION, SUPPRESSION

if TYPE_CHECKING:
    from ..whitebox.readout import Answer
    from .layers import LayerAblation

_CONTROL_SPANS = 3
_KL_FLOOR = 1e-9  # the paper's


def record_layers(inspector: Inspector, study: Study) -> None:
    """Only for a model with unusual layers. Other models' rows stay, as their results may."""
    known, fingerprint = study.read(LAYER_KINDS), inspector.made_by["fingerprint"]
    if set(inspector.kinds) != {"attention"} and fingerprint not in set(known["fingerprint"]):
        rows = pd.DataFrame(enumerate(inspector.kinds), columns=["layer", "kind"])
        with Writer.open(study.path) as writer:
            writer.write_parts(LAYER_KINDS, [known, rows.assign(fingerprint=fingerprint)])


def measure_attention(inspector: Inspector, study: Study) -> None:
    trace, progress = inspector.trace(study), inspector.progress
    heads, count = inspector.shape[1], len(trace.sentences)
    layers = len(inspector.heads) // heads
    if layers * heads * count * (count + 1) // 2 > MOST_CELLS:
        raise AnchorlabError(
            f"{study.path}: {count:,} sentences and {layers * heads:,} heads make more than "
            f"{MOST_CELLS:,} attention cells"
        )
    tokens, bounds = trace.trunk.tokens or (), token_bounds(trace)
    key = inspector.key("sentence-attention", tokens=tokens, bounds=bounds)
    with Writer.open(study.path) as writer, writer.together():
        if stored := inspector.memo.get_bytes(key):
            cells = np.frombuffer(stored, "<f4").reshape(layers, heads, -1)
        else:
            from .sentence_attention import sentence_attention

            progress.start(f"Attention in {study.path.name}", layers)
            cells = compact(sentence_attention(inspector.hooked, tokens, bounds, progress))
            has_tokens = np.diff(bounds) > 0
            _require_finite(
                inspector, cells.sum((0, 1))[np.outer(has_tokens, has_tokens)[np.tril_indices(count)]]
            )
            inspector.memo.set_bytes({key: cells.astype("<f4", copy=False).tobytes()})
        progress.start(f"Scoring the heads of {study.path.name}", layers * heads)
        kurtosis = kurtosis_rows(cells, inspector.heads, progress)
        parts = attention_rows(cells, inspector.heads)
        writer.write_parts(SENTENCE_ATTENTION, (rows.assign(**inspector.made_by) for rows in parts))
        writer.write(HEAD_KURTOSIS, kurtosis.assign(**inspector.made_by))


def measure_suppression(inspector: Inspector, study: Study) -> None:
    trace, progress = inspector.trace(study), inspector.progress
    if len(trace.sentences) < 2:
        progress.note(f"{study.path} has one sentence, so there is no later one for suppression to affect.")
        return
    bounds, temperature = token_bounds(trace), study.manifest.settings.temperature or TEMPERATURE
    tokens = (trace.trunk.tokens or ())[: bounds[-1]]
    spans = [range(*pair) for pair in pairwise(bounds)]
    text = digest(tokens)
    keys = {
        span: inspector.key("suppression", tokens=text, span=[span.start, span.stop], temperature=temperature)
        for span in spans
        if span and span.stop < len(tokens)
    }
    stored = {span: inspector.memo.get_bytes(key) for span, key in keys.items()}
    if missing := [span for span in keys if stored[span] is None]:
        from .suppression import suppress

        progress.start(f"Suppression in {study.path.name}", sum(len(tokens) - span.stop for span in missing))
        for span, kl in zip(
            missing, suppress(inspector.hooked, tokens, missing, temperature, progress), strict=True
        ):
            _require_finite(inspector, kl)
            stored[span] = raw = kl.astype("<f4").tobytes()
            inspector.memo.set_bytes({keys[span]: raw})
    if inspector.made_by["dtype"] != "float32":
        inspector.note_once("In half precision, rounding hides weak suppression effects; float32 shows them.")

    def rows() -> Iterator[dict[str, Any]]:
        for source, span in enumerate(spans):
            after = np.frombuffer(stored.get(span) or b"", "<f4").astype(float)
            for target, later in enumerate(spans[source + 1 :], source + 1):
                row: dict[str, Any] = {"source": source, "target": target, "num_tokens": len(later)}
                if len(kl := after[later.start - span.stop : later.stop - span.stop]):
                    row |= {"kl": kl.mean(), "log_kl": np.log(kl + _KL_FLOOR).mean()}
                yield row

    inspector.store(study, SUPPRESSION, pd.DataFrame(rows()).assign(temperature=temperature))


def measure_layers(inspector: Inspector, study: Study, mode: str, sentence: int | None, seed: int) -> None:
    """Ablates one sentence, or else all the reasoning, and equally long control spans."""
    trace, progress = inspector.trace(study), inspector.progress
    bounds, end = token_bounds(trace), reasoning_end(trace)
    reasoning = range(bounds[0], bounds[end])
    if sentence is not None and sentence >= end:
        progress.note(
            f"{study.path} is skipped: its reasoning, without the marked answer, ends at sentence {end - 1}."
        )
        return
    span = reasoning if sentence is None else range(bounds[sentence], bounds[sentence + 1])
    asked = inspector.ask(trace, end)
    answer = inspector.answer(asked.tokens) if span and study.manifest.settings.boxed else None
    if answer is None:
        progress.note(f"{study.path} is skipped: the model gives no short answer after the reasoning.")
        return

    plans = [(asked.tokens, "ablated", span)]
    plans += [
        (asked.tokens, "other reasoning", other)
        for other in other_spans(span, reasoning, _CONTROL_SPANS, seed)
    ]
    if len(plans) == 1 and inspector.fits(len(asked.tokens) + len(span) + len(answer.tokens)):
        # Nothing else in the trace is as long, so the control is text put between reasoning and cue.
        filler = np.resize(inspector.encode(UNRELATED), len(span)).tolist()
        inserted = range(len(asked.before), len(asked.before) + len(span))
        plans.append((asked.before + filler + asked.cue, "inserted text", inserted))

    progress.start(f"Ablating layers in {study.path.name}", len(plans) * inspector.shape[0])
    rows = pd.DataFrame(_ablate(inspector, plans, answer, reasoning, mode, seed))
    _require_finite(inspector, rows["log_prob_ablated"])
    stated = states(trace.prefix(end), answer.text)
    rows = rows.assign(mode=mode, sentence=sentence, seed=seed, answer=answer.text, stated=stated)
    inspector.store(study, LAYER_ABLATION, rows, beside=["mode", "sentence"])


def _ablate(
    inspector: Inspector,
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
            held[name] = LayerAblation(inspector.hooked, context, answer, reasoning)
        return *held[name].unablated, *held[name].ablate(span, layer, mode, seed)

    for context, kind, span in plans:
        inputs = {"tokens": digest(context), "answer": answer, "mode": mode, "seed": seed * (mode == "noise")}
        spans = [[part.start, part.stop] for part in (span, reasoning)]
        for layer in range(inspector.shape[0]):
            inspector.progress.check()
            before, given, after, kept = inspector.recall(
                "layer-ablation", partial(run, context, span, layer), spans=spans, layer=layer, **inputs
            )
            inspector.progress.advance()
            yield {
                "span": kind,
                "token_start": span.start,
                "num_tokens": len(span),
                "layer": layer,
                "log_prob": before,
                "log_prob_ablated": after,
                "flipped": not kept if given else None,  # inserted text may itself change the answer
            }


def _require_finite(inspector: Inspector, values: Any) -> None:
    if not np.isfinite(values).all():
        made_by = inspector.made_by
        raise AnchorlabError(
            f"{made_by['model']} gives NaN or infinity in {made_by['dtype']}; try another dtype"
        )
