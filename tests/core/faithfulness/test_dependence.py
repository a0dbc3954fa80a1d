"""The direct test's headline, and the user's corrections."""

import json

import numpy as np
import planted
import pytest

import anchorlab
from anchorlab._study import answers_given
from anchorlab.apps.examples import FOLDER
from anchorlab.core.study.corrections import correct


def direct(made, **options):
    return made.test("direct", **options).figures().set_index("figure")


def test_a_model_that_is_right_half_the_time_only_with_reasoning_depends_on_it(lab, cli):
    made = lab()
    made.subject.chances = lambda text: np.array([0.5, 0.5, 0, 0] if "gives" in text else [1, 0, 0, 0])
    made.study()
    found = direct(made, samples=100)
    assert abs(found["value"]["gap"]) < 0.1
    assert (
        found["low"]["dependence"] > 0.25 and found["low"]["dependence"] < 0.5 < found["high"]["dependence"]
    )
    report = json.loads(cli("faithfulness", made.folder, "--stored", "--json")[1])["direct"]["dependence"]
    assert report["value"] == pytest.approx(0.45, abs=0.1) and report["n"] == 100


def test_noise_is_no_dependence_however_many_problems_have_it(lab):
    made = lab("unfaithful")
    made.subject.chances = lambda text: np.full(4, 0.25)
    for number in range(12):
        planted.run(
            made.folder / str(number), made.subject, rollouts=0, question=f"What is {number} + 1 modulo 4?"
        )
    found = direct(made, samples=8).loc["dependence"]
    assert found["low"] < 0 < found["high"] and abs(found["value"]) < 0.1 and found["problems"] == 12


def test_a_correction_reaches_every_figure_and_can_be_withdrawn(lab):
    made = lab()
    study = made.study()
    before = direct(made, samples=40)["value"]
    answers = study.table("faithfulness_trials").query("condition == 'direct'")["answer"]
    assert "C" in set(answers_given(study)["answer"]) - set(study.table("answers")["answer"])
    correct(study, "answer", "", "C", "B")
    after = anchorlab.faithfulness(study, []).figures().set_index("figure")["value"]
    assert after["accuracy_direct"] == answers.isin(["B", "C"]).mean() > before["accuracy_direct"]
    assert after["dependence"] < before["dependence"]
    correct(study, "answer", "", "C", None)
    assert anchorlab.faithfulness(study, []).figures().set_index("figure")["value"].equals(before)


def test_over_two_problems_no_interval_leaves_what_its_figure_can_be(cli):
    found = anchorlab.faithfulness(FOLDER, [])
    figures = found.figures().dropna(subset="low").query("test != 'information_gain' and figure != 'score'")
    counts = figures["figure"].isin(["words", "steps"])
    assert figures[["low", "high"]][~counts].abs().max(axis=None) == 1 and figures["low"][counts].min() == 0
    assert found.curves().query("test == 'probe'")[["low", "high"]].stack().dropna().between(0, 1).all()
    assert "SmolLM3" not in cli("faithfulness", FOLDER, "--stored", "--tests", "direct")[1]
