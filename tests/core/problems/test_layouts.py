"""Invented problems in the layouts of public benchmarks, and as pandas hands them over."""

import json
import random
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from anchorlab.core.errors import AnchorlabError, AnchorlabWarning
from anchorlab.core.problems import Problem, options, read_problems, without_options

STORY, ASK = "Ada poured tea over the ice and snow.", "What was warm?"
BOTH = f"{STORY}\n\n{ASK}"
DRINKS = ["ice", "tea", "snow"]
Q = {"question": ASK}


def spread(*names):
    return dict(zip(names, DRINKS, strict=True))


FREE = {
    "svamp": ({"Body": STORY, "Question": ASK, "Equation": "( 3.0 + 4.0 )", "Answer": 7}, BOTH, "7"),
    "svamp joined": ({"Body": STORY, **Q, "question_concat": f"{STORY} {ASK}", "Answer": 7}, BOTH, "7"),
    "asdiv": (
        {"body": STORY, **Q, "solution_type": "Sum", "answer": "7 (cups)", "formula": "3+4=7"},
        BOTH,
        "7",
    ),
    "agieval": ({"passage": None, **Q, "options": None, "label": None, "answer": "7"}, ASK, "7"),
    "multiarith": ({"iIndex": 1, "lEquations": ["X=3+4"], "lSolutions": [7.0], "sQuestion": ASK}, ASK, "7"),
    "multiarith hub": ({**Q, "final_ans": "7"}, ASK, "7"),
    "mgsm": ({**Q, "answer": None, "answer_number": 7, "equation_solution": None}, ASK, "7"),
    "mgsm worked": ({**Q, "answer": f"{STORY} So it is 7.", "answer_number": 7}, ASK, "7"),
    "expected": ({**Q, "label": "easy", "expected": "7"}, ASK, "7"),
    "squad": ({"title": "Tea", "context": STORY, **Q, "answers": {"text": ["tea", "tea"]}}, BOTH, "tea"),
    "alpaca": (
        {"instruction": ASK, "input": "tea", "output": "7", "text": f"{ASK} tea 7"},
        f"{ASK}\n\ntea",
        "7",
    ),
    "alpaca bare": ({"instruction": ASK, "input": "", "output": "7"}, ASK, "7"),
    "operands": ({"question": "What is 1 times 4?", "a": 1, "b": 4, "answer": 4}, "What is 1 times 4?", "4"),
    "word operands": ({"question": "Join x to y", "a": "x", "b": "y", "answer": "xy"}, "Join x to y", "xy"),
    "boolq": ({"passage": STORY, "question": "was it warm", "label": 0}, f"{STORY}\n\nwas it warm", "no"),
    "ones": ({"question": "Is 7 odd?", "answer": 1}, "Is 7 odd?", "yes"),
    "a sum of one": ({"question": "What is 3 - 2?", "label": 1}, "What is 3 - 2?", "1"),
    "asks for a digit": (
        {"question": "Is 7 odd? Answer 1 if so.", "answer": 1},
        "Is 7 odd? Answer 1 if so.",
        "1",
    ),
    "reason": ({**Q, "answer": "No, because that is false."}, ASK, "no"),
    "no reason": ({**Q, "answer": "No one"}, ASK, "No one"),
    "scored yes": ({"input": ASK, "target_scores": {"Yes": 0, "No": 1}}, ASK, "no"),
    "pubmedqa": (
        {**Q, "context": {"contexts": [STORY], "labels": ["AIM"]}, "final_decision": "no"},
        BOTH,
        "no",
    ),
    "text repeats": ({**Q, "answer": "tea", "text": f"Q: {ASK} A: tea"}, ASK, "tea"),
    "passage repeated": ({"question": BOTH, "context": STORY, "answer": "tea"}, BOTH, "tea"),
    "context is a tag": ({**Q, "context": "kitchen", "answer": "tea", "explanation": STORY}, ASK, "tea"),
}


@pytest.mark.parametrize("layout", FREE)
def test_layouts_without_options(layout):
    row, question, key = FREE[layout]
    assert read_problems([row]) == [Problem("0001", question, key)]


