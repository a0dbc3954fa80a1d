"""Where a steering vector comes from: a file, an array, or the activations of chosen sentences.

A file holds one vector, one for each layer, or tensors numbered by layer. A category's vector comes from up
to 64 of the studies given.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import AnchorlabError, first_line
from ..functions import described
from ..limits import MAX_STRENGTH, MAX_VECTOR_BYTES, check_size
from ..memo import digest
from ..models import Alteration, MemoizedSubject
from ..progress import Progress
from ..resampling import Prefixes
from ..study import Manifest


class Example(NamedTuple):
    manifest: Manifest
    sentences: tuple[int, ...]


@dataclass(frozen=True)
class Steering:
    """Of `vectors`, `examples` and `hooks`, one is given."""

    source: str  # in words
    vectors: Sequence[Sequence[float]] = ()  # one, or one for each layer
    examples: Sequence[Example] = ()
    hooks: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    layer: int | None = None
    strength: float = 1.0

    def __post_init__(self) -> None:
        if not 0 < abs(self.strength) <= MAX_STRENGTH:
            raise AnchorlabError(
                f"the strength must be a number other than 0, within ±{MAX_STRENGTH:,}, not {self.strength}"
            )
        object.__setattr__(self, "strength", float(self.strength))

    @property
    def key(self) -> str:
        texts = [
            [each.manifest.trace.prompt, each.manifest.trace.response, each.sentences]
            for each in self.examples
        ]
        return digest([self.source, self.vectors, texts, sorted(self.hooks), self.layer, self.strength])

    @property
    def what(self) -> str:
        times = f"{self.strength:g} times " * (self.strength != 1)
        return times + self.source + f" at layer {self.layer}" * (self.layer is not None)

    def alteration(self, subject: MemoizedSubject, progress: Progress) -> Alteration:
        if self.hooks:
            code = [described(hook) for _, hook in sorted(self.hooks.items())]
            return Alteration(hooks=self.hooks, hooks_name=f"{self.source} {code}")
        layers, size, _ = subject.weighted().shape()
        layer = layers // 2 if self.layer is None else self.layer
        if not -layers <= layer < layers:
            raise AnchorlabError(f"there is no layer {layer}: they are numbered from 0 to {layers - 1}")
        layer %= layers
        if self.examples:
            vector = _contrast(self.examples, subject, layer, progress)
        elif len(self.vectors) in (1, layers) and len(self.vectors[0]) == size:
            vector = np.array(self.vectors[layer if len(self.vectors) > 1 else 0])
        else:
            raise AnchorlabError(
                f"{self.source} has the shape {list(np.shape(self.vectors))}, and {subject.record.name} "
                f"needs [{size}] or [{layers}, {size}]"
            )
        if not np.linalg.norm(vector) > 1e-9:
            raise AnchorlabError(f"{self.source} is zero at layer {layer}, so it cannot steer")
        return Alteration(layer=layer, vector=tuple((self.strength * vector).tolist()))


def given_vectors(given: Any, layer: int | None, strength: float) -> Steering:
    """From a safetensors file, an array or a tensor."""
    source = "a vector"
    if isinstance(given, str | PathLike):
        file = Path(given).expanduser()
        source, (given, layer) = f"the vector in {file.name}", _read(file, layer)
    try:
        values = given.detach().cpu().float().numpy() if hasattr(given, "detach") else given
        vectors = np.atleast_2d(np.squeeze(np.asarray(values, np.float32)))
    except (TypeError, ValueError) as error:
        raise AnchorlabError("steer with a safetensors file, a vector, or hooks by module path") from error
    if vectors.ndim != 2 or not vectors.size or not np.isfinite(vectors).all():
        raise AnchorlabError(f"{source} must be finite numbers, in one row or in one for each layer")
    return Steering(source, vectors.tolist(), layer=layer, strength=strength)


def _read(file: Path, layer: int | None) -> tuple[Any, int | None]:
    """A tensor's layer is the number in its name, or the file's metadata says it."""
    from safetensors import SafetensorError, safe_open

    if not file.is_file():
        raise AnchorlabError(f"there is no file {file}")
    check_size(file, file.stat().st_size, MAX_VECTOR_BYTES)
    try:
        with safe_open(file, "pt") as opened:
            names, stated = list(opened.keys()), (opened.metadata() or {}).get("layer", "")
            numbered = {name: int(found[0]) for name in names if len(found := re.findall(r"\d+", name)) == 1}
            fitting = names if len(names) == 1 else [name for name in numbered if numbered[name] == layer]
            if len(fitting) != 1:
                raise AnchorlabError(
                    f"{file} holds {len(names)} tensors ({', '.join(names):.120}): save one alone, or number "
                    "them by layer and choose one with --layer"
                )
            tensor = opened.get_tensor(fitting[0])
    except SafetensorError as error:
        raise AnchorlabError(f"{file} is not a safetensors file: {first_line(error)}") from error
    return tensor, layer if layer is not None else int(stated) if stated.isdecimal() else numbered.get(
        fitting[0]
    )


def _contrast(
    examples: Sequence[Example], subject: MemoizedSubject, layer: int, progress: Progress
) -> NDArray[np.float64]:
    """The mean over the chosen sentences' tokens, less the mean over all the reasoning (Venhoff et al.)."""
    sums, counts = [], []  # [examples, chosen and all, ...]
    progress.start("Reading activations", len(examples))
    for manifest, chosen in examples:
        prefixes = Prefixes.as_read_by(subject, manifest)
        bounds, tokens = [cut.tokens or 0 for cut in prefixes.cuts], prefixes.trunk.tokens or ()
        spans = [range(*pair) for pair in pairwise(bounds)]
        summed = partial(_summed, subject, tokens[: bounds[-1]], spans, chosen, layer, progress)
        inputs = {"tokens": tokens, "bounds": bounds, "chosen": chosen, "layer": layer}
        sums.append(
            subject.memo.recall(subject.key("activations", dtype=subject.record.dtype, **inputs), summed)
        )
        counts.append([sum(len(spans[each]) for each in chosen), bounds[-1] - bounds[0]])
        progress.advance()
    of_chosen, of_all = np.sum(sums, 0) / np.sum(counts, 0)[:, None]
    return np.asarray(of_chosen - of_all)


def _summed(
    subject: MemoizedSubject,
    tokens: Sequence[int],
    spans: Sequence[range],
    chosen: Sequence[int],
    layer: int,
    progress: Progress,
) -> list[list[float]]:
    by_sentence = np.array(subject.weighted().summed_outputs(tokens, spans, layer, progress))
    return [by_sentence[list(chosen)].sum(0).tolist(), by_sentence.sum(0).tolist()]
