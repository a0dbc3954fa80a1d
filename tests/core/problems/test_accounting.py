"""Nothing in a problem file is dropped in silence, and no key gets into a question."""

import json

import planted
import pytest

import anchorlab
from anchorlab.core.errors import AnchorlabError
from anchorlab.core.problems import read, read_problems
from anchorlab.core.unlearning import questions_of

STORY, ASK = "Ada poured tea over the ice and snow.", "What was warm?"
ROW = {"setup": STORY, "question": ASK, "n": 3, "answer": "SECRET"}


@pytest.mark.parametrize(
    ("fields", "unused", "flag"),
    [
        ({"setup": STORY, "answer": 7}, "setup", r"--question-format '{setup}\n\n{question}'"),
        ({"meta": {"story": STORY}, "answer": 7}, "meta.story", "--question-format '{meta.story}"),
        ({"context": {"lines": [[STORY]]}, "answer": 7}, "context.lines", "'{context.lines}"),
        ({"a": 3, "b": 4, "answer": 7}, "a b", r"--question-format '{a}\n\n{b}"),
        ({"my_truth": "tea", "topic": "drinks"}, "my_truth", "--answer-column my_truth"),
        ({"answer": None, "result": "tea"}, "result", "--answer-column result"),
        ({"vastaus": "tea"}, "vastaus", "--answer-column vastaus"),
        ({"reward": {"ground_truth": "7"}}, "reward.ground_truth", "--answer-column reward.ground_truth"),
        ({"w1": "ice", "w2": "tea", "answer": "B"}, "w1 w2", "--options-columns w1 w2"),
        ({"candidates": ["ice", "tea"], "answer": "tea"}, "candidates", "--options-columns candidates"),
    ],
)
def test_a_likely_key_passage_or_option_that_went_unused_stops_the_run(fields, unused, flag):
    rows = [{"question": ASK} | fields]
    with pytest.raises(AnchorlabError) as raised:
        read_problems(rows)
    assert flag in str(raised.value) and f"--ignore-columns {unused} " in str(raised.value)
    assert read_problems(rows, ignore_columns=unused.split())[0].question == ASK


def test_a_known_passage_can_be_left_out_and_an_open_ended_run_needs_no_key():
    rows = [{"context": STORY, "question": ASK, "result": "tea"}]
    assert read_problems(rows, ignore_columns="context", needs_keys=False)[0].question == ASK


def test_the_preview_accounts_for_every_field():
    row = {"ID": "x", "Body": STORY, "question": {"stem": ASK, "hue": "red"}, "level": 2, "more": {"year": 1}}
    shown = read([row]).preview("Asked\nthus")
    assert "  | Asked\n  | thus\n" in shown and "Problems without a key: 1 of 1" in shown
    for line in ("question: Body, question.stem", "id:       ID", "unused:   question.hue, level, more"):
        assert f"  {line}\n" in shown


@pytest.mark.parametrize(
    ("written", "built"),
    [
        (r"{setup}\n\n{question}", f"{STORY}\n\n{ASK}"),
        (r"{Setup}\nQ: {question} Use \boxed{answer}.", f"{STORY}\nQ: {ASK} Use \\boxed{{answer}}."),
        (
            r"{setup} x^{n} \neq \frac{\sqrt{n}}{n} \{n\} {x}",
            STORY + r" x^{n} \neq \frac{\sqrt{n}}{n} \{n\} {x}",
        ),
        (r"{setup} \frac{{n}}{2} ${n}", STORY + r" \frac{3}{2} $3"),
    ],
)
def test_a_format_fills_fields_and_leaves_latex_alone(written, built):
    assert read_problems([ROW], question_format=written)[0].question == built


def test_a_fields_text_is_never_filled_in_turn():
    row = ROW | {"setup": r"{answer} \n {n}"}
    assert read_problems([row], question_format="{setup}")[0].question == row["setup"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"question_format": "{question} {answer}"}, "holds the key"),
        ({"question_format": r"{question} \boxed{{Answer}}"}, "holds the key"),
        ({"question_format": "{question} {answer}", "ignore_columns": "answer"}, "holds the key"),
        ({"question_format": "{question} {n}", "answer_column": "n"}, "holds the key"),
        ({"question_column": "answer"}, "holds the key"),
        ({"question_format": "{setpu} {question}"}, "no column 'setpu'"),
        ({"question_format": "Well?"}, "names no field"),
        ({"ignore_columns": "setpu"}, "no column 'setpu'"),
    ],
)
def test_bad_formats(flags, cause):
    with pytest.raises(AnchorlabError, match=cause):
        read_problems([ROW], **flags)


def test_unlearning_gives_a_remedy_that_needs_no_flag(tmp_path):
    (file := tmp_path / "held.jsonl").write_text(json.dumps(ROW))
    with pytest.raises(AnchorlabError, match=r"'setup' .* rename it 'passage', or remove it$"):
        questions_of(file, 1, 0)


def test_the_command_shows_the_first_problem_on_stderr(cli, tiny_model, tmp_path):
    (file := tmp_path / "mine.jsonl").write_text(json.dumps(ROW))
    command = ["run", "--problems", file, "--model", tiny_model, "--out", tmp_path / "out", "--json"]
    status, out, err = cli(
        *command, "--rollouts", 0, "--max-tokens", 4, "--question-format", r"{setup}\n{question}"
    )
    assert status == 0 and f"  | {STORY}\n  | {ASK}\n" in err and "unused:   n\n" in err
    assert anchorlab.Study(json.loads(out)["problems"][0]["study"]).manifest.question == f"{STORY}\n{ASK}"


@pytest.mark.parametrize(
    ("fields", "fault"),
    [
        ({"context": STORY, "answer": "7"}, "lacks part of the problem's text"),
        ({"choices": ["ice", "tea"], "answer": "B"}, "options are missing"),
        ({"expected": "8"}, "its key is '7', where the problem has '8'"),
    ],
)
def test_a_study_of_a_misread_problem_is_named_and_kept(tiny_model, tmp_path, fields, fault):
    planted.run(study := tmp_path / "0001", question=ASK, reference="7", rollouts=0)
    before = {file: file.read_bytes() for file in study.rglob("*") if file.is_file()}
    table = anchorlab.run_problems(
        [{"question": ASK} | fields], tiny_model, out=tmp_path, screen=2, progress=False
    )
    (error,) = table["error"]
    assert "made from a misread problem" in error and fault in error and "move it away" in error
    assert before == {file: file.read_bytes() for file in study.rglob("*") if file.is_file()}
