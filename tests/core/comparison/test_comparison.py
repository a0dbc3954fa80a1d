"""Conditions whose differences are planted, and slow calculations of the same figures."""

import csv
import json
import re
import shutil

import numpy as np
import pandas as pd
import planted
import pytest
from scipy import stats

import anchorlab
from anchorlab import AnchorlabError, AnchorlabWarning
from anchorlab.core.comparison.deciding import products
from anchorlab.core.comparison.measures import _rate
from anchorlab.core.memo import digest
from anchorlab.core.models import Embedder
from anchorlab.core.stats import paired_difference, pooled_ratio

LATE, EARLY, HASTY = 4, 1, "Be <b>hasty</b>."
PROBLEMS = [
    {"id": f"p{number}", "question": f"Question <i>{number}</i>?", "answer": 42} for number in range(6)
]


class Decider(planted.PlantedSubject):
    """Sentence 4 of its six lifts accuracy from 0.1 to 0.95. When hasty, sentence 1 lifts it from 0.5."""

    def continuation(self, before, request):
        if request.purpose == "trace":
            return self.trace, "stop"
        anchor, start = (EARLY, 0.5) if HASTY in before else (LATE, 0.1)
        chance = np.random.default_rng(int(digest([before, request.index]), 16)).random()
        answer = 42 if chance < (0.95 if planted.SENTENCES[anchor] in before else start) else 36
        ending = f"{answer}}}" if before.endswith("boxed{") else f" So.\n</think>\n\n\\boxed{{{answer}}}"
        return ending, "stop"


def kinds(texts):
    return ["early" if at == EARLY else "late" if at == LATE else "idle" for at in range(len(texts))]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("conditions")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Embedder, "fingerprint", "planted")
        patch.setattr(Embedder, "__call__", staticmethod(planted.embed))
        table = anchorlab.run_conditions(
            iter(PROBLEMS),
            planted.PlantedModel(Decider()),
            {"calm": {}, "hasty": {"system": HASTY}},
            out=folder / "all",
            rollouts=30,
            cache=folder / "cache",
            progress=False,
        )
    assert table.groupby("condition")["status"].agg(list).to_dict() == {
        "calm": ["done"] * 6,
        "hasty": ["done"] * 6,
    }
    anchorlab.label(folder / "all", rater=kinds, progress=False)
    return folder / "all"


@pytest.fixture
def folder(made, tmp_path):
    return shutil.copytree(made, tmp_path / "all")


@pytest.fixture(scope="module")
def found(made):
    return anchorlab.compare(made)


def test_the_planted_differences_are_found_and_no_others(found):
    assert found.differences().fillna("").to_numpy().tolist() == [
        ["system prompt", "calm", ""],
        ["system prompt", "hasty", HASTY],
    ]
    [rate], [decided] = (found.effects(kind).itertuples() for kind in ("outcome", "decided"))
    assert rate.low < 0.4 < rate.high and rate.differs and rate.problems == 6
    assert (decided.first, decided.second) == pytest.approx(((LATE + 0.5) / 6, (EARLY + 0.5) / 6), abs=0.06)
    importance = found.effects("importance").query("within == 'resampling' and differs").set_index("figure")
    assert np.sign(importance["effect"]).to_dict() == {"early": 1, "late": -1}
    assert not found.effects("frequency")["differs"].any()
    assert any("the outcome is decided earlier than under calm" in line for line in found.findings())


def test_each_side_is_the_corpus_own_and_the_interval_is_the_paired_one(made, found):
    sides = [anchorlab.Corpus(made / name) for name in ("calm", "hasty")]
    row = found.effects("importance").set_index(["within", "figure"]).loc["resampling", "late"]
    own = sides[1].importance().set_index(["score", "category"]).loc["resampling", "late"]
    assert row[["second", "second_low"]].tolist() == pytest.approx(own[["excess", "excess_low"]].tolist())
    first, second = (side.sentences().query("index == @LATE")["resampling_excess"] for side in sides)
    paired = stats.ttest_rel(second, first)
    assert row[["low", "high"]].tolist() == pytest.approx(paired.confidence_interval())
    assert row[["joint_low", "joint_high"]].tolist() == pytest.approx(
        paired.confidence_interval(1 - 0.05 / 3)
    )


def test_what_finds_no_partner_is_listed_and_left_out(folder, cli):
    shutil.rmtree(folder / "calm/p0")
    manifest = folder / "hasty/p1/study.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"reference": "36"}))
    status, out, err = cli("compare", folder / "calm", folder / "hasty", "--json")
    printed = json.loads(out)
    assert status == 0 and "3 studies found no partner" in err
    assert [(each["condition"], each["problem_id"], each["reason"]) for each in printed["unpaired"]] == [
        ("calm", "p1", "its key differs"),
        ("hasty", "p0", "no such problem"),
        ("hasty", "p1", "its key differs"),
    ]
    rates = [
        [anchorlab.Study(folder / name / f"p{number}").curve()["accuracy"][0] for number in range(2, 6)]
        for name in ("calm", "hasty")
    ]
    assert printed["effect"]["n"] == 4
    assert printed["effect"]["value"] == pytest.approx(np.mean(rates[1]) - np.mean(rates[0]))


