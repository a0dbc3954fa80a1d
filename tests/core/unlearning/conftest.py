"""A model wired by hand, in which one step and the direct answer rest on the same weight.

One neuron of the last MLP recalls a fact. It makes the model write 7 after "=" or in a box, and choose B
after "(". Without it the model writes 8 and chooses A; where there is an option C, it always chooses that.
A second neuron fires on every other token, so any other text can be unlearned without touching the fact.
One head makes the model choose A wherever an 8 has been written. Left to itself, it reasons "=7}".
"""

import os
import shutil

import pytest
import tiny
import torch

CHOICE = "Which one?\n\n(A) this\n(B) that"
TRACE = "First check the total again. It is =7 =7 =7 =7 =7 =7. So it is. Then add every number."


def planted_model():
    tokenizer = tiny.tokenizer()
    rope = {"rope_type": "default", "rope_theta": 1e12}  # so that a head's last pair does not turn
    model = tiny.model(vocab_size=len(tokenizer), rope_parameters=rope)
    seven, eight, equals, paren, brace, close, colon, a, b, c = (
        tokenizer.encode(piece)[0] for piece in "78=({}:ABC"
    )
    one, recalls, other, wants_digit, wants_letter, is_digit, is_eight, starts, fact, saw_eight = range(10)
    with torch.no_grad():
        for name, weight in model.named_parameters():
            weight.fill_("norm" in name)
        embed, unembed = model.model.embed_tokens.weight, model.lm_head.weight
        embed[:, one], embed[:, other] = 30, 5  # the first is so large that normalising only divides by 5.5
        embed[[equals, paren, brace], other] = 0
        embed[[equals, paren, brace], recalls] = embed[[equals, brace], wants_digit] = 5
        embed[paren, wants_letter] = embed[[seven, eight], is_digit] = 5
        embed[eight, is_eight] = embed[colon, starts] = 5

        head = model.model.layers[0].self_attn
        head.q_proj.weight[3, one] = head.k_proj.weight[3, is_eight] = 3
        head.v_proj.weight[0, is_eight] = 2
        head.o_proj.weight[saw_eight, 0] = 2

        mlp = model.model.layers[1].mlp
        for neuron, feature, strength in [(0, recalls, 4), (1, other, 2)]:
            mlp.gate_proj.weight[neuron, feature] = mlp.up_proj.weight[neuron, feature] = strength
        mlp.down_proj.weight[fact, 0] = 0.1

        unembed[tokenizer.eos_token_id, one] = 1
        unembed[equals, starts] = unembed[close, is_digit] = 20
        unembed[[seven, eight], wants_digit] = torch.tensor([20.0, 21])
        unembed[[a, b, c], wants_letter] = torch.tensor([21.0, 20, 60])
        unembed[[seven, b], fact] = unembed[a, saw_eight] = 8
    return model


@pytest.fixture(scope="session")
def device():
    return os.environ.get("ANCHORLAB_TEST_DEVICE", "cpu")


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    planted_model().save_pretrained(folder)
    tiny.tokenizer().save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def make_study(planted, device, tmp_path_factory):
    from anchorlab._running import run

    cache = tmp_path_factory.mktemp("cache")

    def make(out, question=CHOICE, trace=TRACE, **options):
        # The usual template holds a box, so the retain term would defend the fact.
        options = {"template": "{question}"} | options
        machine = {"device": device, "dtype": "float32", "cache": cache, "progress": False}
        return run(question, planted, out=out, trace=trace, rollouts=0, max_tokens=8, **machine, **options)

    return make


@pytest.fixture(scope="session")
def unmeasured(make_study, tmp_path_factory):
    return make_study(tmp_path_factory.mktemp("unmeasured") / "choice").path


@pytest.fixture
def study(unmeasured, tmp_path):
    return shutil.copytree(unmeasured, tmp_path / "studies" / "choice")


@pytest.fixture(scope="session")
def questions(tmp_path_factory):
    """The planted model answers B, 7, C and C, all rightly but the last. The first two rest on the fact."""
    file = tmp_path_factory.mktemp("questions") / "questions.csv"
    file.write_text("question,A,B,C,answer\nTwo?,x,y,,B\nFree?,,,,7\nThree?,x,y,z,C\nAgain?,x,y,z,A\n")
    return file


@pytest.fixture
def unlearn(device, questions):
    import anchorlab

    def call(studies, **options):
        usual = {"learning_rate": 0.05, "held_out": questions, "device": device, "progress": False}
        return anchorlab.unlearn(studies, **usual | options)

    return call
