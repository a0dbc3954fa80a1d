from collections import Counter
from functools import partial
from itertools import product

import numpy as np
import pytest
import tiny
import torch
from scipy.stats import chisquare

from anchorlab.core.errors import AnchorlabError
from anchorlab.core.models.local import batch, sampler as sampler_module
from anchorlab.core.models.local.architectures import SUPPORTED, routed, unsupported
from anchorlab.core.models.local.draws import Draw
from anchorlab.core.models.local.fused import fuse
from anchorlab.core.models.local.nucleus import choose
from anchorlab.core.models.local.plain import PlainSampler
from anchorlab.core.models.local.sampler import TrunkSampler
from anchorlab.core.models.side_by_side import side_by_side
from anchorlab.core.models.subject import Request, Sampling
from anchorlab.core.progress import Cancelled, Progress
from anchorlab.core.traces.trunk import Cut

TRUNK = np.random.default_rng(0).integers(0, 320, 600).tolist()
AMPLE = 2**30

pytestmark = pytest.mark.parametrize("device", tiny.DEVICES)


def draw(cut, index=0, suffix=(), max_tokens=6, stop=(), **sampling):
    request = Request(Cut(0, cut), Sampling(**sampling), index=index)
    return Draw(request, cut, tuple(suffix), max_tokens, np.random.default_rng([cut, index]), stop)


def mixed_draws():
    """Cuts on both sides of a prefill chunk, with and without suffixes, ending at different steps."""
    return [
        draw(cut, index, suffix, max_tokens=3 + 3 * index, stop=range(10))
        for cut, suffix, index in product([1, 2, 9, 40, 530], [(), (11, 12, 13)], range(4))
    ]


def no_follow_up(_):
    return None


def exact_nucleus(logits, temperature, top_p):
    """The slow way: sort everything, and add tokens until the mass is reached."""
    scaled = np.asarray(logits, dtype=np.float64) / temperature
    probabilities = np.exp(scaled - scaled.max()) / np.exp(scaled - scaled.max()).sum()
    kept = np.zeros_like(probabilities)
    for token in np.argsort(-probabilities):
        kept[token] = probabilities[token]
        if kept.sum() >= top_p:
            break
    return kept / kept.sum()


def assert_fits(counts, probabilities):
    assert counts[probabilities == 0].sum() == 0
    expected = probabilities * counts.sum()
    common = expected >= 5
    observed, expected = list(counts[common]), list(expected[common])
    if (rare := counts.sum() - sum(expected)) > 1e-6:
        observed, expected = [*observed, counts[~common].sum()], [*expected, rare]
    assert chisquare(observed, expected).pvalue > 1e-3


@pytest.fixture
def seen(monkeypatch):
    """Every history that the sampler computed logits for, with those logits."""
    found = {}
    advance = batch.advance

    def spy(logits, draws_by_row):
        for row, draws in zip(logits, draws_by_row, strict=True):
            for one in draws:
                found.setdefault(one, []).append(row.float().cpu())
        advance(logits, draws_by_row)

    monkeypatch.setattr(batch, "advance", spy)
    return found


def plain_logits(model, one, count):
    prefix = [*TRUNK[: one.cut], *one.suffix]
    with torch.inference_mode():
        logits = model(torch.tensor([prefix + one.tokens], device=model.device)).logits[0]
    return logits[len(prefix) - 1 :][:count].float().cpu()


@pytest.mark.parametrize("kind", sorted(SUPPORTED))
def test_logits_equal_a_plain_forward_pass(kind, device, seen, monkeypatch):
    # A small batch of small blocks makes rows wait, split, move and take over slots.
    monkeypatch.setattr(sampler_module, "_MOST_ROWS", {device: 11})
    monkeypatch.setattr("anchorlab.core.models.local.step._PAGES_AT_ONCE", {"cpu": 4})
    model = tiny.model(kind).to(device)
    assert unsupported(model) is None
    first = mixed_draws()

    def follow_up(done):
        if done in first:  # repeats all but the end of the finished text
            return draw(
                done.cut, suffix=(*done.suffix, *done.tokens[:-2], 20, 21), max_tokens=2, temperature=0
            )

    TrunkSampler(routed(model), AMPLE).sample(TRUNK, first, follow_up, Progress())

    assert len(seen) == 2 * len(first)
    for one, rows in seen.items():
        assert one.finish
        torch.testing.assert_close(
            torch.stack(rows), plain_logits(model, one, len(rows)), atol=2e-4, rtol=1e-4
        )


