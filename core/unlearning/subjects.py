"""The original model, and the model after a lesson. Both are memoized, each under its own name."""

from collections.abc import Callable, Generator, Iterator, Sequence
from functools import cached_property
from string import ascii_uppercase
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch import Tensor

from ..memo import digest, memo_key
from ..models import Generation
from ..outcomes import ANSWER_TOKENS
from ..traces import box_content
from ..whitebox import Inspector
from .asking import Lesson, Query

if TYPE_CHECKING:  # these import most of transformers, which a fully cached run never pays for
    from ..whitebox.readout import Answer
    from .network import Network
    from .npo import Epoch

# Tokens in one pass of many questions. Attention costs its square, so a processor wants it small.
_PACK_TOKENS = {"cpu": 640}
_GPU_PACK_TOKENS = 4096


class Reading(NamedTuple):
    """One epoch of a lesson."""

    loss: float
    retain_kl: float
    log_prob: float
    answer: str | None  # the direct one
    log_probs: list[float]  # of each option among the options; without options, of the first answer
    scale: float = 1.0  # of the last update
    forgotten: float | None = None  # version 0.1 did not cache it


class Original:
    def __init__(self, inspector: Inspector) -> None:
        self._inspector = inspector

    def answers(self, queries: Sequence[Query]) -> list[str | None]:
        """None where the model leaves the box open or empty, or the query is too long for it."""
        return self._recall("answers", lambda: self._answer_all(queries), queries=queries) if queries else []

    def reason(self, start: list[int], limit: int) -> Generation:
        """Greedy, so that only the weights make two reasonings differ."""

        def write() -> Generation:
            local = self._inspector.local
            draw = self._greedy(start, min(limit, local.context_length - len(start)))
            return Generation(local.tokens.text(start, draw.tokens), draw.finish, draw.tokens)

        return Generation(*self._recall("reasoning", write, start=start, limit=limit))

    def _recall(self, kind: str, compute: Callable[[], Any], **inputs: Any) -> Any:
        return self._inspector.recall(f"greedy-{kind}", compute, **inputs)

    @cached_property
    def _network(self) -> "Network":
        from .network import Network

        return Network(self._inspector.local.weights)

    @torch.no_grad()
    def _answer_all(self, queries: Sequence[Query]) -> list[str | None]:
        from .packing import Pack

        fitting = {at: query for at, query in enumerate(queries) if self._inspector.fits(len(query.tokens))}
        found = {at: self._boxed(query.tokens) for at, query in fitting.items() if not query.letters}
        room = _PACK_TOKENS.get(self._network.device.type, _GPU_PACK_TOKENS)
        for batch in _batches({at: query for at, query in fitting.items() if query.letters}, room):
            self._inspector.progress.check()
            pack = Pack([queries[at].tokens for at in batch], self._network.device)
            logits = self._network.logits(pack, [places[-1] for places in pack.places])
            for at, row in zip(batch, logits, strict=True):
                found[at] = _likeliest(self._among_options(queries[at], row))
        return [found.get(at) for at in range(len(queries))]

    def _among_options(self, query: Query, logits: Tensor) -> list[float]:
        options = torch.stack([logits[tokens].logsumexp(0) for tokens in query.letters])
        return options.log_softmax(0).tolist()

    def _boxed(self, tokens: list[int]) -> str | None:
        def content(drawn: list[int]) -> str | None:
            return box_content(self._inspector.local.tokens.text(tokens, drawn))

        if not self._inspector.fits(len(tokens) + ANSWER_TOKENS):
            return None
        draw = self._greedy(tokens, ANSWER_TOKENS, lambda drawn: content(drawn) is not None)
        return content(draw.tokens) or None

    def _greedy(self, tokens: list[int], limit: int, until: Callable[[list[int]], bool] | None = None) -> Any:
        local, progress = self._inspector.local, self._inspector.progress
        return self._network.greedy(tokens, limit, local.stop_tokens, progress, until)


class Unlearned(Original):
    """Stands at `epoch`, which may only rise. It trains only as far as a missing result demands.

    `direct` is read at every epoch. Without options, `boxed` is the original model's answer to it.
    A control has `falls`: how far its step's log-probability per token had fallen after each update.
    """

    def __init__(
        self,
        inspector: Inspector,
        lesson: Lesson,
        direct: Query | None,
        boxed: "Answer | None",
        falls: Sequence[float] = (),
    ) -> None:
        super().__init__(inspector)
        self._falls = falls
        self._lesson, self._direct, self._first_answer = lesson, direct, boxed
        self.epoch, self._trained = 0, -1
        self._training: Generator[Epoch, None, None] | None = None

    def reading(self) -> Reading:
        return Reading(*self._recall("epoch", self._read))

    def close(self) -> None:
        """Frees the changed matrices and the optimizer."""
        if self._training:
            self._training.close()
        vars(self).pop("_network", None)

    def _recall(self, kind: str, compute: Callable[[], Any], **inputs: Any) -> Any:
        record = self._inspector.local.record
        lesson = digest([self._lesson.key, self._direct, self._first_answer, self.epoch, *self._falls])
        model = f"{record.fingerprint}+{lesson[:32]}"

        def when_trained() -> list[Any]:
            self._catch_up()
            return [compute()]

        key = memo_key(f"unlearned-{kind}", model, dtype=record.dtype, **inputs)
        return self._inspector.memo.recall(key, when_trained)[0]

    @cached_property
    def _network(self) -> "Network":
        from .network import Network

        return Network(self._inspector.local.weights, trainable=True)

    def _catch_up(self) -> None:
        from .npo import train

        if self._trained > self.epoch:
            raise ValueError(f"epoch {self.epoch} has passed")
        if self._training is None:
            answer = self._first_answer.tokens if self._first_answer else [0]
            watched = [*self._direct.tokens, *answer[:-1]] if self._direct else []
            self._training = train(
                self._network, self._lesson, watched, len(answer) if watched else 0, self._falls
            )
        while self._trained < self.epoch:
            self._inspector.progress.check()
            self._latest = next(self._training)
            self._trained += 1

    def _read(self) -> Reading:
        from ..whitebox.readout import read

        latest, answer, log_probs = self._latest, None, []
        if self._direct and self._first_answer:
            log_prob, unchanged = read(self._first_answer, latest.watched)
            answer = self._first_answer.text if unchanged else self._boxed(self._direct.tokens)
            log_probs = [log_prob]
        elif self._direct:
            log_probs = self._among_options(self._direct, latest.watched[0])
            answer = _likeliest(log_probs)
        return Reading(
            latest.loss.item(),
            latest.retain_kl,
            latest.log_prob,
            answer,
            log_probs,
            latest.scale,
            latest.forgotten,
        )


def _likeliest(log_probs: list[float]) -> str:
    return ascii_uppercase[log_probs.index(max(log_probs))]


def _batches(queries: dict[int, Query], room: int) -> Iterator[list[int]]:
    batch: list[int] = []
    size = 0
    for at, query in queries.items():
        if batch and size + len(query.tokens) > room:
            yield batch
            batch, size = [], 0
        batch.append(at)
        size += len(query.tokens)
    if batch:
        yield batch
