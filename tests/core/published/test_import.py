import gzip
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tarfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import unquote

import math_rollouts
import pandas as pd
import pytest
from math_rollouts import CHUNKS, MODEL, RIGHT

import anchorlab
from anchorlab import AnchorlabError, Study

NAME = f"{MODEL}/correct_base_solution/problem_1"
FOLDER = f"{MODEL}/temperature_0.6_top_p_0.95/correct_base_solution"
OTHER = "qwen3/temperature_1.0_top_p_0.9"


@pytest.fixture(autouse=True)
def embedded(bag_of_words):
    return bag_of_words


@pytest.fixture
def source(tmp_path):
    return math_rollouts.write(tmp_path / "source", math_rollouts.files())


@pytest.fixture
def study(source, tmp_path):
    report = anchorlab.import_studies(source, out=tmp_path / "out", progress=False)
    assert report[["trace", "rollouts", "forced", "failed_calls", "damaged_cuts"]].to_numpy().tolist() == [
        [NAME, 132, 132, 48, 1]
    ]
    return Study(report["study"][0])


def assert_same(first, second):
    assert first.manifest == second.manifest and first.tables == second.tables
    for name in first.tables:
        pd.testing.assert_frame_equal(
            *(
                each.table(name).astype(str).pipe(lambda t: t.sort_values([*t], ignore_index=True))
                for each in (first, second)
            )
        )


def test_the_trace_is_the_sources_own_text(study):
    manifest = study.manifest
    assert manifest.trace.texts == ["Okay.\n\nWe multiply.", *CHUNKS[1:]]
    assert (manifest.model.name, manifest.reference, manifest.settings.top_p) == (MODEL, "42", 0.95)


def test_default_scores_keep_the_answerless_and_drop_damaged_prefixes(study):
    scores = anchorlab.scores(study)
    assert scores["resampling"][1] == pytest.approx((RIGHT[2] - RIGHT[1]) / 11)
    assert scores["forced"][5] == pytest.approx((RIGHT[6] - RIGHT[5]) / 11)
    assert scores.index[scores["resampling"].isna()].tolist() == [3, 4, 11]
    assert not scores["published"].any() and set(scores["category"]) == {"plan_generation"}


def test_published_scores_do_neither_and_come_from_the_rollouts(cli, study):
    rows = json.loads(cli("scores", study.path, "--published", "--format", "json")[1])
    assert [row["accuracy"] for row in rows] == pytest.approx([right / 10 for right in RIGHT])
    assert [row["chunk"] for row in rows] == CHUNKS
    assert rows[3]["resampling_importance_accuracy"] == pytest.approx(0.7)
    assert rows[3]["forced_importance_accuracy"] == pytest.approx(0.7)
    assert rows[3]["counterfactual_importance_accuracy"] == pytest.approx(1 / 5 - 9 / 10)
    assert (rows[3]["different_trajectories_fraction"], rows[3]["overdeterminedness"]) == (0.5, 0.8)
    assert (rows[3]["function_tags"], rows[3]["depends_on"]) == (["plan_generation", "self_checking"], ["2"])
    assert {value for field, value in rows[-1].items() if "importance" in field or "over" in field} == {0}


def test_a_correction_beats_the_first_box_except_as_published(tmp_path):
    content = math_rollouts.files()
    text = " Maybe \\boxed{36}.\n</think>\n\nNo, \\boxed{42}."
    content[f"{FOLDER}/problem_1/chunk_0/solutions.json"] = json.dumps(
        [{"rollout": text, "answer": "36", "is_correct": False}]
    )
    anchorlab.import_studies(
        math_rollouts.write(tmp_path / "source", content), out=tmp_path / "out", progress=False
    )
    assert anchorlab.scores(tmp_path / "out" / NAME)["resampling"][0] == pytest.approx(RIGHT[1] / 11 - 1)
    assert anchorlab.scores(tmp_path / "out" / NAME, published=True)["accuracy"][0] == 0