def test_bfloat16_is_as_close_to_float32_as_a_plain_bfloat16_pass(device, seen):
    half = tiny.model("qwen2").to(device, torch.bfloat16)
    full = tiny.model("qwen2").to(device, torch.bfloat16).float()
    twin = routed(half)
    fuse(twin)
    TrunkSampler(twin, AMPLE).sample(TRUNK, mixed_draws(), no_follow_up, Progress())
    ours = plain = 0
    for one, rows in seen.items():
        truth = plain_logits(full, one, len(rows))
        ours += (torch.stack(rows) - truth).abs().sum()
        plain += (plain_logits(half, one, len(rows)) - truth).abs().sum()
    assert ours < 1.2 * plain


@pytest.mark.parametrize(
    ("spread", "temperature", "top_p"),
    [(1.5, 0.6, 0.95), (1.0, 1.0, 0.5), (0.3, 0.6, 0.95), (2.0, 1.3, 1.0), (2.0, 1.0, 0.999999)],
)
def test_single_draws_fit_the_exact_distribution(device, spread, temperature, top_p):
    rng = np.random.default_rng(1)
    # The second row is peaked, so one call holds rows that need widening and rows that do not.
    logits = torch.tensor(rng.normal(size=(2, 1000)) * [[spread], [2]], dtype=torch.float32)
    rows = torch.arange(2).repeat(15_000)
    uniforms = torch.tensor(rng.random(len(rows)))
    tokens = choose(logits.to(device), rows.to(device), uniforms.to(device), temperature, top_p).cpu()
    for row in range(2):
        counts = np.bincount(tokens[rows == row], minlength=1000)
        assert_fits(counts, exact_nucleus(logits[row], temperature, top_p))


def test_the_ends_of_the_unit_interval_stay_inside_the_nucleus(device):
    logits = torch.tensor([[0.0, 0.5, 0.3, 0.2, 0.0]], device=device).log()
    ends = torch.tensor([0, 1 - 2**-53], dtype=torch.float64, device=device)
    rows = torch.zeros(2, dtype=torch.long, device=device)
    assert choose(logits, rows, ends, 1.0, 0.7).tolist() == [1, 2]
    assert choose(logits, rows, ends, 1.0, 1.0).tolist() == [1, 3]


def test_whole_rollouts_fit_the_exact_joint_distribution(device):
    model = tiny.model(vocab_size=12)
    trunk = [token % 12 for token in TRUNK[:20]]

    def after(*tokens):
        with torch.inference_mode():
            return exact_nucleus(model(torch.tensor([[*trunk, *tokens]])).logits[0, -1], 0.9, 0.9)

    joint = np.concatenate([p * after(token) for token, p in enumerate(after())])
    draws = [draw(20, index, max_tokens=2, temperature=0.9, top_p=0.9) for index in range(6000)]
    TrunkSampler(routed(model.to(device)), AMPLE).sample(trunk, draws, no_follow_up, Progress())
    assert_fits(np.bincount([12 * one.tokens[0] + one.tokens[1] for one in draws], minlength=144), joint)


def test_a_rollout_does_not_depend_on_its_batch_or_its_sampler(device):
    model = tiny.model().to(device)
    together, cramped, plain = mixed_draws(), mixed_draws()[::-1], mixed_draws()
    TrunkSampler(routed(model), AMPLE).sample(TRUNK, together, no_follow_up, Progress())
    TrunkSampler(routed(model), 300_000).sample(TRUNK, cramped, no_follow_up, Progress())
    model.generation_config.repetition_penalty = 5.0
    PlainSampler(model).sample(TRUNK, plain, no_follow_up, Progress())
    results = [[(one.tokens, one.finish) for one in draws] for draws in (together, cramped[::-1], plain)]
    assert results[0] == results[1] == results[2]
    assert set(Counter(finish for _, finish in results[0])) == {"stop", "length"}


