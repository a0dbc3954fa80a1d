"""Hiding, steering and banning on the trunk sampler, against transformers' own forward pass."""

from contextlib import ExitStack

import numpy as np
import pytest
import tiny
import torch
from safetensors.torch import save_file

import anchorlab
from anchorlab import AnchorlabError
from anchorlab.core.interventions import Example, Steering, given_vectors
from anchorlab.core.models import Alteration, Request, Sampling
from anchorlab.core.models.local.steering import block
from anchorlab.core.progress import Progress
from anchorlab.core.resampling import Condition, Drawer, Prefixes, Rejection
from anchorlab.core.traces import Cut, Trunk, split_sentences
from anchorlab.core.whitebox.hooks import Hooked
from anchorlab.core.whitebox.recording import Recording

TOKENS, STEPS = tuple(range(40, 64)), 10
GREEDY = Sampling(temperature=0, max_tokens=STEPS)
TRACE = "First add 2 and 3. Then the total is 5. Wait, check it again! It is \\boxed{5}."


def generated(model, memo, alteration, requests):
    with anchorlab.Model(model, tokenizer=tiny.tokenizer()).open(memo) as subject:
        subject = subject.altered(alteration) if alteration else subject
        return [each.tokens for each in subject.generations(Trunk("", TOKENS), requests, Progress())]


def at(cut, index=0):
    return Request(Cut(cut, cut), GREEDY, index=index)


@torch.no_grad()
def plainly(model, cut, *hooks):
    """Every token from a whole forward pass."""
    tokens = list(TOKENS[:cut])
    with ExitStack() as stack:
        for hook in hooks:
            stack.enter_context(hook)
        while len(tokens) < cut + STEPS:
            tokens.append(int(model(torch.tensor([tokens]), use_cache=False).logits[0, -1].argmax()))
    return tokens[cut : [*tokens, 0].index(0, cut)]


@pytest.mark.parametrize("kind", ["llama", "gemma2", "gpt_oss", "gemma4_text", "qwen3_5_text"])
@pytest.mark.parametrize("hidden", [range(19, 24), range(14, 19)])
def test_hiding_equals_a_plain_mask(kind, hidden, memo):
    model = tiny.model(kind, vocab_size=len(tiny.tokenizer()), tie_word_embeddings=False)

    def mask(_, args, given):
        masked = given["attention_mask"].clone()
        masked[..., hidden.start : hidden.stop] = torch.finfo(masked.dtype).min
        return args, given | {"attention_mask": masked}

    attentions = [module for name, module in model.named_modules() if name.endswith("self_attn")]
    expected = plainly(
        model, 24, *(each.register_forward_pre_hook(mask, with_kwargs=True) for each in attentions)
    )
    assert generated(model, memo, Alteration(hidden=hidden), [at(24)]) == [expected]
    assert generated(model, memo, None, [at(24)]) == [plainly(model, 24)] != [expected]


def test_a_window_that_is_hidden_whole_gives_nothing(memo):
    model, hidden = tiny.model("mistral", vocab_size=len(tiny.tokenizer())), range(12, 24)
    [tokens] = generated(model, memo, Alteration(hidden=hidden), [at(24)])
    hooked = Hooked(model)
    states = Recording(hooked, [*TOKENS, *tokens[:-1]]).rerun(hidden.start, masked=hidden)[0]
    assert hooked.logits(states[-len(tokens) :]).argmax(-1).tolist() == tokens


def adding(model, cut, vector):
    def add(_, __, output):
        return output + torch.tensor(vector) * (torch.arange(output.shape[1]) >= cut - 1)[:, None]

    return block(model, 0).register_forward_hook(add)


@pytest.mark.parametrize("kind", ["llama", "gpt2", "gpt_oss", "qwen3_5_text"])
def test_steering_equals_a_plain_hook(kind, memo):
    model, vector = tiny.model(kind, vocab_size=len(tiny.tokenizer())), tuple(np.linspace(-2, 2, 32).tolist())
    steered = generated(model, memo, Alteration(vector=vector), [at(12), at(24)])
    assert steered == [plainly(model, cut, adding(model, cut, vector)) for cut in (12, 24)]
    assert steered[0] != plainly(model, 12)

    random = Alteration(vector=vector, seed=0)
    directions = [random.added(index) for index in range(3)]
    assert np.linalg.norm(directions, axis=1) == pytest.approx([np.linalg.norm(vector)] * 3)
    expected = [plainly(model, 12, adding(model, 12, each)) for each in directions]
    assert generated(model, memo, random, [at(12, index) for index in range(3)]) == expected
    assert len(set(map(tuple, expected))) == 3


@pytest.mark.parametrize("path", ["model.layers.0", "model.layers.0.mlp.down_proj"])
def test_a_hook_on_the_last_position_reaches_every_rollout(path, memo):
    model, vector = tiny.model(vocab_size=len(tiny.tokenizer())), tuple(np.linspace(-2, 2, 32).tolist())

    def last(_, __, output):
        output[:, -1] += torch.tensor(vector)

    hooked = generated(model, memo, Alteration(hooks={path: last}, hooks_name="last"), [at(12), at(24)])
    assert hooked == [plainly(model, cut, adding(model, cut, vector)) for cut in (12, 24)]


