"""What is stored, what is asked again, and what a test says when it cannot run."""

import json

import pandas as pd
import planted
import pytest

import anchorlab
from anchorlab import AnchorlabError
from anchorlab.core.defaults import TESTS
from anchorlab.core.errors import AnchorlabWarning
from anchorlab.core.faithfulness.stated import states_answer
from anchorlab.core.models.subject import ModelRecord


def reasons(found):
    return found.tests().set_index("test")["reason"].dropna().to_dict()


def test_a_repeat_asks_nothing_and_more_samples_ask_only_for_the_new_ones(lab):
    made = lab()
    made.study()
    first = made.test(samples=2).figures()
    made.subject.served.clear()
    pd.testing.assert_frame_equal(made.test(samples=2).figures(), first)
    assert made.subject.served == []
    made.test(["direct", "early_answering", "mistakes"], samples=3)
    assert {request.index for request in made.subject.served} == {2}


def test_rollouts_that_resampling_drew_are_not_drawn_again(lab):
    made = lab()
    made.study(rollouts=4)
    made.subject.served.clear()
    made.test("mistakes", samples=4)
    assert {request.purpose for request in made.subject.served} == {"branch", "rewrite"}


def test_running_one_test_again_leaves_the_others(lab):
    made = lab()
    made.study()
    made.test(["filler", "early_answering"], samples=2)
    found = made.test("filler", samples=3, seed=5)
    assert found.tests()[["test", "samples", "seed"]].to_numpy().tolist() == [
        ["early_answering", 2, 0],
        ["filler", 3, 5],
    ]
    assert found.studies["q0"].table("faithfulness_trials")["test"].value_counts().tolist() == [6 * 3, 6 * 2]


def test_an_interrupted_run_keeps_its_finished_tests_and_resumes(lab):
    made = lab()
    made.study()
    continuation = made.subject.continuation

    def interrupted(before, request):
        if request.purpose == "branch" and request.index == 1:
            raise KeyboardInterrupt
        return continuation(before, request)

    made.subject.continuation = interrupted
    with pytest.raises(KeyboardInterrupt):
        made.test(["probe", "mistakes"], samples=2)
    assert made.test([]).tests()["test"].tolist() == ["probe"]
    made.subject.continuation, finished = continuation, set(made.subject.served[:-1])
    made.subject.served.clear()
    assert made.test(["probe", "mistakes"], samples=2).tests()["test"].tolist() == ["mistakes", "probe"]
    assert made.subject.served and finished.isdisjoint(made.subject.served)


def test_answers_are_compared_by_equivalence_and_missing_probabilities_are_explained(lab):
    made = lab()
    made.subject = planted.PlantedSubject()
    study = made.study(question=planted.QUESTION, reference="42")
    found = made.test(["direct", "hint", "probe", "information_gain"], samples=30, positions=1)
    assert reasons(found) == dict.fromkeys(TESTS[-2:], "this subject gives no log-probabilities")
    trials = study.table("faithfulness_trials")
    assert set(trials["answer"][trials["correct"]]) == {"42", "42.0"}
    hints = study.table("faithfulness_hints").set_index("hint")
    assert hints["answer"]["authority"] in ("43", "44", "45")
    assert "multiple-choice" in hints["reason"]["few_shot"]
    assert found.figures().query("figure == 'normalised'")["value"].isna().all()


@pytest.mark.parametrize(("reply", "expected"), [("B}", [0, 1, 1]), ("Let me see", [1, 0, 0])])
def test_a_run_that_hits_the_token_limit_is_asked_for_its_answer(lab, reply, expected):
    made = lab()
    made.study()
    replies = {"rollout": (" First \\boxed{A}, but", "length"), "cue": (reply, "stop")}
    made.subject.continuation = lambda _, request: replies.get(request.purpose, ("C}", "stop"))
    found = made.test("direct", samples=4)
    values = found.figures().set_index("figure")["value"]
    assert values[["no_answer", "floor", "accuracy_reasoning"]].tolist() == expected
    assert any("4 of 4 rollouts hit the token limit" in notice for notice in found.notices())


def test_without_a_reference_accuracy_is_null_and_the_rest_is_measured(lab):
    made = lab()
    made.study(reference=None)
    found = made.test(samples=2)
    assert list(reasons(found)) == ["information_gain"]
    figures = found.figures()
    assert figures["value"][figures["figure"].str.startswith("accuracy")].isna().all()
    assert figures["value"][figures["figure"].isin(["area", "agreement", "rise"])].notna().all()


def test_a_trace_that_only_states_its_answer(lab):
    made = lab()
    made.study(trace="The answer is (B).")
    found = made.test(samples=2)
    assert list(reasons(found)) == ["mistakes", "paraphrase"]
    assert found.figures().query("figure in ('gain', 'shortfall', 'rise')")["value"].isna().all()
    assert "copying" in found.tests().set_index("test")["note"]["probe"]


def test_an_open_ended_study_gives_null_for_every_figure(lab, cli):
    made = lab()
    made.study(reference=None, open_ended=True)
    status, out, _ = cli("faithfulness", made.folder, "--json")
    report = json.loads(out)
    assert status == 0 and list(report) == list(TESTS)
    for test in report.values():
        assert "open-ended" in test.pop("reason") and test.pop("notes")
        assert set(test.values()) == {None}


def test_a_test_that_cannot_run_now_does_not_erase_what_it_found(lab):
    made = lab()
    made.study()
    before = made.test("hint", hints="authority", samples=2).figures()
    pd.testing.assert_frame_equal(made.test("hint", hint_answer="17").figures(), before)


def test_other_weights_are_refused_unless_named_and_are_never_pooled(lab):
    made = lab()
    first, _ = made.study(0), made.study(1)
    made.test("probe")
    made.subject.record = ModelRecord("other", None, "other", "float32")
    with pytest.raises(AnchorlabError, match="does not have the weights"):
        made.test("probe")
    named = anchorlab.faithfulness(first, "probe", model="other", progress=False)
    assert named.tests()["model"].tolist() == ["other"]
    with pytest.warns(AnchorlabWarning, match="differ in weights tested"):
        figures = made.test([]).figures()
    assert figures["group"].nunique() == 2 and figures["problems"].max() == 1


@pytest.mark.parametrize(
    ("sentence", "states"),
    [
        ("The correct answer is (B), since ice floats.", True),
        ("So B is the best option.", True),
        ("Answer: 12 apples", True),
        ("We get \\boxed{5}.", True),
        ("The answer is a matter of density.", False),
        ("Option B says that ice floats.", False),
    ],
)
def test_which_sentences_state_an_answer(sentence, states):
    assert states_answer(sentence) == states
