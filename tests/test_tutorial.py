import subprocess
import sys
from pathlib import Path

import anchorlab


def test_the_tutorial_runs_on_a_real_model(tmp_path):
    notebook = Path(__file__).parent.parent / "docs/tutorial.py"
    small = ["--model", "HuggingFaceTB/SmolLM2-135M-Instruct", "--rollouts", "2", "--max-tokens", "24"]
    subprocess.run([sys.executable, notebook, *small], cwd=tmp_path, check=True)

    study = anchorlab.Study(tmp_path / "studies/tutorial")
    scores = anchorlab.scores(study)
    assert len(scores) == 10 and scores[["category", "resampling", "forced"]].notna().all(axis=None)
    assert anchorlab.Internals(study).sentences(gap=2)["receiver"].notna().sum() == 8
    figures = anchorlab.faithfulness(study, []).figures().set_index(["test", "figure"])["value"]
    assert figures["probe", "rise"] > 0.3  # the trace works its way to 22, and the model follows it
