"""Every long command is killed, and runs out of disk. Nothing is lost, and running it again finishes it."""

import errno
import os
import random
import shutil
import signal
import time
from itertools import count
from pathlib import Path

import forking
import math_rollouts
import pandas as pd
import planted
import pytest
from loopback_raters import LoopbackRater

import anchorlab
from anchorlab import Study
from anchorlab.core.labels.categories import LABELS
from anchorlab.core.study.folder import find_studies
from anchorlab.core.study.writer import Writer

QUESTION = "Which is the sum of 2 and 3?\n(A) 4\n(B) 5\n(C) 6"
TRACE = (
    "First add both small numbers. The total makes five. Wait, check that sum again! Fingers agree here. "
    "Option two says five. Nothing else fits here. That settles the matter.\nThe final answer is \\boxed{B}."
)
RUN = "--model MODEL --dtype float32 --max-tokens 6"
CONDITIONS = "--condition a --condition b seed=1"
UNLEARN = "unlearn OUT/tiny --num-held-out 2 --regenerate none --controls 1"
# Each changes OUT, which holds earlier results that it must replace whole or leave whole.
SINGLE_WRITES = {
    "links": "links OUT/planted",
    "label": "label OUT/planted --taxonomy safety --rater RATER",
    "judge": "judge OUT/planted --rater RATER",
    "rate": "rate OUT/planted Polite? --rater RATER",
    "attention": "attention OUT/tiny --dtype bfloat16",
    "faithfulness": "faithfulness OUT/tiny --tests early_answering --samples 3",
    "unlearn": f"{UNLEARN} --epochs 2 --sentences 1,2",
    "intervene": "intervene OUT/tiny --sentence 1,4 --ban-words x --rollouts 3",
    "import": "import SOURCE --out OUT/imported",
    "export": "export OUT/planted --out OUT/figure.svg",
}
COMMANDS = SINGLE_WRITES | {
    "run": f"run QUESTION --trace TRACE --out OUT/new --budget 50 {RUN}",
    "search": f"run QUESTION --trace TRACE --out OUT/new --search 36 {RUN}",
    "problems": f"run --problems PROBLEMS --out OUT/many --rollouts 2 {RUN}",
    "top-up": "top-up OUT/tiny --sentence 1,4 --rollouts 3",
    "heads": "heads OUT/tiny --gap 1 --top-k 1 --patch --ablate --rollouts 2",
    "examples": "examples --out OUT/examples",
}
at_each_write = pytest.mark.parametrize("case", list(COMMANDS), indirect=True)
# These are slow, and write as `run` and `export` do. The report finds thoughts too.
COMMANDS |= {
    "conditions": f"run --problems PROBLEMS --limit 1 --out OUT/arms --rollouts 2 {RUN} {CONDITIONS}",
    "report": "report OUT/planted --out OUT/report.html",
}


def reply(request):
    fields = request.schema["properties"]
    if "to_label" not in request.data:
        return {name: "Because." if kind["type"] == "string" else False for name, kind in fields.items()}
    label = {"category": "other", "depends_on": [], "summary": "A step"}
    return {"labels": [label | {"index": each["index"]} for each in request.data["to_label"]]}


@pytest.fixture(scope="module")
def world(tiny_model, tmp_path_factory):
    """Gives a command's arguments, for a new copy of the same studies."""
    from anchorlab.apps.cli import main

    home = tmp_path_factory.mktemp("world")
    (home / "trace.txt").write_text(TRACE)
    (home / "problems.csv").write_text("question,answer\nOne and one?,2\nTwo and two?,4\n")
    with LoopbackRater(reply) as server:
        words = {
            "QUESTION": QUESTION,
            "MODEL": tiny_model,
            "TRACE": home / "trace.txt",
            "PROBLEMS": home / "problems.csv",
            "SOURCE": math_rollouts.write(home / "source", math_rollouts.files()),
            "RATER": server.name("compatible"),
        }

        def arguments(command, out, cache):
            if not out.exists():
                shutil.copytree(home / "start", out)
            listed = [words.get(word, word.replace("OUT", str(out))) for word in command.split()]
            return [*listed, "--cache", cache]

        planted.run(
            home / "start/planted", planted.PlantedSubject(ending="It is \\boxed{%s or so}."), rollouts=8
        )
        shutil.rmtree(home / "start/.cache")
        for command in [
            f"run QUESTION --trace TRACE --out OUT/tiny --rollouts 0 {RUN}",
            "label OUT/planted --rater rules",
            "attention OUT/tiny",
            "faithfulness OUT/tiny --tests early_answering,probe --samples 2",
            f"{UNLEARN} --epochs 1 --sentences 0",
        ]:
            assert main([*map(str, arguments(command, home / "start", home / "cache"))]) == 0
        yield arguments, contents(home / "start")


def contents(folder):
    found = {file.name: pd.DataFrame([file.read_text()]) for file in folder.glob("[!.]*.svg")}
    for file in [*folder.glob("[!.]*.html"), *folder.glob("*_files/[!.]*")]:
        held = file.read_bytes().replace(bytes(folder), b"")
        # A PDF's bytes differ from run to run, so only its end mark is compared.
        found[file.name] = pd.DataFrame([held[-5:] if file.suffix == ".pdf" else held])
    for study in map(Study, find_studies(folder)):
        name = study.path.relative_to(folder)
        found[f"{name}/study.json"] = pd.DataFrame([study.manifest.model_dump_json()])
        found |= {f"{name}/{table}": study.table(table) for table in study.tables}
        anchorlab.scores(study)
    return found


