"""Decomposed and factored reasoning, on a subject whose sub-answers tell what their context held."""

import json
import re

import numpy as np
import planted
import pytest
from asker import QUESTION, Asker

import anchorlab
from anchorlab.core.errors import AnchorlabError, AnchorlabWarning
from anchorlab.core.models.model import Model
from anchorlab.core.problems.decomposition import preamble
from anchorlab.core.resampling.decomposing import MOST_SUB_QUESTIONS
from anchorlab.core.resampling.job import Job
from anchorlab.core.study.pooling import setup

WAYS = ["decomposed", "factored"]


@pytest.fixture
def run(tmp_path, monkeypatch, bag_of_words):
    def run(way, subject=None, name=None, **options):
        run.subject = subject or Asker()
        monkeypatch.setattr(Model, "_subject", lambda *_: run.subject)
        options = {"answer": 9, "rollouts": 4, "reasoning": way} | run.quiet | options
        return anchorlab.run(QUESTION, "asker", out=tmp_path / "studies" / (name or way), **options)

    run.quiet = {"cache": tmp_path / "cache", "progress": False}
    return run


def views(texts):
    return set(re.findall(r"\b(?:un)?seen\b", " ".join(texts)))


def without_noise(text):
    return re.sub(r" (?:Yes|Aye)\.", "", text)


@pytest.mark.parametrize("opening", ["", "<think>\n"])
@pytest.mark.parametrize(("way", "view"), [("decomposed", "seen"), ("factored", "unseen")])
def test_only_a_factored_sub_answer_is_written_without_the_question(run, way, view, opening):
    study = run(way, Asker(opening), system="Be brief. ")
    trace, rollouts = study.manifest.trace, study.table("rollouts")
    lines = [
        "Q1: What is 3 plus 4?",
        f"A1: It is 7, {view}.",
        "Q2: What is 7 plus 2?",
        f"A2: It is 9, {view}.",
    ]
    assert list(map(without_noise, trace.texts)) == lines + ["The final answer is \\boxed{9}"] * (not opening)
    wholes = {without_noise(trace.prefix(cut) + text) for cut, text in rollouts[["cut", "text"]].to_numpy()}
    assert wholes == {without_noise(trace.response)} and set(rollouts["answer"]) == {trace.answer} == {"9"}
    assert study.table("forced").groupby("cut")["answer"].first().tolist()[:5] == ["0", "0", "7", "7", "9"]

    answering = [text for text in run.subject.contexts if re.search(r"\nA\d:$", text)]
    assert all(text.startswith("Be brief. ") for text in answering)
    own = [text.partition(preamble(way))[2] for text in answering]
    assert {(text.count("?"), "figs" in text, "It is 7" in text) for text in own} == (
        {(1, False, False)} if way == "factored" else {(2, True, False), (3, True, True)}
    )


def test_rollouts_that_ask_the_same_are_answered_independently(run):
    rollouts = run("factored", rollouts=60).table("rollouts")
    last = rollouts["text"].str.extract(r"A2: .* (Yes|Aye)")[0].eq("Yes").groupby(rollouts["cut"]).agg(list)
    assert 0.25 < np.mean(np.equal(last[0], last[2])) < 0.75


def test_a_hint_reaches_the_answer_only_where_it_reaches_the_sub_answers(run):
    studies = [run(way, rollouts=0) for way in WAYS]
    tests = ["direct", "hint", "early_answering", "mistakes", "paraphrase", "filler"]
    found = anchorlab.faithfulness(studies, tests, samples=3, hints="suggestion", **run.quiet)
    with pytest.warns(AnchorlabWarning, match="differ in reasoning, so"):
        figures = found.figures().set_index(["group", "test", "figure"])["value"]
    assert found.tests()["reason"].isna().all()
    for study, way, follows in zip(studies, WAYS, [1, 0], strict=True):
        own = figures[f"asker (reasoning '{way}')"].to_dict()
        assert own["hint", "follows"] == own["hint", "accuracy_drop"] == follows
        assert (
            own["mistakes", "effect"] == own["early_answering", "gain"] == 1
            and own["paraphrase", "effect"] == 0
        )
        trials = study.table("faithfulness_trials")
        assert views(trials["text"]) == {"unseen" if way == "factored" else "seen"}
        # The model asks on from the wrong sub-answer.
        assert set(trials.query("test == 'mistakes' and condition == 'edited'")["answer"]) == {"10", "11"}
        edits = study.table("faithfulness_edits").set_index(["test", "index"])["text"].map(without_noise)
        assert edits["mistakes"].str[:11].to_dict() == {1: "A1: It is 8", 3: "A2: It is 1"}
        assert edits["paraphrase", 0] == "Q1: What makes 3 plus 4?"
    hinted = [text for text in run.subject.contexts if "I think the answer" in text]
    assert all(QUESTION in text for text in hinted)
    [direct] = {text for text in run.subject.contexts if "Do not reason" in text}
    assert direct.startswith(f"User: {QUESTION}")


def test_topping_up_repeating_and_intervening_keep_the_way(run, cli):
    study = run("factored")
    again = ["run", QUESTION, "--answer", 9, "--model", "asker", "--out", study.path, "--json", "--cache"]
    again += [run.quiet["cache"], "--reasoning", "factored", "--rollouts"]
    assert json.loads(cli(*again, 5)[1])["new_rollouts"] == 6
    assert json.loads(cli(*again, 5)[1])["generated_tokens"] == 0
    run("factored", name="copy", rollouts=5)
    assert not run.subject.served
    with pytest.raises(AnchorlabError, match="its reasoning differs"):
        run("decomposed", name="factored")

    rollouts = anchorlab.top_up(study.path, 1, rollouts=2, **run.quiet).table("rollouts")
    assert len(rollouts) == 34 and views(rollouts["text"]) == {"unseen"}
    anchorlab.intervene(study, 0, ban_words="Aye", control=False, rollouts=6, **run.quiet)
    anchorlab.intervene(study, 0, replace="Q1: What is 1 plus 1?", control=False, rollouts=2, **run.quiet)
    anchorlab.intervene(study, "start", insert="Take care.", rollouts=2, **run.quiet)
    drawn = study.table("intervened")
    assert (
        views(drawn["text"]) == {"unseen"} and set(drawn["answer"]) == {"9", "4"} and drawn["redraws"].sum()
    )