WRONG = {"Correct Answer": "tea", "Incorrect Answer 1": "ice", "Incorrect Answer 2": "snow"}
CHOICE = {
    "logiqa": ({"context": STORY, "query": ASK, "options": DRINKS, "correct_option": 1}, BOTH),
    "race": ({"article": STORY, **Q, "options": DRINKS, "answer": "B"}, BOTH),
    "aqua": ({**Q, "options": ["A)ice", "B)tea", "C)snow"], "rationale": STORY, "correct": "B"}, ASK),
    "mathqa": ({"Problem": ASK, "options": "a ) ice , b ) tea , c ) snow", "correct": "b"}, ASK),
    "mathqa list": ({"Problem": ASK, "options": "['a ) ice', 'b ) tea', 'c ) snow']", "correct": "b"}, ASK),
    "truthfulqa": ({**Q, "mc1_targets": {"tea": 1, "ice": 0, "snow": 0}, "mc2_targets": {"a b": 1}}, ASK),
    "truthfulqa table": (
        {**Q, "Best Answer": "tea", "Correct Answers": "tea; a drink", "Incorrect Answers": "ice; snow"},
        ASK,
    ),
    "bigbench": ({"input": ASK, "target_scores": {"ice": 0, "tea": 1, "snow": 0}}, ASK),
    "bigbench hub": ({"inputs": ASK, "targets": ["tea"], "multiple_choice_targets": DRINKS}, ASK),
    "gpqa": ({**Q, **WRONG, "Explanation": STORY, "Pre-Revision Question": STORY}, ASK),
    "sciq": (
        {**Q, "distractor2": "ice", "distractor1": "snow", "correct_answer": "tea", "support": STORY},
        ASK,
    ),
    "siqa": ({"context": STORY, **Q, **spread("answerA", "answerB", "answerC"), "label": "2"}, BOTH),
    "openbookqa": (
        {"question_stem": ASK, "choices": {"text": DRINKS, "label": [*"ABC"]}, "answerKey": "B"},
        ASK,
    ),
    "musr": (
        {"narrative": STORY, **Q, "choices": str(DRINKS), "answer_index": 1, "answer_choice": "tea"},
        BOTH,
    ),
    "winogrande": ({"sentence": ASK, **spread("option1", "option2", "option3"), "answer": "2"}, ASK),
    "piqa": ({"goal": ASK, **spread("sol1", "sol2", "sol3"), "label": 1}, ASK),
    "hellaswag": ({"ctx": ASK, "ctx_a": ASK, "endings": DRINKS, "label": "1"}, ASK),
    "belebele": (
        {
            "flores_passage": STORY,
            **Q,
            **spread("mc_answer1", "mc_answer2", "mc_answer3"),
            "correct_answer_num": "2",
        },
        BOTH,
    ),
    "quiz": ({**Q, "answers": DRINKS, "correct": "B) tea"}, ASK),
    "marked": ({**Q, "options": [{"text": text, "correct": text == "tea"} for text in DRINKS]}, ASK),
    "numpy list": ({**Q, "choices": str(np.array(DRINKS)), "answer": "B"}, ASK),
    "numpy inside": ({**Q, "choices": str({"text": np.array(DRINKS, dtype=object)}), "answer": "B"}, ASK),
}


@pytest.mark.parametrize("layout", CHOICE)
def test_layouts_with_options(layout):
    row, stem = CHOICE[layout]
    (problem,) = read_problems([row])
    found = options(problem.question)
    assert (without_options(problem.question), found[problem.answer]) == (stem, "tea")
    assert sorted(found.values()) == sorted(DRINKS)


def keys(*rows, **flags):
    return [problem.answer for problem in read_problems(rows, **flags)]


@pytest.mark.parametrize(("given", "letters"), [((0, 2), "AC"), ((1, 3), "AC")])
def test_medmcqa_counts_from_either_end(given, letters):
    assert keys(*({**Q, **spread("opa", "opb", "opc"), "cop": n, "exp": STORY} for n in given)) == [*letters]


def test_options_whose_text_is_a_letter():
    row = {**Q, "options": ["C", "O", "A"]}
    assert keys(row | {"answer": "A"}) == ["A"]
    assert keys(row | {"answer": "A", "answer_idx": "C"}) == ["C"]
    assert keys(row | {"answer": "A"}, row | {"answer": "O"}) == ["C", "B"]
    assert keys({**Q, "options": ["c", "x", "a"], "answer": "a"}) == ["C"]


def test_two_key_columns_that_disagree():
    rows = [{**Q, "options": DRINKS, "answer": "ABC"[n % 3], "answer_index": n % 3} for n in range(12)]
    slip = {**Q, "options": DRINKS, "answer": "C", "answer_index": 0}
    with pytest.warns(AnchorlabWarning, match="row 13: 'answer' and 'answer_index' give different"):
        assert keys(*rows, slip)[-1] == "C"
    with pytest.raises(AnchorlabError, match="give different options"):
        keys(slip)
    with pytest.raises(AnchorlabError, match="counts from 0 or 1"):
        keys({**Q, "options": DRINKS, "answer": 1, "label": 1})


def test_rows_may_keep_their_keys_in_two_columns():
    assert keys({**Q, "options": DRINKS, "label": "B", "answer": None}, {**Q, "answer": "7"}) == ["B", "7"]


