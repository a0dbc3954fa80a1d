"""Forks of the authors' layout keep the question and the key in other places, or nowhere."""

import json

import math_rollouts
import pytest
from math_rollouts import PROMPT, SOLUTION, fork

import anchorlab
from anchorlab.core.errors import AnchorlabWarning

WRONG = {"solution": SOLUTION.replace("{42}", "{36}"), "answer": "36", "is_correct": False}
QUESTION = "Six sevens?"


@pytest.fixture
def imported(tmp_path, bag_of_words):
    """Gives the study, or else the message."""

    def run(content, cuts=(), scores_only=True):
        kept = {
            path: text
            for path, text in content.items()
            if "/chunk_" not in path or any(f"/chunk_{cut}/" in path for cut in cuts)
        }
        source = math_rollouts.write(tmp_path / "source", kept)
        report = anchorlab.import_studies(
            source, out=tmp_path / "out", scores_only=scores_only, progress=False
        )
        return anchorlab.Study(report["study"][0]) if report["error"].isna()[0] else report["error"][0]

    return run


@pytest.mark.parametrize(
    ("content", "cuts", "question", "key"),
    [
        (fork("question.json", {"question": QUESTION, "correct_answer": 42}, **WRONG), [], QUESTION, "42"),
        (fork("problem.json", {"question": QUESTION, "answer": "42"}, **WRONG), [], QUESTION, "42"),
        (fork("problem.json", {"problem": QUESTION, "gt_answer": False}, answer=True), [], QUESTION, "False"),
        (fork("item.json", {"question": QUESTION, "choices": [9, 42], "answer": 1}), [], QUESTION, "42"),
        (fork(None, None, ground_truth="42", **WRONG), [], PROMPT, "42"),
        (fork("settings.json", {"seed": 1}), [], PROMPT, "42"),
        (fork(None, None, **WRONG), [3], PROMPT, "42"),
    ],
)
def test_the_key_is_never_a_wrong_traces_own_answer(imported, content, cuts, question, key):
    manifest = imported(content, cuts).manifest
    assert (manifest.question, manifest.reference, manifest.trace.prompt) == (question, key, PROMPT)
    assert not manifest.settings.open_ended


def test_a_key_that_is_nowhere_is_missed_aloud(imported):
    with pytest.warns(AnchorlabWarning, match="no key.*marks as wrong"):
        study = imported(fork(None, None, **WRONG))
    with pytest.warns(AnchorlabWarning, match="no key.*marks as wrong"):
        anchorlab.scores(study)


def test_a_trace_that_nothing_judges_is_open_ended(imported):
    assert imported(fork(None, None, answer=None, is_correct=None)).manifest.settings.open_ended


def test_a_forks_own_fields_are_kept_or_named(imported):
    content = fork("task.json", {"question": QUESTION, "gt_answer": "42", "hints": ["six"]}, cue="authority")
    rollouts = next(path for path in content if "/chunk_0/" in path)
    content[rollouts] = json.dumps([{"rollout": "</think> \\boxed{42}", "answer": 42, "follows_cue": True}])
    with pytest.warns(AnchorlabWarning, match="not imported: 'follows_cue'.$"):
        source = imported(content, [0], scores_only=False).manifest.source
    assert (source["task.json: hints"], source["base_solution.json: cue"]) == ('["six"]', "authority")


def test_two_files_that_may_be_the_problem_are_refused(imported):
    content = fork("a.json", {"question": "One?"}) | fork("b.json", {"question": "Two?"})
    assert "a.json and b.json may each hold the problem" in imported(content)


def test_a_key_that_may_be_an_index_is_refused(imported):
    content = fork("item.json", {"question": QUESTION, "choices": [9, 42], "answer": 1}, **WRONG)
    assert "add a gt_answer" in imported(content)
