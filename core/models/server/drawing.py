"""One batch of requests on a checked server: their order, their seeds, and what counts as finished.

Sweeping the cuts protects against drift only within one round. A budget's rounds and later top-ups draw more
at some cuts than at others, and there only the checks protect.
"""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, lru_cache

from ...memo import digest
from ...progress import Progress
from ...traces import Cut, Trunk, box_content
from ..subject import CutShort, Generation, OnDone, Request
from .checks import Findings
from .client import Client
from .connection import Body
from .context import UNLIMITED, Limits
from .custody import Custody
from .cut_short import Beginnings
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
    """A generation that a server once cut short is drawn afresh when there is more room.

    If it then begins otherwise, the old beginning is continued instead: to keep a second draw of only the
    long rollouts would favour short ones.
    """

    def __init__(
        self,
        trunk: Trunk,
        vocabulary: Vocabulary,
        findings: Findings,
        limits: Limits,
        beginnings: Beginnings,
        done: OnDone,
    ) -> None:
        self._vocabulary, self._findings, self._done = vocabulary, findings, done
        self._limits, self._beginnings = limits, beginnings
        self._prompts = Prompts(trunk, vocabulary)
        self._prefix = cache(lambda cut: digest(trunk.text[: cut.chars]))
        self._waiting: deque[Request] = deque()
        self._continued: dict[Request, Generation] = {}
        self._asked: dict[Request, int] = {}  # the limit with which each was last sent
        self._beyond: list[Request] = []  # whose prefix alone is too long for the server
        self._num_cut_short = 0

    def run(
        self,
        requests: Sequence[Request],
        client: Client,
        custody: Custody,
        learn: Callable[[Failure, int, int], None],
        progress: Progress,
    ) -> None:
        """`learn` may lower the limits, given a refusal and the tokens that were sent and asked for."""
        self._queue(interleaved(requests))
        count = len(self._waiting)
        if count > 1 and (self._waiting[0].cut.tokens or 0) >= _WORTH_WARMING:
            # Arriving together at a cold cache, the first calls might each compute the same long prefix.
            client.ask([self._body(self._waiting[0]) | {"max_tokens": 1}], progress, attempts=1)

        def keep(request: Request, generation: Generation) -> None:
            if following := self._with_room(self._arrived(request, generation, progress)):
                self._waiting.appendleft(following)  # while the server may still hold what it builds on

        def mended(request: Request, failure: Failure) -> bool:
            if not failure.is_of_length:
                return False
            asked = self._asked[request]
            if failure.is_of_request and self._limit(request) >= asked:
                learn(failure, len(self._prompt(request).tokens), asked)
                if self._limit(request) < asked:
                    self._queue([*self._waiting])
            if self._limit(request) < asked:
                following = self._with_room(request)
            elif request.purpose == "cue" or request in self._continued:  # too long by the model's own words
                following = self._with_room(self._finish(request, self._so_far(request)))
            else:
                return False
            self._waiting.extendleft(filter(None, [following]))
            return True

        custody.serve(self._waiting, self._body, self._generation, keep, progress, mended)
        self._report(client, count, progress)

    def _report(self, client: Client, count: int, progress: Progress) -> None:
        context = self._limits.context
        if self._num_cut_short:
            known = context < UNLIMITED and self._limits.generation == UNLIMITED
            cause = f"its context of {context:,} tokens" if known else "its own limit"
            progress.note(
                f"{client.address.url} cut {self._num_cut_short:,} of the generations short at {cause}, so "
                "they count as cut off. Serve the model with more room, and the same command draws such "
                "rollouts again."
            )
        for request in self._beyond:
            reason = (
                f"a prefix of {len(self._prompt(request).tokens):,} tokens exceeds its context of {context:,}"
            )
            client.failed.append((request, Failure("refused", reason)))
        client.raise_failure()
        if (broken := client.repeated["broken"] + client.repeated["timeout"]) > max(count / 100, 1):
            progress.note(
                f"{broken:,} calls for {count:,} generations broke off and were repeated. If long ones break "
                "more often and the server ignores seeds, short rollouts are over-represented."
            )

    def _queue(self, requests: Sequence[Request]) -> None:
        self._waiting.clear()
        self._waiting.extend(filter(None, map(self._with_room, requests)))

    def _prompt(self, request: Request) -> Prompt:
        """With what it has written already, if it is being continued."""
        prompt, begun = self._prompts.at(request.cut, request.suffix), self._continued.get(request)
        return Prompt(prompt.text + begun.text, (*prompt.tokens, *begun.tokens)) if begun else prompt

    def _full_limit(self, request: Request) -> int:
        """What a local copy would allow it."""
        written = len(begun.tokens) if (begun := self._continued.get(request)) else 0
        room = self._vocabulary.context_length - len(self._prompt(request).tokens)
        return min(request.sampling.max_tokens - written, room)

    def _limit(self, request: Request) -> int:
        used = len(self._prompt(request).tokens) + (0 if self._findings.dialect.takes_tokens else _SLACK)
        return min(self._full_limit(request), self._limits.room(used))

    def _with_room(self, request: Request | None) -> Request | None:
        """Follows a chain of requests to the first for which the server is worth asking."""
        while request:
            limit, begun = self._limit(request), self._beginnings.get(request)
            prefix = len(self._prompts.at(request.cut, "").tokens)
            if self._full_limit(request) < 1:  # as with a local model
                text, _, tokens = self._continued.get(request, ("", "", []))
                request = self._finish(request, Generation(text, "length", tokens))
            elif begun and request not in self._continued and not self._may_go_on(request, begun, limit):
                request = self._finish(request, begun)
            elif limit > 0:
                return request
            elif prefix > self._limits.context + _SLACK and request not in self._continued:
                self._beyond.append(request)
                return None
            else:
                request = self._finish(request, self._so_far(request))
        return None

    def _may_go_on(self, request: Request, begun: Generation, limit: int) -> bool:
        if self._beginnings.is_recent(request):
            return False
        # Text may encode to fewer tokens than were drawn, which is no sign of more room.
        return limit == self._full_limit(request) or limit > len(begun.tokens) + _SLACK * bool(begun.tokens)

    def _so_far(self, request: Request) -> CutShort:
        return self._beginnings.get(request) or CutShort("", "length", [])

    def _arrived(self, request: Request, generation: Generation, progress: Progress) -> Request | None:
        begun = None if request in self._continued else self._beginnings.get(request)
        if begun and not generation.text.startswith(begun.text):
            self._continued[request] = begun
            return request
        if request.purpose == "trace":
            progress.text(generation.text)
        return self._finish(request, generation)

    def _finish(self, request: Request, generation: Generation) -> Request | None:
        self._continued.pop(request, None)
        if isinstance(generation, CutShort):
            self._beginnings.set(request, generation)
            self._num_cut_short += 1
        return self._done(request, generation)

    def _body(self, request: Request) -> Body:
        """One choice a call: servers derive the seeds of further choices in ways that collide."""
        suffix = request.suffix + (begun.text if (begun := self._continued.get(request)) else "")
        first = digest([request.sampling.seed, self._prefix(request.cut), suffix, request.purpose])
        seed = (int(first, 16) + request.index * _SEED_STEP) % _SEEDS
        self._asked[request] = self._limit(request)
        sampling = replace(request.sampling, max_tokens=self._asked[request], seed=seed)
        stop = {"stop": ["\n"]} if request.one_line else {}
        return self._findings.dialect.body(self._prompt(request), sampling) | stop

    def _generation(self, request: Request, reply: Reply) -> Generation:
        codec, before = self._vocabulary.tokens, self._prompts.at(request.cut, request.suffix).tokens
        read, sent = reply.prompt_tokens, len(self._prompt(request).tokens)
        if self._findings.counts and read and abs(read - sent) > max(_SLACK, sent / 100):
            raise Failure("refused", f"it read {read:,} tokens of a prefix of {sent:,}")

        new = self._vocabulary.until_stop(reply.text)
        finish = reply.finish if new == reply.text else "stop"
        text = (begun.text if (begun := self._continued.get(request)) else "") + new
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

        if short := finish == "length" and self._fell_short(request, reply):
            text = text.rstrip("\ufffd")  # half a character cannot be continued
            tokens = codec.of_continuation(text).tokens
        # A trace is cut by its tokens, so it must be their text even where the tokenizer normalizes.
        text = codec.text(before, tokens) if request.purpose == "trace" else text
        return (CutShort if short else Generation)(text, finish, tokens)

    def _fell_short(self, request: Request, reply: Reply) -> bool:
        """Some servers lower the limit without a word."""
        if (asked := self._asked[request]) < self._full_limit(request):
            return True
        if reply.completion_tokens:
            return reply.completion_tokens < asked - 1  # servers differ on counting the last
        return len(self._vocabulary.tokens.of_continuation(reply.text).tokens) < 0.8 * asked - _SLACK
