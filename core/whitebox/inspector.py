"""A local model made ready for looking inside: memoized, and loaded only when a result is not stored."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from ..errors import AnchorlabError
from ..memo import Memo, memo_key
from ..models import MemoizedSubject
from ..models.local.model import LocalModel
from ..models.local.subject import LocalSubject
from ..models.server.signature import local_signature, same_model
from ..outcomes import answer_cue, marked_answer
from ..progress import Progress
from ..study import Study, Table, Writer
from ..traces import Trace, retokenized, token_bounds

if TYPE_CHECKING:
    from .hooks import Hooked
    from .readout import Answer


class Asked(NamedTuple):
    """The prompt, the reasoning up to a cut, and the cue that asks for the answer."""

    before: list[int]
    cue: list[int]

    @property
    def tokens(self) -> list[int]:
        return self.before + self.cue


class Inspector:
    def __init__(self, local: LocalModel, memo: Memo, progress: Progress) -> None:
        self.local, self.memo, self.progress = local, memo, progress
        record = local.record
        self.made_by = {"model": record.name, "fingerprint": record.fingerprint, "dtype": record.dtype}
        self._subject = MemoizedSubject(LocalSubject(local), memo)
        self._noted: set[str] = set()

    @cached_property
    def hooked(self) -> "Hooked":
        from .hooks import Hooked  # imports most of transformers

        return Hooked(self.local.weights, self.local.record.name)

    @cached_property
    def shape(self) -> tuple[int, int]:
        """Layers and heads."""
        layers, heads = self.recall("hooked", lambda: self.hooked.shape)
        return layers, heads

    @cached_property
    def _signature(self) -> list[str]:
        return local_signature(self._subject, self.local.tokens, Progress(self.progress.stop))

    def check(self, studies: Sequence[Study]) -> None:
        """Refuses a model that cannot be hooked, or a trace too long for it, before any work is done."""
        _ = self.shape
        for study in studies:
            self.trace(study)

    def made(self, study: Study, table: Table) -> bool:
        return self.made_by["fingerprint"] in set(study.read(table, ["fingerprint"])["fingerprint"])

    def key(self, kind: str, **inputs: Any) -> str:
        return memo_key(kind, self.local.record.fingerprint, dtype=self.local.record.dtype, **inputs)

    def recall(self, kind: str, compute: Callable[[], Any], **inputs: Any) -> Any:
        # Wrapped, so that a result of None is stored too.
        return self.memo.recall(self.key(kind, **inputs), lambda: [compute()])[0]

    def note_once(self, message: str) -> None:
        if message not in self._noted:
            self._noted.add(message)
            self.progress.note(message)

    def trace(self, study: Study) -> Trace:
        """The study's trace in this model's tokens."""
        manifest, record = study.manifest, self.local.record
        if manifest.model.fingerprint == record.fingerprint and manifest.trace.trunk.tokens is not None:
            return manifest.trace
        if server := manifest.model.server:
            alike = same_model(server.signature, self._signature)
            self.note_once(
                f"Looking inside a local {record.name}, which {'writes' if alike else 'does not write'} "
                f"like the model that {server.url} served."
            )
        elif manifest.model.name != record.name:
            self.note_once(f"Looking inside {record.name}, on text that {manifest.model.name} wrote.")
        elif manifest.model.fingerprint not in (None, record.fingerprint):
            self.note_once(f"The files of {record.name} are not those that wrote the trace.")
        try:
            return retokenized(
                manifest.trace, *self._subject.encode(manifest.trace.prompt, manifest.trace.response)
            )
        except AnchorlabError as error:
            raise AnchorlabError(f"{study.path}: {error}") from error

    def encode(self, text: str) -> list[int]:
        return list(self.recall("tokens", lambda: self.local.tokens.of_continuation(text).tokens, text=text))

    def ask(self, trace: Trace, cut: int) -> Asked:
        before = list((trace.trunk.tokens or ())[: token_bounds(trace)[cut]])
        return Asked(before, self.encode(answer_cue(trace.prefix(cut), trace.thinking)))

    def fits(self, num_tokens: int) -> bool:
        return num_tokens <= self.recall("context", lambda: self.local.context_length)

    def answer(self, context: Sequence[int]) -> "Answer | None":
        """What the model writes into the open box that ends `context`, if it has room and closes it."""
        from ..outcomes import ANSWER_TOKENS
        from .readout import Answer, greedy_answer
        from .recording import Recording

        def decode() -> Answer | None:
            return greedy_answer(Recording(self.hooked, context), self.local.tokens, self.local.stop_tokens)

        stored = self.fits(len(context) + ANSWER_TOKENS) and self.recall(
            "greedy-answer", decode, tokens=context
        )
        return Answer(*stored) if stored else None

    def store(self, study: Study, table: Table, rows: pd.DataFrame, beside: Sequence[str] = ()) -> None:
        """Replaces a table, but for this model's rows that differ from the new ones in a column `beside`."""
        with Writer.open(study.path) as writer:
            parts = [rows.assign(**self.made_by)]
            if beside:
                old = study.read(table)
                same = [
                    old[c].isna() if pd.isna(value := rows[c].iloc[0]) else old[c] == value for c in beside
                ]
                ours = old["fingerprint"] == self.made_by["fingerprint"]
                parts.insert(0, old[ours & ~pd.concat(same, axis=1).all(axis=1)])
            writer.write_parts(table, parts)


def reasoning_end(trace: Trace) -> int:
    """The cut before any closing sentences that mark the answer, which the cue would only copy."""
    texts = trace.texts
    while len(texts) > 1 and marked_answer(texts[-1]):
        texts.pop()
    return len(texts)


def states(reasoning: str, answer: str) -> bool:
    """Whether the answer stands in the reasoning on its own: 18 is not in 180 or 18.5."""
    return bool(re.search(rf"(?<!\w)(?<!\d[.,]){re.escape(answer)}(?!\w|[.,]\d)", reasoning))
