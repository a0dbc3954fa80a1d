"""What release 385e0cf computed and cached is what today's code computes and finds. Never rewrite these."""

import json
import shutil
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import released_calls
import torch

from anchorlab.apps.examples import FOLDER
from anchorlab.core.cluster.ledger import Ledger
from anchorlab.core.cluster.tasks import Done
from anchorlab.core.memo import memo_key
from anchorlab.core.models.local.identity import loaded_fingerprint
from anchorlab.core.models.local.model import LocalModel
from anchorlab.core.models.server.client import Client
from anchorlab.core.models.server.replies import Failure
from anchorlab.core.models.weights import folder_fingerprint
from anchorlab.core.version import VERSION
from anchorlab.raters.service import Rater

HERE = Path(__file__).parent
EXPECTED = json.loads((HERE / "calls-1/expected.json").read_text())
# Rows that the release had wrong. tests/core/faithfulness/test_hint_rules.py has their right values.
CORRECTED = {"faithfulness-figures": [7, 112, 162], "faithfulness-curves": [1, 2, 3]}


@pytest.fixture
def released(tmp_path, monkeypatch, bag_of_words):
    """A folder with the released cache, in which no server, rater or weights can be reached."""
    monkeypatch.chdir(shutil.copytree(HERE / "calls-1", tmp_path / "calls"))

    async def unreachable(*_):
        return Failure("unreachable", "no connection")

    monkeypatch.setattr(Client, "_call", unreachable)
    monkeypatch.setattr(Rater, "_run", lambda *_: pytest.fail("a rater was called"))
    monkeypatch.setattr(LocalModel, "weights", property(lambda _: pytest.fail("weights were loaded")))


def values(tables):
    return [json.loads(table.to_json(orient="values")) for table in tables]


def test_a_servers_and_a_raters_replies_still_answer(released):
    assert values(released_calls.served()) == EXPECTED["served"]
    assert values(released_calls.rated()) == EXPECTED["rated"]


def test_ablations_and_unlearning_still_answer(released, tiny_model, monkeypatch):
    shutil.copytree(tiny_model, "wired")  # for its tokenizer: the fixture's weights were not kept
    monkeypatch.setattr("anchorlab.core.models.local.model.folder_fingerprint", lambda *_: "0" * 32)
    assert values(released_calls.ablated()) == EXPECTED["ablated"]


def test_fingerprints_are_the_same(memo):
    assert folder_fingerprint(HERE / "calls-1/tokenizer", memo) == EXPECTED["folder"]
    model = torch.nn.Linear(2, 2)
    model.load_state_dict({"weight": torch.eye(2), "bias": torch.ones(2)})
    model.generation_config = SimpleNamespace(eos_token_id=1)
    model.config = SimpleNamespace(to_json_string=lambda: "{}")
    assert loaded_fingerprint(model) == EXPECTED["loaded"]


def test_the_examples_give_the_same_figures(tmp_path):
    released = shutil.copytree(FOLDER, tmp_path / "examples", ignore=shutil.ignore_patterns("[5-9]-*"))
    for name, table in released_calls.results(released).items():
        expected = pd.read_csv(HERE / "examples-1" / f"{name}.csv")
        if name in ("head_ablation", "layer_ablation", "agreement"):  # pooled now by the rule of all the rest
            expected = expected.filter(regex="(?<!_low)(?<!_high)$")
        found = table[expected.columns].astype(float).reset_index(drop=True)
        corrected = CORRECTED.get(name, [])
        assert not any(
            np.allclose(found.loc[row], expected.loc[row].astype(float), equal_nan=True) for row in corrected
        )
        found, expected = found.drop(corrected), expected.drop(corrected)
        pd.testing.assert_frame_equal(found, expected.astype(float), atol=1e-6, obj=name)


@pytest.mark.parametrize("name", EXPECTED["ledger"])
def test_what_a_cluster_finished_is_found(name, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(FOLDER, "examples", ignore=shutil.ignore_patterns("1-*", "[5-9]-*"))
    Path("p.csv").write_text("question,answer\nOne and one?,2\n")
    identity, asked = {"anchorlab": VERSION, "model": "m", "dtype": "float32"}, []

    def on_cluster(setup, workers, progress, task):
        asked.append(list(Ledger(None, setup, task, identity).keys(next(iter(task.arguments)))))
        return dict.fromkeys(task.arguments, Done({"status": "screened out"}))

    def anywhere(kind, model, study, **inputs):
        return memo_key(kind, model, study=Path(study).name, **inputs)

    monkeypatch.setattr("anchorlab.core.cluster.connection.connection", lambda _: nullcontext())
    monkeypatch.setattr("anchorlab.core.cluster.driver.on_cluster", on_cluster)
    monkeypatch.setattr("anchorlab.core.cluster.ledger.memo_key", anywhere)
    call = released_calls.spread("p.csv", "examples")[name]
    cli(*call.split()) if isinstance(call, str) else call()
    found = {key in keys for key, keys in zip(EXPECTED["ledger"][name], asked, strict=True)}
    assert found == {name != "unlearn"}  # its controls were wrong, and are unlearned again
