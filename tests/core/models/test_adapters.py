"""PEFT adapters by folder and loaded, held to peft's own forward pass."""

import copy
import json
import os
import shutil
import warnings

import pandas as pd
import peft
import pytest
import tiny
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM

import anchorlab
from anchorlab import AnchorlabError, AnchorlabWarning
from anchorlab.core.models.local.sampler import TrunkSampler
from anchorlab.core.models.subject import Query
from anchorlab.core.progress import Progress
from anchorlab.core.traces.trunk import Trunk
from anchorlab.core.unlearning.network import Network
from anchorlab.core.unlearning.packing import Pack
from anchorlab.core.whitebox.hooks import Hooked
from anchorlab.core.whitebox.recording import Recording

pytestmark = [pytest.mark.usefixtures("bag_of_words"), pytest.mark.filterwarnings("ignore:::peft")]

TRACE = "First add both numbers. Then check the total again. So it is five."
RUN = {"trace": TRACE, "rollouts": 0, "max_tokens": 4, "answer": 5, "progress": False}
TOKENS = tiny.tokenizer().encode("First add 2 and 3")
TARGETS = ["q_proj", "o_proj", "down_proj"]
KINDS = {
    "lora": {"lora_dropout": 0.5},
    "dora": {"use_dora": True},
    "saved modules": {"modules_to_save": ["lm_head", "embed_tokens", "norm"]},
    "tied output layer": {"target_modules": [*TARGETS, "lm_head"]},
    "trainable tokens": {"trainable_token_indices": TOKENS[:2]},
}


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return str(tiny.save(tmp_path_factory.mktemp("models") / "base", tie_word_embeddings=True))


def trained(base, seed=1, dtype="float32", added=0, config=None, **options):
    model = AutoModelForCausalLM.from_pretrained(base, dtype=getattr(torch, dtype))
    torch.manual_seed(seed)
    if added:
        model.resize_token_embeddings(len(tiny.tokenizer()) + added, mean_resizing=False)
    model = get_peft_model(model, config or LoraConfig(**{"r": 4, "target_modules": TARGETS} | options))
    for parameter in model.parameters():
        if parameter.requires_grad:
            parameter.data += 0.1 * torch.randn_like(parameter)
    return model


@torch.no_grad()
def expected(model, tokens=TOKENS):
    return copy.deepcopy(model).eval()(torch.tensor([tokens])).logits[0, -1].float().log_softmax(0)


def score(subject, tokens=TOKENS):
    trunk = Trunk("", tuple(tokens))
    return subject.score(trunk, [Query(trunk.end, "", "#")], Progress())[0]


HASH = tiny.tokenizer().encode("#")[0]


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_method_computes_what_peft_does_and_leaves_the_model_alone(kind, dtype, base, tmp_path, memo):
    loaded = trained(base, dtype=dtype, **KINDS[kind]).train()
    loaded.save_pretrained(tmp_path / "adapter")
    right, tolerance = expected(loaded), 1e-4 if dtype == "float32" else 0.15
    before = copy.deepcopy(loaded.state_dict()), repr(loaded), [p.requires_grad for p in loaded.parameters()]
    for model in (anchorlab.Model(loaded), anchorlab.Model(tmp_path / "adapter", dtype=dtype)):
        with model.open(memo) as subject:
            assert score(subject) == pytest.approx(right[HASH].item(), abs=tolerance)
            assert isinstance(subject.subject._sampler, TrunkSampler)
            weights = subject.subject.model.weights
        hooked = Hooked(weights)
        inside = hooked.logits(Recording(hooked, TOKENS).hidden[-1:])
        unlearning = Network(weights, trainable=True).logits(
            Pack([TOKENS], weights.device), [len(TOKENS) - 1]
        )
        for logits in (inside, unlearning):
            assert (logits[0].log_softmax(0) - right).abs().max() < tolerance
    assert all(torch.equal(tensor, before[0][name]) for name, tensor in loaded.state_dict().items())
    assert loaded.training and before[1:] == (repr(loaded), [p.requires_grad for p in loaded.parameters()])
    with loaded.disable_adapter():
        assert (expected(loaded) - right).abs().max() > 0.6