@pytest.mark.parametrize("form", ["shards", "archive", "one problem"])
def test_every_form_gives_the_same_study(study, source, tmp_path, form):
    if form == "shards":
        other = math_rollouts.write_shards(
            tmp_path / "shards", math_rollouts.files() | math_rollouts.files("problem_12")
        )
    elif form == "archive":
        other = shutil.make_archive(tmp_path / "packed", "gztar", source)
    else:
        other = source / FOLDER / "problem_1"
    assert len(anchorlab.import_studies(other, out=tmp_path / "again", problems=1, progress=False)) == 1
    assert_same(Study(tmp_path / "again" / NAME), study)


def test_correct_is_not_taken_for_incorrect(tmp_path):
    content = math_rollouts.files() | math_rollouts.files(solution="incorrect")
    source = math_rollouts.write(tmp_path / "source", content)
    assert anchorlab.import_studies(source, out=tmp_path / "out", solutions="correct", progress=False)[
        "trace"
    ].tolist() == [NAME]


def test_a_second_import_adds_what_was_missing(study, source, tmp_path, embedded):
    embedded.clear()
    anchorlab.import_studies(source, out=tmp_path / "again", scores_only=True, progress=False)
    assert embedded == [] and anchorlab.scores(tmp_path / "again" / NAME)["published"].all()
    shutil.move(source / FOLDER / "problem_1" / "chunk_2", tmp_path / "late")
    anchorlab.import_studies(source, out=tmp_path / "again", progress=False)
    assert anchorlab.scores(tmp_path / "again" / NAME)["resampling"][1:3].isna().all()
    assert anchorlab.scores(tmp_path / "again" / NAME, published=True)["accuracy"][1:3].tolist() == [
        0.2,
        0.123,
    ]
    shutil.move(tmp_path / "late", source / FOLDER / "problem_1" / "chunk_2")
    anchorlab.import_studies(source, out=tmp_path / "again", progress=False)
    assert_same(Study(tmp_path / "again" / NAME), study)


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("chunk_7/solutions.json", '[{"rollout": "cut of', "chunk_7/solutions.json: Invalid JSON"),
        ("base_solution.json", None, "base_solution.json is missing"),
        (
            "base_solution.json",
            '{"prompt": "p", "solution": "Other text."}',
            "chunk 0 is not in the solution",
        ),
        ("chunks.json", '{"chunks": 3}', "chunks.json: chunks"),
    ],
)
def test_a_broken_trace_is_named_and_the_rest_arrive(cli, tmp_path, file, content, cause):
    files = math_rollouts.files() | math_rollouts.files("problem_2") | {f"{FOLDER}/problem_1/{file}": content}
    source = math_rollouts.write(tmp_path / "source", {path: text for path, text in files.items() if text})
    status, out, err = cli("import", source, "--out", tmp_path / "out")
    assert status == 1 and f"{NAME}: {cause}" in err and "problem_2" in out
    assert [path.name for path in (tmp_path / "out" / NAME).parent.iterdir()] == ["problem_2"]


def test_a_source_without_traces_is_an_error(tmp_path):
    (tmp_path / "notes.txt").write_bytes(gzip.compress(b"An archive, cut short." * 100)[:40])
    for source, cause in [
        (tmp_path, "holds no trace"),
        (tmp_path / "notes.txt", "not a folder"),
        (tmp_path / "x", "not exist"),
    ]:
        with pytest.raises(AnchorlabError, match=cause):
            anchorlab.import_studies(source, out=tmp_path / "out", progress=False)


