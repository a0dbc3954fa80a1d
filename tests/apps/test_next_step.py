"""The button for a finding's next step does what the finding advises."""

import re
from types import SimpleNamespace

import planted
import pytest

import anchorlab
from anchorlab.apps import site
from anchorlab.apps.views import next_step, sentence_actions
from anchorlab.apps.views.place import Place
from anchorlab.apps.views.settings import View
from anchorlab.core.models import Model
from anchorlab.core.progress import Progress


@pytest.mark.parametrize(
    ("cut_off", "choices", "count", "is_done"),
    [
        (
            0,
            {"rollouts": 20},
            3,
            lambda study: study.interventions().summary()["kind"].tolist() == ["remove"],
        ),
        (0, {"rollouts": 0}, 3, lambda study: study.curve()["n"].tolist() == [3] * 7),
        (0, {"rollouts": 1}, 3, lambda study: sorted(study.curve()["n"]) == [1] * 5 + [4] * 2),
        (0, {"search": 12}, 300, lambda study: study.anchors()["index"].tolist() == [planted.ANCHOR]),
        (1, {"rollouts": 2}, 5000, lambda study: study.manifest.settings.max_tokens == 5000),
    ],
)
def test_the_step_is_taken(tmp_path, monkeypatch, bag_of_words, cut_off, choices, count, is_done):
    subject = planted.PlantedSubject(cut_off=cut_off)
    study, _ = planted.run(tmp_path / "studies/one", subject, **choices)
    monkeypatch.setattr(site, "_current", site.Site(study.path.parent))
    monkeypatch.setattr(Model, "of", lambda *_: planted.PlantedModel(subject))
    panel = SimpleNamespace(start=lambda title, work, where: work(Progress()))
    opened = site.current().open("one")
    controls = next_step.step_controls(Place(), opened, View(), panel)
    controls.elements["count"]._update(str(count))
    assert "That " in next_step.step_quote(opened, View(), controls).text
    controls.elements["button"]._update(1)
    assert is_done(anchorlab.Study(study.path))

    monkeypatch.setattr(site, "_current", site.Site(study.path.parent, read_only=True))
    assert not next_step.step_controls(Place(), opened, View(), panel).elements


def test_a_sentences_buttons_intervene_on_it_and_group_its_alternatives(tmp_path, monkeypatch, bag_of_words):
    study, _ = planted.run(tmp_path / "studies/one", rollouts=12)
    monkeypatch.setattr(site, "_current", site.Site(study.path.parent))
    monkeypatch.setattr(Model, "of", lambda *_: planted.PlantedModel(planted.PlantedSubject()))
    panel = SimpleNamespace(start=lambda title, work, where: work(Progress()))
    elements = sentence_actions.controls_for(Place(), site.current().open("one"), 2, panel).elements
    elements["rollouts"]._update("3")
    elements["edit of 2"]._update(planted.OTHERS[0])
    elements["threshold"]._update("0.9")
    for name in ("Remove this sentence", "Ban its thought", "Prefer the edit's meaning", "group"):
        elements[name]._update(1)
    effects = study.interventions().effects()
    assert effects["kind"].tolist() == ["remove", "ban", "prefer"] and set(effects["sentence"]) == {2}
    assert effects["threshold"].tolist() == [0.9] * 3
    shown = sentence_actions.meanings(site.current().open("one"), 2, None).text
    for text, count in study.table("rollouts", cut=2)["replacement"].value_counts().items():
        assert re.search(f"{text}.*?</td><td>(\\d+)", shown)[1] == str(count)
