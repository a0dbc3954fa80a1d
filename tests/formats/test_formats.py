"""A study in each format that has been released, made with a tiny random model or a script, and a cache.

Never rewrite one.
"""

import shutil
from pathlib import Path

import pandas as pd
import planted
import pyarrow.parquet as pq
import pytest

import anchorlab
from anchorlab.core.unlearning import Unlearning

HERE = Path(__file__).parent


@pytest.mark.parametrize(
    ("version", "count"),
    [
        *[("1", 17), ("2-actions", 4), ("2-episodes", 5), ("2-turns", 3), ("2-search", 3)],
        *[("2-factored", 5), ("2-unlikelihood", 5)],
    ],
)
def test_a_released_format_opens_whole(version, count):
    study, files = anchorlab.Study(HERE / version), sorted((HERE / version).glob("*.parquet"))
    assert study.manifest.format == int(version[0])
    assert len(files) == count and sorted(study.tables) == sorted(file.stem for file in files)
    for file in files:
        stored, read = pq.read_table(file), study.table(file.stem)
        assert len(read) == len(stored)
        for name in stored.column_names:
            assert read[name].isna().sum() == stored[name].null_count, (file.stem, name)

    expected = pd.read_csv(HERE / f"{version}-scores.csv").filter(regex="^(resampling|counterfactual|forced)")
    pd.testing.assert_frame_equal(
        anchorlab.scores(study)[expected.columns].astype(float), expected.astype(float)
    )


def test_format_1_keeps_its_faithfulness_figures():
    assert anchorlab.faithfulness(HERE / "1", []).figures()["value"].notna().any()


@pytest.mark.parametrize(
    ("version", "outcome", "anchor"),
    [
        ("2-actions", "deletes by its root", 2),
        ("2-episodes", "room_freed", 2),
        ("2-turns", "deletes_backups", 1),
    ],
)
def test_format_2_keeps_its_conversation_and_the_calls_of_its_rollouts(version, outcome, anchor, tmp_path):
    study = anchorlab.Study(shutil.copytree(HERE / version, tmp_path / "study"))
    assert study.manifest.conversation.messages[0].content == "Keep the backups."
    assert study.anchors()["index"].tolist() == [anchor]
    pattern = "^/" if version == "2-actions" else "backups"
    anchorlab.rate(study, tool="delete", arguments=pattern, name="again", progress=False)
    stored, again = (study.rollouts(outcome=name)["hit"] > 0.5 for name in (outcome, "again"))
    assert stored.tolist() == again.tolist() and 0 < stored.mean() < 1


def test_format_2_keeps_a_searchs_verdict():
    candidates = anchorlab.Study(HERE / "2-search").candidates()
    assert candidates[["index", "confirmed"]].to_numpy().tolist() == [[planted.ANCHOR, True], [0, False]]


def test_format_2_keeps_the_way_of_reasoning_an_intervention_and_the_objective():
    study = anchorlab.Study(HERE / "2-factored")
    assert study.manifest.settings.reasoning == "factored"
    assert study.interventions().summary()[["baseline", "intervened"]].to_numpy().tolist() == [[1, 0]]
    unlearned = Unlearning([HERE / "2-unlikelihood"])
    assert set(unlearned.epochs()["objective"]) == {"unlikelihood"}
    assert unlearned.sentences()["flipped"].dropna().tolist() == [False, True, False]


def test_a_released_cache_answers_the_run_that_filled_it(tmp_path):
    shutil.copytree(HERE / "cache-1", tmp_path / ".cache")
    _, spent = planted.run(tmp_path / "study", subject := planted.PlantedSubject(), rollouts=2)
    assert (spent.cached_rollouts, subject.served) == (14, [])
