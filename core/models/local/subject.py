"""A local model as a subject: requests in text become draws in tokens."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from ...errors import AnchorlabError, Unavailable
from ...memo import digest
from ...progress import Progress
from ...traces import Encoding, Trunk, box_content, has_next_sentence
from ..alteration import INTACT, Alteration
from ..subject import Generation, ModelRecord, OnDone, Query, Request, Shape
from ..template import ChatTemplate
from .draws import Draw
from .fused import fuse
from .machine import free_memory
from .model import LocalModel

if TYPE_CHECKING:
    from .plain import PlainSampler
    from .sampler import TrunkSampler


class LocalSubject:
    def __init__(
        self, model: LocalModel, memory_gib: float | None = None, alter: Callable[[Any], Any] | None = None
    ) -> None:
        """`memory_gib` is what sampling may use beyond the weights. `alter` makes a changed twin."""
        if memory_gib is not None and not 0 < memory_gib < math.inf:
            raise AnchorlabError(f"the memory budget must be a positive number of GiB, not {memory_gib}")
        self.model, self.memory_gib, self._alter = model, memory_gib, alter
        self._sampler: TrunkSampler | PlainSampler | None = None
        self._extended: dict[int, list[int]] = {}
        self._alteration, self._intact = INTACT, self

    @property
    def record(self) -> ModelRecord:
        return self.model.record

    def render(self, message: str, system: str | None, /, **options: Any) -> str:
        return self.template(options).prompt(message, system)

    def template(self, options: Mapping[str, Any]) -> ChatTemplate:
        return ChatTemplate(self.record.name, self.model.tokens.tokenizer, options)

    def encode(self, prompt: str, response: str) -> tuple[list[int], Encoding]:
        prompt_tokens = self.model.tokens.of_prompt(prompt)
        encoding = self.model.tokens.of_continuation(response)
        if not prompt_tokens:
            raise AnchorlabError(f"the tokenizer of {self.record.name} finds no tokens in the prompt")
        if (total := len(prompt_tokens) + len(encoding.tokens)) >= self.model.context_length:
            what = "prompt and trace take" if response else "prompt takes"
            raise AnchorlabError(
                f"the {what} {total:,} tokens, too long for the context of "
                f"{self.record.name} ({self.model.context_length:,})"
            )
        return prompt_tokens, encoding

    def start_tokens(self) -> list[int]:
        return self.model.tokens.start

    def align(self, before: Sequence[int], tokens: Sequence[int]) -> list[int | None]:
        return self.model.tokens.ends(before, tokens)

    def generate(self, trunk: Trunk, requests: Sequence[Request], done: OnDone, progress: Progress) -> None:
        tokens = trunk.tokens
        if tokens is None:
            raise AnchorlabError("a local model cannot resample a trace that it has not tokenized")
        sample = self._sample(progress)
        codec = self.model.tokens
        encode = lru_cache(maxsize=64)(lambda text: tuple(codec.of_continuation(text).tokens) if text else ())
        prefix = cache(lambda cut: digest(tokens[:cut]))

        def before(draw: Draw) -> Sequence[int]:
            return (*tokens[max(draw.cut - 8, 0) : draw.cut], *draw.suffix)

        def start(request: Request | None) -> Draw | None:
            if request is None:
                return None
            cut, suffix, sampling = request.cut.tokens or 0, encode(request.suffix), request.sampling
            room = self.model.context_length - cut - len(suffix)
            if room < 1:
                return start(done(request, Generation("", "length", [])))
            seed = digest([sampling.seed, prefix(cut), request.suffix, request.purpose, request.index])
            stream = np.random.default_rng(int(seed, 16))
            draw = Draw(request, cut, suffix, min(sampling.max_tokens, room), stream, self.model.stop_tokens)
            draw.variant = 0 if self._alteration.seed is None else request.index
            if request.pausing:
                draw.watch = lambda drawn: has_next_sentence(codec.text(before(draw), drawn))
                draw.watched = "length"
            elif request.one_line:
                draw.watch = lambda drawn: "\n" in codec.text(before(draw), drawn)
            elif sampling.until_box_closes:
                draw.watch = lambda drawn: box_content(codec.text(before(draw), drawn)) is not None
            elif request.purpose == "trace":
                draw.watch = _narrator(lambda drawn: codec.text(before(draw), drawn), progress)
            return draw

        def finished(draw: Draw) -> Draw | None:
            text = codec.text(before(draw), draw.tokens)
            return start(done(draw.request, Generation(text, draw.finish or "length", draw.tokens)))

        if draws := [draw for draw in map(start, requests) if draw]:
            sample(tokens, draws, finished, progress)

    def score(self, trunk: Trunk, queries: Sequence[Query], progress: Progress) -> list[float]:
        from .likelihood import Path, plain_scores, trunk_scores
        from .sampler import TrunkSampler

        if trunk.tokens is None:
            raise AnchorlabError("a local model cannot score a trace that it has not tokenized")
        codec = self.model.tokens
        encode = cache(lambda text: tuple(codec.of_continuation(text).tokens) if text else ())
        paths = []
        for query in queries:
            cut, suffix, scored = query.cut.tokens or 0, encode(query.suffix), encode(query.continuation)
            if cut + len(suffix) + len(scored) > self.model.context_length:
                raise Unavailable(f"the trace and its answer do not fit the context of {self.record.name}")
            paths.append(Path(cut, suffix, scored, self._extensions(scored[-1])))
        if not paths:
            return []
        sampler = self._load(progress)
        if isinstance(sampler, TrunkSampler):
            return trunk_scores(sampler, trunk.tokens, paths, progress)
        return plain_scores(sampler.model, trunk.tokens, paths, progress)

    def altered(self, alteration: Alteration) -> "LocalSubject":
        altered = copy.copy(self)
        altered._alteration = alteration
        return altered

    def shape(self) -> Shape:
        config = self.model.config.get_text_config()
        recurrent = "linear_attention" in (getattr(config, "layer_types", None) or ())
        return Shape(config.num_hidden_layers, config.hidden_size, recurrent)

    def summed_outputs(
        self, tokens: Sequence[int], spans: Sequence[range], layer: int, progress: Progress
    ) -> list[list[float]]:
        from .steering import outputs

        found = outputs(self._trunk_sampler(progress).model, tokens, layer, progress)
        return [found[span.start : span.stop].sum(0).tolist() for span in spans]

    def _sample(self, progress: Progress) -> Callable[..., None]:
        if self._alteration is INTACT:
            return self._load(progress).sample
        return partial(self._trunk_sampler(progress).sample, alteration=self._alteration)

    def _trunk_sampler(self, progress: Progress) -> "TrunkSampler":
        from .architectures import routed
        from .sampler import TrunkSampler

        if reason := self.model.unsupported:
            raise AnchorlabError(f"cannot hide or steer in {self.record.name}: {reason}")
        sampler, hooked = cast("TrunkSampler", self._intact._load(progress)), set(self._alteration.hooks)
        if unknown := hooked - dict(self.model.weights.named_modules()).keys():
            raise AnchorlabError(f"{self.record.name} has no module {min(unknown)!r} to hook")
        if hooked <= dict(sampler.model.named_modules()).keys():
            return sampler
        return TrunkSampler(routed(self.model.weights), sampler.room.memory)  # those were fused into others

    def _extensions(self, token: int) -> list[int]:
        """The token, and every longer one that begins with it."""
        if token not in self._extended:
            tokenizer = self.model.tokens.tokenizer
            start = str(tokenizer.convert_ids_to_tokens(token))
            self._extended[token] = sorted(
                other for piece, other in tokenizer.get_vocab().items() if piece.startswith(start)
            )
        return self._extended[token]

    def _load(self, progress: Progress) -> "TrunkSampler | PlainSampler":
        # These import most of transformers, which a fully cached run never pays for.
        from .architectures import routed
        from .plain import PlainSampler
        from .sampler import TrunkSampler

        if self._sampler is None:
            weights = self._alter(self.model.weights) if self._alter else self.model.weights
            if reason := self.model.unsupported:
                progress.note(
                    f"Using plain generation, which is much slower than the shared trunk: {reason}."
                )
                self._sampler = PlainSampler(weights)
            else:
                twin = routed(weights)
                fuse(twin)
                memory = self.memory_gib * 2**30 if self.memory_gib else 0.7 * free_memory(weights.device)
                self._sampler = TrunkSampler(twin, int(memory))
        return self._sampler


def _narrator(decode: Callable[[list[int]], str], progress: Progress) -> Callable[[list[int]], bool]:
    shown = 0

    def watch(tokens: list[int]) -> bool:
        nonlocal shown
        text = decode(tokens).rstrip("\ufffd")  # half a character waits for its other half
        progress.text(text[shown:])
        shown = max(shown, len(text))
        return False

    return watch
