"""Raising a study's token limit, and the time left while the last rollouts run up to it."""

import pandas as pd
import planted
import pytest

import anchorlab
from anchorlab import AnchorlabError
from anchorlab.core.progress import Cancelled, Progress, time_left
from anchorlab.core.resampling import meter

RAMBLE = " Hmm." * 40


class Rambler(planted.PlantedSubject):
    """Every third rollout says RAMBLE first. It keeps to the limit, and picks a text up where it ends."""

    def continuation(self, before, request):
        if request.purpose.startswith(("trace", "forced")):
            return super().continuation(before, request)
        whole = RAMBLE * (request.index % 3 == 0) + "\n</think>\n\nIt is \\boxed{42}."
        rest, limit = whole.removeprefix(request.suffix), request.sampling.max_tokens
        return rest[:limit], "length" if len(rest) > limit else "stop"


def run(out, limit, subject=None):
    return planted.run(out, subject or Rambler(), rollouts=6, max_tokens=limit)


def test_only_the_cut_off_go_on_and_end_as_under_the_higher_limit(tmp_path):
    short, _ = run(tmp_path / "a/s", 60)
    assert short.curve()["accuracy"].tolist() == pytest.approx([2 / 3] * 7)
    for earlier, limit in [(60, 100), (100, 500)]:
        study, _ = run(short.path, limit, subject := Rambler())
        asked = {(each.index, len(each.suffix), each.sampling.max_tokens) for each in subject.served}
        assert len(subject.served) == 14 and asked == {(n, earlier, limit - earlier) for n in (0, 3)}
        direct, _ = run(tmp_path / f"{limit}/s", limit)
        assert study.manifest == direct.manifest
        pd.testing.assert_frame_equal(study.table("rollouts"), direct.table("rollouts"))
    assert (study.curve()["accuracy"] == 1).all()
    run(short.path, 500, subject := Rambler())
    assert not subject.served
    with pytest.raises(AnchorlabError, match="cannot be lowered"):
        run(short.path, 499)


def test_a_stopped_raise_leaves_the_study_as_it_was(tmp_path):
    class Impatient(Rambler):
        def continuation(self, before, request):
            if len(self.served) == 6:
                raise Cancelled
            return super().continuation(before, request)

    held = (study := run(tmp_path / "s", 60)[0]).table("rollouts")
    with pytest.raises(Cancelled):
        run(study.path, 500, Impatient())
    again = anchorlab.Study(study.path)
    assert again.manifest == study.manifest
    pd.testing.assert_frame_equal(again.table("rollouts"), held)
    run(study.path, 500, subject := Rambler())
    assert len(subject.served) == 14 - 5


def test_the_rating_of_a_cut_off_rollout_does_not_pass_to_its_continuation(tmp_path):
    def boxed(said):
        return "boxed" in said

    def rated(limit):
        model, options = planted.PlantedModel(Rambler()), {"rollouts": 6, "progress": False}
        study = anchorlab.run("Why?", model, out=tmp_path / "s", outcome=boxed, max_tokens=limit, **options)
        return study.rollouts(outcome="boxed")["hit"].mean()

    assert (rated(60), rated(500)) == pytest.approx((2 / 3, 1))


def test_in_the_tail_the_time_left_is_that_to_the_limit(monkeypatch):
    class Watch(Progress):
        last = None

        def tail(self, going, seconds):
            self.last = going, seconds

    now = [0.0]
    monkeypatch.setattr(meter.time, "monotonic", lambda: now[0])
    bar = meter.Meter(watch := Watch(), "Resampling", [100] * 10, 1000)
    for step in range(1, 301):  # nine end after 100 tokens, and each step takes half a second
        now[0] += 0.5
        bar.drew(10 if step <= 100 else 1)
        assert step > 50 or watch.last is None
        for _ in range(9 * (step == 100)):
            bar.finished(100, 100)
    assert watch.last == (1, pytest.approx(0.5 * 700))
    assert time_left(3, watch.last) == "1 still going, up to 6 min left"
