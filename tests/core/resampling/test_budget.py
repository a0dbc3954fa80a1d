"""Budgets, smoothing and the pilot. benchmarks/budget.py has larger simulations, and the real rollouts."""

import itertools
import json
import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import planted
import pytest
from core.models.server.conftest import impatient, serve  # noqa: F401 (fixtures)
from planted import ANCHOR, SENTENCES, PlantedSubject
from scipy import stats

import anchorlab
from anchorlab import AnchorlabError
from anchorlab.apps.opened import Opened
from anchorlab.apps.views import trace_data
from anchorlab.apps.views.settings import View
from anchorlab.core.models.model import Model
from anchorlab.core.progress import Cancelled, Progress
from anchorlab.core.resampling import pilot
from anchorlab.core.resampling.allocation import rounds
from anchorlab.core.resampling.novelty import novelties
from anchorlab.core.stats import smoothing
from anchorlab.core.stats.change_points import find_anchors
from anchorlab.core.stats.estimates import difference_interval
from anchorlab.core.stats.smoothing import Chain, Tally

CUTS = len(SENTENCES) + 1


@dataclass
class Log(Progress):
    stages: list = field(default_factory=list)
    notes: list = field(default_factory=list)

    def start(self, stage, total=None):
        self.stages.append(stage)

    def note(self, message):
        self.notes.append(message)


def run(out, budget, subject=None, **choices):
    return planted.run(out, subject, rollouts=0, budget=budget, **choices)


def counts(study):
    return study.table("rollouts")["cut"].value_counts().sort_index().to_numpy()


def simulate(rng, accuracy, mean=10):
    cuts, novelty = np.arange(len(accuracy)), rng.uniform(0.2, 1, len(accuracy) - 1)
    hits = (rng.random((len(cuts), 200)) < accuracy[:, None]).cumsum(1)

    def observe(n):
        return Tally(hits[cuts, n - 1], n, novelty)

    *_, n = rounds(mean * len(cuts), 0 * cuts, observe, 200)
    return observe(n)


def test_smoothed_effects_equal_a_sum_over_every_path(monkeypatch):
    monkeypatch.setattr(smoothing, "_LEAST_LEVELS", 12)
    hits, n, novelty = np.array([1, 0, 8, 3]), np.array([6, 0, 9, 4]), np.array([0.4, 0.95, np.nan])
    levels, moves = smoothing._grid(12, smoothing.FITTED.drift_width)
    steps = [np.tensordot(mix, moves, 1) for mix in smoothing._move_weights(novelty, smoothing.FITTED)]
    paths = np.array(list(itertools.product(range(12), repeat=4)))
    weights = stats.binom.pmf(hits, n, levels[paths]).prod(1)
    for sentence, step in enumerate(steps):
        weights *= step[paths[:, sentence], paths[:, sentence + 1]]
    expected = weights @ np.diff(levels[paths]) / weights.sum()
    assert Chain(Tally(hits, n, novelty)).effects() == pytest.approx(expected)


def test_novelty_counts_words_that_are_not_shared():
    assert novelties("So x is 4.", ["so X is 4", "So x is 5.", "Wait!", ""]) == [0, 2 / 5, 1, 1]


def test_few_idle_traces_get_an_anchor_under_a_budget():
    rng = np.random.default_rng(0)
    tallies = [simulate(rng, np.full(13, accuracy)) for accuracy in [0.1, 0.5, 0.8] * 80]
    assert np.mean([find_anchors(hits, n).anchor.any() for hits, n, *_ in tallies]) <= 0.05


def test_intervals_cover_under_a_budget_even_where_an_effect_is_undone():
    rng, accuracy = np.random.default_rng(0), np.array([0.3, 0.3, 0.3, 0.7, 0.7, 0.4, 0.7, 1, 1, 0.7, 1])
    truth, covered = np.diff(accuracy), []
    for _ in range(300):
        hits, n, *_ = tally = simulate(rng, accuracy)
        both = [difference_interval(hits[1:], n[1:], hits[:-1], n[:-1])[1:], Chain(tally).intervals()]
        covered.append([(low <= truth) & (truth <= high) for low, high in both])
    assert np.mean(covered, 0).min() >= 0.93


