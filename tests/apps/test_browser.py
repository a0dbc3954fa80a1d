"""The main journeys in Chromium. `visit` fails each on a console error or a request to another host."""

import http.client
import shutil
import sys
from pathlib import Path
from urllib.parse import urlsplit

import planted
import pytest
from browsing import choose, serving, slide
from planted import ANCHOR
from playwright.sync_api import expect

import anchorlab
from anchorlab.core.importance.matches import store_matches
from anchorlab.core.memo import Memo
from anchorlab.core.progress import Progress
from anchorlab.core.study.corrections import corrections
from anchorlab.core.study.writer import Writer

HOSTILE = "<img src=x onerror=alert(1)> </script><think> **bold** costs $5, or $\\frac{1}{2}$ of $10"
AS_WRITTEN = "<img src=x onerror=alert(1)> </script><think> **bold** costs $5, or"


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    folder = tmp_path_factory.mktemp("app") / "studies"
    subject = planted.PlantedSubject(
        planted.TRACE.replace("Both factors", f"{HOSTILE} factors"), HOSTILE + " \\boxed{%s}"
    )
    first, _ = planted.run(folder / "first", subject, question=f"First: {HOSTILE}?")
    second, _ = planted.run(folder / "second", question="Second question?", rollouts=10)
    with Writer.open(first.path) as writer, Memo(folder / ".cache") as memo:
        store_matches(first, writer, planted.PlantedEmbedder(memo), Progress())
    for study in (first, second):
        anchorlab.label(study, rater="rules", cache=folder / ".cache", progress=False)
    return folder


@pytest.fixture(scope="module")
def served(studies):
    before = {file: file.stat().st_mtime_ns for file in studies.rglob("*")}
    with serving("serve", studies, python=sys.executable) as server:
        yield server
        assert not any("libtorch" in mapped.path for mapped in server.process.memory_maps())
    assert {file: file.stat().st_mtime_ns for file in studies.rglob("*")} == before


def selected(page):
    return page.locator('.sentence[aria-selected="true"] .index')


def explore(page):
    """What the app, the read-only app and the export have in common."""
    expect(page.locator(".verdict")).to_have_text(f"Sentence {ANCHOR} is an anchor.")
    expect(selected(page)).to_have_text(str(ANCHOR))
    expect(page.locator(".al-question")).to_contain_text(AS_WRITTEN)
    expect(page.locator(".sentence").nth(1)).to_contain_text(AS_WRITTEN)
    expect(page.locator(".sentence mfrac")).to_have_count(1)

    page.locator(".resampling[data-drawn] .chart svg").click(position={"x": 100, "y": 60})
    expect(selected(page)).to_have_text("0")
    page.locator('.graph circle[data-index="4"]').click()
    expect(selected(page)).to_have_text("4")
    page.locator(".sentence").nth(2).click()
    page.keyboard.press("ArrowDown")
    expect(page.locator(".details blockquote")).to_have_text(planted.SENTENCES[ANCHOR])
    expect(page.locator(".details")).to_contain_text("Perhaps guess.")

    page.locator('[data-side="with"] .squares button').first.click()
    expect(page.locator(".rollout")).to_contain_text(AS_WRITTEN)
    expect(page.locator(".rollout")).to_contain_text("grouped by")
    page.get_by_role("button", name="tree").click()
    page.get_by_role("button", name="outgoing").click()
    expect(page.locator(".tree ul button").first).to_contain_text(planted.SENTENCES[5])
    page.get_by_role("button", name="side by side").click()
    expect(page.locator(".panel[data-drawn]")).to_have_count(5)
    with page.expect_download() as saved:
        page.locator(".forced").get_by_text("SVG").click()
    assert Path(saved.value.path()).read_text().startswith("<svg")
    page.get_by_label("Search the sentences").fill("ROW IS")
    expect(page.locator(".sentence:visible")).to_have_count(1)
    assert page.locator("img, think").count() == 0


def test_from_the_list_to_the_evidence(served, visit, studies):
    page = visit(served.address)
    page.get_by_role("link", name="First: <img").click()
    explore(page)

    slide(page, "Rollouts used", "ArrowLeft")
    expect(page.locator(".details .scores")).to_contain_text("n 59 vs 59")
    slide(page, "Similarity threshold", "Home")
    expect(page.locator(".details .scores")).to_contain_text("n 59 vs 0")
    with page.expect_download() as saved:
        page.get_by_text("scores.csv").click()
    assert "resampling_low" in Path(saved.value.path()).read_text()
    choose(page, "Problem", "Second question?")
    expect(page.locator(".al-question")).to_have_text("Second question?")
    assert "study=second" in page.url


def test_the_address_restores_the_selection_and_visitors_keep_their_own(served, visit):
    first, second = (visit(f"{served.origin}/trace/?study=first&sentence={sentence}") for sentence in (1, 0))
    expect(selected(first)).to_have_text("1")
    first.locator(".sentence").nth(4).click()
    expect(first.locator(".details")).to_contain_text("Commonest replacements")
    first.reload()
    expect(selected(first)).to_have_text("4")
    expect(selected(second)).to_have_text("0")


