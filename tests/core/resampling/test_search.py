"""Searching for anchors. benchmarks/search.py has larger simulations, and the published curves."""

import json
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import planted
import pytest
from core.models.server.conftest import impatient, serve  # noqa: F401 (fixtures)
from loopback_raters import LoopbackRater
from scipy import stats

import anchorlab
from anchorlab import AnchorlabError
from anchorlab.apps.opened import Opened
from anchorlab.apps.views import trace_data
from anchorlab.apps.views.settings import View
from anchorlab.core.memo import digest
from anchorlab.core.models.model import Model
from anchorlab.core.outcomes import Terms
from anchorlab.core.progress import Cancelled, Progress
from anchorlab.core.resampling.findings import Findings
from anchorlab.core.resampling.search_plan import WIDTH, next_round, posterior
from anchorlab.core.stats import Fresh, Tally, confirmations, difference_interval

LONG, JUMP = 60, 41


class Curved(planted.PlantedSubject):
    """Right at the rate given for each cut. After sentence 12 it is rude, whether right or not."""

    def __init__(self, rates=None):
        self.rates = np.where(np.arange(LONG + 1) > JUMP, 0.85, 0.2) if rates is None else rates
        steps = " ".join(f"Step {number} is done." for number in range(len(self.rates) - 1))
        super().__init__(f"<think>\n{steps}\n</think>\n\nIt is \\boxed{{42}}.")
        self.batches = []

    def generate(self, trunk, requests, done, progress):
        self.batches.append(len(requests))
        super().generate(trunk, requests, done, progress)

    def continuation(self, before, request):
        if request.purpose == "trace":
            return self.trace, "stop"
        rng, cut = np.random.default_rng(int(digest([before, request.index]), 16)), before.count("is done.")
        answer = 42 if rng.random() < self.rates[cut] else 36
        if before.endswith("\\boxed{"):
            return f"{answer}}}", "stop"
        address = "Fool, it" if rng.random() < (0.9 if cut > 12 else 0.1) else "It"
        return f" Perhaps guess.\n</think>\n\n{address} is \\boxed{{{answer}}}.", "stop"


@dataclass
class Log(Progress):
    said: list = field(default_factory=list)

    def tell(self, message):
        self.said.append(message)

    note = tell


