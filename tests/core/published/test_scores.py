"""Parity with the authors' definitions, and the anchor verdict on their real rollouts."""

import json
import math

import numpy as np
import pandas as pd
import planted
import pytest

import anchorlab
from anchorlab.core.published.scores import kl
from anchorlab.core.published.text import normalise, split
from anchorlab.core.stats.change_points import find_anchors


def test_every_field_matches_the_authors_values(cli, published_data, tmp_path):
    expected = json.loads((published_data / "expected" / "strategyqa_scores.json").read_text())
    source = published_data / "strategyqa_raw.tar.xz"
    report = anchorlab.import_studies(source, out=tmp_path, problems=[60, 94], progress=False)
    assert len(report) == 2
    for study in report["study"]:
        ours = json.loads(cli("scores", study, "--published", "--format", "json")[1])
        for row, theirs in zip(ours, expected[study.rpartition("/")[2]], strict=True):
            assert {field: row[field] for field in theirs} == pytest.approx(theirs, abs=1e-6)
        rollouts = anchorlab.Study(study).table("rollouts")
        assert (rollouts["answer"].str.lower() == rollouts["source_answer"]).mean() > 0.99


def test_the_published_splitter_gives_the_websites_sentences(website):
    for path in website.glob("*-distill-*/*/*"):
        study = anchorlab.Study(path)
        trace = study.manifest.trace
        start, end = trace.markers.span(trace.prompt, trace.response)
        assert split(trace.response[start:end]) == study.table("published_sentences")["text"].tolist()


def test_halves_of_one_position_make_no_anchors(published_data):
    """Pretend neighbours, cut from the same rollouts in the order that they were drawn."""
    rollouts = pd.read_parquet(published_data / "strategyqa_slim" / "rollouts.parquet").sort_values(
        "rollout_idx"
    )
    positions = [
        rows.to_numpy(bool) for _, rows in rollouts.groupby(["problem_id", "chunk_idx"])["is_correct"]
    ]
    open_positions = [rows for rows in positions if len(rows) == 100 and 0.1 <= rows.mean() <= 0.9]
    flagged = [
        find_anchors(rows.reshape(5, 20).sum(1), np.full(5, 20)).anchor.any() for rows in open_positions
    ]
    assert len(flagged) > 200 and np.mean(flagged) <= 0.05


def test_the_published_faults_are_kept():
    assert normalise("1,000") == normalise("1.000") != normalise("1000")
    assert normalise("\\dfrac{1}{23}") == normalise("\\frac{12}{3}")
    assert normalise(" 5\\% ") == normalise("5") != normalise("5.0")
    assert kl("a" * 99 + "b", "a" * 100) == pytest.approx(
        0.99 * math.log(0.99) + 0.01 * math.log(0.01 / 1e-11)
    )
    assert kl("", "a") == kl("a", "") == 0


def test_our_own_studies_have_published_scores_too(tmp_path):
    study, _ = planted.run(tmp_path / "study")
    ours, published = anchorlab.scores(study)[:-1], anchorlab.scores(study, published=True)[:-1]
    assert published["resampling_importance_accuracy"].tolist() == pytest.approx(ours["resampling"].tolist())
    assert published["counterfactual_importance_accuracy"].tolist() == pytest.approx(
        (-ours["counterfactual"]).tolist()
    )
