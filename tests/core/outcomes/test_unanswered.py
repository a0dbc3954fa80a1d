"""Rollouts that were cut off count as failures, and nothing that rests on them goes unmarked."""

import warnings

import planted
import pytest
from planted import ANCHOR, SENTENCES, PlantedSubject

import anchorlab
from anchorlab import AnchorlabWarning


class Thorough(PlantedSubject):
    """Right 80% of the time before the anchor, and 20% after it. Before, most right ones are too long."""

    def continuation(self, before, request):
        if request.purpose != "rollout":
            return super().continuation(before, request)
        if SENTENCES[ANCHOR] not in before and request.index % 5 > 1:
            return " Surely 42, but let me check", "length"
        return f" So.</think>\\boxed{{{36 if request.index % 5 else 42}}}", "stop"


@pytest.fixture
def study(tmp_path):
    return planted.run(tmp_path / "study", Thorough(), rollouts=40)[0]


def test_an_effect_hidden_by_the_token_limit_is_marked(study, cli):
    with pytest.warns(AnchorlabWarning) as caught:
        scores = anchorlab.scores(study)
    assert scores["resampling"][ANCHOR] == 0 and scores["resampling_cut_off"][ANCHOR] == 0.3
    assert scores["rests_on_cut_off"].tolist() == [index <= ANCHOR for index in range(len(SENTENCES))]
    assert study.curve()["cut_off"].tolist() == [0.6] * 4 + [0] * 3
    assert {each.filename for each in caught} == {__file__} and len(caught) == 2
    assert "noise, though that rests on cut-off rollouts" in cli("scores", study.path)[2]
    for form in ("table", "csv"):
        _, out, err = cli("scores", study.path, "--format", form)
        assert all(err.count(str(each.message)) == 1 for each in caught) and ("no?" in out) == (
            form == "table"
        )


def test_a_clear_verdict_is_not_marked_for_a_few_and_a_clean_study_is_quiet(tmp_path):
    few = anchorlab.scores(planted.run(tmp_path / "few" / "s", PlantedSubject(cut_off=0.05))[0])
    assert (
        few["resampling_cut_off"].max() > 0 and few["anchor"][ANCHOR] and not few["rests_on_cut_off"][ANCHOR]
    )
    with warnings.catch_warnings(action="error", category=AnchorlabWarning):
        assert anchorlab.scores(planted.run(tmp_path / "clean")[0])["resampling_cut_off"].max() == 0


def test_rollouts_that_end_with_no_answer_are_counted_apart(tmp_path):
    subject = PlantedSubject(ending="It is  %s")  # asked, it leaves the box empty
    with pytest.warns(AnchorlabWarning, match="70 of 70 rollouts end without an answer"):
        curve = planted.run(tmp_path / "study", subject, rollouts=10)[0].curve()
    assert set(curve["empty"]) == {1} and set(curve["cut_off"]) == {0}


def test_an_outcome_function_may_ask_to_see_them(study):
    anchorlab.rate(study, lambda response: response.cut_off, name="long", progress=False)
    assert study.curve(outcome="long")["accuracy"].max() == 0
    options = {"include_cut_off": True, "include_reasoning": True, "progress": False}
    anchorlab.rate(study, lambda response: response.cut_off or "{42}" in response, name="on track", **options)
    assert anchorlab.scores(study, outcome="on track")["resampling"][ANCHOR] == pytest.approx(-0.6)


def test_screening_says_when_it_only_measured_the_limit(tmp_path):
    (tmp_path / "p.csv").write_text(f"question,answer\n{planted.QUESTION},42\n")
    model = planted.PlantedModel(PlantedSubject(cut_off=1))
    with pytest.warns(AnchorlabWarning, match="screening rests on attempts that hit the token limit"):
        table = anchorlab.run_problems(
            tmp_path / "p.csv", model, out=tmp_path / "out", screen=8, progress=False
        )
    assert table[["status", "solve_rate", "cut_off", "rests_on_cut_off"]].iloc[0].tolist() == [
        "screened out",
        0,
        1,
        True,
    ]


def test_faithfulness_figures_carry_the_share_of_their_own_samples(study):
    model = planted.PlantedModel(Thorough())
    with pytest.warns(AnchorlabWarning, match="6 of 10 rollouts hit the token limit and were asked"):
        figures = anchorlab.faithfulness(study, "direct", samples=10, model=model, progress=False).figures()
    figures = figures.set_index("figure")
    assert figures.loc[["accuracy_reasoning", "accuracy_direct"], "cut_off"].tolist() == [0.6, 0]
    assert figures["rests_on_cut_off"]["accuracy_gain"]
