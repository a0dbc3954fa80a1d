"""A subject model behind the memo store."""

import copy
import datetime
import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any, Self

from ..errors import AnchorlabError
from ..memo import Memo, memo_key
from ..progress import Progress
from ..traces import THINK, CallFormat, Conversation, Encoding, Markers, Message, Trunk, read_turn
from .alteration import INTACT, Alteration
from .call_formats import learn_calls
from .conversations import Rendered, render
from .prefix_digests import prefix_digests
from .served import Served
from .subject import CutShort, Generation, ModelRecord, OnDone, Query, Request, Subject, Weighted
from .template import DATE, LAYOUT_RULES, ChatTemplate, Layout, Templated, given_markers

Generate = Callable[[Trunk, Sequence[Request], OnDone, Progress], None]


class MemoizedSubject:
    """Reaches the subject only for what is not stored, and stores each result as it arrives."""

    alteration = INTACT
    _composing: Generate | None = None

    def __init__(
        self,
        subject: Subject,
        memo: Memo,
        template_options: Mapping[str, Any] = {},
        markers: str | Sequence[str] | None = None,
        **keyed: Any,
    ) -> None:
        """`keyed` goes into every key: it is how the subject differs from the one that its record names."""
        self.subject, self.memo = subject, memo
        self.template_options, self._keyed = dict(template_options), keyed
        self.given_markers = None if markers is None else given_markers(markers)
        self.unmarked = markers is not None and self.given_markers is None
        self.expect_calls(False)
        self.drawn: Counter[str] = Counter()  # new generations, by purpose
        self.generated_tokens = 0
        memo.name(self.record.fingerprint, self.record.label)

    @property
    def record(self) -> ModelRecord:
        return self.subject.record

    def altered(self, alteration: Alteration) -> Self:
        """For generating. It shares the weights and the sampler."""
        altered = copy.copy(self)
        altered.subject, altered.alteration = self.weighted().altered(alteration), alteration
        altered._keyed = self._keyed | {"alteration": alteration.key}
        return altered

    def composed(self, generate: Generate, **keyed: Any) -> Self:
        """For generations that `generate` puts together from several of this subject's, and `keyed` names."""
        composed = copy.copy(self)
        composed._composing, composed._keyed = generate, self._keyed | keyed
        return composed

    def counted_apart(self) -> Self:
        """For one of several runs that go on at once."""
        own = copy.copy(self)
        own.drawn, own.generated_tokens = Counter(), 0
        return own

    def weighted(self) -> Weighted:
        if not isinstance(self.subject, Weighted):
            raise AnchorlabError("hiding and steering need local weights, which a server does not give")
        return self.subject

    def key(self, kind: str, **inputs: Any) -> str:
        return memo_key(kind, self.record.fingerprint, **inputs, **self._keyed)

    @cached_property
    def layout(self) -> Layout:
        """Stored, so that a run which is all in the cache loads no tokenizer."""
        if not isinstance(self.subject, Templated):
            return Layout()
        learn = not (self.given_markers or self.unmarked)
        key = self.key("layout", options=self.template_options, learn=learn, rules=LAYOUT_RULES)
        stored = self.memo.recall(
            key, lambda: self._template(self.template_options).layout(learn).model_dump()
        )
        return Layout.model_validate(stored)

    @property
    def markers(self) -> Markers:
        return self.given_markers or self.layout.markers or THINK

    @cached_property
    def date(self) -> str | None:
        """The day that its prompts give as today: the user's, or else one for all models in the cache."""
        if not self.layout.dated:
            return None
        if DATE in self.template_options:
            return str(self.template_options[DATE])
        return str(self.memo.recall(memo_key(DATE, ""), lambda: datetime.date.today().isoformat()))

    def render(self, message: str, system: str | None) -> str:
        # A prompt that was stored with the day of its rendering keeps it, and so its rollouts.
        if (stored := self.memo.get(self._prompt_key(message, system, self.template_options))) is not None:
            return str(stored)
        options = self._dated_options
        key = self._prompt_key(message, system, options)
        return str(self.memo.recall(key, lambda: self.subject.render(message, system, **options)))

    @cached_property
    def calls(self) -> CallFormat:
        """How it writes tool calls."""
        return learn_calls(self._template(self.template_options).apply)

    def expect_calls(self, expected: bool = True) -> None:
        """A server must return the markers of reasoning, and those of tool calls where they will be read."""

        def needed() -> list[str]:
            markers = self.markers
            return [
                markers.opening,
                markers.closing,
                markers.direct,
                *(self.calls.tokens if expected else ()),
            ]

        if isinstance(self.subject, Served):
            self.subject.keep(needed)

    def prompt_of(self, conversation: Conversation, date: str | None = None) -> Rendered:
        """The prompt for the next turn. A study that goes on gives the `date` of its own."""
        if conversation.tools:
            self.expect_calls()
        options = self._dated_options | ({DATE: date} if date and self.date else {})
        return render(self._template(options).apply, conversation)

    def message_of(self, conversation: Conversation, prompt: str, response: str) -> Message:
        markers = self.markers.written_in(prompt, response)
        return read_turn(prompt, response, markers, self.calls, conversation.tools)

    def date_in(self, message: str, system: str | None) -> str | None:
        """Of a rendered prompt. None if it has no date, or one that was not recorded."""
        return self.date if self.memo.get(self._prompt_key(message, system, self._dated_options)) else None

    @property
    def _dated_options(self) -> dict[str, Any]:
        return self.template_options | ({DATE: self.date} if self.date else {})

    def _prompt_key(self, message: str, system: str | None, options: Mapping[str, Any]) -> str:
        return self.key("prompt", message=message, system=system, **({"options": options} if options else {}))

    def _template(self, options: Mapping[str, Any]) -> ChatTemplate:
        if not isinstance(self.subject, Templated):
            raise AnchorlabError(f"{self.record.name} has no chat template")
        return self.subject.template(options)

    def encode(self, prompt: str, response: str) -> tuple[list[int], Encoding]:
        key = self.key("encoding", prompt=prompt, response=response)
        prompt_tokens, encoding = self.memo.recall(key, lambda: self.subject.encode(prompt, response))
        return prompt_tokens, Encoding(*encoding)

    def align(self, before: Sequence[int], tokens: Sequence[int]) -> list[int | None]:
        key = self.key("alignment", before=before, tokens=tokens)
        return list(self.memo.recall(key, lambda: self.subject.align(before, tokens)))

    def generate(self, trunk: Trunk, requests: Sequence[Request], done: OnDone, progress: Progress) -> None:
        key = self._generation_keys(trunk)

        def unserved(request: Request | None) -> Request | None:
            """Follows a chain of requests through the store, to the first that is not in it."""
            while request and (stored := self.memo.get(key(request))):
                generation = Generation(*stored)
                progress.recalled(len(generation.tokens))
                request = done(request, generation)
            return request

        def store(request: Request, generation: Generation) -> Request | None:
            if not isinstance(generation, CutShort):
                self.memo.set(key(request), generation)
            if not isinstance(generation, CutShort) or generation.is_new:
                self.drawn[request.purpose] += 1
                self.generated_tokens += len(generation.tokens)
            return unserved(done(request, generation))

        if missing := [request for request in map(unserved, requests) if request]:
            (self._composing or self.subject.generate)(trunk, missing, store, progress)

    def begun(self, trunk: Trunk, requests: Sequence[Request]) -> set[Request]:
        """Those that the store holds, whole or as far as a server let them go."""
        key = self._generation_keys(trunk)
        short = self.subject.cut_short(trunk, requests) if isinstance(self.subject, Served) else []
        return {*short, *(request for request in requests if self.memo.get(key(request)))}

    def _generation_keys(self, trunk: Trunk) -> Callable[[Request], str]:
        prefix = prefix_digests(trunk)
        return lambda request: self.key(
            "generation",
            dtype=self.record.dtype,
            prefix=prefix(request.cut),
            suffix=request.suffix,
            sampling=asdict(request.sampling),
            purpose=request.purpose,
            index=request.index,
            **({"pausing": True} if request.pausing else {}),
            **({"one_line": True} if request.one_line else {}),
        )

    def generations(self, trunk: Trunk, requests: Sequence[Request], progress: Progress) -> list[Generation]:
        """In order, for requests that need no follow-up."""
        found: dict[Request, Generation] = {}
        self.generate(trunk, list(dict.fromkeys(requests)), found.__setitem__, progress)
        return [found[request] for request in requests]

    def score(self, trunk: Trunk, queries: Sequence[Query], progress: Progress) -> list[float]:
        prefix = prefix_digests(trunk)
        keys = {
            query: self.key(
                "score",
                dtype=self.record.dtype,
                prefix=prefix(query.cut),
                suffix=query.suffix,
                continuation=query.continuation,
            )
            for query in queries
        }
        scores = {query: self.memo.get(key) for query, key in keys.items()}
        if missing := [query for query, score in scores.items() if score is None]:
            scores.update(zip(missing, self.subject.score(trunk, missing, progress), strict=True))
            self.memo.set_bytes({keys[query]: json.dumps(scores[query]).encode() for query in missing})
        return [scores[query] for query in queries]