def test_what_cannot_be_compared_is_refused(folder):
    calm, hasty = folder / "calm", folder / "hasty"
    for given, cause in [
        ((calm,), "all made alike"),
        ((calm, calm), "given twice"),
        (({"a": calm, "b": calm},), "is in both"),
        ((calm / "p0", hasty / "p1"), "no problem in common"),
        ((folder, hasty), "differ among themselves in system prompt"),
    ]:
        with pytest.raises(AnchorlabError, match=cause):
            anchorlab.compare(*given)
    anchorlab.rate(calm, lambda response: "36" in response, name="low", progress=False)
    anchorlab.rate(hasty, lambda response: "42" in response, name="low", progress=False)
    with pytest.raises(AnchorlabError, match="two definitions of one name"):
        anchorlab.compare(calm, hasty, outcome="low")


def test_without_a_key_the_rate_is_not_called_accuracy(folder):
    for manifest in folder.glob("*/*/study.json"):
        manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"reference": None}))
    with pytest.warns(AnchorlabWarning, match="how consistent a condition is"):
        assert anchorlab.compare(folder).effects()["meaning"][0] == "the rate of each trace's own answer"


def test_two_categories_are_contrasted_within_traces(made, cli):
    corpus = anchorlab.Corpus(made / "calm")
    [row] = corpus.contrasts("Idle", "late").query("score == 'resampling'").itertuples()
    means = corpus.sentences().groupby(["category", "study"])["resampling_excess"].mean()
    paired = stats.ttest_rel(means["idle"], means["late"])
    assert (
        (row.low, row.high) == pytest.approx(paired.confidence_interval()) == (row.joint_low, row.joint_high)
    )
    every = corpus.contrasts().query("score == 'resampling' and differs")
    assert set(zip(every["category"], every["other"], strict=True)) == {("late", "idle"), ("late", "early")}
    assert "choose from early, idle, late" in cli("corpus", made / "calm", "--categories", "late", "plan")[2]


@pytest.mark.parametrize("folders", [["calm", "hasty"], ["calm"]])
def test_a_report_links_each_finding_to_its_sentences_and_files(folders, made, tmp_path, cli):
    file = tmp_path / "my report.html"
    assert cli("report", *(made / name for name in folders), "--out", file, "--no-thoughts")[0] == 0
    page = file.read_text()
    assert "<b>" not in page and "<i>" not in page and "<script" not in page
    [number] = re.findall(r"(?:importance of|Sentences of) late.*?#example-(\d+)", page)[:1]
    assert re.search(rf'id="example-{number}">.*?<mark>(.*?)<', page)[1] == planted.SENTENCES[LATE]
    assert "with 6 traces (sampled) of 6 problems and 36 sentences" in page and "1,260 rollouts" in page
    assert f"in format 1 that were begun with {anchorlab.__version__}." in page
    beside = {path.name: path for path in (tmp_path / "my report_files").iterdir()}
    assert set(re.findall(r'href="my%20report_files/(.*?)"', page)) == set(beside)
    assert beside["importance.pdf"].read_bytes().startswith(b"%PDF")
    table = beside["effects.csv" if folders[1:] else "figures.csv"]
    assert next(csv.DictReader(table.read_text().splitlines()))["meaning"] == "accuracy"


@pytest.mark.parametrize(
    "condition, cause",
    [
        (["b", "temperature=hot"], "no value for temperature"),
        (["b", "temperature=-1"], "temperature"),
        (["b", "limit=3"], "cannot set 'limit'"),
        (["../b"], "cannot name"),
        (["A"], "cannot name"),
        (["system=x"], "begins with a name"),
    ],
)
def test_a_bad_condition_is_refused_before_any_is_run(condition, cause, tmp_path, cli):
    given = (
        "--problems",
        "p.csv",
        "--model",
        "m",
        "--out",
        tmp_path / "out",
        "--condition",
        "a",
        "--condition",
    )
    status, _, err = cli("run", *given, *condition)
    assert status == 1 and cause in err and not (tmp_path / "out").exists()


@pytest.mark.parametrize("rollouts", [4, 40])
def test_the_position_does_not_depend_on_the_rollouts_or_on_idle_traces(rollouts):
    rng = np.random.default_rng(0)
    curves = [[0.5] * 11, [0.3] * 3 + [0.9] * 8, [0.8] * 3 + [0.4] * 8] * 2000
    rates = rng.binomial(rollouts, curves) / rollouts
    when, moved = np.transpose([products(each, each * (1 - each) / (rollouts - 1)) for each in rates])
    assert pooled_ratio(when, moved, range(len(when))).estimate.value == pytest.approx(0.25, abs=0.02)
    assert np.isnan(pooled_ratio(when[::3], moved[::3], range(2000)).estimate.value)


def test_the_rates_interval_covers_and_pairing_narrows_it():
    rng, ends = np.random.default_rng(0), []
    for _ in range(120):
        chances = rng.uniform(0, 0.8, 12)
        first, second = (
            _rate(pd.DataFrame({"rate": rng.binomial(20, each) / 20, "problem": range(12), "size": 20}))
            for each in (chances, chances + 0.1)
        )
        ends.append(paired_difference(first, second)[1:3])
    low, high = np.transpose(ends)
    assert ((low < 0.1) & (high > 0.1)).mean() > 0.92 and np.median(high - low) < 0.22
