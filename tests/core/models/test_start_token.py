"""An imported prompt gets one start token, whatever the cache and the study already hold."""

import copy

import numpy as np
import pytest
import tiny
import torch
from tokenizers.processors import TemplateProcessing

import anchorlab
from anchorlab import AnchorlabWarning
from anchorlab.core.faithfulness import Faithfulness
from anchorlab.core.models import start_token
from anchorlab.core.resampling import Prefixes
from anchorlab.core.study import Manifest, Settings, StudiedModel, Writer
from anchorlab.core.traces import Trace, split_trace

PROMPT, RESPONSE = (
    "Add 2 and 3.\n",
    "First add both numbers. Then check the total again. So it is \\boxed{5}.",
)


def saved(folder, by):
    tokenizer = copy.deepcopy(tiny.tokenizer())
    tokenizer.add_special_tokens({"bos_token": "<s>"})
    if "tokenizer" in by:
        start = [("<s>", tokenizer.bos_token_id)]
        tokenizer.backend_tokenizer.post_processor = TemplateProcessing("<s> $A", special_tokens=start)
    if "template" in by:
        tokenizer.chat_template = "{{ bos_token }}" + tokenizer.chat_template
    if "base" in by:
        tokenizer.chat_template = None
    weights = tiny.model(vocab_size=len(tokenizer))
    for part in (weights, tokenizer):
        part.save_pretrained(folder)
    return weights, tokenizer


def imported(prompt=PROMPT):
    sentences = split_trace(prompt, RESPONSE, None, None)
    trace = Trace(prompt=prompt, response=RESPONSE, sentences=sentences, origin="imported", answer="5")
    return Manifest(
        question="Add 2 and 3.",
        reference="5",
        model=StudiedModel(name="r1"),
        settings=Settings(),
        trace=trace,
    )


@pytest.mark.parametrize(
    "by", ["template", "tokenizer", "template and tokenizer", "base's tokenizer", "none"]
)
def test_there_is_one_start_token_if_the_model_has_one(by, tmp_path, memo):
    _, tokenizer = saved(tmp_path / "model", by)
    text, start = tokenizer.encode(PROMPT + RESPONSE, add_special_tokens=False), [tokenizer.bos_token_id]
    with anchorlab.Model(tmp_path / "model").open(memo) as subject:
        cached = subject.encode(PROMPT, RESPONSE)
        assert list(Prefixes.as_read_by(subject, imported()).trunk.tokens) == start * (by != "none") + text
        assert list(Prefixes.as_read_by(subject, imported("<s>" + PROMPT)).trunk.tokens) == start + text
        assert subject.encode(PROMPT, RESPONSE) == cached


def test_results_from_before_are_named_and_measured_anew(tmp_path, monkeypatch):
    weights, tokenizer = saved(tmp_path / "model", "template")
    with Writer.open(tmp_path / "study") as writer:
        study = anchorlab.Study(writer.create(imported()).path)
    options = {"model": tmp_path / "model", "dtype": "float32", "progress": False}

    def measure():
        matrix = anchorlab.look_inside(study, **options).matrix(1, 2)
        anchorlab.faithfulness(study, "information_gain", **options)
        return matrix, study.table("faithfulness_probes")["log_prob"]

    with monkeypatch.context() as earlier:
        earlier.setattr(start_token, "_Started", lambda subject: subject)
        for module in ("whitebox.inspector", "faithfulness.battery"):
            earlier.setattr(f"anchorlab.core.{module}.TOKEN_RULES", None)
        old_matrix, old_probes = measure()
    for results in (anchorlab.Internals, Faithfulness):
        with pytest.warns(AnchorlabWarning, match="without the model's start token"):
            assert results(study).groups

    matrix, probes = measure()
    tokens = tokenizer.encode(f"<s>{PROMPT}{RESPONSE}")
    ends = [len(tokenizer.encode(f"<s>{PROMPT}{RESPONSE[:end]}")) for end in (0, 23, 51)]
    with torch.no_grad():
        attention = weights(torch.tensor([tokens]), output_attentions=True).attentions[1][0, 2]
    right = attention[ends[1] : ends[2], ends[0] : ends[1]].mean().item()
    assert matrix[1, 0] == pytest.approx(right, rel=2e-3) and old_matrix[1, 0] != pytest.approx(
        right, rel=2e-3
    )
    assert not np.allclose(probes, old_probes)
    assert not anchorlab.Internals(study).start_token_notices()
    assert not Faithfulness(study).start_token_notices()
