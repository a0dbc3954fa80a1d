"""The CPU's own kernels and layers, each against PyTorch's, and sampling without them."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import tiny
import torch

from anchorlab.core.errors import AnchorlabError
from anchorlab.core.models.local import kernels, nucleus, sampler as sampler_module
from anchorlab.core.models.local.architectures import SUPPORTED, Layer, routed, twin
from anchorlab.core.models.local.draws import Draw
from anchorlab.core.models.local.fused import fuse
from anchorlab.core.models.local.sampler import TrunkSampler
from anchorlab.core.models.local.tails import Step, Tails
from anchorlab.core.models.subject import Request, Sampling
from anchorlab.core.progress import Progress
from anchorlab.core.traces.trunk import Cut

needs_gcc = pytest.mark.skipif(not shutil.which("gcc"), reason="the kernels are built with gcc")


def sampled(model, progress=None):
    request = Request(Cut(0, 0), Sampling())
    draws = [Draw(request, 5 + n // 4, (), 2 + n % 9, np.random.default_rng(n)) for n in range(40)]
    ended = []
    TrunkSampler(routed(model), 2**30).sample(range(30), draws, ended.append, progress or Progress())
    assert sorted(map(id, ended)) == sorted(map(id, draws))
    return [one.tokens for one in draws]


@needs_gcc
@pytest.mark.parametrize(
    ("size", "group", "dtype", "tolerance"),
    [
        (64, 3, torch.bfloat16, 2e-2),
        (128, 6, torch.float32, 1e-4),
        (24, 1, torch.float32, 1e-4),
        (512, 16, torch.float32, 2e-4),
    ],
)
def test_attention_equals_one_softmax_per_row(size, group, dtype, tolerance):
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    for rows, window in [(1, None), (5, 9), (37, None), (70, 50)]:
        trunk = SimpleNamespace(layers=[torch.randn(2, 2, 150, size).to(dtype)], hidden=range(0))
        tails = Tails(trunk, rows + 3, 40)
        tails.reserve(40, rows + 3)
        tails.layers[0].normal_()
        lengths, fed = rng.integers(0, 151, rows).tolist(), rng.integers(0, 40, rows).tolist()
        lengths[-1] = 0
        query, key, value = (torch.randn(heads, rows, size).to(dtype) for heads in (2 * group, 2, 2))
        assert kernels.kernel("attend", value, group)
        held = tails.layers[0].clone()
        found = Step(trunk, tails, lengths, fed, 32)(Layer(0, query, key, value, 0.4, window, None))

        for row in range(rows):
            held[:, row, :, fed[row]] = torch.stack([key[:, row], value[:, row]])
            seen = torch.cat([trunk.layers[0][:, :, : lengths[row]], held[:, row, :, : fed[row] + 1]], 2)
            keys, values = seen[:, :, -(window or 999) :].double().repeat_interleave(group, 1)
            exact = (0.4 * query[:, row, None].double() @ keys.mT).softmax(-1) @ values
            torch.testing.assert_close(found[row].double(), exact[:, 0], atol=tolerance, rtol=0)
        assert torch.equal(tails.layers[0], held)


@needs_gcc
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_likeliest_tokens_are_those_of_a_sorted_softmax(dtype):
    torch.manual_seed(0)
    logits = (torch.randn(5, 4992) * torch.tensor([[0.1], [1], [3], [10], [3]])).to(dtype)
    logits[4, :4000] = -torch.inf
    assert kernels.kernel("likeliest", logits)
    rows, exact = torch.tensor([4, 0, 2, 3]), (logits.double() / 0.6).softmax(-1)
    for width in (32, 512):
        cumulative, tokens = nucleus._candidates(logits, rows, 0.6, width, 0.95)
        assert all(len(set(row)) == width for row in tokens.tolist())
        assert torch.equal(exact[rows].gather(1, tokens), exact[rows].topk(width).values)
        torch.testing.assert_close(cumulative, exact[rows].gather(1, tokens).cumsum(-1), atol=2e-6, rtol=0)
    for broken in (torch.nan, torch.inf):
        logits[0, 77] = broken
        with pytest.raises(AnchorlabError, match="not finite"):
            nucleus.choose(logits, rows, torch.rand(4, dtype=torch.float64), 0.6, 0.95)


@pytest.mark.parametrize("kind", sorted(SUPPORTED))
@torch.inference_mode()
def test_fused_layers_give_the_same_logits(kind):
    model, ids = tiny.model(kind, mlp_bias=True), torch.arange(40)[None]
    for parameter in model.parameters():
        if parameter.dim() == 1:  # norms start as ones and biases as zeros, which would hide a slip
            parameter += 0.3 * torch.randn_like(parameter)
    fuse(fast := twin(model))
    assert {type(module) for module in fast.modules()} != {type(module) for module in model.modules()}
    torch.testing.assert_close(fast(ids).logits, model(ids).logits, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("part", ["mlp", "mlp.act_fn", "mlp.up_proj", "input_layernorm", "self_attn.o_proj"])
@torch.inference_mode()
def test_a_users_hook_still_applies(part):
    model, ids = tiny.model(), torch.arange(40)[None]
    model.get_submodule(f"model.layers.0.{part}").register_forward_hook(lambda *call: call[-1] + 1)
    fuse(fast := twin(model))
    torch.testing.assert_close(fast(ids).logits, model(ids).logits, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("kind", ["llama", "qwen2"])
def test_without_a_compiler_the_rollouts_are_the_same(kind, monkeypatch):
    expected = sampled(tiny.model(kind))
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(kernels, "_built", kernels.cache(kernels._built.__wrapped__))
    assert kernels.kernel("attend", torch.empty(8), 2) is None
    assert sampled(tiny.model(kind)) == expected


@pytest.mark.parametrize("device", tiny.DEVICES)
def test_running_out_of_memory_halves_the_batch_and_changes_no_rollout(device, monkeypatch):
    model, progress, notes = tiny.model().to(device), Progress(), []
    expected, advance, room = sampled(model), sampler_module.advance, 6
    progress.note = notes.append

    def cramped(logits, draws_by_row):
        advance(logits, draws_by_row)  # at the worst moment: tokens are taken, and nobody is told
        if len(logits) > room:
            raise torch.OutOfMemoryError

    monkeypatch.setattr(sampler_module, "advance", cramped)
    assert sampled(model, progress) == expected
    assert "with 20 rollouts" in notes[0] and "with 5 rollouts" in notes[-1]
    room = 0
    with pytest.raises(AnchorlabError, match="even one rollout"):
        sampled(model)


def test_tails_that_do_not_fit_halve_the_batch_too(monkeypatch):
    expected = sampled(tiny.model())

    def cramped(trunk, num_slots, longest):
        if num_slots > 10:
            raise torch.OutOfMemoryError
        return Tails(trunk, num_slots, longest)

    monkeypatch.setattr(sampler_module, "Tails", cramped)
    assert sampled(tiny.model()) == expected