def test_the_hub_is_asked_only_for_the_files_needed(tmp_path):
    other = math_rollouts.fork("question.json", {"question": "Six sevens?", "answer": 42}, "problem_1")
    other = {path.replace(f"{MODEL}/temperature_0.6_top_p_0.95", OTHER): text for path, text in other.items()}
    other = {path: text for path, text in other.items() if "/chunk_" not in path}
    content, commit, fetched = math_rollouts.files() | math_rollouts.files("problem_2") | other, "c" * 40, []
    listed, lists = [], True

    def tree(folder):
        listed.append(folder)
        inside = [path.removeprefix(folder) for path in content if path.startswith(folder)]
        kinds = {folder + path.split("/")[0]: "directory" if "/" in path else "file" for path in inside}
        return [{"type": kind, "path": path, "oid": "0", "size": 0} for path, kind in kinds.items()]

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            path = unquote(self.path).partition(f"/resolve/{commit}/")[2]
            text = content.get(path) if path else json.dumps({"id": "some/rollouts", "sha": commit})
            if f"/tree/{commit}" in self.path:
                folder = unquote(self.path).partition(commit)[2].partition("?")[0].strip("/")
                text = lists and json.dumps(tree(folder and f"{folder}/"))
            self.send_response(200 if text else 404)
            body = (text or "").encode()
            headers = (
                {"ETag": f'"{hashlib.sha1(path.encode()).hexdigest()}"'}
                if text
                else {"X-Error-Code": "EntryNotFound"}
            )
            for name, value in (headers | {"X-Repo-Commit": commit, "Content-Length": len(body)}).items():
                self.send_header(name, str(value))
            self.end_headers()
            if self.command == "GET":
                fetched.extend(filter(None, [path]))
                self.wfile.write(body)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    # The hub's client reads its address once, so it gets a process of its own.
    code = (
        "import sys, planted, anchorlab._importing as i, anchorlab.apps.cli as c; i.Embedder = "
        "lambda memo: planted.embed; sys.exit(c.main())"
    )
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        Thread(target=hub.serve_forever, daemon=True).start()
        env = os.environ | {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": str(tmp_path / "hf"),
        }
        env |= {
            "HF_HUB_CACHE": str(tmp_path / "hf" / "hub"),
            "HF_HUB_OFFLINE": "0",
            "PYTHONPATH": os.pathsep.join(sys.path),
        }
        command = [
            sys.executable,
            "-c",
            code,
            "import",
            "hf://some/rollouts",
            "--out",
            tmp_path / "out",
            "--problem",
        ]
        brief = subprocess.run([*command, "1", "--scores-only"], env=env, capture_output=True, text=True)
        assert brief.returncode == 0 and len(fetched) == 8, brief.stderr
        lists = False
        whole = subprocess.run([*command, "1", "77"], env=env, capture_output=True, text=True)
        hub.shutdown()
    assert whole.returncode == 1 and "problem_77: base_solution.json is missing" in whole.stderr
    assert "Cannot list some/rollouts" in whole.stderr
    assert sorted(fetched) == sorted(path for path in math_rollouts.files() | other if "sanity" not in path)
    assert not [path for path in listed if any(name in path for name in ("chunk", "problem_2", "forced"))]
    manifest = Study(tmp_path / "out" / OTHER / "correct_base_solution/problem_1").manifest
    assert (manifest.settings.temperature, manifest.settings.top_p) == (1.0, 0.9)
    assert (manifest.model.name, manifest.question, manifest.reference) == ("qwen3", "Six sevens?", "42")
    assert len(Study(tmp_path / "out" / NAME).table("forced")) == 132


def test_the_website_keeps_its_scores_and_gets_no_intervals(website, published_data):
    assert len(list(website.glob("*/*/*/study.json"))) == 26
    name = f"{MODEL}/correct_base_solution/problem_4682"
    scores = anchorlab.scores(website / name)
    assert (
        scores["resampling"][13] == pytest.approx(0.869 - 0.454, abs=1e-3)
        and scores["counterfactual"][13] > 0.4
    )
    assert scores["published"].all() and scores.filter(regex="_low|_high|_floor|anchor|_n_").isna().all(
        axis=None
    )
    with tarfile.open(published_data / "website.tar.xz") as archive:
        stored = json.load(archive.extractfile(f"website/{name}/chunks_labeled.json"))
    assert anchorlab.scores(website / name, published=True).to_dict("records") == stored
    unmeasured = [row["different_trajectories_fraction"] == 0 for row in stored]
    assert scores["counterfactual"].isna().tolist() == unmeasured
    assert len(anchorlab.links(website / name)) > 10_000


def test_the_websites_gaps_are_null_not_zero(website):
    failed = anchorlab.scores(website / "deepseek-r1-distill-llama-8b/incorrect_base_solution/problem_4164")
    assert failed["resampling"].isna().sum() >= 162
    blackmail = anchorlab.scores(website / "deepseek-r1/no_base_solution/scenario_0")
    assert blackmail["text"][22] == "2." and pd.isna(blackmail["resampling"][22])
    assert blackmail["forced"].isna().all() and blackmail["resampling"][:22].notna().all()
    assert blackmail["resampling"][22:].isna().all()  # the source's scores there are one row late
