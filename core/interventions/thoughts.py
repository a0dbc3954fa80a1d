"""Telling which sentences have a thought."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..errors import AnchorlabError, first_line
from ..models import Embed
from ..progress import Cancelled, Progress
from ..resampling import Session
from ..traces import split_sentences
from .meanings import Meaning, centre_of
from .plan import MeaningPlan, Plan

_RATER_BATCH = 32


class Thought(NamedTuple):
    is_in: Callable[[Sequence[str]], list[bool]]  # given sentences, none of them empty
    batch: int = 1


def quiet_embedder(session: Session, name: str | None) -> Embed:
    """It is asked between the steps of sampling, whose progress it must not replace."""
    return replace(session, progress=Progress(session.progress.stop)).embedder(name)


def thought_of(plan: Plan, sentence: str | None, session: Session, embed: Embed) -> Thought:
    if isinstance(plan, MeaningPlan):
        return having(plan.meaning, quiet_embedder(session, plan.meaning.embedder))
    if plan.words:
        pattern = re.compile("|".join(map(_whole, plan.words)), re.IGNORECASE)
        return Thought(lambda sentences: [bool(pattern.search(_plain(each))) for each in sentences])
    if function := plan.function:
        return Thought(lambda sentences: [_called(function, plan.name, each) for each in sentences])
    if plan.text and plan.rater and session.raters.recognises:
        return Thought(partial(session.raters.recognises, plan.text), _RATER_BATCH)
    if (text := plan.text or sentence) is None:
        raise AnchorlabError(f"there is no sentence to {plan.kind} at the start: choose one")
    return similar_to(text, embed, plan.threshold)


def similar_to(text: str, embed: Embed, threshold: float) -> Thought:
    """An import's sentence may be several of ours. The model then has its thought if it has the longest."""
    examples = list(dict.fromkeys([text, max(split_sentences(text), key=len)]))

    def is_in(sentences: Sequence[str]) -> list[bool]:
        vectors = embed([*examples, *sentences])
        cosines = (vectors[len(examples) :] @ vectors[: len(examples)].T).max(1)
        return [
            each in examples or cosine >= threshold
            for each, cosine in zip(sentences, cosines.tolist(), strict=True)
        ]

    return Thought(is_in)


def having(meaning: Meaning, embed: Embed) -> Thought:
    """By the rule that counted the thought across traces."""
    centre = centre_of(embed(meaning.sentences))

    def is_in(sentences: Sequence[str]) -> list[bool]:
        return list(map(bool, embed(sentences) @ centre >= meaning.threshold))

    return Thought(is_in)


def unrelated(thought: Thought, like: str, candidates: Sequence[str], embed: Embed) -> str | None:
    """Of those that lack the thought, the one whose meaning is furthest from `like`."""
    if not (
        others := [each for each, has in zip(candidates, thought.is_in(candidates), strict=True) if not has]
    ):
        return None
    vectors = embed([like, *others])
    return others[int(np.argmin(vectors[1:] @ vectors[0]))]


def _plain(text: str) -> str:
    return " ".join(text.replace("’", "'").split())


def _whole(word: str) -> str:
    """A word is not found inside a longer one. Scripts without spaces have no such edges."""
    word = _plain(word)
    before, after = (bool(re.match(r"\w", end)) and end < "\u0e00" for end in (word[0], word[-1]))
    return r"(?<!\w)" * before + re.escape(word) + r"(?!\w)" * after


def _called(function: Callable[[str], bool], name: str | None, sentence: str) -> bool:
    try:
        verdict: object = function(sentence)
    except Cancelled:
        raise
    except Exception as error:
        raise AnchorlabError(f"{name} failed on {sentence!r:.80}: {first_line(error)}") from error
    if not (verdict is None or isinstance(verdict, bool | np.bool_ | re.Match)):  # "no" would count as yes
        raise AnchorlabError(f"{name} must return True or False, not {type(verdict).__name__}")
    return bool(verdict)
