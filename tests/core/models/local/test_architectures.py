"""What is particular to an architecture: scores, recurrent states, and text models inside larger ones."""

import numpy as np
import pytest
import tiny
import torch
from transformers import AutoModelForCausalLM, AutoModelForImageTextToText

from anchorlab.core.memo import Memo
from anchorlab.core.models.local import batch, kernels, likelihood, trunk as trunk_module
from anchorlab.core.models.local.architectures import SUPPORTED, routed, unsupported
from anchorlab.core.models.local.draws import Draw
from anchorlab.core.models.local.fused import fuse
from anchorlab.core.models.local.likelihood import Path, plain_scores, trunk_scores
from anchorlab.core.models.local.model import LocalModel
from anchorlab.core.models.local.plain import PlainSampler
from anchorlab.core.models.local.sampler import TrunkSampler
from anchorlab.core.models.local.states import UNDO
from anchorlab.core.models.side_by_side import current_work
from anchorlab.core.models.subject import Request, Sampling
from anchorlab.core.progress import Progress
from anchorlab.core.traces.trunk import Cut

TRUNK = np.random.default_rng(0).integers(1, 290, 120).tolist()
PATHS = [
    Path(cut, suffix, scored, [scored[-1], 3])
    for cut in (100, 1, 2, 33)
    for suffix in ((), (7, 8, 9), (7, 8, *range(20, 30)))
    for scored in ((5,), (5, 6, 7), (5, 6, 8, 9), (7, 4))
]
HYBRID = "qwen3_5_text"


def draws(cuts=(1, 30, 31, 100), suffix=(), rollouts=3, length=9):
    return [
        Draw(
            Request(Cut(0, cut), Sampling(temperature=1)),
            cut,
            suffix,
            length,
            np.random.default_rng([cut, n]),
        )
        for cut in cuts
        for n in range(rollouts)
    ]


def sampled(sampler, wanted):
    sampler.sample(TRUNK, wanted, lambda _: None, Progress())
    return [one.tokens for one in wanted]


def counting(model):
    """A routed twin, and the number of tokens in each of its forward calls."""
    twin, counts = routed(model), []
    twin.get_input_embeddings().register_forward_hook(lambda _, ids, __: counts.append(ids[0].numel()))
    return twin, counts


@pytest.mark.parametrize("kind", sorted(SUPPORTED))
def test_scores_equal_a_plain_forward_pass(kind, monkeypatch):
    for module in (likelihood, trunk_module):  # several chunks, and batches that part a cut's paths
        monkeypatch.setattr(module, "CHUNK", 45)
    model, paths = tiny.model(kind), PATHS[1::3] + PATHS[2::3]
    expected = plain_scores(model, TRUNK, paths, Progress())
    assert trunk_scores(TrunkSampler(routed(model), 2**30), TRUNK, paths, Progress()) == pytest.approx(
        expected, abs=3e-4
    )


@pytest.mark.parametrize("kind", ["gpt_oss", "gemma4_text", HYBRID])
@pytest.mark.parametrize("built", [(), (8,)])
def test_rollouts_are_the_plain_ones_without_some_or_all_kernels(kind, built, monkeypatch):
    build = kernels._built
    monkeypatch.setattr(kernels, "_built", lambda *key: build(*key) if key[1] in built else None)
    model, cuts = tiny.model(kind), (1, 30)
    assert sampled(TrunkSampler(routed(model), 2**30), draws(cuts)) == sampled(
        PlainSampler(model), draws(cuts)
    )


def test_a_hybrid_with_heads_of_the_published_size_draws_the_plain_rollouts():
    model = tiny.model(HYBRID, linear_key_head_dim=128, linear_value_head_dim=128)
    assert sampled(TrunkSampler(routed(model), 2**30), draws([30])) == sampled(
        PlainSampler(model), draws([30])
    )


def test_an_adapter_on_the_recurrent_layers_applies():
    from peft import LoraConfig, get_peft_model

    adapter = LoraConfig(r=2, target_modules="all-linear", init_lora_weights=False)
    model = get_peft_model(tiny.model(HYBRID), adapter).get_base_model().eval()
    assert unsupported(model) is None
    fuse(twin := routed(model))
    found = sampled(TrunkSampler(twin, 2**30), draws([30]))
    assert found == sampled(PlainSampler(model), draws([30]))
    assert found != sampled(PlainSampler(tiny.model(HYBRID)), draws([30]))


