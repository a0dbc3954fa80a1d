"""What a resumed job reports: stored work counts as done, and not towards the speed."""

import pytest
import stubborn

from anchorlab import _terminal, intervene
from anchorlab.apps import jobs
from anchorlab.core.progress import Cancelled, Progress


class Counter(Progress):
    skipped = advanced = 0

    def start(self, stage, total=None):
        self.total = total

    def skip(self, units):
        self.skipped += units

    def advance(self, units=1):
        self.advanced += units


@pytest.mark.usefixtures("bag_of_words")
def test_the_sentences_of_a_stopped_ban_count_as_done(tmp_path, monkeypatch):
    study, usual = stubborn.study(tmp_path / "study")

    def ban():
        options = usual | {"progress": (counter := Counter())}
        intervene(study, stubborn.ANCHOR, ban=True, rollouts=10, **options)
        return counter

    def first_pieces(self, trunk, requests, done, progress):
        """As a batch does, it takes every banned rollout a little way, and finishes none."""

        def stop(request, generation):
            done(request, generation)

        whole(self, trunk, [each for each in requests if each.pausing], stop, progress)
        raise Cancelled

    whole = stubborn.Stubborn.generate
    with monkeypatch.context() as patch, pytest.raises(Cancelled):
        patch.setattr(stubborn.Stubborn, "generate", first_pieces)
        ban()
    resumed = ban()
    assert resumed.skipped > 0 and resumed.advanced > 0
    assert resumed.skipped + resumed.advanced == pytest.approx(resumed.total)


def test_the_time_left_goes_by_the_new_work(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(jobs.time, "monotonic", lambda: now[0])
    terminal, job = _terminal.TerminalProgress(), jobs.Job("Resampling", print)
    terminal._console.get_time = lambda: now[0]
    for each in (terminal, job):
        each.start("Resampling", 100)
        each.skip(70)
    now[0] = 100
    for each in (terminal, job):
        each.advance(10)
    assert (job.status()["share"], job.status()["left"]) == (0.8, "about 3 min left")
    assert terminal._bar.tasks[0].fields["left"] == "about 3 min left"
    terminal.end()
