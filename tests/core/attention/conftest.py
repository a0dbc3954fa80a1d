"""A model wired by hand, so that every method has a known right answer.

Head 1.2 attends to the digits 7 and 8 and copies the commoner one into an open box. Without it the
answer is 9. The other heads attend evenly and write nothing.
"""

import shutil

import pytest
import tiny
import torch

FILLER = "First add it.", "Then check it again.", "Wait, the total.", "Add and check.", "Then it is again."
KEY_SENTENCES = 3, 2, 4, 3


def planted_model():
    tokenizer = tiny.tokenizer()
    rope = {"rope_type": "default", "rope_theta": 1e12}  # so that a head's last pair does not turn
    model = tiny.model(vocab_size=len(tokenizer), num_hidden_layers=3, rope_parameters=rope)
    seven, eight, nine, close = tokenizer.convert_tokens_to_ids(["7", "8", "9", "}"])
    opening = [token for piece, token in tokenizer.get_vocab().items() if piece.endswith("{")]
    one, is_seven, is_eight, is_digit, is_open, says_seven, says_eight = range(7)
    with torch.no_grad():
        for name, weight in model.named_parameters():
            weight.fill_("norm" in name)
        embed, unembed = model.model.embed_tokens.weight, model.lm_head.weight
        embed[:, one] = embed[seven, is_seven] = embed[eight, is_eight] = 1
        embed[[seven, eight, nine], is_digit] = embed[opening, is_open] = 1

        head = model.model.layers[1].self_attn
        head.q_proj.weight[2 * 8 + 3, one] = 2
        head.k_proj.weight[8 + 3, [is_seven, is_eight]] = 1
        head.v_proj.weight[8, is_seven] = head.v_proj.weight[9, is_eight] = 0.3
        head.o_proj.weight[says_seven, 16] = head.o_proj.weight[says_eight, 17] = 1

        unembed[tokenizer.eos_token_id, one] = 6
        unembed[[seven, eight, nine], is_open] = torch.tensor([12.0, 12, 14])
        unembed[seven, says_seven] = unembed[eight, says_eight] = 4
        unembed[close, is_digit] = 30
    return model


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    planted_model().save_pretrained(folder)
    tiny.tokenizer().save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def unmeasured(planted, tmp_path_factory):
    """Four studies. Each question says 8, and one sentence of each trace says 7 more often."""
    from anchorlab._running import run  # test_exactness.py needs none of what this imports

    root = tmp_path_factory.mktemp("unmeasured")
    for number, key in enumerate(KEY_SENTENCES):
        sentences = [*FILLER, *FILLER, "Check it."]
        sentences.insert(key, "It is 7 and 7 and 7 and 7 and 7 and 7 and 7 <img src=x>.")
        question, trace = "Is it 8" + "?" * (number + 1), " ".join(sentences)
        options = {
            "rollouts": 0,
            "max_tokens": 8,
            "dtype": "float32",
            "cache": root / "cache",
            "progress": False,
        }
        run(question, planted, out=root / "studies" / f"q{number}", answer=8, trace=trace, **options)
    return root / "studies"


@pytest.fixture
def corpus(unmeasured, tmp_path):
    return shutil.copytree(unmeasured, tmp_path / "studies")


@pytest.fixture(scope="session")
def measured(unmeasured, tmp_path_factory):
    """The same, after every method. Tests only read it."""
    from anchorlab._methods import look_inside

    root = tmp_path_factory.mktemp("measured")
    folder = shutil.copytree(unmeasured, root / "studies")
    methods = "attention", "suppression", "layer_ablation", "head_ablation", "head_patching"
    look_inside(folder, methods, mode="zero", k=1, rollouts=4, cache=root / "cache", progress=False)
    return folder
