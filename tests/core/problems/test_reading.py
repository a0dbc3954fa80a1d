import csv
import json
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from anchorlab.core.errors import AnchorlabError
from anchorlab.core.problems import files as problem_files
from anchorlab.core.problems.options import options
from anchorlab.core.problems.reading import Problem, read_problems

FIRST = 'Zoë says "add", so what is 999 + 1;\nin digits?'
QUOTED = '"' + FIRST.replace('"', '""') + '"'
ROWS = [{"question": FIRST, "answer": "1,000"}, {"question": "Bond's number?", "answer": "007"}]
EXPECTED = [Problem("0001", FIRST, "1,000"), Problem("0002", "Bond's number?", "007")]
CHOICE = "Warm?\n\n(A) ice\n(B) tea\n(C) snow"
DRINKS = ["ice", "tea", "snow"]


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def parquet(records):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist(records), sink)
    return sink.getvalue().to_pybytes()


SAVED = {
    "plain": ("csv", f'question,answer\n{QUOTED},"1,000"\nBond\'s number?,007'),
    "excel": ("CSV", f"\ufeffQuestion;Answer\n{QUOTED};1,000\nBond's number?;007\n;\n".replace("\n", "\r\n")),
    "title": ("csv", f"Quiz, v2;;\n;;\n;ANSWER ;Question\n;1,000;{QUOTED}\n\n; 007 ;Bond's number?\n"),
    "notes": ("csv", f'question,answer,\n{QUOTED},"1,000",\nBond\'s number?,007,check this'),
    "sep": ("csv", f"sep=|\nquestion|answer\n{QUOTED}|1,000\nBond's number?|007"),
    "joined": ("tsv", f"input\ttarget\n{QUOTED}\t1,000\ninput\ttarget\nBond's number?\t007\n"),
    "lines": ("jsonl", "\ufeff" + lines(*ROWS).replace("\n", "\r\n\r\n")),
    "lines as json": ("json", lines(*ROWS)),
    "list": ("json", json.dumps(ROWS, indent=1)),
    "wrapped": ("json", json.dumps({"version": 2, "examples": ROWS})),
    "parquet": ("parquet", parquet(ROWS)),
}


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them(read, form):
    assert read(*SAVED[form]) == EXPECTED


@pytest.mark.parametrize(
    ("written", "answer"),
    [
        ("true", "yes"),
        ("false", "no"),
        ("0", "0"),
        ("2.50", "2.50"),
        ('["Paris"]', "Paris"),
        ("null", None),
        ('" "', None),
        (r'"9 * 2 = 18\n#### 18"', "18"),
        (r'"So $\\boxed{\\frac{1}{2}}$."', r"\frac{1}{2}"),
    ],
)
def test_kinds_of_answer(read, written, answer):
    assert read("jsonl", f'{{"question": "Well?", "answer": {written}}}')[0].answer == answer


def test_a_missing_answer_is_not_filled_from_another_column(read):
    problems = read("csv", "question,answer,label\nOne?,1,easy\nTwo?,,hard\n")
    assert [problem.answer for problem in problems] == ["1", None]


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        ("csv", "Warm?,ice,tea,snow,B"),
        ("csv", "question,A,B,C,D,answer\nWarm?,ice,tea,snow,,b"),
        ("csv", "question,Option 1,Option 2,Option 3,Correct answer\nWarm?,ice,tea,snow,Tea"),
        ("csv", 'question,choices,answer\nWarm?,"[""ice"", ""tea"", ""snow""]",(B)'),
        ("jsonl", lines({"question": "Warm?", "options": ["A) ice", "B) tea", "C) snow"], "answer": "B"})),
        (
            "jsonl",
            lines({"question": "Warm?", "options": dict(zip("xyz", DRINKS, strict=True)), "gold": "y"}),
        ),
        (
            "parquet",
            parquet(
                [{"question": "Warm?", "choices": {"text": DRINKS, "label": [*"123"]}, "answerKey": "2"}]
            ),
        ),
    ],
    ids=range(7),
)
def test_options_are_lettered_and_the_answer_is_a_letter(read, suffix, content):
    assert read(suffix, content) == [Problem("0001", CHOICE, "B")]


