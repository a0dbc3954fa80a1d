"""The app's state, jobs, orders and damaged studies, without a browser."""

import json
import threading
import warnings

import planted
import pytest
from loopback_subject import plain_server

import anchorlab
from anchorlab import AnchorlabError
from anchorlab.apps import jobs, orders, site
from anchorlab.apps.titles import title_of
from anchorlab.apps.views import home, page, place, quotes, trace_data
from anchorlab.apps.views.controls import Controls
from anchorlab.apps.views.job_panel import JobPanel
from anchorlab.apps.views.new_run import form, resampling, sources
from anchorlab.apps.views.place import Place
from anchorlab.apps.views.settings import View
from anchorlab.core.errors import warn
from anchorlab.core.progress import Cancelled, Progress


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(site, "_current", site.Site(tmp_path / "studies"))
    monkeypatch.setattr(place, "_latest_drafts", {})
    return tmp_path / "studies"


def address(here):
    return here.bar.shown["query"]


def test_the_address_names_only_what_is_shown():
    here = Place({"threshold": "0.83", "rollouts": "61", "measure": "<b>", "all": "yes"})
    controls = Controls(here)
    controls.slider("threshold", "", [0.0, 0.8, 1.0], 0.8)
    controls.slider("rollouts", "", range(1, 61), 60)
    controls.menu("measure", "", ["accuracy", "kl"], "accuracy")
    controls.menu("model", "", ["first", "second"])
    controls.checkbox("all", "")
    assert controls.value == {
        "threshold": 0.83,
        "rollouts": 60,
        "measure": "accuracy",
        "model": "first",
        "all": True,
    }
    assert address(here) == {"threshold": "0.83", "model": "first", "all": "yes"}


def test_another_study_keeps_the_view_and_the_other_side():
    here = Place({"study": "a", "sentence": "3", "measure": "kl", "other": "b", "other_sentence": "5"})
    here.go("c", "other")
    assert address(here) == {"study": "a", "sentence": "3", "measure": "kl", "other": "c"}
    here.go("d")
    assert address(here) == {"study": "d", "measure": "kl", "other": "c"}


def test_a_draft_reaches_a_new_page_and_no_page_that_is_open():
    typing, open_too = Place(), Place()
    typing.drafts("labelling").update({"rater": "rules"})
    assert [each.drafts("labelling").get("rater") for each in (typing, open_too, Place())] == [
        "rules",
        None,
        "rules",
    ]


@pytest.mark.parametrize("typed", ["", "0", "-1", "2.5", "10001", "nan", "inf", "1,000", "many"])
def test_a_bad_number_is_refused_and_never_made_another(typed):
    controls = Controls(Place({"n": typed}))
    controls.number("n", "Rollouts", 20, 1, 10_000)
    with pytest.raises(AnchorlabError, match="Rollouts must be a whole number from 1 to 10,000"):
        controls["n"]


@pytest.mark.parametrize("ending", [None, Cancelled(), AnchorlabError("it broke")])
def test_a_correction_waits_for_a_job_on_its_study_however_that_ends(folder, ending):
    go, saved = threading.Event(), []

    def work(_):
        go.wait(60)
        if ending:
            raise ending

    job = jobs.start("Working", work, folder / "many")
    assert not jobs.correct("first", lambda: saved.append(1), folder / "many" / "one")
    assert jobs.correct("second", lambda: saved.append(2), folder / "other")
    assert saved == [2] and jobs.unsaved(patience=0) == ["first"]
    go.set()
    job.thread.join()
    assert saved == [2, 1] and "Saved: first." in job.status()["text"]


def test_a_jobs_warnings_reach_its_panel():
    with warnings.catch_warnings():
        jobs.hear_warnings()
        job = jobs.start("Working", lambda _: warn("Part was left out.", "Part was left out."))
        job.thread.join()
    assert job.status()["text"] == "Part was left out."


