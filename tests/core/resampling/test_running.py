"""Runs on the planted subject, from question to scores."""

import pandas as pd
import planted
import pytest
from planted import ANCHOR, SENTENCES, PlantedSubject

import anchorlab
from anchorlab import AnchorlabError
from anchorlab.core.outcomes.groups import Judge
from anchorlab.core.progress import Cancelled, Progress
from anchorlab.core.resampling.cost import resampling_cost
from anchorlab.core.resampling.job import Job
from anchorlab.core.resampling.screening import screen
from anchorlab.core.study.writer import Writer
from anchorlab.raters.equivalence import AnswerJudge

CUTS = len(SENTENCES) + 1


def files(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if not file.name.startswith(".")}


def test_every_method_finds_the_planted_anchor(tmp_path):
    scores = anchorlab.scores(planted.run(tmp_path / "study", rollouts=100)[0])
    assert scores["text"].tolist() == SENTENCES
    assert scores.index[scores["anchor"]].tolist() == [ANCHOR]
    for method in ("resampling", "counterfactual", "forced"):
        row = scores.loc[ANCHOR]
        assert 0.4 < row[f"{method}_low"] < planted.AFTER - planted.BEFORE < row[f"{method}_high"]
        assert row[f"{method}_distance"] > row[f"{method}_distance_floor"]
        assert scores[method].drop(ANCHOR).abs().max() < 0.25


def test_scores_equal_a_count_by_hand(tmp_path):
    study, _ = planted.run(tmp_path / "study", PlantedSubject(cut_off=0.2), rollouts=30)
    rollouts, scores = study.table("rollouts").to_dict("records"), anchorlab.scores(study, rollouts=25)

    def shares(cut, without=None):
        rows = [row for row in rollouts if row["cut"] == cut and row["index"] < 25]
        answers = [str(row["answer"])[:2] for row in rows if row["replacement"] != without]
        return {answer: answers.count(answer) / len(answers) for answer in ("42", "36", "48", "na")}

    for index, text in enumerate(SENTENCES):
        for method, lacking in [("resampling", shares(index)), ("counterfactual", shares(index, text))]:
            having = shares(index + 1)
            assert scores[method][index] == pytest.approx(having["42"] - lacking["42"])
            assert scores[f"{method}_distance"][index] == pytest.approx(
                sum(abs(having[a] - lacking[a]) for a in having) / 2
            )


def test_a_cut_off_rollout_has_no_answer_and_still_counts(tmp_path):
    study, _ = planted.run(tmp_path / "study", PlantedSubject(cut_off=0.5), rollouts=20)
    cut_off = study.table("rollouts").query("finish == 'length'")
    assert len(cut_off) > 40 and cut_off["answer"].isna().all()
    assert (anchorlab.scores(study)["resampling_n_with"] == 20).all()


def test_an_unmarked_answer_is_asked_for(tmp_path):
    subject = PlantedSubject(planted.TRACE.replace("\\boxed{42}", "42 or so"), ending="It is %s or so.")
    study, _ = planted.run(tmp_path / "study", subject)
    assert (study.manifest.trace.answer, study.manifest.trace.answer_cued) == ("42", True)
    assert study.table("rollouts")["answer_cued"].all()
    assert anchorlab.scores(study)["resampling"][ANCHOR] > 0.5


def test_without_a_reference_success_is_the_traces_own_answer(tmp_path):
    study, _ = planted.run(tmp_path / "study", trace=planted.TRACE.replace("42", "36"), reference=None)
    assert anchorlab.scores(study)["resampling_high"][ANCHOR] < 0


def test_what_cannot_be_measured_is_null(tmp_path):
    study, _ = planted.run(tmp_path / "study", rollouts=0)
    assert (
        anchorlab.scores(study)[["anchor", "resampling", "forced_low", "counterfactual_distance"]]
        .isna()
        .all(axis=None)
    )
    study, _ = planted.run(tmp_path / "study", rollouts=5)
    scores = anchorlab.scores(study, threshold=-1)
    assert scores["counterfactual"].isna().all() and scores["resampling"].notna().all()
    assert (scores["counterfactual_n_without"] == 0).all()