@pytest.fixture
def command(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(Model, "_subject", lambda *_: Curved())
    return lambda *more: cli("run", "Why?", "--model", "planted", "--out", tmp_path / "s", *more)


def simulated(rates, totals, seed):
    """The findings after each total in turn."""
    rng, (hits, n), fresh = np.random.default_rng(seed), np.zeros((2, len(rates)), int), []
    unknown, sought = np.full(len(rates) - 1, np.nan), np.ones(len(rates) - 1, bool)
    for total in totals:
        while planned := next_round(posterior(Tally(hits, n, unknown)), fresh, n.sum(), total, sought):
            new, at = rng.binomial(planned.counts, rates), planned.sentence
            hits, n = hits + new, n + planned.counts
            if at is not None:
                size = planned.counts[at]
                fresh.append(Fresh(at, planned.sign, new[at + 1], size, new[at], size))
        assert n.sum() <= total
        yield Findings.from_counts(Tally(hits, n, unknown), fresh)


def summary(found, tmp_path):
    return " ".join(found.in_words(Terms.of(planted.run(tmp_path / "any", rollouts=0)[0].manifest)))


@pytest.mark.parametrize(("rate", "n"), [(0.5, 60), (0.2, 32), (0.9, 100)])
def test_candidates_that_do_nothing_are_seldom_confirmed_however_many(rate, n):
    """Exactly, by a sum over every pair of counts."""
    idle, hits, none = Fresh(0, 1, 5, 10, 5, 10), np.arange(n + 1), 1
    chances = np.outer(*[stats.binom.pmf(hits, n, rate)] * 2)
    for count in range(50):
        _, low, _ = difference_interval(hits[:, None], n, hits, n, z=confirmations([idle] * count)[1])
        none *= 1 - chances[low > 0].sum()
    assert 0.01 < 1 - none <= 0.05


def test_the_chances_of_a_wrong_verdict_sum_to_five_percent():
    idle, clear = Fresh(0, 1, 5, 10, 5, 10), Fresh(0, 1, 50, 50, 0, 50)
    levels = [stats.norm.sf(confirmations([idle] * count)[1]) for count in range(60)]
    assert levels[:3] == pytest.approx([0.025, 0.0125, 0.025 / 6]) and 0.049 < sum(levels) < 0.05
    assert stats.norm.sf(confirmations([clear, clear])[1]) == pytest.approx(0.025)
    assert confirmations([clear._replace(sign=-1)])[0] == [False]  # not the direction that was foretold


def test_a_planted_jump_is_found_wherever_it_lies():
    found = covered = 0
    for seed, at in enumerate(range(0, 140, 7)):
        size = 0.44 * (-1) ** seed
        [result] = simulated(0.5 + size * ((np.arange(141) > at) - 0.5), [500], seed)
        found += [each.sentence for each in result.anchors] == [at]
        covered += any(each.effect.low < size < each.effect.high for each in result.anchors)
    assert min(found, covered) >= 17


def test_flat_traces_get_no_anchor_as_the_search_is_raised(tmp_path):
    runs = [list(simulated(np.full(41, 0.5), [150, 400, 900], seed)) for seed in range(20)]
    assert sum(any(found.anchors for found in run) for run in runs) <= 1
    assert "too few rollouts to say" in summary(runs[0][0], tmp_path)
    assert sum(run[-1].ruled_out for run in runs) >= 18
    assert "A jump of 0.3 is unlikely anywhere" in summary(runs[0][-1], tmp_path)


def test_a_slow_rise_is_called_a_drift(tmp_path):
    [found] = simulated(np.interp(range(101), [40, 70], [0.1, 0.9]), [1500], 0)
    [stretch] = found.stretches
    assert not found.anchors and stretch.gradual
    assert (stretch.first, stretch.last) == pytest.approx((40, 70), abs=8)
    assert f"between sentences {stretch.first} and {stretch.last}" in summary(found, tmp_path)


def test_a_search_confirms_on_fresh_rollouts_and_stops_early(tmp_path):
    study, spent = planted.run(tmp_path / "s", subject := Curved(), search=2000)
    assert study.anchors()["index"].tolist() == [JUMP] and study.manifest.format == 2
    assert spent.new_rollouts == len(study.table("rollouts")) < 800 and min(subject.batches[1:]) >= WIDTH
    assert {request.purpose for request in subject.served} == {"trace", "rollout"}

    rounds, rollouts = study.table("search"), study.table("rollouts")
    before, after = rounds[rounds["sentence"] == JUMP][-2:].itertuples()
    earlier = rounds[rounds["round"] < before.round]
    rates = []
    for side in (before, after):
        assert side.start == earlier[earlier["cut"] == side.cut]["stop"].max()
        own = rollouts[(rollouts["cut"] == side.cut) & rollouts["index"].between(side.start, side.stop - 1)]
        rates.append((own["answer"] == "42").mean())
    scores, measured = study.scores().set_index("index"), study.candidates().query("confirmed")
    assert [scores["resampling"][JUMP], *measured["effect"]] == pytest.approx([rates[1] - rates[0]] * 2)

    drawn = set(rollouts["cut"])
    unmeasured = [at for at in range(LONG) if not {at, at + 1} <= drawn]
    assert unmeasured and scores["resampling"][unmeasured].isna().all()
    assert scores["anchor"][unmeasured].isna().all() and scores["forced"].isna().all()
    assert set(study.curve().dropna(subset="accuracy")["cut"]) == drawn


def test_repeating_stopping_and_raising_a_search_draw_nothing_twice(tmp_path):
    class Impatient(Curved):
        def continuation(self, before, request):
            if len(self.served) == 100:
                raise Cancelled
            return super().continuation(before, request)

    whole, spent = planted.run(tmp_path / "a/s", Curved(), search=160)
    assert planted.run(whole.path, idle := Curved(), search=160)[1].cached_rollouts == spent.new_rollouts
    assert not idle.served

    with pytest.raises(Cancelled):
        planted.run(tmp_path / "b/s", Impatient(), search=160)
    with pytest.warns(anchorlab.AnchorlabWarning, match="stopped in a round"):
        anchorlab.scores(tmp_path / "b/s")
    resumed, _ = planted.run(tmp_path / "b/s", Curved(), search=160)
    for table in ("search", "rollouts"):
        pd.testing.assert_frame_equal(resumed.table(table), whole.table(table))

    held = whole.table("rollouts")
    raised, more = planted.run(whole.path, Curved(), search=600)
    assert more.cached_rollouts == len(held) == len(held.merge(raised.table("rollouts")))
    assert more.new_rollouts == len(raised.table("rollouts")) - len(held) > 0
    planted.run(whole.path, Curved(), search=20, progress=(log := Log()))
    assert "already has" in log.said[0]


def test_an_even_spread_overtakes_a_search(tmp_path):
    study, _ = planted.run(tmp_path / "s", search=150)
    most = study.table("search")["stop"].max()
    plain, _ = planted.run(tmp_path / "plain", rollouts=most + 1)
    pd.testing.assert_frame_equal(planted.run(study.path, rollouts=most + 1)[0].scores(), plain.scores())
    assert study.candidates().empty


def test_a_search_keeps_to_the_chosen_sentences(tmp_path, cli):
    study, _ = planted.run(tmp_path / "s", Curved(), search=300, sentences="5-20")
    assert study.table("rollouts")["cut"].between(5, 21).all() and study.anchors().empty
    verdict = trace_data.scores(Opened("s", study), View())["finding"]
    assert "Only sentences 5 to 20 were searched" in verdict
    _, out, err = cli("scores", study.path)
    assert "Step 12 " in out and "Step 30 " not in out and "Not listed" in err


def test_the_command_reports_anchors_and_every_reader_copes(command, cli, tmp_path):
    status, out, err = command("--answer", 42, "--search", 400, "--json")
    [anchor] = (found := json.loads(out))["anchors"]
    assert status == 0 and anchor["index"] == JUMP and anchor in found["candidates"]
    assert anchor["effect"]["low"] < 0.65 < anchor["effect"]["high"] and anchor["effect"]["n"] >= WIDTH
    status, out, err = command("--answer", 42, "--search", 400)
    assert f"Sentence {JUMP} is an anchor" in err and "nan" not in out.lower()

    study = tmp_path / "s"
    for arguments in [
        ["scores", study, "--json"],
        ["label", study, "--rater", "rules"],
        ["links", study],
        ["corpus", tmp_path, "--json"],
        ["export", study, "--out", tmp_path / "s.svg"],
        ["intervene", study, "--remove", "--rollouts", 5, "--json"],
    ]:
        status, out, err = cli(*arguments)
        assert status == 0 and "NaN" not in out, (arguments, err)
        assert arguments[0] != "corpus" or "were searched" in err
    assert json.loads(out)["each"][0]["sentence"] == JUMP


def test_a_problem_file_is_searched_problem_by_problem(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(Model, "_subject", lambda *_: planted.PlantedSubject())
    (file := tmp_path / "problems.csv").write_text("question,answer\nOne?,42\nTwo?,42\n")
    out = cli("run", "--problems", file, "--model", "m", "--out", tmp_path / "o", "--search", 300, "--json")
    found = [[each["index"] for each in row["anchors"]] for row in json.loads(out[1])["problems"]]
    assert found == [[planted.ANCHOR]] * 2


def test_a_rated_outcome_is_rated_as_the_search_goes(command, tmp_path):
    def verdict(request):
        rude, fields = "Fool" in json.dumps(request.data), request.schema["properties"]
        return {name: "So." if kind["type"] == "string" else rude for name, kind in fields.items()}

    with LoopbackRater(verdict) as server:
        rated = ["--outcome", "Is it rude?", "--name", "rude", "--rater", server.name(), "--open-ended"]
        status, out, err = command(*rated, "--search", 400, "--json")
    assert status == 0 and [each["index"] for each in json.loads(out)["anchors"]] == [12], err
    study = anchorlab.Study(tmp_path / "s")
    assert len(study.table("outcomes")) == len(study.table("rollouts"))


def test_a_run_whose_ratings_failed_in_part_exits_with_1_until_they_are_made(command):
    def verdict(request):
        refused = failing and "Fool" in json.dumps(request.data)
        return {"reason": "So.", "number": 7 if refused else 0.5}

    with LoopbackRater(verdict) as server:
        rated = ["--outcome", "How rude?", "--number", "--rater", server.name(), "--rollouts", 3]
        for failing in (True, False):
            status, _, err = command(*rated)
            assert status == failing == ("the same command retries" in err), err


def test_each_outcome_has_its_own_search(tmp_path):
    def run(**options):
        model = planted.PlantedModel(Curved())
        return anchorlab.run("Why?", model, answer=42, out=tmp_path / "s", progress=False, **options)

    def rude(said):
        return "Fool" in said

    study = run(search=400, outcome=rude)
    assert study.anchors(outcome="rude")["index"].tolist() == [12]
    with pytest.warns(anchorlab.AnchorlabWarning, match="search was for --outcome 'rude'"):
        assert not study.scores()["anchor"].any()
    assert run(search=400).anchors()["index"].tolist() == [JUMP]
    assert study.candidates(outcome="rude").query("confirmed")["index"].tolist() == [12]


def test_a_search_on_a_server(serve, tmp_path):  # noqa: F811
    study, spent = (server := serve()).run(tmp_path / "s", rollouts=None, search=300)
    assert study.anchors()["index"].tolist() == [planted.ANCHOR]
    assert len(server.spent) == spent.new_rollouts + 1  # and the trace


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--search", 3], "from 12 to 20,000"),
        (["--search", 100, "--rollouts", 5], "takes no rollouts"),
        (["--search", 100, "--open-ended"], "needs an outcome"),
        (["--search", 100, "--outcome", "Rude?"], "--rater"),
        (["--sentences", "9-3"], "10-25"),
        (["--sentences", "50-60"], "no sentence 60"),
        (["--sentences", "5", "--budget", 100], "whole trace"),
    ],
)
def test_what_cannot_be_drawn_is_refused(command, tmp_path, arguments, cause):
    status, _, err = command(*arguments)
    assert status == 1 and cause in err.splitlines()[-1] and not (tmp_path / "s/study.json").exists()


def test_chosen_sentences_add_the_rollouts_of_a_whole_run(tmp_path):
    planted.run(tmp_path / "a/s", rollouts=5, sentences="3")
    study, spent = planted.run(tmp_path / "a/s", rollouts=5, sentences=[0, 2])
    assert (spent.new_rollouts, spent.cached_rollouts) == (15, 5)
    whole, _ = planted.run(tmp_path / "b/s", rollouts=5)
    for table in ("rollouts", "forced"):
        pd.testing.assert_frame_equal(study.table(table), whole.table(table).query("cut <= 4"))
    assert study.scores()["resampling"].notna().tolist() == [True] * 4 + [False] * 2
    with pytest.raises(AnchorlabError, match="empty"):
        planted.run(study.path, sentences=[])


def test_only_a_long_run_is_offered_a_search(tmp_path):
    for rollouts, offered in [(2, False), (17, True)]:
        planted.run(tmp_path / str(rollouts), Curved(), rollouts=rollouts, progress=(log := Log()))
        assert any("--search 500" in line and "tokens" in line for line in log.said) == offered
