"""The loss and the updates, against transformers' own forward pass on a copy of the model."""

import copy
import math

import pytest
import tiny
import torch

from anchorlab.core.errors import AnchorlabError
from anchorlab.core.progress import Progress
from anchorlab.core.unlearning import network as networks
from anchorlab.core.unlearning.asking import Lesson
from anchorlab.core.unlearning.matching import matched_scale
from anchorlab.core.unlearning.network import Network
from anchorlab.core.unlearning.npo import Objective, train

# All three begin alike, and are longer than the tiny models' sliding window.
PROMPT = [5, 9, 2, 77, 31, 8, 100, 41, 13, 250]
LESSON = Lesson([*PROMPT, 60, 61], [17, 4, 4, 90, 23, 6], [0, 3, 4], [*PROMPT[:4], *range(20, 30)], 1e-3, 5)
WATCHED = [*PROMPT, 7, 3, 11]


def down(model):
    return [
        w for name, w in model.named_parameters() if name.endswith(("down_proj.weight", "mlp.c_proj.weight"))
    ]


def as_stored(model, matrix):
    return matrix.T if model.config.model_type == "gpt2" else matrix


def log_probs(model, tokens):
    return model(torch.tensor([tokens], device=model.device)).logits[0].double().log_softmax(-1)


def step_log_probs(model):
    rows = log_probs(model, LESSON.context + LESSON.step)
    return torch.stack([rows[len(LESSON.context) + at - 1, token] for at, token in enumerate(LESSON.step)])


def plain_loss(model, frozen):
    with torch.no_grad():
        content_before, retain_before = (
            step_log_probs(frozen)[LESSON.content],
            log_probs(frozen, LESSON.retain),
        )
    ratio = (step_log_probs(model)[LESSON.content] - content_before).sum().exp()
    retain = log_probs(model, LESSON.retain)
    kl = torch.nn.functional.kl_div(retain, retain_before, log_target=True, reduction="batchmean")
    return 20 * torch.log(1 + ratio**0.1) + kl  # the form in which NPO was published


@pytest.mark.parametrize("kind", sorted(set(tiny.VARIANTS) - tiny.MIXTURES))
def test_the_loss_starts_at_20_ln_2_and_its_gradient_is_that_of_a_plain_calculation(kind, device):
    model = tiny.model(kind).to(device)
    network, moved = Network(model, trainable=True), copy.deepcopy(model)
    objective = Objective(network, LESSON, WATCHED, 2)
    assert objective().loss.item() == pytest.approx(20 * math.log(2), abs=1e-5)

    # At the start the retain term has no gradient, so the comparison is made away from it.
    with torch.no_grad():
        for ours, theirs in zip(network.matrices, down(moved), strict=True):
            ours += 0.1 * torch.randn_like(ours)
            theirs.copy_(as_stored(model, ours))
    epoch, expected = objective(), plain_loss(moved, model)
    assert epoch.retain_kl > 0.01
    assert epoch.loss.item() == pytest.approx(expected.item(), rel=1e-4)
    assert epoch.log_prob == pytest.approx(step_log_probs(moved).mean().item(), rel=1e-4)
    watched = log_probs(moved, WATCHED)[-2:].float()
    torch.testing.assert_close(epoch.watched.log_softmax(-1), watched, atol=1e-4, rtol=0)
    gradients = torch.autograd.grad(epoch.loss, network.matrices), torch.autograd.grad(expected, down(moved))
    for ours, theirs in zip(*gradients, strict=True):
        assert (as_stored(model, ours) - theirs).norm() < 1e-4 * theirs.norm()


@pytest.mark.parametrize(
    ("kind", "cramped"),
    [("llama", False), *((kind, True) for kind in ("gemma2", "gpt2", "gemma4_text", "qwen3_5_text"))],
)
def test_five_epochs_are_five_plain_adamw_updates_at_a_falling_rate(kind, cramped, device, monkeypatch):
    model = tiny.model(kind).to(device)
    plain = copy.deepcopy(model)
    optimizer = torch.optim.AdamW(down(plain), betas=(0.9, 0.999), eps=1e-8, weight_decay=0.01)
    losses = []
    for factor in (1, 0.8, 0.6, 0.4, 0.2):
        optimizer.zero_grad()
        optimizer.param_groups[0]["lr"] = factor * LESSON.learning_rate
        (loss := plain_loss(plain, model)).backward()
        optimizer.step()
        losses.append(loss.item())
    losses.append(plain_loss(plain, model).item())

    network, passes = Network(model, trainable=True), []
    hook = torch.nn.modules.module.register_module_forward_pre_hook(
        lambda module, _: passes.append(1) if getattr(module, "weight", None) is network.matrices[0] else None
    )
    with hook, monkeypatch.context() as patch:
        patch.setattr(networks, "free_memory", lambda _: 0 if cramped else 2**40)
        assert [epoch.loss.item() for epoch in train(network, LESSON)] == pytest.approx(losses, rel=1e-4)
    assert len(passes) == (11 if cramped else 6)  # short of memory, each backward pass runs the blocks again
    assert losses[-1] < losses[0] - 0.5
    for ours, theirs, original in zip(network.matrices, down(plain), down(model), strict=True):
        assert (as_stored(model, ours) - theirs).norm() < 0.005 * (theirs - original).norm()

    written = list(PROMPT)
    for _ in range(4):
        written.append(int(log_probs(plain, written)[-1].argmax()))
    assert network.greedy(PROMPT, 4, (), Progress()).tokens == written[len(PROMPT) :]