def test_a_damaged_table_costs_only_what_reads_it(folder):
    study, _ = planted.run(folder / "one", rollouts=10)
    anchorlab.label(study, rater="rules", progress=False)
    whole = trace_data.scores(site.current().open("one"), View())["methods"]["resampling"]
    for name in ("labels", "forced"):
        (study.path / f"{name}.parquet").unlink()
        (study.path / f"{name}.parquet").write_text("no table")
    opened = site.current().open("one")
    assert trace_data.scores(opened, View())["methods"]["resampling"] == whole and opened.labels is None
    assert "one/labels.parquet is damaged" in page.header("trace", "one").text
    assert not site.current().can_change(opened.study)

    (study.path / "rollouts.parquet").unlink()
    (study.path / "rollouts.parquet").write_text("no table")
    with pytest.raises(AnchorlabError, match=r"rollouts\.parquet is damaged"):  # never taken for no rollouts
        trace_data.scores(site.current().open("one"), View())


def test_the_search_reads_the_whole_question_and_whole_words(folder):
    long = "Which is correct? " + "And so on. " * 10 + "Think of a zebra."
    planted.run(folder / "wrong", rollouts=1, question=long, reference="48")
    planted.run(folder / "right", rollouts=1)
    for words, found in [("ZEBRA", "wrong"), ("correct", "right"), ("incorrect zeb", "wrong")]:
        listed = home.study_list(words).text
        assert "1 of 2 studies" in listed and f"study={found}" in listed
    assert "No study matches" in home.study_list("ebra").text


@pytest.mark.parametrize(
    ("question", "title"),
    [
        ("Find $\\frac{x+1}{2}$ if\n\\(x^2 \\le \\sqrt{3}\\).", "Find (x+1)/2 if x^2≤√3."),
        ("Is $\\angle A = 90^\\circ$?", "Is ∠A=90°?"),
        ("<b>$5 & $6</b>\x00\ud800", "<b>$5 & $6</b>"),
        ("a" * 100, "a" * 59 + "…"),
    ],
)
def test_a_title_is_plain_text(question, title):
    assert title_of(question) == title


def test_no_model_of_the_examples_is_chosen_for_a_newcomer(folder, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(site, "_current", site.Site(folder, examples=True))
    model = form.fields(Place(), "question")["model"]
    assert quotes.SIZES[model] < 1 and "downloaded first: about 0.7 GB" in quotes.download(model)[0]
    assert quotes.download(str(tmp_path)) == []


def test_a_search_of_uploaded_problems_resumes_from_what_is_on_disk(folder, tmp_path, bag_of_words):
    rows = [{"question": f"{planted.QUESTION} ({number})", "answer": 42} for number in range(3)]
    file = orders.keep_upload("../my problems.jsonl", "\n".join(map(json.dumps, rows)).encode())
    assert file.name == "my-problems.jsonl" and file.is_relative_to(tmp_path / "cache")
    with plain_server(tmp_path / "tokenizer") as server:
        here, panel, typed = Place(), JobPanel(), server.url.replace("//", "//me:password@")
        here.drafts("run").update({"other_model": "m", "base_url": typed, "tokenizer": str(server.folder)})
        here.drafts("part", "problems", file).update({"limit": "2"})
        part, _ = sources.part_controls(here, "problems", file)
        order = form.order_of("problems", file, form.fields(here, "problems"), part)
        assert "2 traces, of at most 800 tokens" in form.quote(order)[0]
        order.perform(Progress(), typed)
        assert len(order.studies()) == 2 and orders.unfinished() == []

        stopped, search = Progress(), order.model_copy(update={"plan": {"search": 24}})
        server.fault = lambda *_: stopped.stop.set()
        with pytest.raises(Cancelled):
            search.perform(stopped, typed)
        assert orders.unfinished() == [search] and "1 run did not finish" in home.unfinished_note().text
        assert not any(b"password" in each.read_bytes() for each in (tmp_path / "cache/app").rglob("*.json"))

        server.calls.clear()
        _, (resume, _) = resampling.resumable(here, panel)
        resume._update(1)
        jobs._latest.thread.join()
    assert jobs._latest.state == "done" and orders.unfinished() == []
    plan = resampling.plan_fields(here, search, panel)
    assert "0002: " in resampling.plan_quotes(orders.named(search.name), order.studies(), plan).text
    assert [len(study.table("rollouts")) for study in order.studies()] == [24, 24]
    assert all(call.headers["Authorization"].startswith("Basic") for call in server.calls)


def test_an_order_that_made_nothing_is_not_offered_again(folder, tmp_path):
    with pytest.raises(AnchorlabError, match="not a model folder"):
        orders.Order(source="question", question="Why?", model=str(tmp_path), options={}).perform(Progress())
    assert orders.unfinished() == []
