"""Spreading studies over a private Ray cluster of two workers."""

import json
import os
import shutil
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path

import cluster_work
import pandas as pd
import psutil
import pytest

import anchorlab
from anchorlab.core.cluster.connection import Share, connection, divide
from anchorlab.core.cluster.spreading import spreading
from anchorlab.core.cluster.tasks import Setup, Task
from anchorlab.core.cluster.transfer import deliver
from anchorlab.core.errors import AnchorlabError
from anchorlab.core.progress import Progress


@pytest.fixture(scope="module")
def cluster():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=os.pathsep)
        patch.setenv("RAY_OVERRIDE_RESOURCES", json.dumps({"CPU": 2, "GPU": 0}))
        with connection(None):
            yield


@dataclass
class Notes(Progress):
    notes: list = field(default_factory=list)

    def note(self, message):
        self.notes.append(message)


def assert_same_studies(first, second):
    names = sorted(path.name for path in first.iterdir())
    assert names and names == sorted(path.name for path in second.iterdir())
    for name in names:
        one, other = anchorlab.Study(first / name), anchorlab.Study(second / name)
        assert one.manifest == other.manifest and one.tables == other.tables
        for table in one.tables:
            pd.testing.assert_frame_equal(one.table(table), other.table(table), atol=1e-5)


def kill_a_busy_worker(killed, stop):
    while not (killed or stop.is_set()):
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if not killed and "Actor.work" in " ".join(process.cmdline()):
                    process.kill()
                    killed.append(process.pid)
        time.sleep(0.05)


def test_studies_equal_those_of_one_process_though_a_worker_is_killed(cluster, cli, tiny_model, tmp_path):
    problems = tmp_path / "problems.csv"
    problems.write_text("question,answer\n" + "".join(f"What is {n} + 3?,{n + 3}\n" for n in range(4)))

    def run(out, *more):
        options = ["--search", 24, "--max-tokens", 40, "--cache", tmp_path / f"cache-{out}", "--json"]
        status, printed, errors = cli(
            "run", "--problems", problems, "--model", tiny_model, "--out", tmp_path / out, *options, *more
        )
        assert status == 0, errors
        return json.loads(printed)

    alone = run("alone")
    killed, stop = [], threading.Event()
    threading.Thread(target=kill_a_busy_worker, args=(killed, stop)).start()
    try:
        spread = run("spread", "--ray", "--workers", 2)
    finally:
        stop.set()
    assert killed and spread["new_rollouts"] == alone["new_rollouts"] > 0
    assert_same_studies(tmp_path / "alone", tmp_path / "spread")

    for out, more in [("alone", []), ("spread", ["--ray", "--workers", 2])]:
        arguments = ["attention", tmp_path / out, "--suppression", "--cache", tmp_path / f"cache-{out}"]
        assert cli(*arguments, *more)[0] == 0
        arguments = ["intervene", tmp_path / out, "--sentence", 0, "--ban", "--rollouts", 2, *arguments[-2:]]
        assert cli(*arguments, *more)[0] == 0
    assert {"head_kurtosis", "intervened", "search"} <= set(
        anchorlab.Study(next((tmp_path / "spread").iterdir())).tables
    )
    assert_same_studies(tmp_path / "alone", tmp_path / "spread")


def test_failures_stay_with_their_study_and_a_rerun_does_only_the_rest(cluster, tmp_path):
    log, progress = tmp_path / "log", Notes()
    fates = {"a": "succeed", "b": "die", "c": "raise", "d": "succeed", "e": "succeed", "f": "succeed"}
    arguments = {tmp_path / name: {"fate": fate, "log": str(log)} for name, fate in fates.items()}
    arguments[tmp_path / "f"]["meddle"] = str(tmp_path / "f")

    def each(model="one"):
        log.write_text("")
        with spreading(Setup(cluster_work.session, anchorlab.Model(model)), True, 2, progress) as spread:
            done = spread(Task("Working", cluster_work.work, arguments))
        return {path.name: one for path, one in done.items()}, Counter(log.read_text().split())

    done, attempts = each()
    assert attempts == {"a": 1, "b": 4, "c": 1, "d": 1, "e": 1, "f": 1}
    assert "kept dying" in done["b"].error and done["c"].error == f"no use: {tmp_path / 'c'}"
    assert "changed while" in done["f"].error and (tmp_path / "f" / "study.json").read_text() == "theirs"
    for name in "ade":
        assert (tmp_path / name / "study.json").read_text() == name
        assert done[name].value["process"] != os.getpid()
        assert not Path(done[name].value["folder"]).is_relative_to(tmp_path)  # it never saw our disk
    assert max(done[name].value["served"] for name in "ade") > 1  # a session outlives a study
    assert f"a: wrote {tmp_path / 'a'}" in progress.notes

    arguments[tmp_path / "b"]["fate"] = "succeed"
    del arguments[tmp_path / "f"]
    shutil.rmtree(tmp_path / "d")
    done, attempts = each()
    assert set(attempts) == {"b", "c", "d"} and done["a"].earlier and not done["d"].earlier
    assert set(each("another")[1]) == set("abcde")


def test_a_private_cluster_listens_on_loopback_and_has_no_usage_reporter(cluster):
    ours = [psutil.Process(), *psutil.Process().children(recursive=True)]
    hosts, commands = set(), ""
    for process in ours:
        with suppress(psutil.NoSuchProcess):
            commands += " ".join(process.cmdline()[:3])
            hosts |= {one.laddr.ip for one in process.net_connections("tcp") if one.status == "LISTEN"}
    assert hosts and all(ip_address(host.removeprefix("::ffff:")).is_loopback for host in hosts)
    assert "raylet" in commands and "dashboard.py" not in commands


@pytest.mark.parametrize(
    ("nodes", "wanted", "use_gpus", "share"),
    [
        ([{"CPU": 2}], None, True, Share(1, 2, 0)),
        ([{"CPU": 2}], 2, True, Share(2, 1, 0)),
        ([{"CPU": 16}, {"CPU": 6}], None, True, Share(5, 4, 0)),
        ([{}, {"CPU": 64, "GPU": 8}, {"CPU": 16, "GPU": 4}], None, True, Share(12, 4, 1)),
        ([{"CPU": 8, "GPU": 1}], None, False, Share(2, 4, 0)),
    ],
)
def test_a_cluster_is_divided_evenly(nodes, wanted, use_gpus, share):
    assert divide(nodes, wanted, use_gpus) == share


def test_bad_requests_are_named(cli, tiny_model, tmp_path):
    with pytest.raises(AnchorlabError, match="room for 2 workers, not 3"):
        divide([{"CPU": 8, "GPU": 2}], 3, True)
    with pytest.raises(AnchorlabError, match="not a file of a study"):
        deliver(tmp_path / "study", {"../study.json": b""}, {})
    (tmp_path / "p.csv").write_text("question\nWhy?\n")
    run = ["run", "--model", tiny_model, "--out", tmp_path / "out"]
    for more, cause in [
        (["Why?", "--ray"], "--ray needs --problems"),
        (["--problems", tmp_path / "p.csv", "--workers", 2], "needs --ray"),
        (["--problems", tmp_path / "p.csv", "--ray", "--workers", 0], "whole number from 1"),
    ]:
        status, _, errors = cli(*run, *more)
        assert status == 1 and cause in errors