def test_ten_per_cut_beat_the_plain_estimate_at_fifty_on_a_planted_jump():
    rng, accuracy = np.random.default_rng(0), np.where(np.arange(21) > 12, 0.9, 0.4)
    errors = [Chain(simulate(rng, accuracy)).effects() - np.diff(accuracy) for _ in range(60)]
    variance = accuracy * (1 - accuracy) / 50
    assert np.mean(np.square(errors)) < np.mean(variance[1:] + variance[:-1])


def test_a_budget_is_spent_exactly_and_where_the_outcome_changes(tmp_path):
    subject = PlantedSubject()
    study, spent = run(tmp_path / "study", 173, subject)
    assert (spent.new_rollouts, spent.cached_rollouts, study.manifest.budget) == (173, 0, 173)
    assert len(subject.served) == len(set(subject.served)) == 1 + 2 * 173  # the trace, and forced answers
    scores, rollouts = anchorlab.scores(study), study.table("rollouts")
    assert scores.index[scores["anchor"]].tolist() == [ANCHOR]
    assert scores["smoothed_low"][ANCHOR] < planted.AFTER - planted.BEFORE < scores["smoothed_high"][ANCHOR]

    # The run and its scores are those of the functions that the benchmark replays.
    def observe(n):
        first = [rollouts[rollouts["cut"] == cut][:count] for cut, count in enumerate(n)]
        hits = [rows["answer"].str.startswith("42").sum() for rows in first]
        novelty = [np.mean(novelties(text, first[cut]["replacement"])) for cut, text in enumerate(SENTENCES)]
        return Tally(np.array(hits), n, np.array(novelty))

    *_, n = rounds(173, np.zeros(CUTS, int), observe, 1000)
    assert counts(study).tolist() == n.tolist() and n.argmax() in (ANCHOR, ANCHOR + 1)
    assert scores["smoothed"].to_numpy() == pytest.approx(Chain(observe(n)).effects())


def test_repeating_stopping_and_raising_a_budget_all_give_one_study(tmp_path):
    class Impatient(Progress):
        def advance(self, units=1):
            if len(stopped.served) == 95:  # in the third round
                self.stop.set()

    whole, _ = run(tmp_path / "whole" / "study", 90)
    subject = PlantedSubject()
    for out in ("study", "copy"):
        assert run(tmp_path / "whole" / out, 90, subject)[1].cached_rollouts == 90
    assert subject.served == []

    stopped, out = PlantedSubject(), tmp_path / "parts" / "study"
    with pytest.raises(Cancelled):
        run(out, 65, stopped, progress=Impatient())
    assert anchorlab.Study(out).manifest.budget == 65 > counts(anchorlab.Study(out)).sum()
    assert counts(run(out, 65, subject)[0]).sum() == 65
    study, spent = run(out, 90, subject)
    assert (spent.new_rollouts, spent.cached_rollouts) == (25, 65)
    assert not set(subject.served) & set(stopped.served)
    assert study.manifest == whole.manifest
    for name in ("rollouts", "forced"):
        pd.testing.assert_frame_equal(study.table(name), whole.table(name))


def test_a_budget_counts_what_the_study_holds(tmp_path):
    planted.run(tmp_path / "study", rollouts=6)
    study, spent = run(tmp_path / "study", 20, progress=(log := Log()))
    assert spent.new_rollouts == 0 and study.manifest.budget is None and "already has 42" in log.notes[0]
    study, spent = run(tmp_path / "study", 60)
    assert (spent.new_rollouts, spent.cached_rollouts) == (18, 42) and counts(study).min() >= 6


def test_without_an_outcome_a_budget_is_spread_evenly(tmp_path):
    study, _ = run(tmp_path / "study", 45, open_ended=True, progress=(log := Log()))
    assert counts(study).tolist() == [7, 7, 7, 6, 6, 6, 6] and "spread evenly" in log.notes[0]
    assert anchorlab.scores(study).filter(like="smoothed").isna().all(axis=None)


@pytest.mark.parametrize(
    ("budget", "cause"), [(0, "above 0"), (20.5, "whole number"), (6, "between 7 and"), (10**6, "70,000")]
)
def test_an_impossible_budget_is_refused(tmp_path, budget, cause):
    with pytest.raises(AnchorlabError, match=cause):
        run(tmp_path / "study", budget)
    assert not (tmp_path / "study" / "study.json").exists()


