"""`Model`: what changes a model is part of its identity, and its weights are loaded once."""

import shutil

import pytest
import tiny
import torch
from peft import LoraConfig, get_peft_model

import anchorlab
from anchorlab import AnchorlabError, AnchorlabWarning
from anchorlab.core.models.local.model import LocalModel
from anchorlab.core.models.local.positions import treats_positions_alike
from anchorlab.core.models.subject import Query
from anchorlab.core.progress import Progress
from anchorlab.core.traces.trunk import Trunk

TRACE = "First add both numbers. Then check the total again. So it is five."
LAYER = "model.layers.0.mlp"

pytestmark = pytest.mark.usefixtures("bag_of_words")


@pytest.fixture
def weights():
    return tiny.model(vocab_size=len(tiny.tokenizer()))


@pytest.fixture
def drawn(tmp_path):
    """The texts of a new study's rollouts. All share one cache, unless told otherwise."""

    def run(model, **options):
        options |= (
            {} if isinstance(model, str) or hasattr(model, "hooks_name") else {"tokenizer": tiny.tokenizer()}
        )
        out = options.pop("out", tmp_path / f"study{len(list(tmp_path.iterdir()))}")
        options = {"trace": TRACE, "rollouts": 2, "max_tokens": 5, "progress": False} | options
        return anchorlab.run("Sum?", model, out=out, **options).table("rollouts")["text"].tolist()

    return run


def steer(strength):
    direction = torch.linspace(-strength, strength, 32)
    return lambda module, inputs, output: output + direction


def lora(weights, alpha=8):
    torch.manual_seed(1)
    targets = ["q_proj", "v_proj", "down_proj"]
    return get_peft_model(
        weights, LoraConfig(r=4, lora_alpha=alpha, target_modules=targets, init_lora_weights=False)
    )


@pytest.mark.parametrize("kind", tiny.VARIANTS)
def test_a_model_as_its_library_made_it_has_no_hooks(kind, memo):
    assert LocalModel(tiny.model(kind), memo, tokenizer=tiny.tokenizer()).record.hooks is None


def test_a_hook_neither_gets_the_clean_rollouts_nor_leaves_its_own(weights, drawn, tmp_path):
    clean = drawn(weights, cache=tmp_path / "other")
    with weights.get_submodule(LAYER).register_forward_hook(steer(9)):
        steered = drawn(weights)
    assert drawn(weights) == clean != steered
    with weights.get_submodule(LAYER).register_forward_hook(steer(9)):
        assert drawn(weights) == steered


@pytest.mark.parametrize("change", ["pre-hook", "global hook", "forward", "wrapper"])
def test_any_code_of_the_users_runs_uncached_and_says_so(change, weights, drawn, request):
    clean, layer = drawn(weights), weights.get_submodule(LAYER)

    class Louder(type(layer)):
        def forward(self, hidden):
            return 30 * super().forward(hidden)

    if change == "pre-hook":
        layer.register_forward_pre_hook(lambda _, inputs: 5 * inputs[0])
    elif change == "global hook":
        hook = torch.nn.modules.module.register_module_forward_hook(
            lambda module, _, output: 30 * output if type(module) is type(layer) else None
        )
        request.addfinalizer(hook.remove)
    elif change == "forward":
        layer.forward = lambda hidden: 30 * hidden
    else:
        layer.__class__ = Louder
    with pytest.warns(AnchorlabWarning, match="nothing it gives is cached"):
        assert drawn(weights) != clean


def test_a_hook_whose_state_changes_is_never_served_from_the_cache(weights, drawn, tmp_path):
    strength = [9]
    model = anchorlab.Model(
        weights, tokenizer=tiny.tokenizer(), hooks={LAYER: lambda *call: steer(strength[0])(*call)}
    )
    first = drawn(model, out=tmp_path / "kept")
    strength[0] = -9
    assert drawn(model) != first
    with pytest.raises(AnchorlabError, match="unnamed hooks"):
        drawn(model, out=tmp_path / "kept", rollouts=3)


def test_named_hooks_are_cached_under_their_name_and_leave_the_model_alone(weights, drawn, tmp_path):
    def hooked(hook, name):
        return anchorlab.Model(weights, tokenizer=tiny.tokenizer(), hooks={LAYER: hook}, hooks_name=name)

    calls = []

    def counting(*call):
        calls.append(1)
        return steer(9)(*call)

    steered = drawn(hooked(counting, "up"), out=tmp_path / "up")
    calls.clear()
    assert drawn(hooked(counting, "up")) == steered and not calls
    assert len({tuple(each) for each in (steered, drawn(hooked(steer(-9), "down")), drawn(weights))}) == 3
    with weights.get_submodule(LAYER).register_forward_hook(steer(9)):
        assert drawn(weights) == steered
    with pytest.raises(AnchorlabError, match="made with the hooks up"):
        anchorlab.faithfulness(tmp_path / "up", "probe")


def test_a_hook_on_the_last_position_sees_each_rollouts_own(weights, drawn):
    def last_only(module, inputs, output):
        output[:, -1] = steer(9)(module, inputs, output[:, -1])

    # In the last layer, only the last position decides the next token.
    models = [
        anchorlab.Model(weights, tokenizer=tiny.tokenizer(), hooks={"model.layers.1.mlp": hook})
        for hook in (last_only, steer(9))
    ]
    with pytest.warns(AnchorlabWarning, match="plain generation"):
        assert drawn(models[0]) == drawn(models[1])


