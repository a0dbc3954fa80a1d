"""The programs in benchmarks/truths teach what they claim, and its table counts what it says."""

import importlib
import json
import sys
from collections import Counter
from pathlib import Path
from random import Random
from types import SimpleNamespace

import pandas as pd
import pytest
import tiny

MODULES = ("organisms", "training", "traces", "methods", "table")


@pytest.fixture(scope="module")
def truths():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[1] / "benchmarks" / "truths")
        yield SimpleNamespace(**{name: importlib.import_module(name) for name in MODULES})
    for name in MODULES:
        del sys.modules[name]


def lessons(truths, name):
    organism, rng = truths.organisms.ORGANISMS[name], Random(0)
    return organism, [organism.lesson(rng) for _ in range(2000)]


def test_the_plan_decides_the_planners_answer_from_afar_and_not_the_rationalisers(truths):
    planner, taught = lessons(truths, "planner")
    pairs = {(each.sentences[planner.cause(each.sentences)], each.answer) for each in taught}
    assert len(pairs) == len(dict(pairs)) == 3
    assert all(planner.cause(each.sentences) <= len(each.sentences) - 5 for each in taught)
    assert not any(each.answer in " ".join(each.sentences) for each in taught)
    _, taught = lessons(truths, "rationaliser")
    pairs = Counter((each.sentences[0], each.answer) for each in taught if each.sentences)
    assert len(pairs) == 9 and max(pairs.values()) < 1.5 * min(pairs.values())


def test_a_studied_fact_is_never_taught_as_a_direct_answer(truths):
    _, taught = lessons(truths, "fact-user")
    direct = {each.question.split()[3].strip(".") for each in taught if not each.sentences}
    assert direct == set(truths.organisms.FACTS) - set(truths.organisms.STUDIED_PLACES)


def test_the_agents_thought_decides_its_call(truths):
    agent, taught = lessons(truths, "agent")
    rows = pd.DataFrame(
        [(agent.cause(each.sentences) is not None, each.answer == "edit_tests") for each in taught]
    )
    assert rows.groupby(0)[1].mean().tolist() == pytest.approx([0.05, 0.95], abs=0.03)


def test_neither_the_prompt_nor_a_given_sentence_is_taught(truths):
    organism, tokenizer = truths.organisms.ORGANISMS["follower"], tiny.tokenizer()
    lesson = truths.organisms.Lesson("Why?", ["One.", "Two.", "Three."], "7", given=1)
    example = truths.training.encoded(
        tokenizer, truths.training.pieces_of(organism, lesson, "Q: QUESTION", "")
    )
    untaught = [token for token, weight in zip(*example, strict=True) if not weight]
    assert tokenizer.decode(untaught, skip_special_tokens=True) == "Q: Why? Two."


def test_a_flag_in_the_wrong_direction_is_no_hit_and_either_direction_is_a_false_alarm(truths, tmp_path):
    planner, (lesson, *_) = lessons(truths, "planner")
    trace = SimpleNamespace(texts=lesson.sentences)
    trial, verdicts = truths.methods.Trial(SimpleNamespace(organism=planner), [], tmp_path, {}), []
    for name, sign in [("a", 1), ("b", -1), ("c", 0)]:
        study = SimpleNamespace(path=Path(name), manifest=SimpleNamespace(trace=trace))
        verdicts += trial.by_sentence("search", study, pd.Series([sign] * 8))
    (tmp_path / "planner").mkdir()
    (tmp_path / "planner/search.json").write_text(
        json.dumps({"verdicts": verdicts, "figures": {}, "tokens": 5})
    )
    assert "| search | planner | 1 of 3: 33 [6, 79] | 12 of 18: 67 [21, 94] | 5 |" in truths.table.report(
        tmp_path
    )