def test_the_command_takes_a_budget_for_each_problem_of_a_file(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(Model, "_subject", lambda *_: PlantedSubject())
    file = tmp_path / "problems.jsonl"
    file.write_text("\n".join(json.dumps({"id": id, "question": f"{id}?", "answer": "42"}) for id in "ab"))
    command = ["run", "--problems", file, "--model", "planted", "--out", tmp_path / "out", "--budget", 35]
    status, out, err = cli(*command, "--json")
    assert status == 0 and [row["new_rollouts"] for row in json.loads(out)["problems"]] == [35, 35]
    assert "Drawing 7 more rollouts" in err
    assert "smoothed" in cli("scores", tmp_path / "out" / "a")[1]
    status, _, err = cli(*command, "--rollouts", 5)
    assert status != 0 and "either rollouts" in err


def test_the_explorer_offers_smoothed_scores_for_a_budget(tmp_path):
    opened = Opened("study", run(tmp_path / "study", 10 * CUTS)[0])
    rows = trace_data.scores(opened, View())["methods"]["smoothed"]
    assert [row["value"] for row in rows] == anchorlab.scores(opened.study)["smoothed"].tolist()
    assert "published" not in {row["state"] for row in rows}
    assert "smoothed" not in trace_data.scores(opened, View(measure="kl"))["methods"]


def test_a_budget_on_a_server(serve, tmp_path):  # noqa: F811
    server = serve()
    study, spent = server.run(tmp_path / "study", rollouts=None, budget=50)
    assert spent.new_rollouts == counts(study).sum() == 50 and len(set(counts(study))) > 2
    server.spent.clear()
    assert server.run(tmp_path / "copy", rollouts=None, budget=50)[1].cached_rollouts == 50
    assert server.spent == []


def test_a_pilot_forecasts_the_tokens_and_its_rollouts_are_kept(tmp_path):
    subject = PlantedSubject()
    _, spent = planted.run(tmp_path / "study", subject, rollouts=20, progress=(log := Log()))
    assert len(subject.served) == len(set(subject.served)) and spent.new_rollouts == 140
    forecast = log.stages[log.stages.index("Pilot") + 1]
    tokens = re.fullmatch(r"Drawing 108 more rollouts: about ([\d,]+) tokens and \d+ .*", forecast)[1]
    assert int(tokens.replace(",", "")) == pytest.approx(spent.generated_tokens * 108 / 140, rel=0.15)
    assert log.notes == []
    planted.run(tmp_path / "study", rollouts=21, progress=(log := Log()))
    assert "Pilot" not in log.stages


def test_the_forecast_brackets_fuller_batches():
    def steps(rollouts):  # each takes 0.05 s and 0.002 s a rollout, and rollouts end one after another
        return 0.05 + 0.002 * np.linspace(rollouts, 0, 200)

    low, high = pilot.extrapolate(steps(32).tolist(), 10, 1)
    assert low == pytest.approx(steps(320).sum(), rel=0.1) and high == pytest.approx(10 * steps(32).sum())


@pytest.mark.parametrize(
    ("accuracy", "cause"), [(1, "give the same answer (42)"), (0, "reaches the answer 42")]
)
def test_a_futile_run_is_named_after_the_pilot_and_at_the_end(tmp_path, monkeypatch, accuracy, cause):
    class Watchful(Log):
        def note(self, message):
            super().note((len(subject.served), message))

    for name in ("BEFORE", "AFTER"):
        monkeypatch.setattr(planted, name, accuracy)
    run(tmp_path / "study", 50, subject := PlantedSubject(), progress=(log := Watchful()))
    assert [(served, cause in message) for served, message in log.notes] == [(57, True), (101, True)]


def test_a_pilot_leaves_its_stragglers_and_is_not_timed_on_them_alone(tmp_path):
    class Stepping(PlantedSubject):
        def generate(self, trunk, requests, done, progress):
            for request in requests:
                progress.drew(1)
                super().generate(trunk, [request], done, progress)

    class Stopped(Log):
        def start(self, stage, total=None):
            super().start(stage)
            if stage.startswith("Drawing"):
                raise Cancelled

    for served, quote in [(1 + 64 - 4, "tokens and "), (0, "less what the cache holds")]:
        with pytest.raises(Cancelled):
            planted.run(tmp_path / "study", subject := Stepping(), rollouts=20, progress=(log := Stopped()))
        assert len(subject.served) == served and quote in log.stages[-1]
