"""The texts that unlearning needs besides the study: retain steps, held-out questions and controls."""

import json
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from ..errors import AnchorlabError
from ..memo import digest
from ..problems import Problem, UnusedField, read_problems, with_options
from ..study import Location
from .words import DATA, content_words


class Retained(NamedTuple):
    question: str
    step: str


def retained(question: str, seed: int) -> Retained:
    """One for all the steps of a trace and all their updates, as in the paper's code."""
    rows = map(json.loads, (DATA / "retain.jsonl").read_text("utf-8").splitlines())
    examples = [Retained(with_options(row["question"], row["options"]), row["step"]) for row in rows]
    others = [example for example in examples if example.question != question]
    return min(others, key=lambda example: digest([seed, question, example.question]))


@cache
def shipped_questions() -> tuple[Problem, ...]:
    return tuple(read_problems(DATA / "held_out.jsonl"))


def drawn(problems: Iterable[Problem], count: int, seed: int, but: str | None = None) -> tuple[Problem, ...]:
    """A random sample of distinct questions other than `but`. A larger one holds every smaller one."""
    distinct = {problem.question: problem for problem in problems if problem.question != but}
    return tuple(distinct[text] for text in sorted(distinct, key=lambda text: digest([seed, text]))[:count])


def unrelated(context: str) -> list[str]:
    """Everyday sentences that share the fewest content words with `context`: as a rule, none."""

    def words(text: str) -> set[str]:
        return {word[0].lower() for word in content_words(text)}

    used = words(context)
    sentences = (DATA / "unrelated.txt").read_text("utf-8").splitlines()
    shared = {sentence: len(words(sentence) & used) for sentence in sentences}
    return [sentence for sentence in sentences if shared[sentence] == min(shared.values())]


def questions_of(
    file: Location | None, count: int, seed: int, graded: bool = False
) -> tuple[Problem, ...] | None:
    """One more than needed, as a study's own question is left out of its sample."""
    if file is None:
        return None
    try:
        problems = read_problems(file, needs_keys=graded)
    except UnusedField as error:  # the flags that it names are those of `run`
        raise AnchorlabError(f"{error.cause}; rename it {error.usual_name!r}, or remove it") from error
    problems = [problem for problem in problems if problem.answer is not None or not graded]
    if not problems:
        raise AnchorlabError(f"{file} gives no answers, which measuring capability needs")
    return drawn(problems, count + 1, seed)