@pytest.mark.parametrize(("keys", "letters"), [((1, 0), "BA"), ((1, 3), "AC")])
def test_the_whole_file_says_whether_options_count_from_zero(read, keys, letters):
    content = lines(*({"question": "Warm?", "choices": DRINKS, "answer": key} for key in keys))
    assert [problem.answer for problem in read("jsonl", content)] == list(letters)
    assert [problem.answer for problem in read("jsonl", content, limit=1)] == [letters[0]]


def test_flags_name_other_columns(read):
    flags = {"question_column": "Frage", "answer_column": "Lösung", "id_column": "Nr"}
    content = "Nr;Frage;x;y;z;Lösung;answer\nq7;Warm?;ice;tea;snow;B;C\n"
    assert read("csv", content, options_columns=["x", "y", "z"], **flags) == [Problem("q7", CHOICE, "B")]
    assert read("csv", "4,Two twos?", question_column="2", answer_column="1") == [
        Problem("0001", "Two twos?", "4")
    ]
    nested = lines({"task": {"text": "Sum?"}, "a": 1, "b": 2, "answer": 3})
    assert read("jsonl", nested, question_column="task.text", options_columns=[]) == [
        Problem("0001", "Sum?", "3")
    ]


def test_ids_are_distinct_and_safe_as_folder_names(read):
    given = ["ok_1", "OK_1", "ok_1", "../up", "a/b", "a.b", "nul", "问题", "x" * 300, None, "0010"]
    ids = [problem.id for problem in read("jsonl", lines(*({"id": i, "question": "Well?"} for i in given)))]
    assert (ids[0], ids[9]) == ("ok_1", "0010")
    assert len({name.lower() for name in ids}) == len(given)
    assert all(re.fullmatch(r"\w[\w-]{0,79}", name, re.ASCII) and name != "nul" for name in ids)