def test_the_other_pages(served, visit):
    page = visit(f"{served.origin}/compare/?study=first")
    expect(page.locator(".al-question")).to_contain_text([AS_WRITTEN, "Second question?"])
    page.get_by_role("link", name="Audit").click()
    expect(page.get_by_text("They agree on every sentence")).to_be_visible()
    assert page.locator("marimo-button").count() == 0
    page.get_by_role("link", name="Corpus").click()
    expect(page.get_by_text("2 traces of 2 problems")).to_be_visible()
    expect(page.get_by_text("Categories are from the rules labeller")).to_be_visible()
    expect(page.locator(".vega-embed canvas, .vega-embed svg.marks")).to_have_count(5)


def test_the_read_only_app_offers_no_way_to_write_or_leave(served, visit, studies):
    page = visit(f"{served.origin}/trace/?study=first")
    expect(page.get_by_text("scores.csv")).to_be_visible()
    assert page.locator("marimo-button, marimo-text, marimo-text-area").count() == 0
    assert page.request.get(f"{served.origin}/run/").status == 404
    page.goto(f"{served.origin}/trace/?study={studies / 'first'}")
    expect(page.get_by_text("there is no study named").first).to_be_visible()
    assert page.locator(".explorer").count() == 0


def test_a_token_and_a_base_url(studies, visit):
    with serving("serve", studies, "--token", "--base-url", "/lab/anchors") as server:
        page = visit(f"{server.origin}/lab/anchors/trace/")
        expect(page.locator('input[type="password"]')).to_be_visible()
        page.goto(server.address)
        page.get_by_role("link", name="Second question?").click()
        expect(page.locator(".al-question")).to_have_text("Second question?")
        page.close()


def test_the_export_needs_no_server(cli, studies, visit, tmp_path):
    assert cli("export", studies / "first", "--out", tmp_path / "first.html")[0] == 0
    explore(visit((tmp_path / "first.html").as_uri()))


def test_labelling_and_correcting_in_the_app(studies, visit, tmp_path):
    study = anchorlab.Study(
        shutil.copytree(studies / "first", tmp_path / "first", ignore=lambda *_: ["labels.parquet"])
    )
    with serving("app", study.path, "--headless") as server:
        page = visit(server.address)
        explore(page)
        page.locator("marimo-text").filter(has_text="Rater").locator("input").fill("rules")
        page.get_by_role("button", name="Label sentences").click()
        expect(page.get_by_text("Categories are from the rules labeller")).to_be_visible()
        choose(page, "Correct its category", "self_checking")
        expect(page.get_by_text("self checking (corrected)")).to_be_visible()

        page.get_by_role("link", name="Audit").click()
        expect(page.get_by_text("They differ on 1 sentences")).to_be_visible()
        choose(page, "The answer", "48")
        page.get_by_role("button", name="Correct", exact=True).click()
        expect(page.get_by_text("you (was 48")).to_be_visible()
        page.close()

        for headers in ({"Host": "elsewhere.example"}, {"Origin": "http://elsewhere.example"}):
            connection = http.client.HTTPConnection(urlsplit(server.origin).netloc)
            connection.request("GET", "/run/", headers=headers)
            assert connection.getresponse().status == 403
    assert corrections(study, "label", "reasoning") == {str(ANCHOR): "self_checking"}
    assert corrections(study, "answer") == {"48": "42"}


def test_a_question_typed_into_the_app(tiny_model, visit, tmp_path):
    with serving("app", tmp_path / "studies", "--headless") as server:
        page = visit(server.address)
        expect(page.locator(".job")).to_be_attached()
        page.get_by_role("button", name="Run").click()
        expect(page.locator(".job")).to_contain_text("the question is empty")
        page.locator("textarea").fill("What is 2 + 3?")
        page.get_by_placeholder("hub name or folder").fill(tiny_model)
        for label, value in [("Rollouts per cut", "3"), ("Token limit", "20")]:
            page.locator("marimo-number").filter(has_text=label).locator("input").first.fill(value)
            page.keyboard.press("Enter")
        page.get_by_role("button", name="Run").click()
        expect(page.get_by_text("rollouts to draw")).to_be_visible()
        study = anchorlab.Study(next((tmp_path / "studies").iterdir()))
        assert "rollouts" not in study.tables
        page.get_by_role("button", name="Resample").click()
        expect(page.get_by_text("It has all its rollouts")).to_be_visible()

        page.get_by_role("link", name="Open the study").click()
        expect(page.locator(".details .scores")).to_contain_text("n 3 vs 3")
        page.get_by_role("button", name="Top up this sentence").click()
        expect(page.locator(".details .scores")).to_contain_text("n 23 vs 23")
        page.locator("textarea").fill("An edit of <b>mine</b>.")
        page.get_by_role("button", name="Branch from the edit").click()
        expect(page.get_by_role("cell", name="this sentence with “An edit of <b>mine</b>.”")).to_be_visible()
        expect(page.get_by_text("(off-policy)")).to_be_visible()
        page.close()
    assert len(study.table("intervened")) == 60
