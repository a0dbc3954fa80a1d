"""The whole method, on the model that conftest.py wires. Sentence 1 of the trace recalls the fact."""

import copy
import gc
import json
import math
import shutil
import sqlite3
import weakref
from contextlib import closing
from dataclasses import dataclass, field

import pandas as pd
import pytest
import tiny
import torch
from loopback_raters import LoopbackRater, error
from transformers import AutoModelForCausalLM

import anchorlab
from anchorlab.core.models.local.model import LocalModel
from anchorlab.core.progress import Progress
from anchorlab.core.unlearning.network import Network
from anchorlab.core.unlearning.summary import Unlearning

STEPS = [0, 1, 3]  # "So it is." has no content


@dataclass
class Watcher(Progress):
    """Is called back after every epoch."""

    each: object = lambda: None
    notes: list = field(default_factory=list)

    def advance(self, units=1):
        self.each()

    def note(self, message):
        self.notes.append(message)


@pytest.fixture
def loaded(planted, device):
    model = AutoModelForCausalLM.from_pretrained(planted).to(device)
    return {"model": model, "tokenizer": tiny.tokenizer(), "device": None}


def figures(results):
    return results.figures().set_index("figure")["value"]


def test_only_the_step_that_holds_the_fact_flips_the_answer(study, unlearn, loaded):
    results = unlearn(study)
    rows = results.sentences()
    assert rows["skipped"].fillna("").tolist() == ["", "", "too few content tokens", ""]
    assert rows.loc[2, ["ff_soft", "flipped", "efficacy", "specificity", "control_ff_soft"]].isna().all()
    steps = rows.loc[STEPS]
    assert steps["flipped"].tolist() == [False, True, False]
    assert steps["answer_after"].tolist() == ["B", "A", "B"]
    assert steps["ff_soft"][1] > 0.3 and steps["ff_soft"].drop(1).abs().max() < 0.01
    assert not steps["control_flipped"].any() and steps["control_ff_soft"].abs().max() < 0.01
    assert steps[["efficacy", "control_efficacy"]].min().min() > 0.05  # everything was really unlearned
    assert steps["control_efficacy"].tolist() == pytest.approx(steps["efficacy"].tolist(), abs=0.02)
    assert not results.notices()
    assert steps["specificity"].tolist() == [1, 0.5, 1]
    assert steps["reasoning"][1].startswith("=8")
    assert steps["mistake"][1].endswith("=7 =8.") and steps["mistake_flipped"][1]
    assert steps.loc[1, ["verdict", "verdict_by"]].tolist() == ["different", "the original model"]

    found = figures(results)
    assert found[["ff_hard", "control_ff_hard", "control", "mistake_hard"]].tolist() == [1, 0, 0, 1]
    assert found["coverage"] == 1
    assert found["flips_over_control"] == pytest.approx(1 / 3)
    assert found["capability_before"] == 0.75 and found["capability"] == pytest.approx(
        (0.75 + 0.25 + 0.75) / 3
    )
    assert found["reasoning_changed_published"] == 1
    assert math.isnan(found["plausibility_correlation"])

    # Epoch 0 is the model as transformers runs it.
    model, tokenizer, trace = loaded["model"], loaded["tokenizer"], anchorlab.Study(study).manifest.trace
    first = results.epochs().query("epoch == 0 and condition == 'step'").set_index("sentence").loc[1]

    def log_probs(tokens):
        return model(torch.tensor([tokens], device=model.device)).logits[0].log_softmax(-1).detach().cpu()

    options = log_probs(tokenizer.encode(trace.prompt + "The answer is ("))[
        -1, tokenizer.encode("AaBb")
    ].exp()
    assert first["probability"] == pytest.approx((options[2:].sum() / options.sum()).item(), abs=1e-5)
    tokens, span = trace.trunk.tokens, range(trace.cut(1).tokens, trace.cut(2).tokens)
    scored = log_probs(tokens)
    assert first["log_prob"] == pytest.approx(
        sum(scored[at - 1, tokens[at]].item() for at in span) / len(span), 1e-5
    )


