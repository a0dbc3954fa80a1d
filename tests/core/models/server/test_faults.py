"""A failed call loses nothing, and never becomes a rollout."""

import threading
import time
from collections import Counter

import pandas as pd
import planted
import pytest

import anchorlab
from anchorlab import AnchorlabError
from anchorlab.core.models.server.client import Patience
from anchorlab.core.models.server.subject import ServerSubject
from anchorlab.core.progress import Cancelled, Progress

CUTS = len(planted.SENTENCES) + 1


def ended(reason):
    return {"choices": [{"text": " So \\boxed{0}", "finish_reason": reason}]}


PASSING = [
    {"choices": []},
    {"choices": [{"text": None, "finish_reason": "stop"}]},
    {"error": {"message": "upstream failed"}},
    *map(ended, ["abort", "error", "tool_calls", None]),
    (200, b"<html>", {}),
    (200, b'{"choices": [{"te', {"Content-Length": "500"}),
    (429, {"error": "slow down"}, {"Retry-After": "0"}),
    (500, b"", {}),
    (503, {"error": "loading"}, {"Retry-After": "Fri, 31 Dec 1999 23:59:59 GMT"}),
]


def assert_same_as_without_faults(server, study, tmp_path):
    server.fault = lambda body, reply: None
    clean, _ = server.run(tmp_path / "clean", trace=planted.TRACE, cache=tmp_path / "fresh")
    for table in ("rollouts", "forced"):
        pd.testing.assert_frame_equal(study.table(table), clean.table(table))


def test_every_passing_fault_is_repeated_to_the_same_study(server, tmp_path):
    tries, served = Counter(), []

    def twice(body, reply):
        tries[body["seed"]] += 1
        if tries[body["seed"]] <= 2:
            served.append(None)
            return PASSING[len(served) % len(PASSING)]
        reply["usage"] = [None, {}, {"completion_tokens": None}][len(served) % 3]
        reply["choices"][0]["finish_reason"] = "eos"

    server.fault = twice
    study, _ = server.run(tmp_path / "study", trace=planted.TRACE)
    assert set(tries.values()) == {3} and "broke off and were repeated" in server.notes[-1]
    assert_same_as_without_faults(server, study, tmp_path)


def test_a_hung_call_is_repeated_but_a_slow_one_on_a_busy_server_is_not(server, tmp_path, monkeypatch):
    monkeypatch.setattr(ServerSubject, "patience", Patience(backoff=0.002, silence=0.7, silence_per_token=0))
    tries, over = Counter(), threading.Event()

    def slowly(body, reply):
        tries[body["seed"]] += 1
        number = list(tries).index(body["seed"])
        over.wait(30 if (number, tries[body["seed"]]) == (0, 1) else 0.9 if number == 1 else 0.06)

    server.fault = slowly
    study, _ = server.run(tmp_path / "study", trace=planted.TRACE)
    over.set()
    assert list(tries.values())[:2] == [2, 1]
    assert_same_as_without_faults(server, study, tmp_path)


def test_a_rate_limit_is_waited_out_however_often_it_is_met(server, tmp_path):
    times = []

    def limited(body, reply):
        times.append(time.monotonic())
        if len(times) <= 12:  # three times the attempts that an error gets
            return 429, {}, {"Retry-After": "0.3" if len(times) == 1 else "0"}

    server.fault = limited
    assert server.run(tmp_path / "study", trace=planted.TRACE, concurrency=1)[1].new_rollouts == 3 * CUTS
    assert times[1] - times[0] >= 0.3


@pytest.mark.parametrize(
    ("fault", "cause", "tries"),
    [
        (ended("abort"), "ended with 'abort'", 4),
        ((400, {"message": "context is 4096"}, {}), "HTTP 400: context is 4096", 1),
        (ended("content_filter"), "content filter", 1),
        (ended("stop") | {"usage": {"prompt_tokens": 20}}, "read 20 tokens of a prefix", 1),
    ],
)
def test_a_lasting_fault_keeps_its_cut_out_of_the_study_until_it_is_mended(
    server, tmp_path, fault, cause, tries
):
    failed = []

    def one_rollout(body, reply):
        if server.tokenizer.decode(body["prompt"]).rstrip().endswith(planted.SENTENCES[1]):
            failed.append(body["seed"])
            return fault if body["seed"] == failed[0] else None

    server.fault = one_rollout
    with pytest.raises(AnchorlabError, match=cause):
        server.run(tmp_path / "study", trace=planted.TRACE)
    held = anchorlab.Study(tmp_path / "study").table("rollouts")["cut"].value_counts().to_dict()
    assert held == {cut: 3 for cut in range(CUTS) if cut != 2} and failed.count(failed[0]) == tries

    server.fault, server.spent = lambda body, reply: None, []
    study, spent = server.run(tmp_path / "study", trace=planted.TRACE)
    assert spent.new_rollouts == len(server.spent) == 1
    if tries > 1:
        assert_same_as_without_faults(server, study, tmp_path)


def test_a_server_that_dies_is_not_asked_for_every_rollout(server, tmp_path):
    server.fault = lambda body, reply: (502, b"", {}) if len(server.spent) > 10 else None
    with pytest.raises(AnchorlabError, match=r"HTTP 502.*resumes"):
        server.run(tmp_path / "study", trace=planted.TRACE, rollouts=100)
    assert len(server.spent) < 100


def test_spent_credit_stops_a_run_of_problems_once(server, tmp_path):
    server.fault = lambda body, reply: (400, {"error": {"message": "Insufficient credits."}}, {})
    problems = [{"question": f"{planted.QUESTION} ({number})", "answer": 42} for number in range(3)]
    with pytest.raises(AnchorlabError, match="out of credit"):
        anchorlab.run_problems(
            problems, "m", out=tmp_path / "out", base_url=server.url, tokenizer=server.folder, progress=False
        )
    assert len(server.spent) == 1


def test_stopping_does_not_wait_for_the_server_and_keeps_what_arrived(server, tmp_path):
    progress, over = Progress(), threading.Event()

    def hang(body, reply):
        if len(server.spent) > 8:
            progress.stop.set()
            over.wait(600)

    server.fault = hang
    with pytest.raises(Cancelled):
        server.run(tmp_path / "study", trace=planted.TRACE, concurrency=1, progress=progress)
    over.set()
    server.fault, server.spent = lambda body, reply: None, []
    server.run(tmp_path / "study", trace=planted.TRACE)
    assert len(server.spent) == 2 * 3 * CUTS - 8
