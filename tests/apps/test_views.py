"""The app's logic, without a browser."""

import itertools
import json
import shutil
import time
from html.parser import HTMLParser

import pandas as pd
import planted
import pytest
from hypothesis import given, strategies as st

import anchorlab
from anchorlab import AnchorlabError
from anchorlab.apps import jobs, site
from anchorlab.apps.opened import MEASURES
from anchorlab.apps.views import trace_data
from anchorlab.apps.views.explorer import Explorer
from anchorlab.apps.views.markup import typeset
from anchorlab.apps.views.settings import View
from anchorlab.core.importance import methods as scores
from anchorlab.core.memo import Memo


class Parsed(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(markup)
        self.close()

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def shown(tmp_path, monkeypatch):
    planted.run(tmp_path / "studies" / "one")
    monkeypatch.setattr(site, "_current", site.Site(tmp_path / "studies"))
    return site.current()


@pytest.mark.parametrize(
    "text",
    ["<think> & </think>", "<script>x()</script>", "**a** [b](c) `d`", "$5, then $6", "\\( \\frac{", "&amp;"],
)
def test_text_appears_as_written(text):
    assert (Parsed(typeset(text)).tags, Parsed(typeset(text)).text) == (set(), text)


def test_mathematics_is_typeset_and_loses_nothing():
    parsed = Parsed(typeset("So $\\frac{1}{2} < x$ and \\(50% of \\boxed{7}\\)."))
    assert {"math", "mfrac"} <= parsed.tags and parsed.text == "So 12<x and 50%of7."


@given(
    st.lists(
        st.sampled_from(
            [
                *"$${}{}<>\"' x",
                "\\(",
                "\\)",
                "\\text",
                "\\href",
                "\\color",
                "\\style",
                "<img src=a>",
                "&#x3C;",
            ]
        )
    )
)
def test_no_text_becomes_other_markup(pieces):
    parsed = Parsed(typeset("\\(" + "".join(pieces) + "\\)"))
    assert all(tag.startswith("m") for tag in parsed.tags)
    assert not parsed.attributes & {"href", "src", "style", "mathcolor"}


def test_too_little_evidence_is_told_from_no_effect():
    rows = [
        (0.5, 0.3, 0.7, 0.2),
        (0.02, -0.1, 0.14, 0.13),
        (0.02, -0.4, 0.44, 0.4),
        (0.3, None, None, None),
        (None,) * 4,
    ]
    states = trace_data.states(pd.DataFrame(rows, columns=["value", "low", "high", "floor"], dtype=float))
    assert states.tolist() == [
        "beyond noise",
        "little or no effect",
        "not enough evidence",
        "published",
        "not measured",
    ]


def test_sliders_make_no_model_calls_and_show_the_librarys_numbers(shown, monkeypatch):
    calls = []  # every call to a model, an embedder or a rater looks in the memo store first
    look_up = Memo.get_bytes
    monkeypatch.setattr(Memo, "get_bytes", lambda memo, key: calls.append(key) or look_up(memo, key))
    opened = shown.open("one")
    explorer = Explorer(opened)
    assert explorer.selected == planted.ANCHOR
    for measure, threshold, rollouts in itertools.product(MEASURES, [0.1, 0.8], [5, 60]):
        explorer.show(opened, View(measure, None, rollouts, threshold))
        json.dumps([explorer.scores, explorer.evidence], allow_nan=False)
        if column := {"accuracy": "counterfactual", "distance": "counterfactual_distance"}.get(measure):
            expected = anchorlab.scores(opened.study, threshold=threshold, rollouts=rollouts)[column]
            values = pd.Series(
                [row["value"] for row in explorer.scores["methods"]["counterfactual"]], dtype=float
            )
            assert values.tolist() == pytest.approx(expected.tolist(), abs=1e-4, nan_ok=True)
        assert len(explorer.evidence["rollouts"]["with"]) == rollouts
    assert calls == []
    planted.run(opened.study.path, rollouts=61)
    assert calls


def test_the_threshold_recomputes_only_the_counterfactual(shown, monkeypatch):
    opened, computed = shown.open("one"), []
    explorer = Explorer(opened)
    monkeypatch.setattr(
        "anchorlab.apps.opened.sides",
        lambda method, *rest: computed.append(method) or scores.sides(method, *rest),
    )
    explorer.show(opened, View(threshold=0.5))
    explorer.show(opened, View(threshold=0.5, smoothing=1))
    assert computed == ["counterfactual"]


def test_rollout_text_is_read_only_when_asked_for(shown, monkeypatch):
    read, table = [], anchorlab.Study.table
    monkeypatch.setattr(
        anchorlab.Study, "table", lambda *args, **more: read.append(args[1:]) or table(*args, **more)
    )
    explorer = Explorer(shown.open("one"))
    explorer.selected = 1
    assert all("text" not in args[1] for args in read if args[0] in ("rollouts", "forced"))
    explorer.wanted = [1, "with", 7]
    assert explorer.rollout["text"] == shown.open("one").study.table("rollouts", cut=2)["text"][7]


def test_visitors_share_a_study_until_it_changes(shown):
    opened = shown.open("one")
    assert shown.open("one") is opened
    anchorlab.label(opened.study, rater="rules", progress=False)
    assert shown.open("one").labels is not None


def test_a_read_only_site_reaches_nothing_outside_its_folder(shown, tmp_path, monkeypatch):
    outside, _ = planted.run(tmp_path / "outside", rollouts=1)
    (shown.folder / "linked").symlink_to(outside.path)
    leaky = shutil.copytree(shown.folder / "one", shown.folder / "leaky")
    (leaky / "rollouts.parquet").unlink()
    (leaky / "rollouts.parquet").symlink_to(outside.path / "rollouts.parquet")
    monkeypatch.setattr(site, "_current", site.Site(shown.folder, read_only=True))
    assert list(site.current().names()) == ["one"]
    for name in ("../outside", str(outside.path), "linked", "leaky"):
        with pytest.raises(AnchorlabError, match="no study named"):
            site.current().open(name)
    with pytest.raises(AnchorlabError, match="read-only"):
        jobs.start("Writing", lambda _: pytest.fail("it ran"))
    with pytest.raises(AnchorlabError, match="read-only"):
        jobs.correct("a label", lambda: pytest.fail("it ran"), leaky)


def test_one_job_runs_at_a_time_and_can_be_stopped(shown):
    def endless(progress):
        while True:
            progress.check()
            time.sleep(0.01)

    job = jobs.start("Waiting", endless)
    with pytest.raises(AnchorlabError, match="“Waiting” is still running"):
        jobs.start("Other", endless)
    job.stop.set()
    while job.running:
        time.sleep(0.01)
    assert job.status()["title"].startswith("Stopped") and jobs.running() is None