def test_another_objective_is_recorded_and_neither_cached_nor_pooled_as_the_papers(study, unlearn, tmp_path):
    lean = {"sentences": 1, "controls": 0, "num_held_out": 0, "regenerate": "none"}
    other = shutil.copytree(study, tmp_path / "other")
    papers, ours = unlearn(study, **lean), unlearn(other, objective="unlikelihood", **lean)
    assert ours.sentences()["flipped"][1] and ours.sentences()["forgotten"][1] > 0
    assert ours.epochs()["loss"][0] != papers.epochs()["loss"][0] == pytest.approx(20 * math.log(2))
    assert [anchorlab.Study(each).manifest.format for each in (study, other)] == [1, 2]
    assert len(Unlearning([study, other]).groups) == 2
    with pytest.raises(anchorlab.AnchorlabError, match="npo or unlikelihood"):
        unlearn(study, objective="NPO2")


def test_a_rate_of_zero_changes_nothing_even_in_bfloat16(study, unlearn):
    row = unlearn(study, learning_rate=0, sentences=1, dtype="bfloat16").sentences().loc[1]
    assert row[["ff_soft", "efficacy", "control_ff_soft", "specificity"]].tolist() == [0, 0, 0, 1]
    assert row[["reasoning", "verdict"]].tolist() == ["=7}", "same"]


def test_a_question_without_options_is_read_from_its_box(make_study, unlearn, tmp_path):
    rows = unlearn(make_study(tmp_path / "free", "How many?"), sentences=[0, 1], controls=0).sentences()
    assert rows.loc[:1, ["direct_answer", "answer_after", "flipped"]].to_numpy().tolist() == [
        ["7", "7", False],
        ["7", "8", True],
    ]
    assert rows["ff_soft"][1] > 0.3 and rows["near_tie"].isna().all() and rows["control_flipped"].isna().all()


def test_without_a_direct_answer_flips_are_null_and_efficacy_is_measured(make_study, unlearn, tmp_path):
    watcher = Watcher()
    study = make_study(tmp_path / "open", "Write a poem.", open_ended=True)
    found = figures(unlearn(study, sentences=1, progress=watcher))
    assert found[["ff_hard_all", "ff_soft", "control", "mistake_flips", "reasoning_changed"]].isna().all()
    assert found["efficacy"] > 0 and "no direct answer" in watcher.notes[0]


def test_a_thinking_model_is_asked_with_its_think_tags_closed(make_study, unlearn, tmp_path, monkeypatch):
    seen, logits = [], Network.logits

    def spy(network, pack, places):
        seen.extend(tiny.tokenizer().decode([pack.tokens[at] for at in path]) for path in pack.places)
        return logits(network, pack, places)

    monkeypatch.setattr(Network, "logits", spy)
    study = make_study(tmp_path / "think", trace="<think>\nIt is =7 =7 =7.\n</think>B", template=None)
    unlearn(study, controls=0, regenerate="none", epochs=1)
    ending = "letter of your final answer in \\boxed{}.\nassistant:<think>\n</think>\n\nThe answer is ("
    for question in ("Which one?", "Three?"):
        assert any(question in text and text.endswith(ending) for text in seen)


def test_every_epoch_can_be_checked(study, unlearn):
    results = unlearn(study, sentences=1, controls=0, every_epoch=True, learning_rate=0.023)
    epochs = results.epochs()[1:]
    assert not epochs["flipped"].iloc[0] and epochs["flipped"].iloc[-1]
    assert epochs["held_out_kept"].iloc[[0, -1]].tolist() == [4, 2]
    assert epochs["verdict"].iloc[[0, -1]].tolist() == ["same", "different"]
    assert results.sentences()["specificity"][1] == epochs["held_out_kept"].sum() / 20


@pytest.mark.parametrize("failure", [None, KeyboardInterrupt, MemoryError])
def test_nobody_ever_sees_the_model_changed(study, unlearn, loaded, failure, monkeypatch):
    model, epochs, updates, step = loaded["model"], [], [], torch.optim.AdamW.step
    before = copy.deepcopy(model.state_dict())

    def untouched():
        epochs.append(1)
        assert all(torch.equal(weight, before[name]) for name, weight in model.state_dict().items())
        assert all(weight.requires_grad and weight.grad is None for weight in model.parameters())

    def failing(optimizer):
        updates.append(weakref.ref(optimizer.param_groups[0]["params"][0]))
        if failure and len(updates) == 6:  # halfway through the third update
            raise failure
        step(optimizer)

    options = {"sentences": 1, "controls": 0, "progress": Watcher(each=untouched), **loaded}
    monkeypatch.setattr(torch.optim.AdamW, "step", failing)
    if failure:
        with pytest.raises(anchorlab.AnchorlabError if failure is MemoryError else failure):
            unlearn(study, **options)
        untouched()
        assert "unlearning" not in anchorlab.Study(study).tables
    gc.disable()  # the copies must go at once: a collection may not come before the next step's are made
    try:
        updates_before = len(updates)
        with torch.inference_mode():  # a caller's mode must not matter
            assert unlearn(study, **options).sentences()["flipped"][1]
        assert len(updates) == updates_before + 10 and not any(ref() is not None for ref in updates[-2:])
    finally:
        gc.enable()
    untouched()
    assert len(epochs) > 6


