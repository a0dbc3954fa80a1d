"""A model on an OpenAI-compatible completions server as a subject."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from ...address import Address
from ...credit import OutOfCredit
from ...errors import AnchorlabError, Unavailable
from ...memo import Memo, digest, memo_key
from ...progress import Progress
from ...study import Server, StudiedModel
from ...traces import CLOSE, OPEN, Encoding, Trunk
from ..local.subject import LocalSubject
from ..subject import ModelRecord, OnDone, Query, Request
from ..template import ChatTemplate
from ..weights import tokenizer_fingerprint, tokenizer_folder
from .checks import Findings, Inspection, Unreachable
from .client import RESUMES, Client, Patience
from .connection import Streaming
from .context import UNLIMITED, Gauge, Limits
from .custody import Custody
from .cut_short import Beginnings
from .drawing import Drawing, Prompts
from .likelihood import Echo, Way
from .replies import Failure
from .scoring import UNLIKELY, cheapest_way, score_all
from .signature import OtherWeights, matches, same_model
from .vocabulary import Vocabulary

CONCURRENCY = 64
_MOST_CONCURRENCY = 4096


class ServerSubject:
    """The server is checked once, before the first call that the memo store cannot answer."""

    patience = Patience()

    def __init__(
        self,
        name: str,
        address: Address,
        memo: Memo,
        tokenizer: str,
        concurrency: int | None = None,
        trust_remote_code: bool = False,
    ) -> None:
        concurrency = CONCURRENCY if concurrency is None else concurrency
        if concurrency not in range(1, _MOST_CONCURRENCY + 1):
            raise AnchorlabError(
                f"concurrency must be between 1 and {_MOST_CONCURRENCY:,}, not {concurrency}"
            )
        if not name.strip() or "://" in name:  # not quoted: a URL may hold a key
            raise AnchorlabError("the model must be the name that the server knows it by, without a URL")
        folder = tokenizer_folder(tokenizer, trust_remote_code)
        self._identity = [name, tokenizer_fingerprint(folder, memo, trust_remote_code)]
        self.url, self.record = address.url, ModelRecord(name, None, self._fingerprint(address.url), dtype="")
        self._address, self._memo, self._concurrency = address, memo, int(concurrency)
        self._tokenizer = str(folder) if Path(tokenizer).expanduser().is_dir() else tokenizer
        self._vocabulary = Vocabulary(folder, self.record, trust_remote_code)
        self._text = LocalSubject(self._vocabulary)
        self._expected: dict[str, Sequence[str]] = {}
        self._findings: Findings | None = None
        self._echoes = False
        self._way: Way | None = None  # of scoring a long prefix
        self._limits, self._streaming = Limits(), Streaming()
        self._recently_cut: set[str] = set()
        self._markers: Callable[[], Sequence[str]] = lambda: (OPEN, CLOSE)

    def render(self, message: str, system: str | None, /, **options: Any) -> str:
        return self._text.render(message, system, **options)

    def template(self, options: Mapping[str, Any]) -> ChatTemplate:
        return self._text.template(options)

    def keep(self, markers: Callable[[], Sequence[str]]) -> None:
        self._markers = markers

    def encode(self, prompt: str, response: str) -> tuple[list[int], Encoding]:
        prompt_tokens, encoding = self._text.encode(prompt, response)
        return prompt_tokens, self._vocabulary.tokens.stable(response, encoding)

    def start_tokens(self) -> list[int]:
        return self._text.start_tokens()

    def align(self, before: Sequence[int], tokens: Sequence[int]) -> list[int | None]:
        """Offers only the cuts that survive being sent as text, whether or not this server needs that."""
        codec = self._vocabulary.tokens
        return codec.stable(codec.text(before, tokens), Encoding([*tokens], codec.ends(before, tokens))).ends

    def generate(self, trunk: Trunk, requests: Sequence[Request], done: OnDone, progress: Progress) -> None:
        beginnings = self._beginnings(trunk)
        try:
            findings = self._checked(progress)
        except Unreachable:
            # Without a server, what one cut short can only stay so.
            waiting = list(requests)
            while waiting and (begun := beginnings.get(waiting[-1])):
                waiting += filter(None, [done(waiting.pop(), begun)])
            if waiting:
                raise
            progress.note(f"{self.url} cannot be reached, so the generations that it cut short stay cut off.")
            return
        gauge = Gauge(self._limits, findings.dialect, self._vocabulary, progress)

        def learn(refusal: Failure, used: int, asked: int) -> None:
            with self._client() as other:
                gauge.learn(refusal, used, asked, other)

        drawing = Drawing(trunk, self._vocabulary, findings, self._limits, beginnings, done)
        with self._client() as client:
            drawing.run(requests, client, Custody(client, partial(self._verify, progress)), learn, progress)

    def cut_short(self, trunk: Trunk, requests: Sequence[Request]) -> list[Request]:
        return list(filter(self._beginnings(trunk).get, requests))

    def score(self, trunk: Trunk, queries: Sequence[Query], progress: Progress) -> list[float]:
        dialect, prompts = self._checked(progress).dialect, Prompts(trunk, self._vocabulary)
        context = min(self._vocabulary.context_length, self._limits.context)
        echo_of = partial(
            Echo, prompts=prompts, vocabulary=self._vocabulary, dialect=dialect, context=context
        )
        echoes = list(map(echo_of, queries))
        # Stored one by one, so that a failure late in the batch loses none of them.
        keys = {echo: self._key("echo", body=echo.body) for echo in echoes}
        waiting = [echo for echo in echoes if self._memo.get(keys[echo]) is None]
        unreadable = self._without_log_probabilities("does not echo those of a prompt")

        def keep(echo: Echo, score: float) -> None:
            self._memo.set(keys[echo], score)

        with self._client() as client:
            if waiting and not self._echoes:
                (first,) = client.ask([waiting[0].body], progress)
                if isinstance(first, Failure) and first.status in (400, 422, 500, 501):
                    raise self._without_log_probabilities(f"refused them ({client.reason(first)})")
                if isinstance(first, Failure):
                    raise client.error(first)
                if waiting[0].read("whole", [first]) is None:
                    raise unreadable
                self._echoes = True
            if self._way is None and (long := [echo.query for echo in waiting if echo.num_calls("last")]):
                with suppress(Unavailable):  # the trial may not fit where the query does
                    self._way = cheapest_way(
                        echo_of(long[0]._replace(continuation=UNLIKELY)), client, progress
                    )
            custody = Custody(client, partial(self._verify, progress))
            score_all(waiting, self._way or "whole", custody, keep, unreadable, progress)
            client.raise_failure()
        return [self._memo.get(keys[echo]) for echo in echoes]

    def describe(self, progress: Progress) -> Server:
        """A new study asks even if its rollouts are all stored, as they may be of weights since replaced."""
        try:
            self._checked(progress)
        except Unreachable:
            if self._memo.get(self._key("server")) is None:
                raise
            progress.note(f"{self.url} cannot be reached, so only what the cache holds can be used.")
        return Server(url=self.url, tokenizer=self._tokenizer, **self._memo.get(self._key("server")))

    def expect(self, signature: Sequence[str], when: str) -> None:
        self._expected = {when: signature} if signature else {}

    def stand_in_for(self, held: StudiedModel | None) -> bool:
        """The address is part of the fingerprint, so a model that has moved takes on its study's."""
        first = held.server.url if held and held.server and held.server.signature else self.url
        if held is None or self._fingerprint(first) != held.fingerprint:
            first = self.url
        self.record = self.record._replace(fingerprint=self._fingerprint(first))
        self._expected = {}
        return first != self.url

    def _beginnings(self, trunk: Trunk) -> Beginnings:
        return Beginnings(self._memo, self.record.fingerprint, trunk, self._recently_cut)

    def _fingerprint(self, url: str) -> str:
        return digest([url, *self._identity])[:32]

    def _key(self, kind: str, **inputs: Any) -> str:
        return memo_key(kind, self.record.fingerprint, **inputs)

    def _verify(self, progress: Progress) -> None:
        findings = self._checked(progress)
        with self._client() as client:
            inspection = Inspection(client, self._vocabulary, progress)
            for _ in range(2):  # among a long run's many checks, rounding alone may spoil one
                try:
                    now = inspection.signature(findings.dialect)
                except OutOfCredit:
                    raise
                except AnchorlabError as error:
                    raise AnchorlabError(f"{error}{RESUMES}") from error
                if same_model(findings.signature, now):
                    return
                if not matches(findings.signature, now):
                    break
        raise self._other_weights("earlier in this run, and nothing that it wrote since is kept")

    def _other_weights(self, when: str) -> OtherWeights:
        return OtherWeights(
            f"{self.record.name} at {self.url} no longer writes as it did {when}. It has other weights: "
            "serve the old ones, or give the new ones another name and a new study"
        )

    def _checked(self, progress: Progress) -> Findings:
        markers = self._markers()
        if self._findings and not self._findings.markers.issuperset(markers):
            self._findings = None
        findings = self._findings
        if findings is None:
            with self._client() as client:
                findings = Inspection(client, self._vocabulary, progress).run(markers)
            self._limits.context = findings.context or UNLIMITED
        expected = dict(self._expected)
        if stored := self._memo.get(self._key("server")):
            expected["when the cache was filled"] = stored["signature"]
        for when, signature in expected.items():
            if not same_model(signature, findings.signature):
                raise self._other_weights(when)
        if self._findings is None or not stored:
            for caveat in findings.caveats:
                progress.note(f"About {self.url}: {caveat}.")
            # The first signature stands, so that small changes cannot add up unseen. So do old caveats,
            # as the rollouts drawn under them are still stored.
            first = stored or {"signature": findings.signature, "caveats": []}
            caveats = list(dict.fromkeys([*first["caveats"], *findings.caveats]))
            self._memo.set(self._key("server"), first | {"caveats": caveats})
            self._findings = findings
        return findings

    def _without_log_probabilities(self, reason: str) -> Unavailable:
        return Unavailable(
            f"it needs log-probabilities, and {self.url} {reason}; name a local copy with --model"
        )

    def _client(self) -> AbstractContextManager[Client]:
        return Client.open(self._address, self._concurrency, self.patience, self._streaming)
