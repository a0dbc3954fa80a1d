"""The CPU's own kernels and layers, each against PyTorch's, and sampling without them."""

import copy
import shutil

import numpy as np
import pytest
import tiny
import torch

from anchorlab.core.errors import AnchorlabError, AnchorlabWarning
from anchorlab.core.models.local import batch, kernels, nucleus
from anchorlab.core.models.local.architectures import SUPPORTED, Layer, routed, twin
from anchorlab.core.models.local.draws import Draw
from anchorlab.core.models.local.fused import fuse
from anchorlab.core.models.local.linear import PackedLinear
from anchorlab.core.models.local.sampler import TrunkSampler
from anchorlab.core.models.local.step import Run, Step
from anchorlab.core.models.local.tails import Tails
from anchorlab.core.models.subject import Request, Sampling
from anchorlab.core.progress import Progress
from anchorlab.core.traces.trunk import Cut

needs_gcc = pytest.mark.skipif(not shutil.which("gcc"), reason="the kernels are built with gcc")


def sampled(model, progress=None, fused=False):
    request = Request(Cut(0, 0), Sampling())
    draws = [Draw(request, 5 + n // 4, (), 2 + n % 9, np.random.default_rng(n)) for n in range(40)]
    ended, model = [], routed(model)
    if fused:
        fuse(model)
    TrunkSampler(model, 2**30).sample(range(30), draws, ended.append, progress or Progress())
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
@pytest.mark.parametrize("built", [True, False])
def test_attention_equals_one_softmax_per_row(size, group, dtype, tolerance, built, monkeypatch):
    class Trunk:
        def __init__(self, length):
            self.layers, self.hidden = [torch.randn(2, 2, length, size).to(dtype)], range(0)

    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    assert kernels.kernel("attend", torch.empty(size, dtype=dtype), group)
    if not built:
        monkeypatch.setattr(kernels, "_built", lambda *_: None)
    for count, window in [(1, None), (5, 9), (20, None), (35, 50)]:
        trunks = [Trunk(150), Trunk(170)]
        tails, free = Tails(trunks[0].layers, 999), rng.permutation(3 * count).tolist()
        tails.lengthen([([], 0, 96) for _ in range(count)])
        held = tails.layers[0].normal_().clone()
        runs = [
            Run(trunks[n % 3 // 2], n and int(rng.integers(151)), free[3 * n : 3 * n + 3], fed, 1 + n % 4)
            for n, fed in enumerate(rng.integers(0, 90, count).tolist())
        ]
        rows = [(run, run.fed + ahead) for run in runs for ahead in range(run.rows)]
        query, key, value = (torch.randn(heads, len(rows), size).to(dtype) for heads in (2 * group, 2, 2))
        found = Step(tails, runs)(Layer(0, query, key, value, 0.4, window, None))

        for row, (run, at) in enumerate(rows):
            held[:, run.pages[at // 32], :, at % 32] = torch.stack([key[:, row], value[:, row]])
            tail = held[:, run.pages].transpose(1, 2).flatten(2, 3)[:, :, : at + 1]
            seen = torch.cat([run.trunk.layers[0][:, :, : run.trunk_length], tail], 2)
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
    model = tiny.model(head_dim=32)
    unhooked = sampled(model)
    model.get_submodule(f"model.layers.0.{part}").register_forward_hook(lambda *call: call[-1] + 1)
    assert sampled(model, fused=True) == sampled(model) != unhooked


@pytest.mark.parametrize("kind", ["llama", "qwen2"])
def test_without_a_compiler_the_rollouts_are_the_same(kind, monkeypatch):
    expected = sampled(tiny.model(kind))
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(kernels, "_built", kernels.cache(kernels._built.__wrapped__))
    kernels._say_unbuilt.cache_clear()
    with pytest.warns(AnchorlabWarning, match="could not be built") as said:
        assert sampled(tiny.model(kind)) == expected
    assert len(said) == 1 and kernels.kernel("attend", torch.empty(8), 2) is None


@pytest.mark.parametrize("device", tiny.DEVICES)
def test_running_out_of_memory_halves_the_batch_and_changes_no_rollout(device, monkeypatch):
    model, progress, notes = tiny.model().to(device), Progress(), []
    expected, advance, room = sampled(model), batch.advance, 6
    progress.note = notes.append

    def cramped(logits, draws_by_row):
        advance(logits, draws_by_row)  # at the worst moment: tokens are taken, and nobody is told
        if len(logits) > room:
            raise torch.OutOfMemoryError

    monkeypatch.setattr(batch, "advance", cramped)
    assert sampled(model, progress) == expected
    assert "with 20 rollouts" in notes[0] and "with 5 rollouts" in notes[-1]
    room = 0
    with pytest.raises(AnchorlabError, match="even one rollout"):
        sampled(model)


def test_tails_that_do_not_fit_halve_the_batch_too(monkeypatch):
    expected, grow = sampled(tiny.model()), Tails._grow

    def cramped(tails, lacking):
        grow(tails, lacking)
        if tails.layers[0].shape[1] > 15:
            raise torch.OutOfMemoryError

    monkeypatch.setattr(Tails, "_grow", cramped)
    with pytest.warns(AnchorlabWarning, match="ran out of memory"):
        assert sampled(tiny.model()) == expected


@needs_gcc
@pytest.mark.parametrize("kind", ["llama", "mistral", "qwen2", "qwen3", "smollm3"])
@torch.inference_mode()
def test_a_whole_fused_layer_gives_the_same_logits(kind, monkeypatch):
    model, seen = tiny.model(kind, head_dim=32, mlp_bias=True, attention_bias=kind != "llama"), []
    for parameter in model.parameters():
        if parameter.dim() == 1:
            parameter += 0.3 * torch.randn_like(parameter)
    fuse(fast := routed(model))
    assert {type(layer).__name__ for layer in fast.model.layers} == {"_Block"}
    advance, draw = (
        batch.advance,
        Draw(Request(Cut(0, 0), Sampling()), 50, (3, 4), 9, np.random.default_rng(0)),
    )
    monkeypatch.setattr(batch, "advance", lambda *call: seen.append(call[0]) or advance(*call))
    TrunkSampler(fast, 2**30).sample(range(50), [draw], lambda _: None, Progress())
    expected = model(torch.tensor([[*range(50), 3, 4, *draw.tokens[:-1]]])).logits[0, -9:]
    torch.testing.assert_close(torch.cat(seen), expected, atol=2e-4, rtol=1e-4)


@pytest.mark.skipif(not torch.cpu._is_avx512_bf16_supported(), reason="only then is bfloat16 packed")
@pytest.mark.parametrize("bias", [True, False])
@torch.inference_mode()
def test_packed_layers_equal_an_exact_product_rounded_once(bias, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_amx_tile_supported", lambda: False)
    torch.manual_seed(0)
    parts = [torch.nn.Linear(70, outputs, bias).bfloat16() for outputs in (40, 56)]
    packed = PackedLinear(*parts)
    for rows in [*range(14), 37, 200]:
        given, other = (9 * torch.randn(1, rows, size).bfloat16() for size in (70, 96))
        exact = torch.cat([copy.deepcopy(part).double()(given.double()) for part in parts], -1)
        for then, expected in [
            (("none",), exact),
            (("swish",), exact * exact.sigmoid()),
            (("add", other), exact + other),
            (("mul", other), exact * other),
        ]:
            torch.testing.assert_close(packed(given, *then).double(), expected, atol=1e-3, rtol=2**-8)