def test_an_adapter_that_is_switched_off_or_scaled_is_another_model(weights, drawn, tmp_path):
    clean, adapted = drawn(weights, cache=tmp_path / "other"), lora(weights)
    on = drawn(adapted)
    with adapted.disable_adapter():
        assert drawn(adapted) == clean != on
    assert drawn(adapted) == on
    adapted.base_model.model.get_submodule(f"{LAYER}.down_proj").set_scale("default", 20)
    assert drawn(adapted) != on
    assert drawn(lora(tiny.model(vocab_size=len(tiny.tokenizer())), alpha=64)) != on


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_an_adapter_by_folder_gives_pefts_probabilities(dtype, weights, tiny_model, tmp_path, memo):
    adapted = lora(weights.to(getattr(torch, dtype)))
    adapted.save_pretrained(tmp_path / "adapter")
    tokens = tiny.tokenizer().encode("First add 2 and 3")
    with torch.no_grad():
        expected = (
            adapted(torch.tensor([tokens]))
            .logits[0, -1]
            .float()
            .log_softmax(0)[tiny.tokenizer().encode("#")[0]]
        )
    trunk, found = Trunk("", tuple(tokens)), []
    for adapter in (tmp_path / "adapter", None):
        with anchorlab.Model(tiny_model, adapter=adapter, dtype=dtype).open(memo) as subject:
            found += subject.score(trunk, [Query(trunk.end, "", "#")], Progress())
    tolerance = 1e-4 if dtype == "float32" else 0.1
    assert (
        found[0] == pytest.approx(expected.item(), abs=tolerance) and abs(found[0] - found[1]) > 2 * tolerance
    )


def test_a_study_remembers_its_adapter_and_template_options(weights, tiny_model, drawn, tmp_path):
    lora(weights).save_pretrained(tmp_path / "adapter")
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    (folder / "chat_template.jinja").write_text(tiny.tokenizer().chat_template + "{{ mood }}")
    for mood in ("calm", "cross"):
        drawn(
            anchorlab.Model(folder, adapter=tmp_path / "adapter", template_options={"mood": mood}),
            out=tmp_path / mood,
            answer=5,
        )
        assert anchorlab.Study(tmp_path / mood).manifest.trace.prompt.endswith(mood)
    tested = anchorlab.faithfulness(tmp_path / "calm", "information_gain", progress=False).tests()
    assert tested["fingerprint"].item() == anchorlab.Study(tmp_path / "calm").manifest.model.fingerprint
    with pytest.raises(AnchorlabError, match="has no option 'moon'"):
        drawn(anchorlab.Model(folder, template_options={"moon": "full"}))


def test_every_method_shares_one_load(tiny_model, drawn, tmp_path, monkeypatch):
    loads, read = [], LocalModel._read
    monkeypatch.setattr(LocalModel, "_read", lambda self: loads.append(1) or read(self))
    options = {"model": (model := anchorlab.Model(tiny_model)), "progress": False}
    drawn(model, out=tmp_path / "s", answer=5)
    anchorlab.faithfulness(tmp_path / "s", ["direct"], samples=2, rewriter=model, **options)
    anchorlab.look_inside(tmp_path / "s", **options)
    anchorlab.unlearn(tmp_path / "s", epochs=1, steps=1, num_held_out=0, regenerate="none", **options)
    assert len(loads) == 1
    assert {"faithfulness_trials", "head_kurtosis", "unlearning"} <= set(
        anchorlab.Study(tmp_path / "s").tables
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"hooks": {"no.such": print}}, "no module 'no.such'"),
        ({"hooks": [print]}, "by module path"),
        ({"adapter": "nowhere"}, "not an adapter"),
        ({"template_options": {"a": object()}}, "plain values"),
    ],
)
def test_bad_choices_are_named(options, cause, tiny_model, drawn):
    with pytest.raises(AnchorlabError, match=cause):
        drawn(anchorlab.Model(tiny_model, **options))


def test_a_model_keeps_its_own_options_and_its_secrets(tiny_model, drawn):
    with pytest.raises(AnchorlabError, match="has its own dtype"):
        drawn(anchorlab.Model(tiny_model), dtype="float16")
    assert "hunter2" not in repr(anchorlab.Model("m", base_url="http://me:hunter2@127.0.0.1:1/v1"))


def test_a_hook_that_a_method_would_pass_by_is_refused(weights, tiny_model, drawn, tmp_path):
    drawn(tiny_model, out=tmp_path / "s")
    for method, path in [(anchorlab.look_inside, "lm_head"), (anchorlab.unlearn, f"{LAYER}.down_proj")]:
        with pytest.raises(AnchorlabError, match="a hook on"):
            method(
                tmp_path / "s",
                model=anchorlab.Model(tiny_model, hooks={path: lambda *call: 2 * call[2]}),
                progress=False,
            )


@pytest.mark.parametrize("kind", tiny.VARIANTS)
def test_a_hook_is_noticed_wherever_it_begins(kind):
    def alike(positions):
        def hook(module, inputs, output):
            output = output.clone()
            output[:, positions] += torch.linspace(-3, 3, 32)
            return output

        model = tiny.model(kind)
        model.get_input_embeddings().register_forward_hook(hook)
        return treats_positions_alike(model)

    assert alike(slice(None))
    assert not any(map(alike, [slice(68, None), slice(3000, None), slice(-1, None), slice(1), 700]))
