"""Every method against transformers' own eager attention, edited by ordinary module hooks."""

from contextlib import ExitStack
from itertools import pairwise, product

import numpy as np
import pytest
import tiny
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from anchorlab.core.attention import sentence_attention as pooling, suppression
from anchorlab.core.attention.layers import LayerAblation
from anchorlab.core.attention.patching import Patching
from anchorlab.core.attention.receivers import square
from anchorlab.core.errors import AnchorlabError
from anchorlab.core.models.local.architectures import SUPPORTED, routed
from anchorlab.core.models.local.draws import Draw
from anchorlab.core.models.local.sampler import TrunkSampler
from anchorlab.core.models.subject import Request, Sampling
from anchorlab.core.progress import Progress
from anchorlab.core.traces.trunk import Cut
from anchorlab.core.whitebox import recording
from anchorlab.core.whitebox.hooks import Hooked, silenced
from anchorlab.core.whitebox.readout import Answer

TOKENS = np.random.default_rng(0).integers(0, 320, 300).tolist()
# After a prompt of 21 tokens, sentences of 1 to 6, which is less than the sliding windows.
BOUNDS = np.cumsum([21, *np.random.default_rng(1).integers(1, 7, 45)]).tolist()
ANSWER = Answer("", [5, 6, 7], [7, 8])
EVERY_HEAD = list(np.ndindex(2, 4))

pytestmark = pytest.mark.parametrize("device", tiny.DEVICES)
every_kind = pytest.mark.parametrize("kind", sorted(SUPPORTED))


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    """So that sentences straddle blocks, as they do in long traces."""
    for module in (pooling, recording, suppression):
        monkeypatch.setattr(module, "block_size", lambda *_: 1)


def blocks(model):
    return model.transformer.h if model.config.model_type == "gpt2" else model.model.layers


def attention_blocks(model):
    """By layer number."""
    return {number: block for number, block in enumerate(blocks(model)) if not hasattr(block, "linear_attn")}


def attention(block):
    return block.attn if hasattr(block, "attn") else block.self_attn


def projection(block):
    return block.attn.c_proj if hasattr(block, "attn") else block.self_attn.o_proj


@torch.no_grad()
def eager(model, tokens, hooks=(), **options):
    with ExitStack() as stack:
        for module, hook in hooks:
            stack.enter_context(module.register_forward_pre_hook(hook, with_kwargs=True))
        return model(torch.tensor([tokens], device=model.device), use_cache=False, **options)


def pooled_eager(model, tokens, bounds):
    weights = torch.cat(eager(model, tokens, output_attentions=True).attentions).double().cpu()
    spans = [slice(*pair) for pair in pairwise(bounds)]
    rows = [torch.stack([weights[:, :, i, j].mean((2, 3)) for j in spans], -1) for i in spans]
    return torch.stack(rows, -2).numpy()


def kl_of_tokens(model, tokens, hooks=(), **options):
    """[tokens], at temperature 0.6. Entry t is about the prediction of token t."""
    log_p, log_q = (
        (run.logits[0, :-1].double() / 0.6).log_softmax(-1)
        for run in (eager(model, tokens), eager(model, tokens, hooks, **options))
    )
    return np.concatenate([[0], (log_p.exp() * (log_p - log_q)).sum(-1).cpu()])


def suppressed(model, tokens, spans):
    return list(suppression.suppress(Hooked(model), tokens, spans, 0.6, Progress()))


@every_kind
def test_sentence_attention_equals_pooled_eager_attention(kind, device):
    model = tiny.model(kind).to(device)
    found = square(pooling.sentence_attention(Hooked(model), TOKENS, BOUNDS, Progress()))
    np.testing.assert_allclose(found, pooled_eager(model, TOKENS, BOUNDS), rtol=1e-3, atol=1e-6)


def test_a_sentence_without_tokens_is_null_and_leaves_the_others_alone(device):
    model, bounds = tiny.model().to(device), [3, 20, 20, 55, 60]
    found = square(pooling.sentence_attention(Hooked(model), TOKENS, bounds, Progress()))
    assert np.isnan(found[:, :, 1, :2]).all() and np.isnan(found[:, :, 1:, 1]).all()
    others = found[:, :, [0, 2, 3]][..., [0, 2, 3]]
    np.testing.assert_allclose(others, pooled_eager(model, TOKENS, [3, 20, 55, 60]), rtol=1e-3, atol=1e-6)


