"""An outcome that is a number from 0 to 1, from the table to the scores."""

import shutil

import numpy as np
import pandas as pd
import planted
import pytest
from planted import ANCHOR, PlantedSubject

import anchorlab
from anchorlab import AnchorlabError
from anchorlab.core.outcomes import responses, store_ratings
from anchorlab.core.study import Writer, correct


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return planted.run(tmp_path_factory.mktemp("made") / "study", PlantedSubject(), rollouts=30)[0]


@pytest.fixture
def study(made, tmp_path):
    return anchorlab.Study(shutil.copytree(made.path, tmp_path / "study"))


def store(study, name, numbers):
    rows = responses(study).drop(columns="response")
    rows = rows.assign(answered=True, number=numbers(rows), decided_by="a scorer", detail="")
    with Writer.open(study.path) as writer:
        store_ratings(study, writer, name, name, rows)
    return rows


def format_of(study):
    return anchorlab.Study(study.path).manifest.format


def test_a_shift_too_small_for_a_yes_or_no_is_found_and_measured(study):
    rng = np.random.default_rng(0)
    rows = store(study, "tact", lambda rows: rng.normal(0.5 + 0.15 * (rows["cut"] > ANCHOR), 0.03))
    means = rows.query("table == 'rollouts'").groupby("cut")["number"].mean().to_numpy(float)
    scores, curve = study.scores(outcome="tact"), study.curve(outcome="tact")
    assert curve["accuracy"].to_numpy() == pytest.approx(means)
    assert scores["resampling"].to_numpy() == pytest.approx(np.diff(means))
    assert scores.index[scores["anchor"]].tolist() == [ANCHOR]
    assert scores.index[scores["resampling_low"] > 0].tolist() == [ANCHOR]
    assert scores["smoothed"].to_numpy() == pytest.approx(0.15 * (scores.index == ANCHOR), abs=0.02)
    assert (scores["resampling_floor"].drop(ANCHOR) < 0.03).all() and (
        scores["resampling_n_with"] == 30
    ).all()
    excess = anchorlab.Corpus(study, outcome="tact").sentences()["resampling_excess"]
    assert excess[ANCHOR] > 0.1 and excess.drop(ANCHOR).abs().max() < 0.02
    assert format_of(study) == 2


def test_zeros_and_ones_are_a_yes_or_no(study):
    anchorlab.rate(study, lambda response: float("42" in response), name="floats", progress=False)
    anchorlab.rate(study, lambda response: "42" in response, name="truths", progress=False)
    pd.testing.assert_frame_equal(study.scores(outcome="floats"), study.scores(outcome="truths"))
    assert format_of(study) == 1 and study.table("outcomes")["value"].notna().all()


@pytest.mark.parametrize("number", [1.5, -0.1, np.inf, np.nan])
def test_a_function_that_leaves_the_scale_fails_that_rating(study, number):
    rated = anchorlab.rate(study, lambda text: number if "48" in text else 0.5, name="odd", progress=False)
    assert 0 < rated["failed"].sum() == rated["detail"].str.contains("or a number from 0 to 1").sum()
    assert set(study.curve(outcome="odd")["accuracy"]) == {0.5}


def test_a_number_off_the_scale_is_never_stored(study):
    with pytest.raises(AnchorlabError, match="from 0 to 1, not 7"):
        store(study, "marks", lambda rows: np.where(rows.index == 3, 7, 0.5))
    assert "outcomes" not in study.tables and format_of(study) == 1


def test_a_correction_may_be_a_number(study):
    store(study, "tact", lambda _: 1.0)
    with pytest.raises(AnchorlabError, match="from 0 to 1, not '2'"):
        correct(study, "outcome", "tact", "rollouts:0:0", "2")
    correct(study, "outcome", "tact", "rollouts:0:0", "0.25")
    correct(study, "outcome", "tact", "rollouts:0:1", "no")
    assert study.curve(outcome="tact")["accuracy"][0] == pytest.approx(28.25 / 30) and format_of(study) == 2


def test_a_failed_rating_keeps_the_earlier_number(study):
    store(study, "tact", lambda _: 0.3)
    store(study, "tact", lambda rows: np.where(rows["cut"] == 0, np.nan, 0.6))
    assert study.curve(outcome="tact")["accuracy"][:2].tolist() == pytest.approx([0.3, 0.6])


def test_a_study_with_numbers_is_topped_up_linked_and_exported(study, cli, bag_of_words, tmp_path):
    store(study, "tact", lambda rows: 0.3 + 0.4 * (rows["cut"] > ANCHOR))
    planted.run(study.path, rollouts=31)
    anchorlab.links(study, progress=False)
    with pytest.warns(anchorlab.AnchorlabWarning, match="7 of 217 rollouts have no rating"):
        assert study.scores(outcome="tact")["counterfactual_plus"][ANCHOR] == pytest.approx(0.4)
    assert cli("export", study.path, "--outcome", "tact", "--out", tmp_path / "a.html")[0] == 0
    assert "Rated 0.3 on tact" in (tmp_path / "a.html").read_text() and format_of(study) == 2


def test_a_rollout_without_a_number_counts_as_zero_and_says_so(tmp_path):
    study, _ = planted.run(tmp_path / "study", PlantedSubject(cut_off=0.2), rollouts=10)
    anchorlab.rate(study, lambda _: 0.5, name="half", progress=False)
    with pytest.warns(anchorlab.AnchorlabWarning, match="have no number, and count as 0"):
        curve = study.curve(outcome="half")
    assert curve["accuracy"].to_numpy() == pytest.approx(0.5 * (1 - curve["cut_off"]))