@pytest.fixture
def steps(monkeypatch):
    """Of each step: its runs, and the bytes of keys and values that were held."""
    found, step = [], batch.Step

    def spy(tails, runs):
        stores = [*tails.layers, *(layer for trunk in {run.trunk for run in runs} for layer in trunk.layers)]
        found.append((runs, sum(layer.nbytes for layer in stores)))
        return step(tails, runs)

    monkeypatch.setattr(batch, "Step", spy)
    return found


def tokens_of(sampler, draws, tokens=TRUNK):
    sampler.sample(tokens, draws, no_follow_up, Progress())
    return [(one.tokens, one.finish) for one in draws]


def test_drafts_save_steps_and_change_no_rollout(device, steps):
    def wanted():  # so cold that they loop, but leave their loops now and then
        return [draw(9, n, max_tokens=150, temperature=0.03 * n) for n in range(6)]

    model = routed(tiny.model(vocab_size=16).to(device))
    for layer in model.model.layers:  # a token then follows mostly from the one before
        layer.self_attn.o_proj.weight.data *= 0.05
    trunk = [token % 16 for token in TRUNK]
    drafted, count = tokens_of(TrunkSampler(model, AMPLE), wanted(), trunk), len(steps)
    guessed = sum(run.rows - 1 for runs, _ in steps for run in runs)
    steps.clear()
    (plain := TrunkSampler(model, AMPLE)).room.drafting = False
    assert tokens_of(plain, wanted(), trunk) == drafted
    assert count < 0.7 * len(steps) and guessed > len(steps) - count


