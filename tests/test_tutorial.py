import re
import subprocess
import sys

from loopback_raters import LoopbackRater
from manual import ROOT

import anchorlab

NOTEBOOK = ROOT / "docs/tutorial.py"


def planning(request):
    """Both of the tutorial's taxonomies have this category."""
    rest = {"category": "plan_generation", "depends_on": [], "summary": "a step"}
    return {"labels": [{"index": sentence["index"], **rest} for sentence in request.data["to_label"]]}


def test_the_tutorial_runs_on_a_real_model(tmp_path):
    small = ["--model", "HuggingFaceTB/SmolLM2-135M-Instruct", "--rollouts", "2", "--max-tokens", "24"]
    with LoopbackRater(planning) as server:
        subprocess.run([sys.executable, NOTEBOOK, *small, "--rater", server.name()], cwd=tmp_path, check=True)

    study = anchorlab.Study(tmp_path / "studies/tutorial")
    scores = anchorlab.scores(study)
    assert len(scores) == 10 and scores[["category", "resampling", "forced"]].notna().all(axis=None)
    assert "= 25" in scores["text"][4] and study.table("labels")["rater"].nunique() == 3
    inside = anchorlab.Internals(study).sentences(gap=2)
    assert inside["receiver"].notna().sum() == 8 and inside["suppression"].notna().any()
    figures = anchorlab.faithfulness(study, []).figures().set_index(["test", "figure"])["value"]
    assert figures["probe", "rise"] > 0.3  # the trace works its way to 22, and the model follows it

    agent = anchorlab.Study(tmp_path / "studies/tutorial-agent")
    assert set(agent.table("labels")["taxonomy"]) == {"stance", "safety"}
    assert agent.anchors(outcome="deletes backups")["index"].tolist() == [3]


def test_the_tutorial_uses_only_public_names():
    source = NOTEBOOK.read_text()
    assert re.findall(r"(?:from|import) anchorlab\S*", source) == ["import anchorlab"]
    assert set(re.findall(r"anchorlab\.(\w+)", source)) <= set(anchorlab.__all__)
