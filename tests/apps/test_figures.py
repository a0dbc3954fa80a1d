"""Figures as files."""

import re
from xml.etree import ElementTree

import planted
import pytest

import anchorlab


@pytest.fixture
def study(tmp_path):
    return planted.run(tmp_path / "studies/one", rollouts=30)[0].path


def marks(file, role):
    found = ElementTree.parse(file).iter()
    labels = [mark.get("aria-label") for mark in found if mark.get("aria-roledescription") == role]
    return [dict(re.findall(r"([^;:\s][^;:]*): ([^;]*)", label.replace("−", "-"))) for label in labels]


def test_a_traces_figure_draws_its_scores(cli, study, tmp_path):
    assert cli("export", study, "--out", tmp_path / "a.svg", "--method", "forced")[0] == 0
    points = [mark for mark in marks(tmp_path / "a.svg", "point") if "sentence" in mark]
    drawn = [float(point["change in accuracy"]) for point in points]
    assert drawn == pytest.approx(anchorlab.scores(study)["forced"].tolist(), abs=1e-4)
    assert [point["shape"] == "diamond" for point in points] == [n == planted.ANCHOR for n in range(6)]


@pytest.mark.parametrize(("name", "opening"), [("a.pdf", b"%PDF"), ("a.PNG", b"\x89PNG")])
def test_the_suffix_chooses_the_form(cli, study, tmp_path, name, opening):
    assert cli("export", study, "--out", tmp_path / name)[0] == 0
    assert (tmp_path / name).read_bytes().startswith(opening)


def test_a_corpus_figure_draws_its_table(cli, study, tmp_path):
    anchorlab.label(study, rater="rules", progress=False)
    assert cli("corpus", study.parent, "--figure", tmp_path / "a.svg")[0] == 0
    drawn = sorted(
        float(bar["size of the score beyond noise"].replace("−", "-"))
        for bar in marks(tmp_path / "a.svg", "bar")
    )
    assert drawn == pytest.approx(sorted(anchorlab.Corpus(study).importance()["excess"].dropna()), abs=1e-3)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["export", "--out", "a.gif"], "does not end in"),
        (["export", "--out", "a.svg", "--method", "guess"], "choose from resampling"),
        (["export", "--out", "a.html", "--method", "forced"], "is for a figure"),
        (["corpus", "--figure", "a.html"], "does not end in"),
        (["corpus", "--figure", "a.svg", "--table", "explained"], "has no figure"),
    ],
)
def test_a_figure_that_cannot_be_drawn_is_refused(cli, study, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    status, _, err = cli(*arguments, study)
    assert status == 1 and cause in err and not list(tmp_path.glob("a.*"))