def test_a_model_in_training_is_looked_into_and_unlearned_as_its_checkpoint_is(base, tmp_path):
    loaded = trained(base, lora_dropout=0.5).train()
    loaded.enable_input_require_grads()
    loaded.save_pretrained(tmp_path / "adapter")
    found = []
    for name, model in {"loaded": loaded, "saved": tmp_path / "adapter"}.items():
        study = anchorlab.run(
            "Sum?", model, out=tmp_path / name, **RUN, dtype=None if model is loaded else "float32"
        )
        own = {"model": loaded if model is loaded else None, "progress": False}
        anchorlab.look_inside(study, "suppression", **own)
        anchorlab.unlearn(study, epochs=1, steps=1, num_held_out=0, regenerate="none", **own)
        found.append(pd.concat([study.table("suppression")["kl"], study.table("unlearning")["log_prob"]]))
    assert found[0].tolist() == pytest.approx(found[1].tolist(), abs=1e-3)
    assert all(parameter.grad is None for parameter in loaded.parameters())
    with pytest.raises(AnchorlabError, match="made with a loaded adapter"):
        anchorlab.look_inside(tmp_path / "loaded", progress=False)


def test_the_commands_take_an_adapter_as_the_model_or_beside_it(base, tmp_path, cli):
    for step in (1, 2):
        trained(base, step).save_pretrained(tmp_path / f"run/step-{step}")
    first, second = tmp_path / "run/step-1", tmp_path / "run/step-2"
    (tmp_path / "trace.txt").write_text(TRACE)

    def run(out, *model):
        flags = [
            "--trace",
            tmp_path / "trace.txt",
            "--answer",
            5,
            "--rollouts",
            2,
            "--max-tokens",
            4,
            "--json",
        ]
        status, printed, said = cli(
            "run", "Sum?", "--out", tmp_path / out, *flags, "--dtype", "float32", "--model", *model
        )
        assert status == 0, said
        return json.loads(printed)["new_rollouts"]

    assert run("a", first) > 0
    (first / "trainer_state.json").write_text("{}")
    assert run("same", base, "--adapter", first) == 0
    assert run("b", second) > 0
    a, b = (anchorlab.Study(tmp_path / name) for name in "ab")
    for flags, wrote in [([], a), (["--adapter", second], b), (["--model", second], b)]:
        for command, table in [
            (["attention"], "head_kurtosis"),
            (["faithfulness", "--tests", "information_gain"], "faithfulness_tests"),
        ]:
            assert cli(*command, a.path, *flags)[0] == 0
            assert set(a.table(table)["model"]) == {wrote.manifest.model.label}
    assert cli("judge", a.path, "--adapter", first)[0] == 0


def test_a_folder_that_is_saved_over_is_another_model(base, tmp_path, memo):
    studies = []
    for step in (1, 2):
        trained(base, step).save_pretrained(tmp_path / "latest")
        studies.append(anchorlab.run("Sum?", tmp_path / "latest", out=tmp_path / f"s{step}", **RUN))
    with pytest.raises(AnchorlabError, match="does not have the weights"):
        anchorlab.faithfulness(studies[0], "probe", progress=False)
    labels = {study.manifest.model.label for study in studies}
    assert len(labels) == 2 and set(anchorlab.Corpus(studies).groups) == labels
    with anchorlab.Model(tmp_path / "latest").open(memo) as subject:
        trained(base, 3).save_pretrained(tmp_path / "latest")
        with pytest.raises(AnchorlabError, match="changed while in use"):
            score(subject)


@pytest.mark.parametrize("options", [{}, KINDS["saved modules"]])
def test_a_checkpoint_brings_its_own_tokens_and_template(options, base, tmp_path, memo):
    tokenizer = copy.deepcopy(tiny.tokenizer())
    tokenizer.add_tokens(["§§"])
    tokenizer.chat_template += "§§"
    loaded = trained(base, added=8, **options)
    for part in (loaded, tokenizer):
        part.save_pretrained(tmp_path / "adapter")
    with anchorlab.Model(tmp_path / "adapter", dtype="float32").open(memo) as subject:
        tokens = subject.encode(subject.render("Sum?", None), "")[0]
        assert tokens[-1] == len(tiny.tokenizer())
        assert score(subject, tokens) == pytest.approx(expected(loaded, tokens)[HASH].item(), abs=1e-4)
    trained(base).save_pretrained(tmp_path / "adapter")
    with pytest.raises(AnchorlabError, match="lacks their embeddings"):
        anchorlab.run("Sum?", tmp_path / "adapter", out=tmp_path / "s", **RUN)
    for file in (tmp_path / "adapter").glob("tokenizer*"):
        file.unlink()
    with anchorlab.Model(tmp_path / "adapter").open(memo) as subject:
        assert subject.render("Sum?", None).endswith("§§")