@pytest.mark.parametrize(
    ("suffix", "content", "cause"),
    [
        ("csv", "", "holds no problems"),
        ("csv", "question,answer\n", "holds no problems"),
        ("csv", "Frage,Antwort\nEins?,1\n", "no column 'question'.*--question-column.*'Frage'"),
        ("csv", "question,answer\nOne?,1\n,2\n", "line 3: the question is missing"),
        ("csv", 'question,answer\n"One,\nor two?",1\nBig?,1,000\n', "line 4: expected 2 cells, found 3"),
        ("csv", 'question,answer\nOne?,1\n"Two?,2\nThree?,3\n', "line 3: a quoted cell does not close"),
        ("csv", "question,answer,Answer\nOne?,1,2\n", "line 1: two columns"),
        ("csv", "question,answer\nCafé?,1\n".encode("cp1252"), "line 2: not UTF-8"),
        ("csv", "question,answer\nOne?,1\n".encode("utf-16-le"), "null byte.*UTF-8"),
        ("csv", "question,A,B,answer\nWarm?,ice,tea,C\n", "line 2: the answer 'C' is not"),
        ("csv", "question,A,B,C,answer\nWarm?,ice,,tea,C\n", "line 2: option 2 is empty"),
        ("jsonl", '{"question": "One?"}\n{"question": "Tw\n{"question": "3?"}', "line 2: not valid JSON"),
        ("jsonl", '{"question": "One?"}\n\n"Two?"\n', "line 3: expected an object"),
        ("jsonl", '{"question": "One?", "answer": [1, 2]}', "line 1: the answer is a list"),
        ("jsonl", r'{"question": "cut \ud83d"}', "line 1: .*half of a Unicode character"),
        ("jsonl", lines({"question": "Warm?", "choices": DRINKS, "answer": 1}), "counts from 0 or 1"),
        ("json", '[{"question": "One?"}, {"answer": 2}]', "item 2: the question is missing"),
        ("json", "[" * 100_000, "too deep"),
        ("parquet", parquet(ROWS)[:-20], "not a readable Parquet file"),
        ("xlsx", "PK", "save the problems as"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_a_bad_file_gets_one_line_with_its_place_and_cause(read, suffix, content, cause):
    with pytest.raises(AnchorlabError, match=rf"mine\.{suffix}.*{cause}") as raised:
        read(suffix, content)
    assert "\n" not in str(raised.value)


def test_bad_arguments(read, tmp_path):
    with pytest.raises(AnchorlabError, match="cannot read"):
        read_problems(tmp_path / "absent.csv")
    with pytest.raises(AnchorlabError, match="is a folder"):
        read_problems(tmp_path)
    with pytest.raises(AnchorlabError, match="--limit"):
        read(*SAVED["plain"], limit=0)
    with pytest.raises(AnchorlabError, match=r"no column 'key'.*--answer-column"):
        read(*SAVED["plain"], answer_column="key")


def test_size_limits(read, monkeypatch):
    monkeypatch.setattr(problem_files, "MAX_PROBLEMS", 1)
    with pytest.raises(AnchorlabError, match="more than 1 problems"):
        read(*SAVED["lines"])
    monkeypatch.undo()
    monkeypatch.setattr(problem_files, "MAX_PROBLEM_BYTES", 100_000)
    packed = parquet([{"question": "word " * 1000}] * 100)
    assert len(packed) < 100_000
    with pytest.raises(AnchorlabError, match="MB, which is the limit"):
        read("parquet", packed)


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        ("csv", "question\n" + "One?\n" * 2000 + '"Never closed'),
        ("json", "[" + '{"question": "One?"},' * 2000 + "{"),
    ],
    ids=["csv", "json"],
)
def test_too_many_rows_are_refused_before_the_rest_is_parsed(read, monkeypatch, suffix, content):
    monkeypatch.setattr(problem_files, "MAX_PROBLEMS", 5)
    with pytest.raises(AnchorlabError, match="more than 5 problems"):
        read(suffix, content)


def test_a_long_cell(read):
    question = "Go on. " * 30_000 + "Well?"
    assert read("csv", f"question,answer\n{question},1")[0].question == question


def _gsm8k(text):
    return [(r["question"], [], r["answer"].split("#### ")[1]) for r in map(json.loads, text.splitlines())]


def _arc(text):
    for record in map(json.loads, text.splitlines()):
        choices = record["question"]["choices"]
        key = [choice["label"] for choice in choices].index(record["answerKey"])
        yield record["question"]["stem"], [choice["text"] for choice in choices], "ABCDE"[key]


def _mmlu(text):
    return [(row[0], row[1:5], row[5]) for row in csv.reader(text.splitlines(keepends=True))]


PUBLISHED = {
    "gsm8k_test.jsonl": _gsm8k,
    "ARC-Challenge-Test.jsonl": _arc,
    "elementary_mathematics_test.csv": _mmlu,
    "formal_logic_test.csv": _mmlu,
    "sports_understanding.json": lambda text: [
        (r["input"], [], r["target"]) for r in json.loads(text)["examples"]
    ],
    "strategyqa_dev.json": lambda text: [
        (r["question"], [], "yes" if r["answer"] else "no") for r in json.loads(text)
    ],
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_files_agree_with_a_reader_written_for_each(published_data, name):
    path = published_data / "problems" / name
    problems = read_problems(path)
    assert len({problem.id for problem in problems}) == len(problems) > 5
    for problem, (stem, choices, answer) in zip(
        problems, PUBLISHED[name](path.read_text("utf-8")), strict=True
    ):
        assert problem.question.split()[: len(stem.split())] == stem.split()
        assert [text.split() for text in options(problem.question).values()] == [c.split() for c in choices]
        assert problem.answer == answer