def test_unlikelihood_has_a_plain_calculations_gradient_even_where_the_model_is_certain(device):
    model = tiny.model().to(device)
    network = Network(model, trainable=True)
    epoch = Objective(network, LESSON._replace(objective="unlikelihood"))()
    expected = -(1 - step_log_probs(model)[LESSON.content].exp()).log().sum()
    assert epoch.loss.item() == pytest.approx(expected.item(), rel=1e-3)
    gradients = torch.autograd.grad(epoch.loss, network.matrices), torch.autograd.grad(expected, down(model))
    for ours, theirs in zip(*gradients, strict=True):
        assert (ours - theirs).norm() < 1e-2 * theirs.norm()

    model.lm_head.weight.data *= 1e4
    likeliest = int(log_probs(model, PROMPT)[-1].argmax())
    assert log_probs(model, PROMPT)[-1, likeliest].float().exp() == 1
    certain = Lesson(PROMPT, [likeliest], [0], LESSON.retain, 1e-2, 3, "unlikelihood")
    first, *_, last = train(Network(model, trainable=True), certain)
    assert (first.forgotten, last.forgotten) == (0, 1)


def test_a_control_keeps_pace_with_its_step_by_plain_adam_updates_of_other_sizes(device):
    model, falls = tiny.model().to(device), [0.02, 0.2, 0.2, 0.15, 0.25]
    network = Network(model, trainable=True)
    first, *later = train(network, LESSON, falls=falls)
    fallen = [first.log_prob - epoch.log_prob for epoch in later]
    assert fallen == pytest.approx([0.02, 0.2, 0.2, 0.2, 0.25], rel=0.021, abs=0.002)  # it never goes back
    assert [epoch.scale > 0 for epoch in later] == [True, True, False, False, True]

    plain = copy.deepcopy(model)
    optimizer = torch.optim.Adam(down(plain))
    for factor, epoch in zip((1, 0.8, 0.6, 0.4, 0.2), later, strict=True):
        optimizer.zero_grad()
        optimizer.param_groups[0]["lr"] = epoch.scale * factor * LESSON.learning_rate
        plain_loss(plain, model).backward()
        optimizer.step()
    for ours, theirs, original in zip(network.matrices, down(plain), down(model), strict=True):
        assert (ours - theirs).norm() < 0.005 * (theirs - original).norm()


@pytest.mark.parametrize("power", [0.5, 1, 2])
@pytest.mark.parametrize("truth", [0.003, 0.2, 1, 6])
def test_the_size_of_an_update_is_found_on_bent_curves(power, truth):
    scale = matched_scale(lambda scale: 0.1 + 0.4 * (scale / truth) ** power, 0.1, 0.5, 1)
    assert 0.4 * (scale / truth) ** power == pytest.approx(0.4, abs=0.02)


def test_an_update_that_overflows_or_does_nothing_is_not_made():
    assert matched_scale(lambda scale: math.nan if scale > 0.5 else scale, 0, 0.3, 1) == pytest.approx(0.3)
    assert matched_scale(lambda scale: -scale, 0, 0.3, 1) == 0
    assert 7 < matched_scale(lambda scale: scale / 1000, 0, 0.3, 1) <= 8


def test_updates_far_below_bfloat16_precision_are_kept(device, monkeypatch):
    monkeypatch.setattr(networks, "_ROWS", 100)  # so that the vocabulary takes several blocks
    half = tiny.model().to(device, torch.bfloat16)
    moves = []
    for model in (half, copy.deepcopy(half).float()):
        network = Network(model, trainable=True)
        list(train(network, LESSON._replace(learning_rate=1e-6)))
        pairs = zip(network.matrices, down(model), strict=True)
        moves.append(torch.cat([(ours - original).flatten() for ours, original in pairs]))
    originals = torch.cat([matrix.flatten() for matrix in down(half)])
    assert ((originals + moves[0]).bfloat16() == originals).float().mean() > 0.95
    assert moves[0].norm().item() == pytest.approx(moves[1].norm().item(), rel=0.05)
    assert torch.cosine_similarity(*moves, dim=0) > 0.9


def test_only_the_down_projections_are_copied(device):
    model = tiny.model(tie_word_embeddings=True).to(device, torch.bfloat16)
    network = Network(model, trainable=True)
    shared = {weight.data_ptr() for weight in model.parameters()}
    own = [weight for weight in network._model.parameters() if weight.data_ptr() not in shared]
    assert list(map(id, own)) == list(map(id, network.matrices))
    assert [matrix.shape for matrix in own] == [matrix.shape for matrix in down(model)]


GEMMA_EXPERTS = {"enable_moe_block": True, "num_experts": 2, "top_k_experts": 1, "moe_intermediate_size": 8}


@pytest.mark.parametrize("kind", [*sorted(tiny.MIXTURES), "gemma4_text"])
def test_a_mixture_of_experts_is_refused(kind):
    with pytest.raises(AnchorlabError, match="mixture of experts"):
        Network(tiny.model(kind, **(GEMMA_EXPERTS if kind == "gemma4_text" else {})))


def test_an_overflow_is_an_error_and_not_a_result(device):
    model = tiny.model().to(device)
    model.lm_head.weight.data[0] = math.inf
    with pytest.raises(AnchorlabError, match="overflowed"):
        list(train(Network(model, trainable=True), LESSON))