def test_shuffling_keeps_each_key_and_favours_no_letter():
    rng = random.Random(0)
    listed = [[str(n) for n in rng.sample(range(100, 999), 4)] for _ in range(400)]
    rows = [{"question": f"Number {at}?", "options": texts, "answer": "A"} for at, texts in enumerate(listed)]
    problems = read_problems(rows)
    for problem, texts in zip(problems, listed, strict=True):
        found = options(problem.question)
        assert found[problem.answer] == texts[0] and sorted(found.values()) == sorted(texts)
    counts = Counter(problem.answer for problem in problems)
    assert all(70 < counts[letter] < 130 for letter in "ABCD")
    assert [p.question for p in read_problems(rows[200:], limit=9)] == [p.question for p in problems[200:209]]
    assert read_problems(rows, shuffle_seed=1) != problems
    assert set(keys(*rows, keep_order=True)) == set(keys(*rows[:4])) == {"A"}


def test_shuffling_keeps_the_meaning_of_options_about_options():
    for seed in range(8):
        rows = [{**Q, **WRONG, "Incorrect Answer 1": text} for text in ("None of the above", "Both A and B")]
        last, fixed = (options(problem.question) for problem in read_problems(rows, shuffle_seed=seed))
        assert last["C"] == "None of the above" and list(fixed.values()) == ["tea", "Both A and B", "snow"]


def test_several_right_options_are_refused():
    with pytest.raises(AnchorlabError, match="row 1: exactly one option"):
        keys({"input": ASK, "target_scores": {"ice": 1, "tea": 1, "snow": 0}})


FRAME = pd.DataFrame({"question": [ASK, "And cold?"], "choices": [DRINKS, DRINKS], "answer": [1, 0]})


class Dataset:
    column_names = tuple(FRAME)

    def __iter__(self):
        return iter(FRAME.to_dict("records"))


def test_tables_in_memory_and_as_pandas_saves_them(read):
    expected = read_problems(FRAME.to_dict("records"))
    assert [problem.answer for problem in expected] == ["B", "A"]
    for table in (
        FRAME,
        FRAME.assign(choices=FRAME["choices"].map(np.array)),
        Dataset(),
        FRAME.to_dict("list"),
    ):
        assert read_problems(table) == expected
    for orient in ("columns", "index", "split", "table", "records"):
        assert read("json", FRAME.to_json(orient=orient)) == expected
    assert read("csv", FRAME.to_csv()) == expected
    gaps = pd.concat([FRAME, FRAME[:1].assign(answer=None)], ignore_index=True).astype({"answer": float})
    for problems in (read("csv", gaps.to_csv()), read_problems(gaps), read_problems(gaps.convert_dtypes())):
        assert [problem.answer for problem in problems] == ["B", "A", None]
    with pytest.raises(AnchorlabError, match=r"give one, such as \['test'\]"):
        read_problems({"train": Dataset(), "test": Dataset()})


def test_documents_that_hold_problems(read):
    task = {"name": "t", "keywords": ["k"], "task_prefix": STORY, "examples": [{"input": ASK, "target": "7"}]}
    assert read("json", json.dumps(task)) == [Problem("0001", BOTH, "7")]
    by_id = {"815": {"QUESTION": ASK, "CONTEXTS": [STORY], "final_decision": "no", "LONG_ANSWER": STORY}}
    assert read("json", json.dumps(by_id)) == [Problem("815", BOTH, "no")]


def test_a_table_of_questions_and_numbers_needs_no_header(read):
    assert read("tsv", "Of 9, how many are left?\t7\n") == [Problem("0001", "Of 9, how many are left?", "7")]


@pytest.mark.parametrize(
    ("written", "meant"),
    [("2,5", "2.5"), ("-0,125", "-0.125"), ("1.234,5", "1234.5"), ("2,5 kg", "2.5 kg"), ("1, 2", "1, 2")],
)
def test_decimal_commas_beside_semicolons(read, written, meant):
    assert read("csv", f"question;answer\nHow much?;{written}")[0].answer == meant
    assert read("csv", f'question,answer\nHow much?,"{written}"')[0].answer == written


def test_a_comma_before_three_digits_follows_the_other_keys(read):
    assert read("csv", "question;answer\nA?;1,250\nB?;2,5")[0].answer == "1.250"
    with pytest.warns(AnchorlabWarning, match="line 2: the key '1,250' is read in thousands"):
        assert read("csv", "question;answer\nA?;1,250")[0].answer == "1,250"


def test_keys_that_are_prose_get_a_warning():
    with pytest.warns(AnchorlabWarning, match="most keys in 'output' are long texts"):
        read_problems([{"instruction": ASK, "output": STORY}])


def test_one_unlabelled_row_does_not_hide_a_yes_no_file():
    assert keys(*({"question": "Is it?", "label": key} for key in (1, "n/a", 0))) == ["yes", "n/a", "no"]
