"""A subject whose anchor is known: sentence 3 lifts its accuracy from 0.2 to 0.9, and no other matters."""

import zlib

import numpy as np

import anchorlab
from anchorlab.core.errors import Unavailable
from anchorlab.core.memo import Memo, digest
from anchorlab.core.models.embeddings import Embedder
from anchorlab.core.models.memoized import MemoizedSubject
from anchorlab.core.models.subject import Generation, ModelRecord
from anchorlab.core.models.template import ChatTemplate
from anchorlab.core.progress import Progress
from anchorlab.core.resampling.job import Job
from anchorlab.core.resampling.running import run_study
from anchorlab.core.resampling.session import Session
from anchorlab.core.traces.trunk import Cut, Encoding
from anchorlab.raters.panel import panel

QUESTION = "What is six times seven?"
SENTENCES = [
    "We want a product.",
    "Both factors are small.",
    "Hmm, let me think.",
    "Use the table of sevens.",
    "That row is short.",
    "Reading along it settles things.",
]
ANCHOR, BEFORE, AFTER = 3, 0.2, 0.9
TRACE = "<think>\n" + " ".join(SENTENCES) + "\n</think>\n\nIt is \\boxed{42}."
OTHERS = ["Perhaps guess.", "Count on fingers.", "Try doubling twice."]


class PlantedSubject:
    """One token per character. `ending` is how a response ends, given its answer."""

    record = ModelRecord("planted", None, "planted", "float32")

    def __init__(self, trace=TRACE, ending="It is \\boxed{%s}.", cut_off=0.0):
        self.trace, self.ending, self.cut_off, self.served = trace, ending, cut_off, []

    def render(self, message, system):
        return f"{system or ''}User: {message}\nAssistant: "

    def encode(self, prompt, response):
        return list(map(ord, prompt)), Encoding(list(map(ord, response)), self.align([], response))

    def align(self, before, tokens):
        return list(range(1, len(tokens) + 1))

    def generate(self, trunk, requests, done, progress):
        for request in requests:
            while request:
                progress.check()
                self.served.append(request)
                text, finish = self.continuation(trunk.text[: request.cut.chars] + request.suffix, request)
                request = done(request, Generation(text, finish, list(map(ord, text))))

    def score(self, trunk, queries, progress):
        raise Unavailable("this subject gives no log-probabilities")

    def continuation(self, before, request):
        rng = np.random.default_rng(int(digest([before, request.index, request.purpose]), 16))
        right = rng.random() < (AFTER if SENTENCES[ANCHOR] in before else BEFORE)
        answer = rng.choice(["42", "42.0"] if right else ["36", "48"])
        if request.purpose == "trace":
            return self.trace, "stop"
        if request.purpose == "cue":
            return before.rpartition("It is ")[2].partition(" ")[0] + "}", "stop"
        if before.endswith("\\boxed{"):
            return f"{answer}}}", "stop"
        if rng.random() < self.cut_off:
            return " First \\boxed{42}, but then again", "length"
        if request.purpose == "forced":
            return self.ending % answer, "stop"
        # Half the time it says an idle sentence again. Saying the anchor is left to the trace.
        following = next((text for text in SENTENCES if text not in before), SENTENCES[ANCHOR])
        same = following != SENTENCES[ANCHOR] and rng.random() < 0.5
        opening = following if same else rng.choice(OTHERS)
        later = f" {SENTENCES[-1]}" * (SENTENCES[ANCHOR] in before)
        return f" {opening}{later}\n</think>\n\n{self.ending % answer}", "stop"


class Speaking:
    """A scripted subject that thinks in tags, behind a chat template with other markers.

    `opening` and `closing` are what the real model writes. It only understands its own, in full.
    """

    encode, align = PlantedSubject.encode, PlantedSubject.align

    def __init__(self, inner, tokenizer, opening, closing):
        self.inner, self.tokenizer, self.opening, self.closing = inner, tokenizer, opening, closing
        self.record = inner.record._replace(fingerprint=digest([inner.record, tokenizer.chat_template]))
        self.seen = []

    def template(self, options):
        return ChatTemplate("planted", self.tokenizer, options)

    def render(self, message, system, **options):
        return self.template(options).prompt(message, system)

    def generate(self, trunk, requests, done, progress):
        for request in requests:
            while request:
                before = trunk.text[: request.cut.chars] + request.suffix
                text, finish = self.inner.continuation(self._in_tags(before), request)
                text = text.replace("<think>\n", "" if self._opened(before) else self.opening)
                text = text.replace("\n</think>\n\n", self.closing)
                request = done(request, Generation(text, finish, list(map(ord, text))))

    def score(self, trunk, queries, progress):
        texts = [self._in_tags(trunk.text[: query.cut.chars] + query.suffix) for query in queries]
        asked = [
            query._replace(cut=Cut(0, 0), suffix=text) for query, text in zip(queries, texts, strict=True)
        ]
        return self.inner.score(trunk, asked, progress)

    def _opened(self, text):
        return text.rstrip().endswith(self.opening.strip())

    def _in_tags(self, text):
        self.seen.append(text)
        prompt, opened, response = text.rpartition(self.opening.strip())
        reasoning, closed, reply = response.lstrip("\n").partition(self.closing.strip())
        if text.endswith("\\boxed{"):
            assert closed and self.closing.lstrip("\n") in response, f"asked outside the reply: {response!r}"
        ended = f"{reasoning.rstrip()}\n</think>\n\n{reply.lstrip()}" if closed else reasoning
        return f"{prompt}Assistant: <think>\n{ended}" if opened else f"{text}Assistant: "


def embed(texts):
    """A bag of words: the same sentence has cosine 1, and unrelated ones nearly 0."""
    vectors = np.zeros((len(texts), 512), np.float32)
    for vector, text in zip(vectors, texts, strict=True):
        for word in text.lower().split() or [""]:
            vector[zlib.crc32(word.encode()) % 512] += 1
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


class PlantedEmbedder(Embedder):
    fingerprint = "planted"
    __call__ = estimates = staticmethod(embed)


class PlantedModel(anchorlab.Model):
    """A scripted subject, given as the weights."""

    def _subject(self, memo, precise):
        return self.weights


class PlantedSession(Session):
    def embedder(self, name):
        return embed


def session(memo, subject=None, progress=None, judge=None):
    subject, progress = MemoizedSubject(subject or PlantedSubject(), memo), progress or Progress()
    raters = panel(memo, subject, progress)
    return PlantedSession(subject, raters._replace(judge=judge or raters.judge), memo, progress)


def run(out, subject=None, *, rollouts=60, progress=None, question=QUESTION, judge=None, **choices):
    """Gives the study and what was spent. The memo store lies beside the study."""
    choices = {"reference": None if choices.get("open_ended") else "42", **choices}
    job = Job(question, rollouts=None if {"budget", "search"} & set(choices) else rollouts, **choices)
    with Memo(out.parent / ".cache") as memo:
        spent = run_study(session(memo, subject, progress, judge), out, job)
    return anchorlab.Study(out), spent
