"""The conditions that each kind of intervention compares, at one sentence.

The baseline keeps the sentence. It has random streams of its own: the study's rollouts may be what made the
sentence an anchor, and would overstate its effect. A control keeps what an intervention does to the text's
form and leaves out its point.

A ban covers the reasoning, and not the reply. Its control bans the later sentence of the trace that is least
like the thought, and if only the control fails, the result stands without it. A hidden sentence keeps its
positions. Its control hides as many tokens of an earlier sentence, or else adds a neutral sentence and hides
that.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from math import hypot
from typing import Any, NamedTuple

from ..defaults import PLAIN
from ..errors import Unavailable
from ..models import INTACT, Alteration, Query, reader_of
from ..outcomes import marked_answer
from ..resampling import Condition, Prefixes, Rejection, Session
from ..study import Manifest
from .neutral import neutral, neutral_line
from .plan import Plan
from .tables import BASELINE, CONTROL, START, TREATED
from .thoughts import Thought, quiet_embedder, similar_to, thought_of, unrelated
from .transplant import transplanted

_MOST_CANDIDATES = 24  # for the thought that a ban's control bans


class Arm(NamedTuple):
    role: str
    condition: Condition | None  # None for a control that cannot be had
    about: str
    keyed: Any = None  # whatever else decides its rollouts
    alteration: Alteration = INTACT
    lead: str = ""  # what lies between the trace's prefix and the model's own words
    surprise: Callable[[], float | None] = lambda: None  # asks the model
    host: Manifest | None = None  # of a transplant


class Design:
    def __init__(self, manifest: Manifest, plan: Plan, session: Session) -> None:
        self.manifest, self.trace, self.plan, self.session = manifest, manifest.trace, plan, session
        self.subject, self.texts = reader_of(session.subject, manifest), manifest.trace.texts

    def baseline(self, sentence: int) -> Arm:
        arm = Arm(BASELINE, self._at(BASELINE, sentence + 1), "the sentence kept")
        if self.plan.kind != "replace":
            return arm
        return arm._replace(surprise=partial(self._surprise, sentence, self.trace.in_place(sentence)))

    def treated(self, sentence: int) -> list[Arm]:
        """The intervention, and its control if it has one."""
        arms: Iterator[Arm] = getattr(self, f"_{self.plan.kind}")(sentence)
        return list(arms) if self.plan.control else [next(arms)]

    @cached_property
    def _prefixes(self) -> Prefixes:
        return Prefixes.as_read_by(self.session.subject, self.manifest)

    @cached_property
    def _embed(self) -> Any:
        return quiet_embedder(self.session, self.manifest.settings.embedder)

    def _at(self, role: str, cut: int, prefixes: Prefixes | None = None, **more: Any) -> Condition:
        purpose = role if role == BASELINE else f"{self.plan.kind} {role}"
        return Condition(prefixes or self._prefixes, cut, purpose=purpose, **more)

    def _replace(self, sentence: int) -> Iterator[Arm]:
        return self._edits(sentence, lambda text: self.trace.in_place(sentence, text))

    def _insert(self, sentence: int) -> Iterator[Arm]:
        return self._edits(sentence + 1, lambda text: self._appended(sentence, text))

    def _edits(self, cut: int, spaced: Callable[[str], str]) -> Iterator[Arm]:
        text = self.plan.text or ""
        control = neutral(len(text)) if self.manifest.settings.reasoning == PLAIN else neutral_line(text)
        for role, each in ((TREATED, text), (CONTROL, control)):
            edit = spaced(each)
            # This refuses one that leaves no room in the context, whose rollouts would all count as failures.
            self.subject.encode(self._prefixes.prompt, self._prefixes.prefix(cut) + edit)
            yield Arm(
                role,
                self._at(role, cut, edit=edit),
                each,
                edit,
                lead=edit,
                surprise=partial(self._surprise, cut, edit),
            )

    def _appended(self, sentence: int, text: str) -> str:
        """Set off from the sentence as that is from the next."""
        prefix = self.trace.prefix(sentence + 1)
        breaks = prefix[len(prefix.rstrip()) :] * (sentence != START)
        return text + breaks if breaks or sentence == START else f" {text}"

    def _surprise(self, cut: int, text: str) -> float | None:
        """In nats a token. Not every server gives log-probabilities."""
        prefixes, text = self._prefixes, text.rstrip()
        query = Query(prefixes.cuts[cut], prefixes.remainder(cut), text)
        try:
            [score] = self.subject.score(prefixes.trunk, [query], self.session.progress)
        except Unavailable:
            return None
        return -score / len(self.subject.encode(".", text)[1].tokens)

    def _remove(self, sentence: int) -> Iterator[Arm]:
        thought = self._thought(sentence)
        yield self._redrawn(TREATED, sentence, thought, "the model's other sentences", empty=False)

    def _prefer(self, sentence: int) -> Iterator[Arm]:
        wanted = self._thought(sentence)
        others = wanted._replace(is_in=lambda sentences: [not has for has in wanted.is_in(sentences)])
        yield self._redrawn(
            TREATED, max(sentence, 0), others, f"its own sentence like “{self.plan.what}”", empty=True
        )

    def _ban(self, sentence: int) -> Iterator[Arm]:
        thought = self._thought(sentence)
        # Drawing a sentence again that lacks the thought would add that sentence's effect to the ban's.
        if sentence != START and thought.is_in([self.texts[sentence]])[0]:
            yield self._redrawn(TREATED, sentence, thought, "the thought banned, from this sentence on")
        else:
            yield self._redrawn(TREATED, sentence + 1, thought, "the thought banned, after this sentence")
        # One that the model is likely to have later, so that the control has redraws too.
        like = self.plan.text or " ".join(self.plan.words) or self.texts[max(sentence, 0)]
        for near in (self.texts[sentence + 1 :], self.texts[: max(sentence, 0)][::-1], [neutral(60)]):
            candidates = [each for each in near if not marked_answer(each)][:_MOST_CANDIDATES]
            if candidates and (other := unrelated(thought, like, candidates, self._embed)):
                control = similar_to(other, self._embed, self.plan.threshold)
                yield self._redrawn(CONTROL, sentence + 1, control, f"a ban on “{other}”")
                return
        yield Arm(CONTROL, None, "every sentence that was tried has the thought")

    def _thought(self, sentence: int) -> Thought:
        own = None if sentence == START else self.texts[sentence]
        return thought_of(self.plan, own, self.session, lambda texts: self._embed(texts))

    def _redrawn(self, role: str, cut: int, thought: Thought, about: str, empty: bool = False) -> Arm:
        """`empty` is the verdict on ending the reasoning at once."""
        plan = self.plan

        def rejects(sentences: Sequence[str]) -> list[bool]:
            said = [each for each in sentences if each]
            verdicts = dict(zip(said, thought.is_in(said) if said else [], strict=True))
            return [verdicts.get(each, empty) for each in sentences]

        rule = Rejection(rejects, plan.kind == "ban", plan.tries, thought.batch, plan.splitter)
        return Arm(role, self._at(role, cut, rejection=rule), about, [plan.id, about, plan.tries])

    def _transplant(self, sentence: int) -> Iterator[Arm]:
        host, prefixes, keyed = self._host
        yield Arm(
            TREATED, self._at(TREATED, sentence + 1, prefixes), "the sentences transplanted", keyed, host=host
        )
        yield Arm(CONTROL, self._at(CONTROL, 0, prefixes), "no sentences transplanted", keyed, host=host)

    @cached_property
    def _host(self) -> tuple[Manifest, Prefixes, list[str]]:
        host = transplanted(self.manifest, self.plan, self.session)
        plain, reader = Prefixes.of_trace(host.trace), reader_of(self.session.subject, host)
        prefixes = Prefixes.encoded(reader, plain.prompt, plain.response, plain.offsets, plain.markers)
        return host, prefixes, [plain.prompt, plain.response]

    def _hide(self, sentence: int) -> Iterator[Arm]:
        if self.subject.weighted().shape().recurrent:
            self.session.progress.note(
                "This model's recurrent layers have no heads, and still read a hidden sentence."
            )
        bounds = [cut.tokens or 0 for cut in self._prefixes.cuts]
        size = bounds[sentence + 1] - bounds[sentence]

        def hiding(role: str, condition: Condition, span: range, about: str, lead: str = "") -> Arm:
            return Arm(role, condition, about, [span.start, span.stop, lead], Alteration(hidden=span), lead)

        own = range(bounds[sentence], bounds[sentence + 1])
        yield hiding(TREATED, self._at(TREATED, sentence + 1), own, "the sentence hidden")
        # The earlier sentence that is closest in length, made as long to the token.
        if ends := [end for end in range(1, sentence + 1) if bounds[end] - size >= bounds[0]]:
            end = min(reversed(ends), key=lambda end: abs(bounds[end] - bounds[end - 1] - size))
            about = f"{size} tokens hidden, up to the end of sentence {end - 1}"
            yield hiding(
                CONTROL, self._at(CONTROL, sentence + 1), range(bounds[end] - size, bounds[end]), about
            )
            return
        lead = self._appended(sentence, neutral(len(self.texts[sentence])))
        prefix = self.trace.prefix(sentence + 1)
        offsets = [len(prefix)] * (sentence + 1) + [len(prefix + lead)]
        longer = Prefixes.encoded(self.subject, self.trace.prompt, prefix + lead, offsets, self.trace.markers)
        span = range(longer.cuts[0].tokens or 0, longer.cuts[-1].tokens or 0)
        yield hiding(
            CONTROL,
            self._at(CONTROL, sentence + 1, longer),
            span,
            "a neutral sentence added and hidden",
            lead,
        )

    def _steer(self, sentence: int) -> Iterator[Arm]:
        change = self._steering
        about = f"a vector of norm {hypot(*change.vector):.3g} added after layer {change.layer}"
        yield Arm(
            TREATED,
            self._at(TREATED, sentence + 1),
            about if change.vector else self.plan.what,
            change.key,
            change,
        )
        if not change.vector:
            yield Arm(CONTROL, None, "a hook has no norm to match")
            return
        random = replace(change, seed=self.plan.seed or 0)
        about = "a random direction of that norm, another in each rollout"
        yield Arm(CONTROL, self._at(CONTROL, sentence + 1), about, random.key, random)

    @cached_property
    def _steering(self) -> Alteration:
        assert self.plan.steering is not None
        return self.plan.steering.alteration(self.session.subject, self.session.progress)
