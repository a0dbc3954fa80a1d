"""Offloaded and quantised weights, and running out of memory, end in one line with the remedy."""

import json
import shutil

import pytest
import torch
from accelerate import dispatch_model
from transformers import AutoModelForCausalLM
from transformers.models.llama.modeling_llama import LlamaAttention

import anchorlab
from anchorlab import AnchorlabError, AnchorlabWarning
from anchorlab.core.models.local import architectures, batch, loading

pytestmark = pytest.mark.usefixtures("bag_of_words")

TRACE = "First add both numbers. Then check the total again. So it is five."
RUN = {"trace": TRACE, "rollouts": 2, "max_tokens": 4, "answer": 5, "progress": False}


def too_much(*_, **__):
    return torch.empty(2**60, dtype=torch.uint8)


def on_a_gpu(*_, **__):
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.\nSee the documentation.")


@pytest.mark.parametrize("fail", [too_much, on_a_gpu, lambda *_, **__: bytearray(2**60)])
def test_every_method_says_what_to_do_without_memory(fail, tiny_model, tmp_path, monkeypatch, cli):
    study = anchorlab.run("Sum?", tiny_model, out=tmp_path / "s", **RUN).path
    run = ["run", "Product?", "--model", tiny_model, "--out", tmp_path / "new", "--max-tokens", 4]

    def ends_in(remedy, *command):
        status, _, said = cli(*command)
        assert status == 1 and "ran out of memory" in (line := said.splitlines()[-1]) and remedy in line

    monkeypatch.setattr(LlamaAttention, "forward", fail)
    for command in (
        run,
        ["faithfulness", study, "--tests", "information_gain"],
        ["attention", study],
        ["unlearn", study],
    ):
        ends_in("a shorter trace", *command)
    monkeypatch.setattr(architectures, "SUPPORTED", frozenset())
    ends_in("--max-tokens", *run)
    monkeypatch.setattr(AutoModelForCausalLM, "from_pretrained", fail)
    ends_in("while loading", *run)


def test_another_error_is_not_taken_for_a_lack_of_memory(tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr(batch, "advance", lambda *_: torch.ones(2) @ torch.ones(3))
    with pytest.raises(RuntimeError, match="size"):
        anchorlab.run("Sum?", tiny_model, out=tmp_path / "s", **RUN)


def test_the_batch_is_halved_when_the_processor_has_no_room_for_it(tiny_model, tmp_path, monkeypatch):
    options = RUN | {"dtype": "float32"}
    whole = anchorlab.run("Sum?", tiny_model, out=tmp_path / "whole", cache=tmp_path / "other", **options)
    step = batch.Step
    monkeypatch.setattr(batch, "Step", lambda tails, runs: too_much() if runs[2:] else step(tails, runs))
    with pytest.warns(AnchorlabWarning, match="ran out of memory. Going on"):
        halved = anchorlab.run("Sum?", tiny_model, out=tmp_path / "halved", **options)
    assert halved.table("rollouts").equals(whole.table("rollouts"))


def test_weights_that_outgrow_the_memory_are_announced(tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "free_memory", lambda _: 1000)
    with pytest.warns(AnchorlabWarning, match="If the run is killed"):
        anchorlab.run("Sum?", tiny_model, out=tmp_path / "s", **RUN)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"quant_method": "awq", "bits": 4}, "quantised with awq"), ({"quant_method": "ours"}, "cannot read")],
)
def test_a_quantised_checkpoint_that_cannot_be_loaded_is_named(settings, cause, tiny_model, tmp_path):
    file = shutil.copytree(tiny_model, tmp_path / "model") / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"quantization_config": settings}))
    with pytest.raises(AnchorlabError, match=f"{cause}.*unquantised weights"):
        anchorlab.run("Sum?", file.parent, out=tmp_path / "s", **RUN)


def test_a_dispatched_model_samples_as_a_plain_one_unless_it_is_offloaded(tiny_model, tmp_path):
    def drawn(model, name):
        study = anchorlab.run("Sum?", model, out=tmp_path / name, cache=tmp_path / f"{name}-cache", **RUN)
        return study.table("rollouts")["text"].tolist()

    plain, hooked, offloaded = (AutoModelForCausalLM.from_pretrained(tiny_model) for _ in range(3))
    devices = {"model": "cpu", "lm_head": "cpu"}
    assert drawn(dispatch_model(hooked, devices, force_hooks=True), "hooked") == drawn(plain, "plain")
    dispatch_model(offloaded, devices | {"lm_head": "disk"}, offload_dir=tmp_path / "disk")
    with pytest.raises(AnchorlabError, match="load it without offloading"):
        drawn(offloaded, "offloaded")


def test_a_layer_that_changes_its_weight_at_first_use_does_so_in_the_model_itself(tiny_model, tmp_path):
    class Lazy(torch.nn.Linear):
        __module__ = "bitsandbytes.nn"

        def __call__(self, hidden):
            if hasattr(self.weight, "scale"):
                self.scale = vars(self.weight).pop("scale")
            return getattr(self, "scale", 0) * super().__call__(hidden)

    model = AutoModelForCausalLM.from_pretrained(tiny_model).train()
    layer = model.model.layers[0].mlp.up_proj
    layer.__class__, layer.weight.scale = Lazy, 3
    anchorlab.run("Sum?", model, out=tmp_path / "s", **RUN)
    assert layer.scale == 3 and layer.training