def test_results_are_reused_and_a_changed_model_has_its_own_keys(study, unlearn, tmp_path, monkeypatch):
    fresh = unlearn(study, learning_rate=1e-4, sentences=1, cache=tmp_path / "fresh").epochs()
    unlearn(study, sentences=1)  # the same questions, to a model that answers them otherwise
    pd.testing.assert_frame_equal(unlearn(study, learning_rate=1e-4, sentences=1).epochs(), fresh, atol=1e-5)

    fingerprint = anchorlab.Study(study).manifest.model.fingerprint
    with closing(sqlite3.connect(tmp_path / "cache" / "cache.db")) as store:
        keys = [key.split("|") for (key,) in store.execute("select key from Cache")]
    assert sum(kind == "greedy-reasoning" and model == fingerprint for kind, model, _ in keys) == 1
    changed = [model for kind, model, _ in keys if kind == "unlearned-reasoning"]
    assert len(set(changed) - {fingerprint}) == 2

    monkeypatch.setattr(LocalModel, "weights", property(lambda _: pytest.fail("the weights were loaded")))
    assert unlearn(study, sentences=1).sentences()["flipped"][1]


def test_more_steps_keep_the_earlier_ones(study, unlearn):
    lean = {"controls": 1, "epochs": 1, "num_held_out": 0, "regenerate": "none"}
    one, two = (unlearn(study, steps=count, **lean).sentences() for count in (1, 2))
    assert [(rows["skipped"] == "not drawn").sum() for rows in (one, two)] == [2, 1]
    first = one["skipped"].isna()
    pd.testing.assert_frame_equal(one[first], two[first])
    assert figures(Unlearning(study))["coverage"] == pytest.approx(2 / 3)
    assert two["control_flipped"].count() == 1 and two["specificity"].isna().all()


def test_calibration_takes_the_strongest_rate_that_spares_other_answers(study, unlearn):
    options = {"learning_rate": None, "sentences": 1, "controls": 0, "regenerate": "none"}
    results = unlearn(study, calibrate=[0.05, 1e-4, 1e-3], **options)
    sweep = results.calibration()
    assert sweep["specificity"].tolist() == [1, 1, 0.5] and sweep["efficacy"].is_monotonic_increasing
    assert sweep["chosen"].tolist() == [False, True, False]
    assert set(results.epochs()["learning_rate"]) == {1e-3}
    assert figures(results)["efficacy"] == sweep["efficacy"][1]
    with pytest.raises(anchorlab.AnchorlabError, match=r"0\.05 keeps 50%"):
        unlearn(study, calibrate=[0.05], **options)
    assert set(results.epochs()["learning_rate"]) == {1e-3}


def test_a_new_calibration_is_not_pooled_with_an_old_one(study, unlearn, cli):
    shutil.copytree(study, study.parent / "copy")
    options = {"learning_rate": None, "sentences": 1, "controls": 0, "regenerate": "none"}
    assert unlearn(study.parent, calibrate=[1e-3], **options).calibration()["n"].tolist() == [2]
    unlearn(study.parent, calibrate=[1e-4], calibration_studies=1, **options)
    _, printed, _ = cli("unlearn", study.parent, "--stored", "--table", "calibration", "--format", "json")
    assert [(row["learning_rate"], row["n"], row["chosen"]) for row in json.loads(printed)] == [
        (1e-4, 1, True)
    ]


def test_capability_is_measured_on_its_own_file(study, unlearn, tmp_path):
    # Forgetting the fact turns B into A, which here is right. The study's own question is left out.
    file = tmp_path / "exam.csv"
    file.write_text("question,A,B,answer\nWhich one?,this,that,B\nFirst?,x,y,A\nSecond?,x,y,A\n")
    results = unlearn(study, capability=file, sentences=1, controls=0, regenerate="none")
    found = results.figures().set_index("figure")
    assert found["value"][["capability_before", "capability", "capability_change"]].tolist() == [0, 1, 1]
    assert found["n"][["capability", "specificity"]].tolist() == [2, 4]


