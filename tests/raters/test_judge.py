import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from loopback_raters import LoopbackRater, Reply

from anchorlab.raters import math_check
from anchorlab.raters.equivalence import AnswerJudge, equivalent

TOWER = "9^{9^{9^{9}}}"


def placed(records):
    return {record.answer: (record.group, record.decided_by) for record in records}


def test_answers_are_grouped_and_each_says_who_decided():
    answers = ["0.5", r"\frac{\sqrt{4}}{4}", r"\$3", "3", r"\sqrt{9}", "no idea", "0.5"]
    records = AnswerJudge()("How much?", "1/2", answers)
    assert [record.answer for record in records] == answers
    assert placed(records) == {
        "0.5": ("1/2", "match"),
        r"\frac{\sqrt{4}}{4}": ("1/2", "math-verify"),
        "3": ("3", "match"),
        r"\$3": ("3", "match"),
        r"\sqrt{9}": ("3", "math-verify"),
        "no idea": ("no idea", "undecided"),
    }
    assert placed(AnswerJudge()("How much?", "1/2", answers[::-1])) == placed(records)


def test_a_bare_number_does_not_bridge_two_units():
    groups = {record.answer: record.group for record in AnswerJudge()("", None, ["5 cm", "5", "5 km"])}
    assert groups["5 cm"] == groups["5"] != groups["5 km"]


def test_option_text_joins_its_letter():
    records = AnswerJudge()("Warm?\n(A) ice\n(B) hot tea", "B", ["Hot tea", "(b)", "ice", "A"])
    assert [record.group for record in records] == ["B", "B", "A", "A"]


def test_only_undecided_pairs_reach_the_rater_and_a_failure_is_no_verdict(memo):
    question, answers = "How long?", ["1 hour", "60 minutes", "2 hours"] * 50
    with LoopbackRater(lambda request: Reply(ending="refusal")) as server:
        rater = server.rater(memo)
        judge = AnswerJudge(memo, rater)
        assert placed(judge(question, "1 hour", answers))["60 minutes"] == (
            "60 minutes",
            f"{rater.name} failed",
        )
        server.requests.clear()
        server.answer = lambda request: {"reason": "", "same": "2 hours" not in request.data.values()}
        calls = judge.pending(question, "1 hour", answers)
        assert placed(judge(question, "1 hour", answers)) == {
            "1 hour": ("1 hour", "match"),
            "60 minutes": ("1 hour", rater.name),
            "2 hours": ("2 hours", "match"),
        }
        assert calls == len(server.requests) == 2
        assert all("60 minutes" in request.data.values() for request in server.requests)
        assert judge.pending(question, "1 hour", answers) == 0


def test_math_verify_works_off_the_main_thread():
    roots = [(rf"\sqrt{{{2 * n * n}}}", rf"{n + n % 2}\sqrt{{2}}") for n in range(2, 10)]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda pair: equivalent(*pair), roots)) == [True, False] * 4


@pytest.mark.parametrize("tower", ["9^9^9^9", TOWER])
def test_a_tower_of_powers_hangs_nothing(tower):
    assert equivalent(r"\sqrt{4}", "2")  # starts the worker, which is not what is timed
    start = time.monotonic()
    with ThreadPoolExecutor(1) as thread:
        assert not thread.submit(equivalent, "18", tower, seconds=1).result(timeout=20)
    assert time.monotonic() - start < 5
    assert equivalent(r"\sqrt{4}", "2")
    assert sum("math_worker.py" in " ".join(child.cmdline()) for child in psutil.Process().children()) == 1


def test_verdicts_are_stored_but_a_timeout_is_not(memo, monkeypatch):
    answers = [TOWER, r"\sqrt{324}"]
    expected = {TOWER: (TOWER, "math-verify timed out"), r"\sqrt{324}": ("18", "math-verify")}
    assert placed(AnswerJudge(memo, seconds=1)("", "18", answers)) == expected
    asked = []

    def time_out(self, seconds, task, *arguments):
        asked.append(arguments)
        raise math_check.MathTimeout

    monkeypatch.setattr(math_check._Worker, "ask", time_out)
    assert placed(AnswerJudge(memo)("", "18", answers)) == expected
    assert asked == [(TOWER,)]


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the worker lives until its deadline")
def test_a_busy_worker_dies_with_its_parent():
    script = (
        "from anchorlab.raters.equivalence import equivalent\n"
        "print(equivalent('2^1', '2'), flush=True)\n"
        f"equivalent('18', {TOWER!r}, seconds=60)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as parent:
        assert parent.stdout.readline() == "True\n"
        (worker,) = psutil.Process(parent.pid).children()
        time.sleep(0.5)
        parent.kill()
    deadline = time.monotonic() + 10
    with pytest.raises((psutil.NoSuchProcess, psutil.ZombieProcess)):
        while time.monotonic() < deadline:
            if worker.status() == psutil.STATUS_ZOMBIE:
                raise psutil.ZombieProcess(worker.pid)
            time.sleep(0.05)


def test_the_shortcut_for_bare_numbers_changes_no_group(memo, monkeypatch):
    forms = ["{0}", "{0}.0", "{0}%", "0.{0:02}", "{0} cm", "x = {0}", "y = {0}", "{0}/3", "{1:.7f}", "-{0}"]
    answers = [form.format(number, number / 3) for number in (1, 2, 3, 6, 50) for form in forms]
    quick = AnswerJudge(memo)("How much?", "2", answers)
    monkeypatch.setattr("anchorlab.raters.answer_index._FEW", 10**6)
    assert AnswerJudge(memo)("How much?", "2", answers) == quick


def test_an_options_letter_names_its_group(memo):
    groups = AnswerJudge(memo)("How many?\n(A) 9\n(B) 11", "B", ["9", "(A)", "A"])
    assert {record.group for record in groups} == {"A"}
