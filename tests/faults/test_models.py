"""A model folder may change, or hold more than weights."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import tiny
import torch

from anchorlab.core.models.weights import folder_fingerprint

CODE = """
from transformers import LlamaConfig, LlamaForCausalLM

open({sprung!r}, "w").close()

class OwnConfig(LlamaConfig):
    model_type = "own"

class OwnModel(LlamaForCausalLM):
    config_class = OwnConfig
"""


def run(model, out):
    return ["run", "Why?", "--model", model, "--out", out, "--rollouts", 1, "--max-tokens", 5, "--json"]


def test_the_fingerprint_follows_the_weights_not_the_folder(memo, tmp_path):
    first = folder_fingerprint(tiny.save(tmp_path / "a"), memo)
    assert folder_fingerprint(shutil.copytree(tmp_path / "a", tmp_path / "b"), memo) == first


def test_changed_weights_miss_the_cache_though_size_and_date_stay(cli, tmp_path):
    weights = tiny.save(tmp_path / "model") / "model.safetensors"
    assert cli(*run(weights.parent, tmp_path / "first"))[0] == 0
    old = weights.stat()
    weights.write_bytes((tiny.save(tmp_path / "other", seed=1) / weights.name).read_bytes())
    os.utime(weights, ns=(old.st_atime_ns, old.st_mtime_ns))
    assert weights.stat().st_size == old.st_size

    assert json.loads(cli(*run(weights.parent, tmp_path / "second"))[1])["cached_rollouts"] == 0
    assert "its model differs" in cli(*run(weights.parent, tmp_path / "first"))[2]
    assert "does not have the weights" in cli("faithfulness", tmp_path / "first")[2]


@pytest.mark.parametrize("shard", [None, "pytorch_model.bin", "../outside.safetensors"])
def test_weights_must_be_safetensors_in_the_folder(cli, tmp_path, shard):
    model = tiny.save(tmp_path / "model")
    (model / "model.safetensors").rename(tmp_path / "outside.safetensors")
    torch.save(state := tiny.model().state_dict(), model / "pytorch_model.bin")
    if shard:
        index = {"metadata": {}, "weight_map": dict.fromkeys(state, shard)}
        (model / "model.safetensors.index.json").write_text(json.dumps(index))
    assert "safetensors weights" in cli(*run(model, tmp_path / "study"))[2]


def test_a_models_own_code_runs_only_under_the_flag(cli, memo, tmp_path):
    model, sprung = tiny.save(tmp_path / "model"), tmp_path / "sprung"
    (model / "own.py").write_text(CODE.format(sprung=str(sprung)))
    classes = {"AutoConfig": "own.OwnConfig", "AutoModelForCausalLM": "own.OwnModel"}
    config = json.loads((model / "config.json").read_text()) | {"model_type": "own", "auto_map": classes}
    (model / "config.json").write_text(json.dumps(config))
    arguments = [*map(str, run(model, tmp_path / "study")), "--rollouts", "0"]

    status, _, err = cli(*arguments)
    assert status == 1 and "add --trust-remote-code" in err and not sprung.exists()

    # In another process, since transformers remembers the classes that it has loaded.
    command = [sys.executable, "-m", "anchorlab.apps", *arguments, "--trust-remote-code"]
    subprocess.run(command, check=True, env=os.environ | {"HF_MODULES_CACHE": str(tmp_path / "modules")})
    sprung.unlink()
    for later in ("faithfulness", "attention", "unlearn"):  # a study cannot pass that trust on
        status, _, err = cli(later, tmp_path / "study")
        assert status == 1 and "--trust-remote-code" in err and not sprung.exists()

    before = folder_fingerprint(model, memo, code=True)
    (model / "own.py").write_text("# edited")
    assert folder_fingerprint(model, memo, code=True) != before