def test_only_tensors_are_read_from_a_pickled_adapter(base, tmp_path, memo):
    class Planted:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    for seed in (1, 2):
        (loaded := trained(base, seed)).save_pretrained(tmp_path / "adapter", safe_serialization=False)
        with anchorlab.Model(tmp_path / "adapter", dtype="float32").open(memo) as subject:
            assert score(subject) == pytest.approx(expected(loaded)[HASH].item(), abs=1e-4)
    study = anchorlab.run("Sum?", tmp_path / "adapter", out=tmp_path / "made", **RUN)
    with pytest.raises(AnchorlabError, match="if you trust it"):
        anchorlab.look_inside(study, progress=False)
    torch.save({"weight": Planted()}, tmp_path / "adapter/adapter_model.bin")
    with pytest.raises(AnchorlabError, match="more than tensors"):
        anchorlab.run("Sum?", tmp_path / "adapter", out=tmp_path / "s", **RUN)
    assert not (tmp_path / "ran").exists()


def test_a_relative_base_is_sought_above_the_adapter(base, tmp_path, monkeypatch, memo):
    monkeypatch.chdir(shutil.copytree(base, tmp_path / "project/models/a/base").parents[2])
    trained("models/a/base").save_pretrained(adapter := tmp_path / "project/out/step-1")
    monkeypatch.chdir(tmp_path)
    with anchorlab.Model(adapter).open(memo) as subject:
        assert subject.record.name == str(tmp_path / "project/models/a/base")
    shutil.copytree(base, tmp_path / "models/a/base")
    with pytest.raises(AnchorlabError, match="could be"):
        anchorlab.Model(adapter).folder()
    for folder in ("models", "project/models"):
        shutil.rmtree(folder)
    with pytest.raises(AnchorlabError, match=r"cannot find models/a/base.*as --adapter"):
        anchorlab.Model(adapter).folder()


def test_an_adapter_on_the_hub_is_found_in_its_snapshot(base, tmp_path, monkeypatch, memo):
    trained(base).save_pretrained(tmp_path / "snapshot")
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda *_, **__: tmp_path / "snapshot")
    for model in (anchorlab.Model("someone/tuned"), anchorlab.Model(base, adapter="someone/tuned")):
        with model.open(memo) as subject:
            assert (subject.record.name, subject.record.adapter) == (base, "someone/tuned")


def test_an_adapter_that_cannot_be_used_is_named(base, tmp_path):
    trained(base).save_pretrained(adapter := tmp_path / "run/step-1")
    trained(base, alora_invocation_tokens=[7], task_type="CAUSAL_LM").save_pretrained(tmp_path / "late")
    prompt = peft.PromptTuningConfig(num_virtual_tokens=2, task_type="CAUSAL_LM")
    trained(base, config=prompt).save_pretrained(tmp_path / "prompt")
    shallow = tiny.save(tmp_path / "shallow", num_hidden_layers=1)
    for model, other, cause in [
        (tmp_path / "run", None, "name one of the adapters"),
        (adapter, adapter, "has an adapter already"),
        (shallow, adapter, "do not fit"),
        (tmp_path / "late", None, "only after certain tokens"),
        (tmp_path / "prompt", None, "learned prompt"),
    ]:
        with pytest.raises(AnchorlabError, match=cause), warnings.catch_warnings(action="ignore"):
            anchorlab.run("Sum?", model, adapter=other, out=tmp_path / "s", **RUN)
    with pytest.warns(AnchorlabWarning, match="was trained on"):
        anchorlab.run("Sum?", tiny.save(tmp_path / "other"), adapter=adapter, out=tmp_path / "s", **RUN)


def test_other_kinds_and_hooks_on_a_loaded_adapter(base, memo):
    loaded = trained(base, config=peft.IA3Config(target_modules=TARGETS, feedforward_modules=["down_proj"]))
    with anchorlab.Model(loaded).open(memo) as subject:
        assert score(subject) == pytest.approx(expected(loaded)[HASH].item(), abs=1e-4)
        assert isinstance(subject.subject._sampler, TrunkSampler)

    def double(module, inputs, output):
        return 2 * output

    with loaded.get_submodule("base_model.model.model.norm").register_forward_hook(double):
        right = expected(loaded)[HASH].item()
    for path in ("model.norm", "base_model.model.model.norm"):
        with anchorlab.Model(loaded, hooks={path: double}, hooks_name="double").open(memo) as subject:
            assert score(subject) == pytest.approx(right, abs=1e-4)
