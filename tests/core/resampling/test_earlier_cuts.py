"""A study keeps the sentences it was made with, though the splitter would now cut elsewhere."""

from itertools import accumulate, pairwise

import planted
import pytest

import anchorlab
from anchorlab.core.resampling.similarity import RolloutSentences
from anchorlab.core.traces import Sentence, Trace

# As release 385e0cf cut them. The first is now two sentences, and the last three are one.
PIECES = [
    "We need $x = 6.$ Then we multiply.",
    " It takes 5 min.",
    " Try this:\n~~~\n",
    "y = 7 * x\n",
    "~~~\nIt gives 42.\n",
]
STORED = [piece.strip() for piece in PIECES]
SPANS = list(pairwise([0, *accumulate(map(len, PIECES))]))
REASONING = "".join(PIECES)
ENDING = "</think>\n\nIt is \\boxed{42}."
RESPONSE = f"<think>\n{REASONING}{ENDING}"


def cut_at(text, spans):
    sentences = [Sentence(start=start, end=end) for start, end in spans]
    return RolloutSentences(Trace(prompt="Q", response=text, sentences=sentences, origin="brought"))


@pytest.mark.parametrize("cut", range(len(PIECES)))
def test_a_repeated_sentence_is_its_own_replacement(cut):
    rollout = f"{PIECES[cut]} Something else.{ENDING}"
    assert cut_at(REASONING, SPANS).replacement(rollout, cut) == STORED[cut]


@pytest.mark.parametrize(
    ("cut", "rollout", "expected"),
    [
        (0, "We want $x = 6.$ Then we multiply. Go on.", "We want $x = 6.$ Then we multiply."),
        (0, "Guess.", "Guess."),
        (1, " It takes 5 min. per lap. Go on.", "It takes 5 min. per lap."),
        (2, " Try this:\n~~~py\nx = 6\n~~~\nGo on.", "Try this:\n~~~py\nx = 6\n~~~"),
        (3, "y = 7 * x + 1\nz = 2\n", "y = 7 * x + 1"),
        (3, "\n", ""),
        (5, "Done. Go on.", "Done."),
    ],
)
def test_a_sentence_that_only_begins_alike_is_another(cut, rollout, expected):
    assert cut_at(REASONING, SPANS).replacement(rollout + ENDING, cut) == expected


def test_stored_sentences_are_found_anywhere_in_a_rollout():
    split = cut_at(REASONING, SPANS).split
    assert not set(STORED) <= set(anchorlab.split_sentences(REASONING))
    assert set(STORED) <= set(split(f"Start over. {REASONING}{ENDING}"))
    assert not set(STORED) & set(split("Try:\n~~~\nxy = 7 * x\ny = 7 * x + 1\n~~~\n"))


def test_a_sentence_whose_cuts_depend_on_the_next_is_still_repeated():
    text = "Do this: 1. Add them. 2. Halve it."
    rollouts = cut_at(text, [(0, 21), (21, len(text))])
    assert rollouts.replacement("Do this: 1. Add them. Stop.", 0) == "Do this: 1. Add them."
    assert "Do this: 1. Add them." in rollouts.split("Do this: 1. Add them. Stop.")
    assert rollouts.replacement("Guess. Stop.", 0) == "Guess."


class Repeating(planted.PlantedSubject):
    """Says the rest of its trace again."""

    def continuation(self, before, request):
        if before.endswith("\\boxed{"):
            return "42}", "stop"
        return RESPONSE.removeprefix(before.partition("Assistant: ")[2]), "stop"


@pytest.fixture(params=[None, RESPONSE], ids=["sampled", "brought"])
def topped_up(request, tmp_path, monkeypatch, bag_of_words):
    out = tmp_path / "study"
    with monkeypatch.context() as earlier:
        earlier.setattr("anchorlab.core.traces.trace.sentence_spans", lambda *_: SPANS)
        planted.run(out, Repeating(), rollouts=1, trace=request.param)
    study, spent = planted.run(out, Repeating(), rollouts=3, trace=request.param)
    return study, spent, anchorlab.links(study, cache=tmp_path / ".cache", progress=False)


def test_it_keeps_its_cuts_and_tops_up(topped_up):
    study, spent, links = topped_up
    assert study.sentences()["text"].tolist() == STORED
    assert spent.new_rollouts == 2 * 6 and len(study.table("rollouts")) == 3 * 6
    assert len(links) == 10


def test_its_new_rollouts_repeat_its_sentences(topped_up):
    study = topped_up[0]
    for cut, sentence in enumerate(STORED):
        assert set(study.rollouts(cut)["replacement"]) == {sentence}
        assert set(study.rollouts(cut)["similarity"]) == {1}
        assert all(min(best) == 1 for best in study.table("matches", cut=cut)["similarities"])