def test_a_hybrid_computes_no_prefix_twice():
    twin, counts = counting(tiny.model(HYBRID))
    sampler = TrunkSampler(twin, 2**30)
    rollouts = sampled(sampler, wanted := draws(suffix=(4, 5), rollouts=8))
    histories = {(one.cut, *one.tokens[:fed]) for one in wanted for fed in range(1, 9)}
    assert len(set(map(tuple, rollouts))) > 8 and len(histories) < 8 * len(wanted)  # rows share, then split
    assert sum(counts) == 99 + 4 * 3 + len(histories)

    counts.clear()
    sampled(sampler, draws((30, 100), rollouts=1, length=1))
    assert sum(counts) == 2
    counts.clear()
    found = sampled(sampler, draws((40,), rollouts=1))  # goes on from the state at cut 31
    assert sum(counts) == 9 + 9
    assert found == sampled(PlainSampler(tiny.model(HYBRID)), draws((40,), rollouts=1))


def test_cuts_whose_states_do_not_fit_together_are_served_in_turn():
    model, cuts = tiny.model(HYBRID), range(3, 100, 3)
    twin, counts = counting(model)
    cramped, held = TrunkSampler(twin, 150_000), []
    wanted = draws(cuts, rollouts=1, length=3)
    cramped.sample(
        TRUNK, wanted, lambda _: held.append(len(cramped._trunks[current_work()].states)), Progress()
    )
    assert max(held) < len(cuts) / 2
    assert sum(counts) == 98 + 3 * len(cuts)
    roomy = TrunkSampler(routed(model), 2**30)
    assert [one.tokens for one in wanted] == sampled(roomy, draws(cuts, rollouts=1, length=3))


@pytest.mark.parametrize("dropped", [[0], [1], [UNDO], [UNDO + 1], [9], [3, 2], [3, 4], [1, 1, 1]])
def test_a_follow_up_that_rewrites_the_end_of_a_rollout_is_exact(dropped, monkeypatch):
    model, seen, advance = tiny.model(HYBRID), [], batch.advance
    monkeypatch.setattr(batch, "advance", lambda *call: seen.append(call[0][:1]) or advance(*call))
    chain, left = draws((30,), suffix=tuple(range(10, 22)), rollouts=1, length=1), list(dropped)

    def follow_up(done):
        if left:
            kept = done.suffix[: len(done.suffix) - left.pop(0)]
            chain.extend(draws((30,), (*kept, 200 + len(left)), rollouts=1, length=1))
            return chain[-1]

    sampler = TrunkSampler(routed(model), 2**30)
    sampler.sample(TRUNK, chain[:1], follow_up, Progress())
    with torch.inference_mode():
        expected = [model(torch.tensor([[*TRUNK[:30], *one.suffix]])).logits[:, -1] for one in chain]
    torch.testing.assert_close(torch.cat(seen), torch.cat(expected), atol=2e-4, rtol=1e-4)
    # Each follow-up adds one token, so that is how far back it must go from the furthest that was reached.
    within_reach = sum(dropped) - len(dropped) + 1 <= UNDO
    assert (sampler.room.computed_tokens == 13 + len(dropped)) == within_reach


@pytest.mark.parametrize("kind", ["gpt_oss", "gemma4_text", HYBRID])
def test_bfloat16_rollouts_begin_as_close_to_float32_as_a_plain_pass(kind, monkeypatch):
    half, seen, advance = tiny.model(kind).to(torch.bfloat16), [], batch.advance
    full, suffix = tiny.model(kind).to(torch.bfloat16).float(), tuple(range(10, 22))
    monkeypatch.setattr(
        batch, "advance", lambda *call: seen.extend(zip(*call, strict=True)) or advance(*call)
    )
    sampled(TrunkSampler(routed(half), 2**30), draws(range(5, 100, 6), suffix, rollouts=1, length=1))
    ours, plain = [], []
    for logits, [one] in seen:
        with torch.inference_mode():
            truth, rounded = (
                m(torch.tensor([[*TRUNK[: one.cut], *suffix]])).logits[0, -1] for m in (full, half)
            )
        ours.append(float((logits - truth).abs().mean()))
        plain.append(float((rounded - truth).abs().mean()))
    assert np.median(ours) < 1.5 * np.median(plain)


