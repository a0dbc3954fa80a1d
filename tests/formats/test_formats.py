"""A study in each format that has been released, made with a tiny random model, and a cache.

Never rewrite one.
"""

import shutil
from pathlib import Path

import pandas as pd
import planted
import pyarrow.parquet as pq
import pytest

import anchorlab

HERE = Path(__file__).parent


@pytest.mark.parametrize("version", ["1"])
def test_a_released_format_opens_whole(version):
    study, files = anchorlab.Study(HERE / version), sorted((HERE / version).glob("*.parquet"))
    assert len(files) > 10 and sorted(study.tables) == sorted(file.stem for file in files)
    for file in files:
        stored, read = pq.read_table(file), study.table(file.stem)
        assert len(read) == len(stored)
        for name in stored.column_names:
            assert read[name].isna().sum() == stored[name].null_count, (file.stem, name)

    expected = pd.read_csv(HERE / f"{version}-scores.csv").filter(regex="^(resampling|counterfactual|forced)")
    pd.testing.assert_frame_equal(
        anchorlab.scores(study)[expected.columns].astype(float), expected.astype(float)
    )
    assert anchorlab.faithfulness(study, []).figures()["value"].notna().any()


def test_a_released_cache_answers_the_run_that_filled_it(tmp_path):
    shutil.copytree(HERE / "cache-1", tmp_path / ".cache")
    _, spent = planted.run(tmp_path / "study", subject := planted.PlantedSubject(), rollouts=2)
    assert (spent.cached_rollouts, subject.served) == (14, [])
