"""One batch of requests on a checked server: their order, their seeds, and what counts as finished."""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache

from ...memo import digest
from ...progress import Progress
from ...traces import Cut, Trunk, box_content
from ..subject import Generation, OnDone, Request
from .checks import Findings
from .client import Body, Client
from .custody import Custody
from .dialect import Prompt
from .replies import Failure, Reply
from .vocabulary import Vocabulary

_SEEDS = 2**31 - 1  # a prime, so that steps of any size visit every seed once; it fits every server's type
_SEED_STEP = 1_327_217_885
_WORTH_WARMING = 256  # tokens
_SLACK = 8  # tokens by which a server's counts may differ from ours, where it encodes the text itself


class Prompts:
    """The prefixes of one trunk, each as text and as tokens."""

    def __init__(self, trunk: Trunk, vocabulary: Vocabulary) -> None:
        self._trunk, self._codec = trunk, vocabulary.tokens
        self.at = lru_cache(maxsize=1024)(self._at)

    def _at(self, cut: Cut, suffix: str) -> Prompt:
        text, known = self._trunk.text[: cut.chars], self._trunk.tokens
        tokens = self._codec.of_prompt(text) if known is None or cut.tokens is None else known[: cut.tokens]
        return Prompt(
            text + suffix, (*tokens, *(self._codec.of_continuation(suffix).tokens if suffix else ()))
        )


def interleaved(requests: Sequence[Request]) -> list[Request]:
    """In sweeps over the cuts, so that a server that drifts over time changes every cut alike.

    Within a sweep each prefix extends the one before, so the server's cache lacks one sentence at most.
    """
    by_prefix = defaultdict(list)
    for request in sorted(requests, key=lambda request: (request.cut.chars, request.suffix)):
        by_prefix[request.cut, request.suffix].append(request)
    due = {each: (at + 0.5) / len(same) for same in by_prefix.values() for at, each in enumerate(same)}
    return sorted(due, key=due.__getitem__)


class Drawing:
    def __init__(self, trunk: Trunk, vocabulary: Vocabulary, findings: Findings, done: OnDone) -> None:
        self._vocabulary, self._findings, self._done = vocabulary, findings, done
        self._prompts = Prompts(trunk, vocabulary)
        self._prefix = cache(lambda cut: digest(trunk.text[: cut.chars]))
        self._waiting: deque[Request] = deque()

    def run(self, requests: Sequence[Request], client: Client, custody: Custody, progress: Progress) -> None:
        self._waiting.extend(request for request in map(self._with_room, interleaved(requests)) if request)
        count = len(self._waiting)
        if count > 1 and (self._waiting[0].cut.tokens or 0) >= _WORTH_WARMING:
            # Arriving together at a cold cache, the first calls might each compute the same long prefix.
            client.ask([self._body(self._waiting[0]) | {"max_tokens": 1}], progress, attempts=1)

        def keep(request: Request, generation: Generation) -> None:
            if request.purpose == "trace":
                progress.text(generation.text)
            if following := self._with_room(self._done(request, generation)):
                self._waiting.appendleft(following)  # while the server may still hold what it builds on

        custody.serve(self._waiting, self._body, self._generation, keep, progress)
        client.raise_failure()
        if (broken := client.repeated["broken"] + client.repeated["timeout"]) > max(count / 100, 1):
            progress.note(
                f"{broken:,} calls for {count:,} generations broke off and were repeated. If long ones break "
                "more often and the server ignores seeds, short rollouts are over-represented."
            )

    def _limit(self, request: Request) -> int:
        used = len(self._prompts.at(request.cut, request.suffix).tokens)
        return min(request.sampling.max_tokens, self._vocabulary.context_length - used)

    def _with_room(self, request: Request | None) -> Request | None:
        """As with a local model, a prefix that fills the context is cut off at once."""
        while request and self._limit(request) < 1:
            request = self._done(request, Generation("", "length", []))
        return request

    def _body(self, request: Request) -> Body:
        """One choice a call: servers derive the seeds of further choices in ways that collide."""
        first = digest([request.sampling.seed, self._prefix(request.cut), request.suffix, request.purpose])
        seed = (int(first, 16) + request.index * _SEED_STEP) % _SEEDS
        sampling = replace(request.sampling, max_tokens=self._limit(request), seed=seed)
        return self._findings.dialect.body(self._prompts.at(request.cut, request.suffix), sampling)

    def _generation(self, request: Request, reply: Reply) -> Generation:
        codec, before = self._vocabulary.tokens, self._prompts.at(request.cut, request.suffix).tokens
        read = reply.prompt_tokens
        if self._findings.counts and read and abs(read - len(before)) > max(_SLACK, len(before) / 100):
            raise Failure("refused", f"it read {read:,} tokens of a prefix of {len(before):,}")

        text = self._vocabulary.until_stop(reply.text)
        finish = reply.finish if text == reply.text else "stop"
        # Servers return text, so these are the tokens that it encodes to, which may not be those drawn.
        tokens = codec.of_continuation(text).tokens
        if request.sampling.until_box_closes and box_content(text) is not None:
            # No stop string can match braces, so the server wrote on.
            last = bisect_left(
                range(len(tokens)),
                True,
                key=lambda last: box_content(codec.text(before, tokens[: last + 1])) is not None,
            )
            return Generation(codec.text(before, tokens[: last + 1]), "stop", tokens[: last + 1])

        limit = self._limit(request)
        written = reply.completion_tokens or len(tokens)
        # Kept, this would count as a rollout without an answer. Drawn again, it would favour short ones.
        if finish == "length" and written < (limit if reply.completion_tokens else 0.8 * limit) - _SLACK:
            raise Failure(
                "refused",
                f"it cut a generation off at {written:,} of {limit:,} tokens, after a prefix of "
                f"{len(before):,}",
            )
        # A trace is cut by its tokens, so it must be their text even where the tokenizer normalizes.
        return Generation(codec.text(before, tokens) if request.purpose == "trace" else text, finish, tokens)