def test_a_hook_that_the_trunk_would_pass_by_sends_a_hybrid_to_plain_generation(tmp_path):
    def reason(path, hook):
        model = tiny.model(HYBRID)
        hooks = {f"model.layers.0.{path}": hook}
        return LocalModel(model, Memo(tmp_path), tokenizer=tiny.tokenizer(), hooks=hooks).unsupported

    assert reason("linear_attn", lambda *call: 2 * call[-1]) is None
    assert "convolution" in reason("linear_attn.conv1d", lambda *call: 2 * call[-1])
    assert "positions" in reason("linear_attn", lambda *call: call[-1].cumsum(1))


@pytest.mark.parametrize("kind", sorted(tiny.MULTIMODAL))
def test_the_text_model_of_a_multimodal_checkpoint_is_served(kind, tmp_path):
    whole = tiny.model(kind, vocab_size=len(tiny.tokenizer()))
    whole.generation_config.eos_token_id = [17]
    whole.save_pretrained(tmp_path / "saved")
    tiny.tokenizer().save_pretrained(tmp_path / "saved")
    paths, memo = PATHS[5::12], Memo(tmp_path / "cache")
    scores = plain_scores(whole, TRUNK, paths, Progress())
    rollouts = sampled(PlainSampler(whole), draws((30,)))
    saved = LocalModel(tmp_path / "saved", memo, dtype="float32", device="cpu")
    for local in (saved, LocalModel(whole, memo, tokenizer=tiny.tokenizer())):
        assert local.unsupported is None and 17 in local.stop_tokens and local.context_length == 2048
        assert trunk_scores(
            TrunkSampler(routed(local.weights), 2**30), TRUNK, paths, Progress()
        ) == pytest.approx(scores, abs=3e-4)
        assert sampled(TrunkSampler(routed(local.weights), 2**30), draws((30,))) == rollouts
    assert plain_scores(whole, TRUNK, paths, Progress()) == scores


@pytest.mark.parametrize(("kind", "trained_as"), [("qwen3_5",) * 2, ("qwen3_5", HYBRID), ("mistral3",) * 2])
def test_an_adapter_of_a_multimodal_model_or_of_its_text_model_is_served(kind, trained_as, tmp_path):
    from peft import LoraConfig, get_peft_model

    base = tiny.save(tmp_path / "base", kind)
    auto = AutoModelForImageTextToText if trained_as == kind else AutoModelForCausalLM
    adapter = LoraConfig(r=2, target_modules=["o_proj", "down_proj"], init_lora_weights=False)
    trained, paths = get_peft_model(auto.from_pretrained(base), adapter).eval(), PATHS[5::12]
    trained.save_pretrained(tmp_path / "adapter")
    expected, memo = plain_scores(trained, TRUNK, paths, Progress()), Memo(tmp_path / "cache")
    saved = LocalModel(tmp_path / "adapter", memo, dtype="float32", device="cpu")
    for local in (saved, LocalModel(trained, memo)):
        assert local.unsupported is None
        found = trunk_scores(TrunkSampler(routed(local.weights), 2**30), TRUNK, paths, Progress())
        assert found == pytest.approx(expected, abs=3e-4)


def test_hooks_on_a_multimodal_model_still_apply(tmp_path):
    def opened(path, hook):
        options = {"tokenizer": tiny.tokenizer(), "hooks": {path: hook}}
        return LocalModel(tiny.model("gemma3"), Memo(tmp_path), **options)

    whole, path = tiny.model("gemma3"), "model.language_model.layers.0.mlp"
    whole.get_submodule(path).register_forward_hook(lambda *call: call[-1] + 1)
    inner, expected = (
        opened(path, lambda *call: call[-1] + 1),
        plain_scores(whole, TRUNK, PATHS[:2], Progress()),
    )
    assert inner.unsupported is None
    assert trunk_scores(
        TrunkSampler(routed(inner.weights), 2**30), TRUNK, PATHS[:2], Progress()
    ) == pytest.approx(expected, abs=3e-4)
    assert "whole model is hooked" in opened("model", lambda *call: None).unsupported


def test_attention_in_both_directions_is_not_served():
    assert "not causal" in unsupported(tiny.model("gemma4_text", use_bidirectional_attention="all"))


def test_scores_reuse_the_trunk_that_was_sampled_from():
    twin, counts = counting(tiny.model())
    sampled(sampler := TrunkSampler(twin, 2**30), draws((100,), length=1))
    counts.clear()
    found = trunk_scores(sampler, TRUNK, PATHS[-12:], Progress())
    assert sum(counts) < 33
    assert found == pytest.approx(plain_scores(tiny.model(), TRUNK, PATHS[-12:], Progress()), abs=3e-4)
