"""The studies that ship with the package."""

import shutil

import planted
import pytest
from browsing import serving
from playwright.sync_api import expect

import anchorlab
from anchorlab import Study
from anchorlab.apps.examples import FOLDER
from anchorlab.apps.site import Site
from anchorlab.core.unlearning import Unlearning


def test_they_are_small_and_name_no_machine():
    assert sum(file.stat().st_size for file in FOLDER.rglob("*") if file.is_file()) < 5 * 10**6
    for study in Study.all(FOLDER):
        assert study.manifest.model.name.startswith("HuggingFaceTB/")
        assert not (study.manifest.model.adapter or "").startswith("/")


def test_the_trained_ones_show_what_they_were_trained_to_do():
    effects = Study(FOLDER / "6-trained-agent").interventions().effects().set_index("kind")
    assert effects.loc["ban", "effect_high"] < effects.loc["remove", "effect"] < 0
    steps = Unlearning(FOLDER / "7-trained-fact-user").sentences()
    assert steps["flipped"].tolist() == [False, True, False] and not steps["control_flipped"].any()


def test_one_is_an_agents_turn():
    strongest = anchorlab.Study(FOLDER / "5-backups").anchors().iloc[0]
    assert strongest["text"].startswith("We can't create new space") and strongest["resampling"] == 0.5


def test_one_is_a_thinking_models_with_a_budget():
    study = anchorlab.Study(FOLDER / "1-sisters")
    assert study.manifest.model.name == "HuggingFaceTB/SmolLM3-3B" and study.manifest.trace.thinking
    assert len(study.table("rollouts")) == study.manifest.budget


def test_they_are_never_changed_or_pooled_with_the_users(tmp_path):
    shown = Site(tmp_path / "studies", examples=True)
    examples = list(shown.names().values())
    assert list(shown.peers()) == examples and len(examples) == 7
    assert not shown.can_change(anchorlab.Study(examples[0]))

    own, _ = planted.run(tmp_path / "studies/own", rollouts=1)
    assert list(shown.names().values()) == [own.path, *examples] and shown.can_change(own)
    assert list(shown.peers()) == list(shown.peers(own.path)) == [own.path]
    assert list(shown.peers(examples[1])) == examples
    assert list(Site(tmp_path / "studies").names()) == ["own"]


def test_their_corpus_leads_with_the_excess_and_keeps_the_models_apart(cli):
    header, *rows = cli("corpus", FOLDER)[1].splitlines()
    assert header.split()[:4] == ["group", "score", "category", "excess"]
    assert len({row.split()[0] for row in rows}) == 4


def test_the_scores_say_how_many_rollouts_were_cut_off(cli):
    said = cli("scores", FOLDER / "1-sisters")[2]
    assert "33 of 200 rollouts hit the token limit" in said and "are anchors, though that rests on" in said
    assert "token limit" not in cli("scores", FOLDER / "3-gift-card-right")[2]


def test_a_copy_can_be_changed_and_is_never_overwritten(cli, tmp_path):
    assert cli("examples", "--out", tmp_path / "studies/examples")[0] == 0
    shown = Site(tmp_path / "studies", examples=True)
    copy = shown.open("examples/2-bus").study
    assert shown.can_change(copy) and len(shown.names()) == 7
    assert anchorlab.scores(copy).equals(anchorlab.scores(FOLDER / "2-bus"))

    anchorlab.rate(copy, lambda response: "11" in response, name="eleven", progress=False)
    shutil.rmtree(tmp_path / "studies/examples/1-sisters")
    assert cli("examples", "--out", tmp_path / "studies/examples")[1].count("already there") == 6
    assert "outcomes" in copy.tables and (tmp_path / "studies/examples/1-sisters/study.json").exists()


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("empty"))
        with serving("app", "--headless") as server:
            yield server


@pytest.mark.parametrize(
    ("page", "last"),
    [
        ("attention", "Head ablation"),
        ("faithfulness", "Do the measures agree"),
        ("corpus", "What explains importance"),
        ("findings", "Thoughts"),
        ("audit", "Verdicts on answers"),
    ],
)
def test_they_fill_every_view(app, visit, page, last):
    shown = visit(f"{app.origin}/{page}/?study=examples/2-bus")
    expect(shown.get_by_role("heading", name=last)).to_be_visible()
    expect(shown.locator(".al-empty")).to_have_count(0)