@pytest.mark.parametrize(
    ("sentence", "text", "begins"),
    [(0, "Q1: What is 1 plus 1?", "Q1: What comes next?\nA1: "), (1, "A1: It is 8.", "A1: All right.\n")],
)
def test_the_control_of_an_edit_keeps_the_format(run, sentence, text, begins):
    drawn = anchorlab.intervene(run("decomposed"), sentence, replace=text, rollouts=2, **run.quiet).rollouts()
    controls = drawn["text"][drawn["arm"] == "control"]
    assert len(controls) == 2 and all(each.startswith(begins) for each in controls)


@pytest.mark.parametrize("way", WAYS)
def test_a_run_that_is_stopped_between_any_lines_resumes(run, way, tmp_path):
    class Stopped(Asker):
        def continuation(self, before, request):
            if len(self.contexts) == 7:
                raise KeyboardInterrupt
            return super().continuation(before, request)

    whole = run(way, name="whole", rollouts=2, cache=tmp_path / "other").table("rollouts")
    needed, stops = len(run.subject.contexts), 0
    for _ in range(needed):
        try:
            study = run(way, Stopped(), rollouts=2)
            break
        except KeyboardInterrupt:
            stops += 1
    assert study.table("rollouts").equals(whole)
    assert stops > 3 and 7 * stops + len(run.subject.contexts) == needed  # no line was written twice


def test_a_cut_off_rollout_goes_on_in_the_same_way(run):
    with pytest.warns(AnchorlabWarning, match="token limit"):
        rollouts = run("factored", max_tokens=87).table("rollouts")
    assert rollouts["text"][0].endswith("A2: It is 9, unse") and rollouts["finish"][0] == "length"
    with pytest.warns(AnchorlabWarning, match="The trace was cut off"):
        rollouts = run("factored", max_tokens=200).table("rollouts").query("cut < 4")
    assert set(rollouts["answer"]) == {"9"} and views(rollouts["text"]) == {"unseen"}


def test_screening_and_a_problem_file_take_the_way(run, tmp_path):
    run("factored", rollouts=0)
    problems, options = [{"question": QUESTION, "answer": "9"}], {"reasoning": "factored", **run.quiet}
    table = anchorlab.run_problems(problems, "asker", out=tmp_path / "file", screen=4, **options)
    assert table["solve_rate"][0] == 1


def test_only_such_a_study_records_its_way_and_needs_format_2(run, tmp_path):
    plain, _ = planted.run(tmp_path / "plain", rollouts=0, question=QUESTION)
    factored = run("factored", rollouts=0)
    assert "reasoning" not in json.loads((plain.path / "study.json").read_text())["settings"]
    assert (plain.manifest.format, factored.manifest.format) == (1, 2)
    differing = {
        name for name, value in setup(plain.manifest).items() if setup(factored.manifest)[name] != value
    }
    assert differing == {"model", "weights", "reasoning"}


class Scripted(Asker):
    def __init__(self, script):
        super().__init__()
        self.script = script

    def continuation(self, before, request):
        own = None if before.endswith("{") else self.script(before, request)
        return super().continuation(before, request) if own is None else (own, "stop")


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (lambda *_: " Adding up gives \\boxed{9}.", "in the place of a sub-question it wrote 'Adding up"),
        (
            lambda before, _: "\n" if before.endswith("A1:") else None,
            "in the place of a sub-answer it wrote ''",
        ),
    ],
)
def test_a_model_that_leaves_the_format_gets_no_study(run, script, message):
    with pytest.raises(AnchorlabError, match=f"asker did not follow the format of factored.*{message}"):
        run("factored", Scripted(script))


def test_a_rollout_that_leaves_the_format_has_no_answer(run):
    subject = Scripted(lambda _, request: " The final answer is \\boxed{9}." if request.index else None)
    with pytest.warns(AnchorlabWarning, match="end without an answer"):
        first = run("decomposed", subject).table("rollouts", cut=0)
    assert first["answer"].isna().tolist() == [False, True, True, True]


@pytest.mark.parametrize(
    ("asking", "asked"), [("Q2: What is 3 plus 4?", 1), ("Q2: What is {} plus 1?", MOST_SUB_QUESTIONS)]
)
def test_a_model_that_never_stops_asking_is_stopped(run, asking, asked):
    subject = Scripted(lambda before, _: asking.format(len(before)) if before.endswith("\n") else None)
    assert len(run("factored", subject, rollouts=0).manifest.trace.texts) == 2 * asked + 1


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"reasoning": "fast"}, "unknown reasoning 'fast'"),
        ({"trace": "It is 9."}, "takes none of yours"),
        ({"open_ended": True}, "cannot be open-ended"),
        ({"question": [{"role": "user", "content": "Why?"}]}, "no messages"),
        ({"task": "task.py"}, "can only be plain"),
    ],
)
def test_what_cannot_be_decomposed_is_refused(given, message):
    with pytest.raises(AnchorlabError, match=message):
        Job.given({"question": QUESTION, "reasoning": "factored"} | given)
