"""Grouping through the index against the plain way, in which every answer meets every group."""

import zlib

import pytest

from anchorlab.core.memo import Memo
from anchorlab.raters import answer_index, equivalence
from anchorlab.raters.cascade import Cascade
from anchorlab.raters.equivalence import AnswerJudge, SameAnswer
from anchorlab.raters.math_check import MathCheck

ANSWERS = r"""
    not prime ~ It isn't ~ 57 is prime ~ 57 is not prime ~ prime ~ It is ~ A. Lincoln ~ A. Smith ~ lincoln ~ B
    The Eiffel Tower ~ eiffel tower ~ Eiffel's tower ~ Paris ~ (C) 12 ~ 12 ~ 3:30 pm ~ 03:30pm ~ no idea ~ Yes
    1 hour ~ 60 minutes ~ 2 hours ~ 5 cats ~ 5 dogs ~ 5 ~ 5 km ~ x = 5 ~ y = 5 ~ 204_5 ~ 204 ~ 204_6 ~ 18
    50\% ~ 0.5 ~ 50 ~ 3\% ~ 0.030 ~ 2/3 ~ 0.666667 ~ 0.666666 ~ 0.66666 ~ 0.62 ~ 0.6199999999999999 ~ 2^{-1}
    log(2) ~ \ln 2 ~ \log 2 ~ 0.693147 ~ log(3) ~ \ln 3 ~ \sqrt{3} cm ~ \sqrt{3} km ~ \sqrt{5} km ~ \sqrt{3}
    19 * 4 ~ 76 ~ 2 * 38 ~ \frac{1}{ ~ \frac{2}{ ~ \infty ~ +\infty ~ -\infty ~ \emptyset ~ 0 ~ x - x
    (1, 2) ~ (2, 1) ~ \{1, 2\} ~ \{2, 1\} ~ [0, 1) ~ 0 \le x < 1 ~ y = 2x + 1 ~ 2x - y + 1 = 0 ~ 2x+1
    (x+1)^2 ~ x^2+2x+1 ~ 2\sqrt{2} ~ \sqrt{8} ~ 2.828427 ~ -\sqrt{8} ~ 3 + 4i ~ 4i + 3 ~ \sqrt{324}
"""
ANSWERS = [answer for line in ANSWERS.strip().splitlines() for answer in line.strip().split(" ~ ")]
ANSWERS += [layout.format(n) for n in range(6) for layout in ("f(x) + {}", "{} + f(x)")]  # these take proofs


class Coin:
    """A rater whose verdicts depend on the pair alone."""

    name = "coin"

    def __init__(self):
        self.asked = []

    def rate(self, schema, prompts):
        self.asked = [(prompt.data["second"], prompt.data["first"]) for prompt in prompts]
        return [SameAnswer(reason="", same=zlib.crc32(repr(pair).encode()) % 9 == 0) for pair in self.asked]


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    with Memo(tmp_path_factory.mktemp("verdicts")) as memo:
        yield memo


def plainly_asked(groups):
    def trigrams(group):
        return {f" {group.form.key} "[i : i + 3] for i in range(len(group.form.key) or 1)}

    for group in groups:
        doubts, ours = [groups[place] for place, doubt in group.doubts.items() if doubt], trigrams(group)
        always = [other for other in doubts if other.is_reference or other.form.kind == "letter"]
        rest = [other for other in doubts if other not in always]
        rest.sort(key=lambda other: -len(ours & trigrams(other)) / len(ours | trigrams(other)))
        yield from ((group.name, other.name) for other in always + rest[:3])


@pytest.mark.parametrize(
    ("question", "reference"),
    [("Is 57 prime?", None), ("What is 19 times 4?", "76"), ("Which?\n(A) 18\n(B) Paris", "B")],
)
def test_groups_and_the_raters_questions_are_those_of_the_plain_way(
    verdicts, monkeypatch, question, reference
):
    monkeypatch.setattr(answer_index, "_FEW", 0)
    rater = Coin()
    found = [AnswerJudge(verdicts, each)(question, reference, ANSWERS) for each in (None, rater)]
    monkeypatch.setattr(answer_index, "_FEW", len(ANSWERS))
    assert found == [AnswerJudge(verdicts, each)(question, reference, ANSWERS) for each in (None, Coin())]
    groups = equivalence._keyless(Cascade(question, MathCheck(verdicts)), reference, ANSWERS)
    assert rater.asked == list(plainly_asked(groups)) and 30 < len(groups) < len(ANSWERS) - 10


@pytest.mark.parametrize(
    "layout", ["the town of {} hills", "{} cats", "{} km", r"{}\pi", "0.123{:03}7", r"{}\%"]
)
def test_comparisons_grow_with_the_answers(verdicts, monkeypatch, layout):
    made, compare = [], Cascade.compare
    monkeypatch.setattr(Cascade, "compare", lambda *forms, **how: made.append(1) or compare(*forms, **how))
    AnswerJudge(verdicts, Coin())("Which?", "7", [layout.format(10 * n) for n in range(100)])
    assert 100 <= len(made) < 800  # of 5,050 pairs
