"""Models whose layers are not all alike, from the public call: true layer numbers, and notices."""

import shutil
import warnings

import numpy as np
import pytest
import tiny
import torch

from anchorlab import Internals, Study, look_inside, run
from anchorlab.apps.cli import main
from anchorlab.core.errors import AnchorlabError, AnchorlabWarning
from anchorlab.core.traces import token_bounds
from anchorlab.core.whitebox import Inspector
from anchorlab.core.whitebox.readout import Answer

TRACE = " ".join(["First add it.", "Then check it again.", "Wait, the total.", "Add and check."] * 3)


@pytest.fixture(scope="module")
def hybrid(tmp_path_factory):
    root = tmp_path_factory.mktemp("hybrid")
    options = {"rollouts": 0, "max_tokens": 2, "dtype": "float32", "cache": root / "cache", "progress": False}
    run(
        "Is it 8?", tiny.save(root / "model", "qwen3_5"), out=root / "study", answer=8, trace=TRACE, **options
    )
    return root / "study"


@pytest.fixture
def study(hybrid, tmp_path):
    return shutil.copytree(hybrid, tmp_path / "study")


def test_a_hybrids_results_have_true_layer_numbers_and_say_what_they_cover(study):
    methods = ["attention", "suppression", "head_patching", "head_ablation"]
    with pytest.warns(AnchorlabWarning, match="only in layers 1, 3 of this model's 4"):
        look_inside(study, methods, k=3, rollouts=1, progress=False)
    inside = Internals(study)
    with pytest.warns(AnchorlabWarning, match="recurrent layers still carry it forward"):
        inside.suppression()
    assert set(inside.heads()["layer"]) == {1, 3}
    assert [notice.split()[0] for notice in inside.notices()] == ["Heads", "Suppression"]
    assert set(Study(study).table("head_patching")["layer"]) == {1, 3}
    assert set(np.concatenate(Study(study).table("head_ablation")["layers"])) <= {1, 3}
    assert Study(study).table("layer_kinds")["kind"].tolist() == ["recurrent", "attention"] * 2

    trace = Study(study).manifest.trace
    bounds, whole = token_bounds(trace), tiny.model("qwen3_5", vocab_size=len(tiny.tokenizer()))
    with torch.inference_mode():
        weights = whole(torch.tensor([trace.trunk.tokens]), output_attentions=True).attentions[-1][0, 2]
    expected = weights[bounds[5] : bounds[6], bounds[1] : bounds[2]].mean()
    assert inside.matrix(3, 2)[5, 1] == pytest.approx(float(expected), rel=1e-3)
    with pytest.raises(AnchorlabError, match=r"layer 2 is recurrent.*1, 3"):
        inside.matrix(2, 0)


def test_the_command_says_it_once_also_of_stored_results(study, capsys):
    for flags in (["--suppression"], ["--stored"]):
        assert not main(["attention", str(study), *flags])
        said = capsys.readouterr().err
        assert said.count("Heads are measured only") == said.count("still carry it forward") == 1


def test_a_notice_goes_with_the_model_that_made_the_table(study, tmp_path):
    look_inside(study, ["attention", "suppression"], progress=False)
    inside = look_inside(study, "attention", model=tiny.save(tmp_path / "llama"), progress=False)
    assert [notice.split()[0] for notice in inside.notices()] == ["Suppression"]
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Heads are measured")
        assert set(inside.heads()["layer"]) == {0, 1}


def test_layers_that_share_keys_are_named_with_their_empty_effects(study, tmp_path, monkeypatch):
    monkeypatch.setattr(Inspector, "answer", lambda *_: Answer("8", [5, 6], [6]))  # it never closes a box
    model = tiny.save(tmp_path / "gemma", "gemma4")
    inside = look_inside(study, "layer_ablation", model=model, progress=False)
    with pytest.warns(AnchorlabWarning, match="From layer 2 on"):
        effects = inside.layer_ablation().set_index("layer")["effect"].abs()
    assert effects[[2, 3]].max() < 1e-4 < effects[[0, 1]].min()