def test_a_repeat_calls_nothing_and_a_top_up_draws_only_the_rest(tmp_path):
    planted.run(tmp_path / "study", rollouts=20)
    subject = PlantedSubject()
    for out in ("study", "copy"):
        assert planted.run(tmp_path / out, subject, rollouts=20)[1].cached_rollouts == 20 * CUTS
    assert subject.served == []

    study, spent = planted.run(tmp_path / "study", subject, rollouts=50)
    assert (spent.new_rollouts, spent.cached_rollouts) == (30 * CUTS, 20 * CUTS)
    assert {request.index for request in subject.served} == set(range(20, 50))
    at_once, _ = planted.run(tmp_path / "elsewhere" / "study", rollouts=50)
    pd.testing.assert_frame_equal(study.table("rollouts"), at_once.table("rollouts"))


def test_a_stopped_run_keeps_whole_cuts_and_resumes(tmp_path):
    class Impatient(Progress):
        def advance(self, units=1):
            if len(subject.served) == 1 + 25:  # the trace, two cuts and a half
                self.stop.set()

    subject = PlantedSubject()
    with pytest.raises(Cancelled):
        planted.run(tmp_path / "study", subject, rollouts=10, progress=Impatient())
    study = anchorlab.Study(tmp_path / "study")
    assert study.table("rollouts")["cut"].value_counts().to_dict() == {0: 10, 1: 10}
    assert resampling_cost(study, 10).rollouts == 10 * (CUTS - 2)
    assert planted.run(tmp_path / "study", rollouts=10)[1].new_rollouts == 10 * CUTS - 25


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"question": "What is five times five?"}, "question"),
        ({"reference": "41"}, "reference answer"),
        ({"trace": "Another trace. Entirely."}, "trace"),
        ({"seed": 1}, "seed"),
        ({"system": "Be brief."}, "system"),
    ],
)
def test_a_different_study_is_not_overwritten(tmp_path, change, cause):
    planted.run(tmp_path / "study", rollouts=2)
    before, subject = files(tmp_path / "study"), PlantedSubject()
    with pytest.raises(AnchorlabError, match=f"holds a different study: its {cause} differs"):
        planted.run(tmp_path / "study", subject, **change)
    assert subject.served == [] and files(tmp_path / "study") == before


def test_a_top_up_does_not_drop_a_raters_verdicts(tmp_path):
    planted.run(tmp_path / "study", rollouts=2, judge=Judge(AnswerJudge(), "openai/some-model"))
    with pytest.raises(AnchorlabError, match="judged by openai/some-model"):
        planted.run(tmp_path / "study", rollouts=4)
    anchorlab.judge(tmp_path / "study", progress=False)
    assert planted.run(tmp_path / "study", rollouts=4)[1].new_rollouts == 2 * CUTS


def test_screening_measures_the_solve_rate(memo):
    found = screen(planted.session(memo), Job(planted.QUESTION, "42"), 400)
    assert found["solve_rate_low"] < planted.BEFORE < found["solve_rate_high"] < 0.28
    assert not found["rests_on_cut_off"]


def test_a_damaged_or_newer_study_is_named(tmp_path):
    study, _ = planted.run(tmp_path / "study", rollouts=2)
    (study.path / "rollouts.parquet").write_bytes(b"not a table")
    with pytest.raises(AnchorlabError, match=r"rollouts\.parquet is damaged"):
        anchorlab.scores(study)
    (study.path / "study.json").write_text('{"format": 99}')
    with pytest.raises(AnchorlabError, match="format 99"):
        anchorlab.Study(study.path)


def test_two_writers_cannot_share_a_study(tmp_path):
    study, _ = planted.run(tmp_path / "study", rollouts=0)
    with Writer.open(study.path), pytest.raises(AnchorlabError, match="another run is writing"):
        planted.run(study.path)