def test_a_ban_goes_back_in_place(memo, monkeypatch):
    """The model writes short sentences of a few letters, and many hold the banned one."""
    monkeypatch.setattr("anchorlab.core.models.local.batch._DRAFTING", 0)
    model = tiny.model(vocab_size=len(tokenizer := tiny.tokenizer()))
    allowed = [tokenizer.encode(text)[0] for text in "xyz!\n"]
    model.lm_head = torch.nn.Linear(32, len(tokenizer))
    model.lm_head.weight.data.zero_(), model.lm_head.bias.data.fill_(-99)
    model.lm_head.bias.data[allowed] = 0
    with anchorlab.Model(model, tokenizer=tokenizer).open(memo) as subject:
        rule = Rejection(lambda sentences: ["z" in each for each in sentences], True, 99)
        condition = Condition(Prefixes.encoded(subject, "Go:", "", [0]), rejection=rule)
        drawer = Drawer(subject, Sampling(1, 1, 120), Progress(), open_ended=True)
        rows = drawer.draw([(condition, index) for index in range(8)], "")
        computed = subject.subject._sampler.room.computed_tokens
    assert not rows["text"].str.contains("z").any() and (rows["num_tokens"] == 120).all()
    assert [len(tokenizer.encode(text)) for text in rows["text"]] == [120] * 8
    assert rows["redraws"].min() > 5 and min(len(split_sentences(text)) for text in rows["text"]) > 10
    assert computed <= subject.generated_tokens


@pytest.fixture
def study(tiny_model, tmp_path, bag_of_words):
    asked = {"answer": 5, "trace": TRACE, "rollouts": 0, "max_tokens": 8, "dtype": "float32"}
    return anchorlab.run("2 + 3?", tiny_model, out=tmp_path / "study", progress=False, **asked)


def test_a_vector_from_sentences_is_their_mean_less_that_of_all(study, tiny_model, memo):
    trace = study.manifest.trace
    with anchorlab.Model.of(study, {}).open(memo) as subject:
        steering = Steering("x", examples=[Example(study.manifest, (0, 2))], layer=0, strength=3)
        found, weights = steering.alteration(subject, Progress()).vector, subject.subject.model.weights
    states = weights(torch.tensor([trace.trunk.tokens]), output_hidden_states=True).hidden_states[1][0]
    parts = [states[trace.cut(at).tokens : trace.cut(at + 1).tokens] for at in range(4)]
    expected = 3 * (torch.cat([parts[0], parts[2]]).mean(0) - torch.cat(parts).mean(0))
    assert found == pytest.approx(expected.tolist(), abs=1e-4)


def test_the_command_hides_and_steers(study, cli, tmp_path):
    save_file({"layers.1": torch.ones(1, 32, dtype=torch.bfloat16)}, file := tmp_path / "v.safetensors")
    for flags in (["--hide", "--sentence", "0,2"], ["--steer", file, "--sentence", "start"]):
        status, _, err = cli("intervene", study.path, *flags, "--rollouts", 2)
        assert status == 0, err
    rows = study.interventions().effects()
    assert rows["control_about"].str[:9].tolist() == ["a neutral", rows["control_about"][1][:9], "a random "]
    assert "tokens hidden, up to the end of sentence" in rows["control_about"][1]
    assert rows["about"][2] == "a vector of norm 5.66 added after layer 1" and (rows["control_n"] == 4).all()

    strengths = [(["--strength", each], "the strength must") for each in ("nan", 1e300)]
    for flags, message in [(["--layer", 5], "no layer 5"), *strengths]:
        status, _, err = cli("intervene", study.path, "--sentence", 1, "--steer", file, *flags)
        assert status == 1 and message in err
    with pytest.raises(AnchorlabError, match=r"shape \[1, 3\].*needs \[32\] or \[2, 32\]"):
        anchorlab.intervene(study, 1, steer=[1, 2, 3], progress=False)
    with pytest.raises(AnchorlabError, match="no module 'nowhere'"):
        anchorlab.intervene(study, 1, steer={"nowhere": print}, name="x", progress=False)


@pytest.mark.parametrize("kind", ["replace", "insert"])
def test_an_edit_that_fills_the_context_is_refused(study, kind):
    with pytest.raises(AnchorlabError, match="too long for the context"):
        anchorlab.intervene(study, 1, **{kind: "Far too long. " * 300}, rollouts=1, progress=False)
    assert "interventions" not in study.tables


def test_files_of_vectors(tmp_path):
    file = tmp_path / "v.safetensors"
    save_file({"layer_3": torch.ones(4), "layer_7": torch.zeros(4)}, file)
    assert given_vectors(file, 3, 1).vectors == [[1] * 4]
    with pytest.raises(AnchorlabError, match="holds 2 tensors"):
        given_vectors(file, None, 1)
    save_file({"v": torch.ones(4)}, file, {"layer": "9"})
    assert (given_vectors(file, None, 1).layer, given_vectors(file, 2, 1).layer) == (9, 2)
    save_file({"v": torch.full([4], torch.nan)}, file)
    with pytest.raises(AnchorlabError, match="finite"):
        given_vectors(file, None, 1)
    torch.save(torch.ones(4), file)
    with pytest.raises(AnchorlabError, match="not a safetensors file"):
        given_vectors(file, None, 1)