def test_no_token_by_token_matrix_and_no_full_logits_are_ever_held(device):
    largest = 0

    class Watch(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            nonlocal largest
            result = function(*args, **(kwargs or {}))
            largest = max(largest, result.numel() if isinstance(result, torch.Tensor) else 0)
            return result

    model, tokens = Hooked(tiny.model(vocab_size=2000).to(device)), TOKENS * 6
    with Watch():
        pooling.sentence_attention(model, tokens, [5, 900, 1800], Progress())
        list(suppression.suppress(model, tokens, [range(5, 50)], 0.6, Progress()))
    assert 0 < largest < 1800 * 1800 / 3


@every_kind
def test_suppression_equals_masking_in_every_layer(kind, device):
    model, tokens = tiny.model(kind).to(device), TOKENS[: BOUNDS[-1]]
    spans = [range(*pair) for pair in pairwise(BOUNDS[:-1])][::4]
    for span, found in zip(spans, suppressed(model, tokens, spans), strict=True):

        def hide(_, args, kwargs, span=span):
            mask = kwargs["attention_mask"].clone()
            mask[..., span.start : span.stop] = torch.finfo(mask.dtype).min
            return args, kwargs | {"attention_mask": mask}

        hooks = [(attention(block), hide) for block in attention_blocks(model).values()]
        expected = kl_of_tokens(model, tokens, hooks)
        # Which is why earlier tokens are never run again. Experts round by the size of their batch.
        assert np.abs(expected[: span.start + 1]).max() <= (1e-10 if kind in tiny.MIXTURES else 0)
        np.testing.assert_allclose(found, expected[span.stop :], rtol=2e-3, atol=1e-8)
        assert found.max() > 1e-4


def test_suppression_equals_an_explicit_4d_mask(device):
    model, span = tiny.model().to(device), range(40, 190)
    visible = torch.ones(300, 300, dtype=torch.bool, device=device).tril()
    visible[:, span.start : span.stop] = False
    mask = torch.where(visible, 0, torch.finfo(torch.float32).min)[None, None]
    expected = kl_of_tokens(model, TOKENS, attention_mask=mask)
    np.testing.assert_allclose(suppressed(model, TOKENS, [span])[0], expected[span.stop :], rtol=2e-3)


def test_suppressing_an_empty_span_stays_far_below_the_papers_floor(device):
    [found] = suppressed(tiny.model().to(device), TOKENS, [range(50, 50)])
    assert found.min() >= 0 and found.max() < 2e-10


def test_a_hidden_window_does_not_leak_the_hidden_tokens(device):
    model, span = Hooked(tiny.model("mistral").to(device)), range(20, 40)
    changed = [*TOKENS[:20], *TOKENS[100:119], *TOKENS[39:60]]
    first, second = (recording.Recording(model, t).rerun(39, masked=span) for t in (TOKENS[:60], changed))
    assert first.isfinite().all()
    torch.testing.assert_close(first, second)


def answer_score(model, context, hooks=()):
    log_p = eager(model, [*context, 5, 6], hooks).logits[0, -3:].log_softmax(-1)
    return float(log_p[0, 5] + log_p[1, 6] + log_p[2, 7:9].logsumexp(0))


@every_kind
@pytest.mark.parametrize("mode", ["zero", "mean"])
def test_layer_ablation_equals_editing_the_blocks_input(kind, mode, device):
    model, context, span = tiny.model(kind).to(device), TOKENS[:40], range(30, 38)
    ablation = LayerAblation(Hooked(model), context, ANSWER, range(10, 38))
    assert ablation.unablated[0] == pytest.approx(answer_score(model, context), abs=1e-4)

    def edit(_, args, kwargs):
        hidden = args[0].clone()
        hidden[0, 30:38] = 0 if mode == "zero" else args[0][0, 10:38].mean(0)
        return (hidden, *args[1:]), kwargs

    for layer, block in enumerate(blocks(model)):
        expected = answer_score(model, context, [(block, edit)])
        # The last layer too can reach the answer, unless it reads only an earlier one's keys and values.
        reaches = not (kind.startswith("gemma4") and layer >= 2)
        assert (abs(expected - ablation.unablated[0]) > 1e-3) == reaches
        assert ablation.ablate(span, layer, mode, 0)[0] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("mode", ["zero", "mean", "noise"])
def test_ablating_an_empty_span_changes_nothing(mode, device):
    ablation = LayerAblation(Hooked(tiny.model().to(device)), TOKENS[:40], ANSWER, range(10, 38))
    for layer in range(2):
        assert ablation.ablate(range(20, 20), layer, mode, 0) == pytest.approx(ablation.unablated, abs=1e-4)


def test_noise_is_seeded_and_has_the_streams_own_scale(device):
    model = tiny.model().to(device)
    ablation = LayerAblation(Hooked(model), TOKENS, ANSWER, range(10, 290))
    first, again, other = (ablation.ablate(range(10, 290), 1, "noise", seed)[0] for seed in (0, 0, 1))
    assert first == pytest.approx(again, abs=1e-6) and first != pytest.approx(other, abs=1e-3)

    stream = eager(model, TOKENS, output_hidden_states=True).hidden_states[1][0, 10:290]
    noise = ablation._replacement(5000, 1, "noise", 0)
    assert ((noise.mean(0) - stream.mean(0)).abs() < 0.1 * stream.std(0)).all()
    torch.testing.assert_close(noise.std(0), stream.std(0), rtol=0.1, atol=0)


REASONED, DIRECT = TOKENS[:40], [*TOKENS[:12], *TOKENS[36:40]]


def margin(model, tokens, hooks=()):
    """Both answers open with token 9, and then go on with 5 and 6."""
    logits = eager(model, [*tokens, 9], hooks).logits[0, -1]
    return float(logits[5] - logits[6])


@every_kind
def test_patching_equals_editing_the_output_projections_input(kind, device):
    model, donated = tiny.model(kind).to(device), {}

    def keep(module, args, _):
        donated[module] = args[0][0, -1].view(4, -1)

    def swap(head):
        def hook(module, args, kwargs):
            mixed = args[0].clone()
            mixed[0, -1].view(4, -1)[head] = donated[module][head]
            return (mixed,), kwargs

        return hook

    projections = {number: projection(block) for number, block in attention_blocks(model).items()}
    with_reasoning = margin(model, REASONED, [(module, keep) for module in projections.values()])
    without, heads = margin(model, DIRECT), list(product(projections, range(4)))
    sets = [[head] for head in heads] + [[heads[1], heads[-1]]]
    expected = [
        margin(model, DIRECT, [(projections[i], swap(j)) for i, j in heads]) - without for heads in sets
    ]

    patching = Patching(Hooked(model), REASONED, DIRECT, [9, 5, 1], [9, 6])
    assert patching.shift == pytest.approx(with_reasoning - without, abs=1e-4)
    assert patching.gains(sets, Progress()) == pytest.approx(expected, abs=1e-4)
    assert np.abs(expected).max() > 1e-2


@every_kind
def test_patching_all_of_a_layers_heads_equals_patching_its_attention_output(kind, device):
    model, outputs = tiny.model(kind).to(device), []
    heads = list(product(attention_blocks(model), range(4)))
    module = attention(blocks(model)[heads[0][0]])
    with module.register_forward_hook(lambda _, __, output: outputs.append(output[0])):
        margin(model, REASONED)

    def swap(_, __, output):
        return torch.cat([output[0][:, :-1], outputs[0][:, -1:]], 1), *output[1:]

    with module.register_forward_hook(swap):
        patched = margin(model, DIRECT)
    patching = Patching(Hooked(model), REASONED, DIRECT, [9, 5], [9, 6])
    layer, everything = patching.gains([heads[:4], heads], Progress())
    assert layer == pytest.approx(patched - margin(model, DIRECT), abs=1e-4)
    # GPT-2's last position also carries its own position embedding, and a hybrid's its recurrent state.
    if kind != "gpt2" and len(heads) == 4 * len(blocks(model)):
        assert everything == pytest.approx(patching.shift, abs=1e-4)


def test_patching_a_run_into_itself_changes_nothing(device):
    patching = Patching(Hooked(tiny.model().to(device)), DIRECT, DIRECT, [5], [6])
    gains = patching.gains([[head] for head in EVERY_HEAD] * 40, Progress())  # more than one batch
    assert patching.shift == 0 and gains == pytest.approx([0] * 320, abs=1e-4)


def greedy(model):
    request = Request(Cut(0, 30), Sampling(temperature=0))
    draw = Draw(request, 30, (), 12, np.random.default_rng(0), ())
    TrunkSampler(routed(model), 2**30).sample(TOKENS, [draw], lambda _: None, Progress())
    return draw.tokens


def test_silenced_heads_sample_as_if_their_output_weights_were_zero(device):
    model, edited = tiny.model("qwen3").to(device), tiny.model("qwen3").to(device)
    for layer, head in [(0, 1), (1, 2)]:
        projection(blocks(edited)[layer]).weight.data[:, 16 * head : 16 * head + 16] = 0
    expected = TOKENS[:30]
    for _ in range(12):
        expected.append(int(eager(edited, expected).logits[0, -1].argmax()))
    assert greedy(silenced(model, [(0, 1), (1, 2)])) == expected[30:] != greedy(model)


def test_half_precision_stays_close_to_float32(device):
    spans, found = [range(21, 60)], []
    for dtype in (torch.float32, torch.bfloat16):
        model = tiny.model().to(device, dtype)
        cells = pooling.sentence_attention(Hooked(model), TOKENS, [21, 60, 150, 300], Progress())
        patching = Patching(Hooked(model), REASONED, DIRECT, [5], [6])
        [everything] = patching.gains([EVERY_HEAD], Progress())
        assert everything == pytest.approx(patching.shift, abs=0.1)
        found.append([*cells.ravel(), suppressed(model, TOKENS, spans)[0].mean()])
    np.testing.assert_allclose(found[1], found[0], rtol=0.1)


def test_the_users_model_is_left_as_it_was(device):
    model = tiny.model().to(device)
    before = eager(model, TOKENS).logits
    suppressed(model, TOKENS, [range(5, 9)])
    silenced(model, [(0, 0)])
    assert torch.equal(eager(model, TOKENS).logits, before)


def test_a_model_that_cannot_be_hooked_is_refused_by_name(device):
    config = AutoConfig.for_model("bloom", vocab_size=50, hidden_size=16, n_layer=1, n_head=2)
    with pytest.raises(AnchorlabError, match="cannot look inside my-model: BloomForCausalLM"):
        Hooked(AutoModelForCausalLM.from_config(config).to(device), "my-model")
