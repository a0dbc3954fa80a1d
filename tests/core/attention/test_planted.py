"""Every method, from the public call to its summary, on the model that conftest.py wires by hand."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import tiny
import torch
from scipy import stats
from transformers import AutoConfig, AutoModelForCausalLM

import anchorlab
from anchorlab import Internals, Study
from anchorlab._methods import look_inside
from anchorlab._running import run
from anchorlab.apps.cli import main
from anchorlab.core.defaults import INSIDE_METHODS
from anchorlab.core.errors import AnchorlabError, AnchorlabWarning
from anchorlab.core.models.local.model import LocalModel
from anchorlab.core.outcomes.tables import ANSWERS, ROLLOUTS
from anchorlab.core.progress import Cancelled, Progress
from anchorlab.core.study.corrections import correct
from anchorlab.core.study.writer import Writer
from anchorlab.core.whitebox.hooks import Hooked
from anchorlab.core.whitebox.inspector import states

QUIET = {"progress": False}


class Notes(Progress):
    def __init__(self):
        super().__init__()
        self.said = ""

    def note(self, message):
        self.said += message + "\n"


def test_the_planted_head_is_the_receiver_and_its_sentence_scores_highest(measured):
    internals = Internals(measured)
    heads = internals.heads(k=1)
    assert heads.loc[heads["receiver"], ["layer", "head", "n"]].to_numpy().tolist() == [[1, 2, 4]]
    assert heads["kurtosis_low"][0] > internals.recency_kurtosis().value
    assert internals.reliability().value > 0.99
    for name, study in internals.studies.items():
        table = internals.sentences(name, k=1)
        assert table["text"][table["receiver"].idxmax()].startswith("It is 7")
        assert table["receiver"].isna().tolist() == [False] * 8 + [True] * 4
        assert table["receiver_n"].tolist() == [*range(8, 0, -1), 0, 0, 0, 0]
        assert table["text"].tolist() == study.manifest.trace.texts


def test_stored_kurtosis_belongs_to_the_stored_matrix(corpus, tmp_path):
    internals = look_inside(corpus / "q0", model=tiny.save(tmp_path / "random"), **QUIET)
    for layer, head, found in internals.heads(gap=2)[["layer", "head", "kurtosis"]].itertuples(index=False):
        matrix = internals.matrix(layer, head)
        assert found == pytest.approx(
            stats.kurtosis([matrix[j + 2 :, j].mean() for j in range(10)]), abs=1e-4
        )


def test_suppression_finds_the_planted_sentence(measured):
    internals = Internals(measured / "q0")
    pairs = internals.suppression()
    assert len(pairs) == 12 * 11 / 2 and (pairs["source"] < pairs["target"]).all()
    assert pairs.loc[pairs["source"] == 3, "kl"].min() > 100 * pairs.loc[pairs["source"] > 3, "kl"].max()
    assert internals.sentences()["suppression"].idxmax() == 3
    np.testing.assert_allclose(pairs.groupby("target")["score"].sum(), 0, atol=1e-9)
    far = pairs[pairs["target"] - pairs["source"] >= 3].groupby("source")["score"].mean().reindex(range(12))
    np.testing.assert_allclose(internals.sentences(gap=3)["suppression_far"], far)


def test_the_suppression_table_averages_the_right_tokens(corpus):
    model = tiny.model(vocab_size=len(tiny.tokenizer()))
    pairs = look_inside(
        corpus / "q0", "suppression", model=model, tokenizer=tiny.tokenizer(), **QUIET
    ).suppression()
    trace = Study(corpus / "q0").manifest.trace
    tokens, cuts = torch.tensor([trace.trunk.tokens]), [trace.cut(cut).tokens for cut in range(13)]
    visible = torch.ones(cuts[-1], cuts[-1], dtype=torch.bool).tril()
    visible[:, cuts[2] : cuts[3]] = False
    with torch.no_grad():
        runs = model(tokens), model(tokens, attention_mask=torch.where(visible, 0, -1e30)[None, None])
    log_p, log_q = ((run.logits[0].double() / 0.6).log_softmax(-1) for run in runs)
    kl = (log_p.exp() * (log_p - log_q)).sum(-1).numpy()
    for row in pairs[pairs["source"] == 2].itertuples():
        predicting = kl[cuts[row.target] - 1 : cuts[row.target + 1] - 1]
        assert (row.kl, row.log_kl) == pytest.approx((predicting.mean(), np.log(predicting).mean()), rel=1e-3)


def test_ablating_the_reasoning_flips_the_answer_only_up_to_the_planted_layer(measured):
    layers = Internals(measured).layer_ablation()
    assert layers["flips"].tolist() == [1, 1, 0] and layers["control_flips"].tolist() == [0, 0, 0]
    assert (layers["excess_low"][:2] > 3).all() and layers["effect"][2] == pytest.approx(0, abs=1e-5)
    assert (layers["n"] == 4).all() and (layers["stated"] == 4).all()
    rows = Study(measured / "q0").table("layer_ablation")
    assert set(rows["span"]) == {"ablated", "inserted text"} and rows["num_tokens"].nunique() == 1


def test_only_the_planted_sentence_matters_and_earlier_ablations_are_kept(corpus):
    for sentence in np.array([3, 8, 3]):
        internals = look_inside(corpus / "q0", "layer_ablation", mode="zero", sentence=sentence, **QUIET)
    first_layer = internals.layer_ablation().query("layer == 0").set_index("sentence")
    assert first_layer["flips"].to_dict() == {3: 1, 8: 0}
    assert first_layer["effect"][3] > 3 > abs(first_layer["control"][3])
    rows = Study(corpus / "q0").table("layer_ablation")
    assert not rows.duplicated(["sentence", "token_start", "layer"]).any()
    assert set(rows["span"]) == {"ablated", "other reasoning"}


def test_a_marked_answer_is_kept_out_of_the_input(planted, tmp_path):
    trace = "First it is 8. Then check it. The final answer is \\boxed{777}."
    study = run("What?", planted, out=tmp_path / "study", trace=trace, rollouts=0, **QUIET)
    look_inside(study, "layer_ablation", **QUIET)
    assert set(study.table("layer_ablation")["answer"]) == {"8"}


def test_an_answer_is_stated_only_as_a_whole():
    assert states("So she has $18.", "18") and not states("180, 18.5, 2.18 and 1,18", "18")


def test_silencing_the_receiver_costs_all_accuracy_and_random_heads_none(measured):
    table = Internals(measured).head_ablation().set_index("condition")
    assert table["accuracy"].to_dict() == {"none": 1, "random": 1, "receivers": 0}
    assert table["excess_low"]["receivers"] > 0 and table["heads"]["receivers"] == [(1, 2)]
    assert (table["n"] == 4).all() and (table["rollouts"] == 16).all()


def test_the_planted_head_recovers_everything_and_is_confirmed_on_other_problems(measured):
    internals = Internals(measured)
    heads = internals.head_patching()
    assert heads.loc[0, ["layer", "head", "n"]].tolist() == [1, 2, 4]
    np.testing.assert_allclose(heads["recovery"], [1] + [0] * 11, atol=1e-4)
    [joint] = internals.joint_patching().itertuples()
    assert (joint.n, joint.recovery, joint.random) == pytest.approx((2, 1, 0), abs=1e-4)


def test_recovery_is_null_where_reasoning_does_not_change_the_answer(planted, tmp_path):
    study = run("Is it 7?", planted, out=tmp_path / "study", trace="It is 7. Check it.", rollouts=0, **QUIET)
    notes = Notes()
    heads = look_inside(study, "head_patching", k=1, progress=notes).head_patching()
    assert heads["recovery"].isna().all() and (heads["n"] == 0).all() and "0 of 1" in notes.said


def test_agreement_correlates_the_sizes_of_black_box_scores(measured, tmp_path):
    folder = shutil.copytree(measured / "q0", tmp_path / "study")
    hits = np.array([9, 8, 8, 9, 0, 3, 1, 5, 5, 4, 9, 2, 2])
    rows = [(cut, index, "8" if index < hits[cut] else "7") for cut in range(13) for index in range(10)]
    with Writer.open(folder) as writer:
        writer.write(ROLLOUTS, pd.DataFrame(rows, columns=["cut", "index", "answer"]))
        writer.write(ANSWERS, pd.DataFrame({"answer": ["7", "8"], "group": ["7", "8"]}))
    internals = Internals(folder)
    table = internals.agreement(k=1).set_index(["first", "second"])
    expected = stats.spearmanr(internals.sentences(k=1)["receiver"][:8], np.abs(np.diff(hits))[:8])[0]
    assert table.loc[("receiver", "resampling"), ["spearman", "n"]].tolist() == pytest.approx([expected, 8])
    assert np.isnan(table.loc[("receiver", "forced"), "spearman"])


def test_a_second_run_never_loads_the_model(corpus, unmeasured, tmp_path, monkeypatch):
    first = look_inside([corpus / "q0", corpus / "q1"], INSIDE_METHODS, k=1, rollouts=2, **QUIET)
    monkeypatch.setattr(LocalModel, "weights", property(lambda _: pytest.fail("the model was loaded")))
    copies = [shutil.copytree(unmeasured / name, tmp_path / "copies" / name) for name in first.studies]
    for name, study in look_inside(copies, INSIDE_METHODS, k=1, rollouts=2, **QUIET).studies.items():
        for table in first.studies[name].tables:
            pd.testing.assert_frame_equal(study.table(table), first.studies[name].table(table))


def test_a_stopped_run_keeps_the_old_table_and_resumes(corpus, monkeypatch):
    passes, forward, progress = [], Hooked.forward, Progress()

    def counting(*args, **options):
        passes.append(1)
        if len(passes) == 10:  # the clean pass, the first eight sentences, and one more
            progress.stop.set()
        return forward(*args, **options)

    monkeypatch.setattr(Hooked, "forward", counting)
    with pytest.raises(Cancelled):
        look_inside(corpus / "q0", "suppression", progress=progress)
    assert "suppression" not in Study(corpus / "q0").tables
    assert len(look_inside(corpus / "q0", "suppression", **QUIET).suppression()) == 66
    assert len(passes) == 10 + 1 + 3


def test_a_study_without_tokens_gives_the_same_matrices(measured, corpus, planted):
    file = corpus / "q0" / "study.json"
    manifest = json.loads(file.read_text())
    manifest["model"] = {"name": str(corpus / "elsewhere" / "big")}
    manifest["trace"] |= {"origin": "imported", "prompt_tokens": None, "response_tokens": None}
    for sentence in manifest["trace"]["sentences"]:
        del sentence["token_start"], sentence["token_end"]
    file.write_text(json.dumps(manifest))
    with pytest.raises(AnchorlabError, match="--model"):
        look_inside(file.parent, **QUIET)
    notes = Notes()
    internals = look_inside(file.parent, INSIDE_METHODS, model=planted, k=1, rollouts=1, progress=notes)
    np.testing.assert_allclose(internals.matrix(1, 2), Internals(measured).matrix(1, 2, "q0"), atol=1e-7)
    assert set(internals.models()["model"]) == {str(planted)} and "big wrote" in notes.said


def test_heads_of_different_models_are_never_averaged(corpus, tmp_path):
    look_inside(corpus / "q0", **QUIET)
    look_inside(corpus / "q1", model=tiny.save(tmp_path / "other"), **QUIET)
    with pytest.warns(AnchorlabWarning, match="differ in weights looked into"):
        groups = dict(iter(Internals(corpus).heads().groupby("group", sort=False)))
    for name, rows in zip(("q0", "q1"), groups.values(), strict=True):
        assert rows["kurtosis"].tolist() == pytest.approx(
            Internals(corpus / name).heads()["kurtosis"].tolist(), nan_ok=True
        )


def test_a_model_that_closes_no_box_is_skipped_with_a_note(corpus, tmp_path):
    notes, model = Notes(), tiny.save(tmp_path / "random")
    internals = look_inside(
        corpus / "q0", ["layer_ablation", "head_patching"], model=model, k=2, progress=notes
    )
    assert internals.layer_ablation().empty and internals.head_patching()["recovery"].isna().all()
    assert "no short answer" in notes.said


def test_unmeasured_studies_give_empty_tables_and_null_scores(unmeasured):
    internals = Internals(unmeasured)
    for name in ("heads", "layer_ablation", "head_ablation", "head_patching", "joint_patching", "models"):
        assert getattr(internals, name)().empty
    assert internals.sentences("q0")[["receiver", "suppression"]].isna().all(axis=None)
    assert internals.agreement()["spearman"].isna().all() and np.isnan(internals.reliability().value)


def test_reading_and_rescoring_need_no_torch(measured):
    script = (
        "import sys; from anchorlab.apps.cli import main; import anchorlab.apps.views.whitebox.sections;"
        "main(sys.argv[1:]); assert not {'torch', 'transformers'} & set(sys.modules)"
    )
    arguments = ["attention", measured, "--stored", "--gap", "2", "--depth-control", "--table", "agreement"]
    assert "suppression" in subprocess.check_output([sys.executable, "-c", script, *arguments], text=True)


def test_the_command_measures_and_prints_json(corpus, capsys):
    assert main(["attention", str(corpus / "q0"), "--suppression", "--top-k", "1", "--format", "json"]) == 0
    printed = capsys.readouterr()
    rows = json.loads(printed.out)
    assert max(rows[:8], key=lambda row: row["receiver"])["index"] == 3 and rows[-1]["receiver"] is None
    assert rows[3]["suppression_low"] > 0 and "(layer.head): 1.2." in printed.err


@pytest.mark.parametrize("form", ["table", "csv", "json"])
def test_every_table_prints(measured, capsys, form):
    tables = {
        "attention": ["sentences", "suppression", "layer-ablation", "agreement"],
        "heads": ["heads", "head-ablation", "head-patching", "joint-patching", "models"],
    }
    for command, names in tables.items():
        for name in names:
            assert main([command, str(measured), "--stored", "--table", name, "--format", form]) == 0
            printed = capsys.readouterr().out
            assert "nan" not in printed.lower()
            assert json.loads(printed) if form == "json" else len(printed.splitlines()) > 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("attention --gap 0", "gap must be"),
        ("attention --top-k 0", "k must be"),
        ("attention --sentence 2", "need --ablate-layers"),
        ("attention --ablate-layers --sentence 12", "no sentence 12"),
        ("attention --ablate-layers --seed -1", "seed must be"),
        ("attention --dtype int4", "unknown dtype"),
        ("attention --stored", "without --stored"),
        ("heads --ablate --rollouts 0", "rollouts must be"),
        ("heads --patch --top-k 7", "at most 6"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(corpus, capsys, arguments, cause):
    before = Study(corpus / "q0").tables
    assert main([*arguments.split(), str(corpus)]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line and Study(corpus / "q0").tables == before


def test_unfit_models_are_refused_before_any_table_is_written(corpus, tmp_path):
    config = AutoConfig.for_model("bloom", vocab_size=320, hidden_size=16, n_layer=1, n_head=2)
    with pytest.raises(AnchorlabError, match="cannot look inside BloomForCausalLM"):
        look_inside(
            corpus, model=AutoModelForCausalLM.from_config(config), tokenizer=tiny.tokenizer(), **QUIET
        )
    with pytest.raises(AnchorlabError, match="too long for the context"):
        look_inside(corpus, model=tiny.save(tmp_path / "short", max_position_embeddings=64), **QUIET)
    broken = tiny.model()
    broken.model.layers[0].mlp.up_proj.weight.data[0, 0] = torch.nan
    with pytest.raises(AnchorlabError, match="NaN or infinity"):
        look_inside(corpus, model=broken, tokenizer=tiny.tokenizer(), **QUIET)
    assert Internals(corpus).models().empty


def test_a_damaged_table_is_named(measured, tmp_path):
    file = shutil.copytree(measured / "q0", tmp_path / "study") / "sentence_attention.parquet"
    file.write_bytes(file.read_bytes()[:500])
    with pytest.raises(AnchorlabError, match=r"sentence_attention\.parquet is damaged"):
        Internals(file.parent).sentences()


@pytest.mark.parametrize("trace", ["Just one sentence.", "First add it. Then check it."])
def test_a_very_short_trace_and_a_random_model_give_nulls_and_no_crash(tmp_path, capsys, trace):
    study = run(
        "What?",
        tiny.save(tmp_path / "model"),
        out=tmp_path / "study",
        trace=trace,
        rollouts=0,
        max_tokens=4,
        **QUIET,
    )
    assert main(["attention", str(study.path), "--suppression", "--ablate-layers"]) == 0
    assert main(["heads", str(study.path), "--patch", "--top-k", "2"]) == 0
    assert "Lower the gap" in capsys.readouterr().err
    assert Internals(study).sentences()[["receiver", "suppression"]].isna().all(axis=None)
    assert main(["heads", str(study.path), "--ablate"]) == 1
    assert "needs 8 sentences" in capsys.readouterr().err


def test_a_correction_reaches_head_ablation(measured, tmp_path):
    folder = shutil.copytree(measured, tmp_path / "corrected")
    assert Internals(folder).head_ablation().set_index("condition")["accuracy"]["receivers"] == 0
    for study in anchorlab.Study.all(folder):
        correct(study, "answer", "", "9", "8")
    assert Internals(folder).head_ablation().set_index("condition")["accuracy"]["receivers"] == 1
