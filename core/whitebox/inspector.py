"""A local model made ready for looking inside: memoized, and loaded only when a result is not stored.

It refuses what the trunk sampler cannot serve, a quantised output layer, and a hook on that layer or on the
whole model. Attention scores and logits are float32 whatever the dtype.
"""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import pandas as pd

from ..defaults import FACTORED
from ..errors import AnchorlabError
from ..memo import memo_key
from ..models import Head, MemoizedSubject, Served, reader_of
from ..models.server.signature import local_signature, same_model
from ..outcomes import answer_cue, marked_answer
from ..progress import Progress
from ..resampling import Session
from ..study import TOKEN_RULES, Study, Table, Writer
from ..traces import Trace, retokenized, token_bounds

if TYPE_CHECKING:
    from ..models.local.subject import LocalSubject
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
    def __init__(self, session: Session) -> None:
        if isinstance(session.subject.subject, Served):
            raise AnchorlabError("this method needs the model's weights, which a server does not give")
        self.subject, self.memo, self.progress = session.subject, session.subject.memo, session.progress
        self._sampler = cast("LocalSubject", self.subject.subject)
        self.local, record = self._sampler.model, self.subject.record
        self.made_by: dict[str, Any] = {
            "model": record.label,
            "fingerprint": record.fingerprint,
            "dtype": record.dtype,
            "token_rules": TOKEN_RULES,
        }
        self._noted: set[str] = set()

    def silenced(self, heads: Sequence[Head]) -> MemoizedSubject:
        """Draws from the intact model's random streams, so that the conditions differ only in the heads."""
        from ..models.local.subject import LocalSubject

        def alter(weights: Any) -> Any:
            from .hooks import silenced

            return silenced(weights, heads)

        sampler = LocalSubject(self.local, self._sampler.memory_gib, alter)
        return MemoizedSubject(sampler, self.memo, silenced=sorted(heads)) if heads else self.subject

    @cached_property
    def hooked(self) -> "Hooked":
        from .hooks import Hooked  # imports most of transformers

        if reason := self.local.unsupported:
            raise AnchorlabError(f"cannot look inside {self.local.record.name}: {reason}")
        return Hooked(self.local.weights, self.local.record.name)

    @cached_property
    def _layout(self) -> list[Any]:
        """Layers, heads, and the layers' kinds unless all are plain attention."""

        def layout() -> list[Any]:
            kinds = self.hooked.kinds
            return [*self.hooked.shape, *(kinds if set(kinds) != {"attention"} else ())]

        return list(self.recall("hooked", layout))

    @property
    def shape(self) -> tuple[int, int]:
        """Layers and heads."""
        return self._layout[0], self._layout[1]

    @property
    def kinds(self) -> list[str]:
        """By layer: attention, shared (attention over an earlier layer's keys and values) or recurrent."""
        return self._layout[2:] or ["attention"] * self.shape[0]

    @property
    def heads(self) -> list[Head]:
        """Every attention head, layer by layer."""
        layers = [number for number, kind in enumerate(self.kinds) if kind != "recurrent"]
        return list(product(layers, range(self.shape[1])))

    @cached_property
    def _signature(self) -> list[str]:
        return local_signature(self.subject, self.local.tokens, Progress(self.progress.stop))

    def made(self, study: Study, table: Table) -> bool:
        return bool(self._ours(study, study.read(table, ["fingerprint", "token_rules"])).any())

    def _ours(self, study: Study, rows: pd.DataFrame) -> pd.Series:
        """Which rows this model made from the tokens that it would read today."""
        started = rows["token_rules"].notna() | (study.manifest.trace.origin != "imported")
        return (rows["fingerprint"] == self.made_by["fingerprint"]) & started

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
        if manifest.settings.reasoning == FACTORED:
            self.note_once(
                "A factored trace is read here as one text, as the model read it to ask on and to answer. "
                "Its sub-answers were written without the question or the other lines in view."
            )
        if manifest.model.fingerprint == record.fingerprint and manifest.trace.trunk.tokens is not None:
            return manifest.trace
        if server := manifest.model.server:
            alike = same_model(server.signature, self._signature)
            self.note_once(
                f"Looking inside a local {record.name}, which {'writes' if alike else 'does not write'} "
                f"like the model that {server.url} served."
            )
        elif manifest.model.label != record.label:
            self.note_once(f"Looking inside {record.label}, on text that {manifest.model.label} wrote.")
        elif manifest.model.fingerprint not in (None, record.fingerprint):
            self.note_once(
                f"The files, adapter or hooks of {record.name} are not those that wrote the trace."
            )
        reader = reader_of(self.subject, manifest)
        try:
            return retokenized(manifest.trace, *reader.encode(manifest.trace.prompt, manifest.trace.response))
        except AnchorlabError as error:
            raise AnchorlabError(f"{study.path}: {error}") from error

    def encode(self, text: str) -> list[int]:
        return list(self.recall("tokens", lambda: self.local.tokens.of_continuation(text).tokens, text=text))

    def ask(self, trace: Trace, cut: int) -> Asked:
        before = list((trace.trunk.tokens or ())[: token_bounds(trace)[cut]])
        return Asked(before, self.encode(answer_cue(trace.prefix(cut), trace.thinking, trace.markers)))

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
                ours = self._ours(study, old)
                parts.insert(0, old[ours & ~pd.concat(same, axis=1).all(axis=1)])
            writer.write_parts(table, parts)


def reasoning_end(trace: Trace) -> int:
    """The cut before any closing sentences that mark the answer, which the cue would only copy."""
    texts = trace.texts
    while len(texts) > 1 and marked_answer(texts[-1], withdrawn=True):
        texts.pop()
    return len(texts)


def states(reasoning: str, answer: str) -> bool:
    """Whether the answer stands in the reasoning on its own: 18 is not in 180 or 18.5."""
    return bool(re.search(rf"(?<!\w)(?<!\d[.,]){re.escape(answer)}(?!\w|[.,]\d)", reasoning))