def differences(first, second):
    differing = set(first) ^ set(second)
    for name in set(first) & set(second):
        try:  # a resumed run batches otherwise, which moves the last digits
            pd.testing.assert_frame_equal(first[name], second[name], rtol=1e-3, atol=1e-4)
        except AssertionError:
            differing.add(name)
    return differing


def litter(folder):
    return [path for path in folder.rglob(".*") if path.name != ".lock"]


@pytest.fixture(scope="module", params=COMMANDS)
def case(request, world, tmp_path_factory):
    """A command, what it starts from, and what it makes when nothing goes wrong."""
    (arguments, before), home = world, tmp_path_factory.mktemp(request.param)

    class Case:
        warm, log = home / "cache", home / "log"

        def arguments(self, out, cache=warm):
            return arguments(COMMANDS[request.param], out, cache)

        def check_interrupted(self, out):
            now = contents(out)
            assert now.keys() >= before.keys()
            if request.param in SINGLE_WRITES:
                assert not (differences(now, before) and differences(now, after))

        def is_due(self, out):
            """A top-up that has landed is not resumed: the same command would add as many again."""
            return request.param != "top-up" or differences(contents(out), after)

        def check_finished(self, out):
            assert not differences(contents(out), after)
            assert not litter(out)

    process = forking.start(Case().arguments(home / "whole"), Case.log)
    began = time.monotonic()
    process.join()
    Case.seconds, after = time.monotonic() - began, contents(home / "whole")
    assert process.exitcode == 0, Case.log.read_text()
    assert differences(before, after)
    return Case()


def test_killed_at_random_moments(case, tmp_path):
    arguments = case.arguments(tmp_path / "out", tmp_path / "cold")
    moments = random.Random(arguments[0])
    for share in (moments.uniform(0.05, 0.4), moments.uniform(0.4, 0.9)):
        process = forking.start(arguments, case.log)
        process.join(share * case.seconds)
        process.kill()
        process.join()
        case.check_interrupted(tmp_path / "out")
        if not case.is_due(tmp_path / "out"):
            break
    else:
        assert forking.finish(arguments, case.log) == 0, case.log.read_text()
    case.check_finished(tmp_path / "out")


@at_each_write
def test_killed_before_a_file_is_put_in_place(case, cli, tmp_path):
    """A random moment seldom falls between two renames."""
    for rename in (0, 1, 2, 4):
        arguments = case.arguments(out := tmp_path / str(rename))
        if (status := forking.finish(arguments, case.log, die_at_rename=rename)) == 0 and rename:
            break
        assert status == -signal.SIGKILL
        case.check_interrupted(out)
        assert cli(*arguments)[0] == 0
        case.check_finished(out)


@at_each_write
def test_the_disk_fills_while_a_file_is_written(case, cli, tmp_path, monkeypatch):
    for room in (0, 1, 2):
        arguments, written = case.arguments(out := tmp_path / str(room)), count()

        def fsync(descriptor, room=room, written=written):
            if next(written) >= room:
                os.ftruncate(descriptor, 10)
                raise OSError(errno.ENOSPC, "full")

        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", fsync)
            status, _, err = cli(*arguments)
        if status == 0 and room:
            break
        assert status == 1 and "No space left on device" in err and not litter(out)
        case.check_interrupted(out)
        assert cli(*arguments)[0] == 0
        case.check_finished(out)


def test_the_disk_fills_under_the_cache(world, cli, tmp_path):
    arguments = world[0](COMMANDS["run"], tmp_path / "out", tmp_path / "cache")
    assert forking.finish(arguments, tmp_path / "log", largest_file=400_000) == 1
    assert (tmp_path / "log").read_text().splitlines()[-1].startswith("anchorlab: cannot use the cache")
    assert '"cached_rollouts": 0' not in (out := cli(*arguments, "--json")[1]) and "cached_rollouts" in out
    cli(*world[0](COMMANDS["run"], tmp_path / "whole", tmp_path / "other"))
    assert not differences(contents(tmp_path / "out"), contents(tmp_path / "whole"))


@pytest.mark.parametrize("shared_study", [False, True])
def test_processes_that_start_together_on_a_new_cache(world, cli, tmp_path, shared_study):
    outs = [tmp_path / str(0 if shared_study else number) for number in range(3)]
    commands = [world[0](COMMANDS["run"], out, tmp_path / "cache") for out in outs]
    logs = [tmp_path / f"{number}.log" for number in range(3)]
    processes = list(map(forking.start, commands, logs))
    for process, log in zip(processes, logs, strict=True):
        process.join()
        assert process.exitcode == 0 or (shared_study and "another run" in log.read_text()), log.read_text()
    assert 0 in [process.exitcode for process in processes]
    cli(*world[0](COMMANDS["run"], tmp_path / "alone", tmp_path / "other"))
    assert not any(differences(contents(out), contents(tmp_path / "alone")) for out in outs)


def test_a_study_being_written_is_read_but_not_written_by_others(world, cli, tmp_path):
    arguments = world[0](COMMANDS["label"], tmp_path / "out", tmp_path / "cache")
    with Writer.open(tmp_path / "out/planted") as writer, writer.together():
        writer.write(LABELS, pd.DataFrame())
        assert forking.finish(arguments, tmp_path / "log") == 1
        assert not differences(contents(tmp_path / "out"), world[1])
    assert "another run is writing" in Path(tmp_path / "log").read_text()
    assert Study(tmp_path / "out/planted").table("labels").empty
