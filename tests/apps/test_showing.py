"""Results in a notebook, as charts and as files."""

import json
import subprocess
import sys
from base64 import b64decode
from pathlib import Path

import altair as alt
import marimo as mo
import planted
import pytest

import anchorlab
from anchorlab import AnchorlabError
from anchorlab.apps.examples import FOLDER as EXAMPLES
from anchorlab.apps.opened import Opened
from anchorlab.apps.views import trace_data
from anchorlab.apps.views.results import SHOWN
from anchorlab.apps.views.settings import View
from anchorlab.core.study import Results
from anchorlab.core.unlearning import Unlearning

BUS, FORMATS = EXAMPLES / "2-bus", Path(__file__).parents[1] / "formats"


def datasets(chart):
    return list(chart.to_dict()["datasets"].values())


def test_every_kind_of_result_says_what_it_shows():
    def kinds(kind):
        return [each for child in kind.__subclasses__() for each in [child, *kinds(child)]]

    leaves = [
        kind
        for kind in kinds(Results)
        if not kind.__subclasses__() and kind.__module__.startswith("anchorlab") and kind.__name__[0] != "_"
    ]
    assert leaves and all(set(kind.__mro__) & set(SHOWN) for kind in leaves)


@pytest.mark.parametrize(
    ("make", "lacking"),
    [
        (lambda: anchorlab.Study(BUS), {"smoothed"}),
        (lambda: anchorlab.Study(BUS).early_answering(), set()),
        (lambda: anchorlab.Corpus(BUS), set()),
        (lambda: anchorlab.faithfulness(BUS, []), set()),
        (lambda: anchorlab.Internals(EXAMPLES / "3-gift-card-right"), set()),
        (lambda: Unlearning(BUS), set()),
        (lambda: anchorlab.audit(BUS, "corrected", "corrected"), set()),
    ],
)
def test_each_of_a_results_charts_is_valid(make, lacking):
    result, refused = make(), set()
    for name in SHOWN[type(result) if type(result) in SHOWN else type(result).__base__].plots:
        try:
            assert not result.plot(name).to_dict()["usermeta"]["embedOptions"]["actions"]["editor"]
        except AnchorlabError:
            refused.add(name)
    assert refused == lacking


def test_a_studys_chart_draws_its_curve():
    study = anchorlab.Study(EXAMPLES / "3-gift-card-right")
    [cuts] = [rows for rows in datasets(study.plot(rollouts=10)) if rows and "rate" in rows[0]]
    assert [row["rate"] for row in cuts] == pytest.approx(study.curve(rollouts=10)["accuracy"].tolist())
    with pytest.raises(AnchorlabError, match="choose from curve"):
        study.plot("pie")


def test_interventions_show_their_arms_and_save_as_a_page_or_a_figure(tmp_path, bag_of_words):
    study, _ = planted.run(tmp_path / "s", rollouts=4)
    assert "There is no chart" in study.interventions()._repr_mimebundle_()["text/html"]
    model = planted.PlantedModel(planted.PlantedSubject())
    found = anchorlab.intervene(
        study, [2, 3], replace="<b>Guess</b>.", model=model, rollouts=8, progress=False
    )
    [rows], summary = datasets(found.plot()), found.summary().iloc[0]
    assert [row["value"] for row in rows] == summary[["baseline", "intervened", "control_rate"]].tolist()
    assert isinstance(found.plot("along"), alt.FacetChart)

    page = found.save(tmp_path / "a.html").read_text()
    assert "&lt;b&gt;Guess" in page and "<b>Guess" not in page and "<script" not in page
    assert (
        b64decode(page.partition("base64,")[2].partition('"')[0])
        == found.save(tmp_path / "a.svg").read_bytes()
    )
    assert "al-report" in mo.as_html(found).text
    with pytest.raises(AnchorlabError, match="does not end in"):
        found.save(tmp_path / "a.gif")
    assert "Intervening" not in study.save(tmp_path / "s.html").read_text()
    assert "Replacing this sentence with" in (tmp_path / "s.html").read_text()


def test_a_study_shows_itself_as_the_explorer_without_a_model():
    code = f"""
import json, sys, anchorlab
study = anchorlab.Study({str(EXAMPLES / "5-backups")!r})
early = {{"altair", "marimo"}} & set(sys.modules)
data, _ = study._repr_mimebundle_(include=None, exclude=None)
print(json.dumps([data, sorted(early | {{"torch", "transformers"}} & set(sys.modules))]))
"""
    data, loaded = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    assert loaded == [] and "application/vnd.jupyter.widget-view+json" in data
    assert "raises the rate of calls to delete from 25% to 75%" in data["text/html"]


def test_two_studies_side_by_side_share_their_colours_and_scale():
    left, right = (
        Opened(name, anchorlab.Study(EXAMPLES / name)) for name in ("3-gift-card-right", "4-gift-card-wrong")
    )
    first, second = trace_data.scores(left, View(), right), trace_data.scores(right, View(), left)
    colours, others = (dict(each["answers"]["colours"]) for each in (first, second))
    assert len(shared := colours.keys() & others.keys()) > 2 and all(
        colours[name] == others[name] for name in shared
    )
    assert len(set((colours | others).values())) == len(colours | others)
    assert first["extent"] == second["extent"] != trace_data.scores(left, View())["extent"]


def test_cut_off_rollouts_never_pass_for_no_effect(tmp_path):
    opened = Opened("s", planted.run(tmp_path / "s", planted.PlantedSubject(cut_off=1))[0])
    for measure in ("accuracy", "distance", "kl"):
        rows = trace_data.scores(opened, View(measure))["methods"]["resampling"]
        assert {row["state"] for row in rows} == {"rests on cut-off rollouts"}


def test_the_transcript_holds_the_conversation_by_turn():
    sentences, turns = (
        trace_data.transcript(Opened(name, anchorlab.Study(FORMATS / name)))
        for name in ("2-actions", "2-turns")
    )
    assert "logs 1G, backups 90G" in sentences["before"] and "Turn 1, which is studied" in sentences["before"]
    assert sentences["after"].index("path: backups") < sentences["after"].index("gone")
    assert "Keep the backups." in turns["before"] and "worthless" in turns["sentences"][1]["below"]