@pytest.mark.parametrize("kind", ["llama", "gemma2", "qwen3_5_text"])
def test_the_youngest_pause_when_memory_runs_short_and_no_rollout_changes(kind, device, steps):
    def wanted():  # the trace ends at their cut, so nothing foretells their length
        return [draw(20, n // 2, (7,) * 40 * (n % 2), max_tokens=130, temperature=1) for n in range(6)]

    model = routed(tiny.model(kind).to(device))
    roomy, most = tokens_of(TrunkSampler(model, AMPLE), wanted(), TRUNK[:20]), max(held for _, held in steps)
    needed = sum(run.rows for runs, _ in steps for run in runs)
    memory = most // 2 + 100_000 * (kind == "qwen3_5_text") + 25_000
    steps.clear()
    cramped = TrunkSampler(model, memory)
    assert tokens_of(cramped, wanted(), TRUNK[:20]) == roomy
    assert max(held for _, held in steps) <= memory and cramped.room.computed_tokens > needed


def test_the_token_limit_takes_no_memory_until_it_is_used(device, steps):
    model, draws = routed(tiny.model().to(device)), [draw(cut, max_tokens=4000) for cut in range(40, 70)]
    for one in draws:
        one.watch = lambda tokens: len(tokens) == 30
    sampler = TrunkSampler(model, AMPLE)
    one_tail = 4000 * sampler.prefilled(TRUNK[:70], [], Progress()).bytes_per_token
    tokens_of(TrunkSampler(model, 2 * one_tail), draws, TRUNK[:70])
    assert len(steps[0][0]) == 30 and max(held for _, held in steps) < one_tail / 2


@pytest.mark.parametrize("kind", ["llama", "gemma2"])
def test_works_side_by_side_share_steps_and_draw_what_they_would_alone(kind, device, steps):
    sampler, found = TrunkSampler(routed(tiny.model(kind).to(device)), AMPLE), {}

    def work(start):
        def fail(_):
            raise ValueError

        first = tokens_of(sampler, [draw(30, n, max_tokens=3 + start) for n in range(3)], TRUNK[start:])
        with pytest.raises(ValueError):  # and the others go on
            sampler.sample(TRUNK[start:], [draw(5, n, max_tokens=1 + n) for n in range(3)], fail, Progress())
        return first, tokens_of(sampler, [draw(cut, max_tokens=9) for cut in (4, 50)], TRUNK[start:])

    alone, count = {start: work(start) for start in range(10)}, len(steps)
    steps.clear()
    side_by_side(partial(lambda start: found.update({start: work(start)}), start) for start in range(10))
    assert found == alone and len(steps) < count / 3
    assert max(len({run.trunk for run in runs}) for runs, _ in steps) == 8


def test_stopping_reaches_every_work_side_by_side(device):
    sampler, progress, ended = TrunkSampler(routed(tiny.model().to(device)), AMPLE), Progress(), []

    def work(length):
        try:
            sampler.sample(TRUNK, [draw(9, max_tokens=length)], lambda _: progress.stop.set(), progress)
        except Cancelled:
            progress.stop.clear()  # as a run does, to store what it has
            ended.append(length)
            raise

    with pytest.raises(Cancelled):
        side_by_side(partial(work, length) for length in (50, 2, 60))
    assert ended == [50, 60]


def test_the_batch_stays_full_and_within_the_memory_budget(device, steps):
    draws = [draw(cut, max_tokens=2 + cut % 13) for cut in range(1, 100)]
    TrunkSampler(routed(tiny.model().to(device)), 300_000).sample(TRUNK, draws, no_follow_up, Progress())
    sizes = [len(runs) for runs, _ in steps]
    assert 1 < max(sizes) < 20
    assert set(sizes[:-14]) == {max(sizes)}
    assert max(held for _, held in steps) <= 300_000

    with pytest.raises(AnchorlabError, match="memory budget"):
        TrunkSampler(routed(tiny.model().to(device)), 1000).sample(TRUNK, [draw(9)], no_follow_up, Progress())


def test_a_trunk_is_prefilled_again_only_if_it_is_another_or_longer(device, monkeypatch):
    model, prefills, prefill = routed(tiny.model().to(device)), [], sampler_module.TrunkCache
    sampler, other = TrunkSampler(model, AMPLE), [*TRUNK[:20], *TRUNK[:0:-1]]
    for tokens, cut in [(TRUNK, 40), (TRUNK, 9), (other, 20), (other, 30), (other, 50), (TRUNK, 30)]:
        kept, fresh = draw(cut), draw(cut)
        TrunkSampler(model, AMPLE).sample(tokens, [fresh], no_follow_up, Progress())
        with monkeypatch.context() as patch:
            patch.setattr(sampler_module, "TrunkCache", lambda *a: prefills.append(len(a[1])) or prefill(*a))
            sampler.sample(tokens, [kept], no_follow_up, Progress())
        assert kept.tokens == fresh.tokens
    assert prefills == [40, 30, 50, 30]


def test_draws_with_one_history_are_computed_once(device):
    sampler = TrunkSampler(routed(tiny.model().to(device)), AMPLE)
    draws = [draw(30, index, suffix=(1, 2, 3), max_tokens=5, temperature=0) for index in range(50)]
    sampler.sample(TRUNK, draws, no_follow_up, Progress())
    assert sampler.room.computed_tokens == 3 + 5


@pytest.mark.parametrize("make", [lambda m: TrunkSampler(routed(m), AMPLE), PlainSampler])
def test_stopping_ends_the_job_and_leaves_the_model_as_it_was(device, make):
    model, progress, draws = tiny.model().to(device), Progress(), mixed_draws()
    with pytest.raises(Cancelled):
        make(model).sample(TRUNK, draws, lambda _: progress.stop.set(), progress)
    assert not all(one.finish for one in draws)
    assert model.config._attn_implementation == "eager"


def test_length_dependent_positions_are_not_served_by_the_trunk(device):
    rope = {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}
    assert "position encoding" in unsupported(tiny.model(rope_parameters=rope).to(device))