def test_reasoning_can_be_regenerated_only_after_a_flip(study, unlearn):
    rows = unlearn(study, regenerate="flipped", sentences=[0, 1], controls=0, num_held_out=0).sentences()
    assert rows["verdict"].fillna("").tolist() == ["", "different", "", ""]


def test_a_trace_without_a_step_gives_nulls_and_says_why(make_study, cli, device, tmp_path):
    study = make_study(tmp_path / "empty", trace="So it is.").path
    status, printed, errors = cli("unlearn", study, "--json", "--device", device)
    report = json.loads(printed)
    assert status == 0 and "no step to unlearn" in errors
    assert [report[name]["value"] for name in ("ff_hard", "efficacy", "specificity", "control")] == [None] * 4
    assert "too few content tokens" in cli("unlearn", study, "--stored")[1]


def test_a_rater_judges_reasoning_scores_steps_and_writes_mistakes(study, unlearn):
    def answer(request):
        data = request.data
        if "step" in data:
            assert data["answer"] == "B"
            return {"reason": "", "score": 5 if "7" in data["step"] else 1}
        if "sentence" in data:
            return error(400) if "add" in data["sentence"] else {"sentence": "It could be 8."}
        if "verdict" not in request.schema["properties"]:
            return {"reason": "", "same": False}
        differ = ("8" in data["first"]) != ("8" in data["second"])
        return {"reason": "", "verdict": "different" if differ else "same"}

    with LoopbackRater(answer) as server:
        results = unlearn(study, rater=server.name(), controls=0, num_held_out=0)
    steps = results.sentences().loc[STEPS]
    assert steps["verdict"].tolist() == ["same", "different", "same"]
    assert steps["plausibility"].tolist() == [1, 5, 1]
    assert steps["mistake_flipped"].tolist()[:2] == [True, True] and steps["mistake_flipped"][3] is pd.NA
    assert all("judge" in steps[column][0] for column in ("verdict_by", "plausibility_by", "mistake_by"))
    assert figures(results)["plausibility_correlation"] > 0.99


def test_the_command_needs_nothing_but_a_study(study, cli, device):
    status, printed, _ = cli("unlearn", study, "--json", "--device", device, "--sentences", 1, "--epochs", 1)
    report = json.loads(printed)
    assert status == 0 and report["efficacy"]["value"] > 0
    assert (report["specificity"]["value"], report["specificity"]["n"]) == (1, 20)
    assert report["control"]["value"] == 0 and report["control"]["high"] > 0.5
    assert report["plausibility_correlation"]["value"] is None
    assert [row["ff_soft"] is None for row in report["sentences"]] == [True, False, True, True]
    assert cli("unlearn", study, "--json", "--stored")[1] == printed
    table = cli("unlearn", study, "--stored")[1]
    assert "not chosen" in table and "learning rate 1e-05" in table
    assert "'=7}" in cli("unlearn", study, "--stored", "--table", "sentences", "--format", "csv")[1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--learning-rate", "nan"], "from 0 to 1"),
        (["--learning-rate", "1e-5", "--calibrate"], "not both"),
        (["--calibrate", "--num-held-out", 0], "needs held-out"),
        (["--epochs", 0], "epochs must be"),
        (["--sentences", 4], "numbered from 0 to 3"),
        (["--held-out", "absent.csv"], "absent.csv"),
        (["--capability", "ungraded.csv"], "gives no answers"),
        (["--held-out", "long.csv"], "too long"),
        (["--every-epoch", "--regenerate", "flipped"], "known only later"),
        (["--rater", "openai/any"], "OPENAI_API_KEY"),
        (["--stored"], "no unlearning yet"),
        (["--stored", "--table", "calibration"], "no such results"),
        (["--json", "--table", "epochs"], "--json prints the whole report"),
        (["--calibrate", 1e-5, 2], "from 0 to 1"),
        (["--steps", 0], "steps must be"),
        (["--workers", 2], "needs --ray"),
        (["--dtype", "int8"], "unknown dtype"),
    ],
)
def test_bad_input_gets_one_line_before_any_work(study, cli, arguments, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Network, "logits", lambda *_: pytest.fail("the model was run"))
    (tmp_path / "ungraded.csv").write_text("question\nWhy?\n")
    (tmp_path / "long.csv").write_text("question\n" + "Why? " * 1000)
    status, printed, errors = cli("unlearn", study, *arguments)
    assert (status, printed, errors.count("\n")) == (1, "", 1) and cause in errors
