"""The main journeys in Chromium. `visit` fails each on a console error or a request to another host."""

import http.client
import json
import re
import shutil
import sys
import threading
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import urlopen

import planted
import pytest
from browsing import PATIENCE, choose, expect_to_fit, field, menu, press, serving, slide
from loopback_raters import LoopbackRater, error
from loopback_subject import plain_server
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
    with serving("serve", studies, "--token", "--base-url", "/lab/anchors", python=sys.executable) as server:
        server.root, _, server.token = server.address.partition("/?")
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

    page.get_by_text("Show the other methods").click()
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
    expect(page.locator(".panel[data-drawn]")).to_have_count(6)
    with page.expect_download() as saved:
        page.locator(".forced").get_by_text("SVG").click()
    assert Path(saved.value.path()).read_text().startswith("<svg")
    page.get_by_label("Search the sentences").fill("ROW IS")
    expect(page.locator(".sentence:visible")).to_have_count(1)
    assert page.locator("img, think").count() == 0


def test_from_the_list_to_the_evidence_and_back(served, visit, studies):
    page = visit(served.address)
    page.get_by_placeholder("Search by").fill("first")
    expect(page.get_by_text("1 of 2 studies")).to_be_visible()
    expect(page).to_have_url(re.compile("search=first"))
    page.get_by_role("link", name="First: <img").click()
    explore(page)

    slide(page, "Rollouts used", "ArrowLeft")
    expect(page.locator(".details .scores")).to_contain_text("n 59 vs 59")
    slide(page, "Similarity threshold", "Home")
    expect(page.locator(".details .scores")).to_contain_text("n 59 vs 0")
    with page.expect_download() as saved:
        page.get_by_text("scores.csv").click()
    assert "resampling_low" in Path(saved.value.path()).read_text()
    assert page.locator("marimo-button, marimo-text, marimo-text-area").count() == 0
    assert page.request.get(f"{served.root}/run/").status == 404
    page.locator(".sentence:visible").click()
    expect(page).to_have_url(re.compile("sentence=4"))

    def expect_as_it_was_left():
        expect(page.locator(".al-question")).to_contain_text(AS_WRITTEN)
        expect(page.locator(".details .scores")).to_contain_text("n 59 vs 0")
        expect(selected(page)).to_have_text("4")
        expect(page.locator(".sentence:visible")).to_have_count(1)
        expect(page).to_have_url(left)
        assert page.evaluate("history.length") == steps + 1

    left, steps = page.url, page.evaluate("history.length")
    choose(page, "Problem", "Second question?")
    expect(page.locator(".al-question")).to_have_text("Second question?")
    expect(page).to_have_url(re.compile(r"^(?!.*(find|rollouts)=)(?=.*study=second)(?=.*threshold=0\b)"))
    page.go_back()
    expect_as_it_was_left()

    # Another visitor cannot reach a study by its path, and has a place of their own.
    other = visit(f"{served.root}/trace/?study={studies / 'first'}")
    expect(other.get_by_text("there is no study named").first).to_be_visible()
    assert other.locator(".explorer").count() == 0
    choose(other, "Study", "first")
    expect(selected(other)).to_have_text(str(ANCHOR))
    other.close()

    page.reload()
    expect_as_it_was_left()
    page.go_forward()
    expect(page.locator(".al-question")).to_have_text("Second question?")


def test_a_token_in_a_link_opens_the_other_pages_which_fit_a_phone(served, visit):
    page = visit(f"{served.root}/compare/?study=first&{served.token}")
    expect(page.locator(".al-question")).to_contain_text([AS_WRITTEN, "Second question?"])
    expect(page).to_have_url(re.compile("other=second"))
    page.get_by_role("link", name="Audit").click()
    expect(page.get_by_text("Both are one rater's labels")).to_be_visible()
    assert page.locator("marimo-button").count() == 0
    expect_to_fit(page, 390)
    page.get_by_role("link", name="Corpus").click()
    expect(page.get_by_text("2 traces of 2 problems")).to_be_visible()
    expect(page.get_by_text("Categories are from the rules labeller")).to_be_visible()
    expect(page.locator(".vega-embed canvas, .vega-embed svg.marks")).to_have_count(5)
    expect_to_fit(page, 390)
    assert page.locator(".vega-actions").count() == 0
    with page.expect_download() as saved:
        page.locator(".al-chart").first.get_by_text("SVG").click()
    figure = Path(saved.value.path()).read_text()
    assert 'fill="white"' in figure and "category: " in figure


def test_the_login_leads_back_to_the_link_that_was_opened(served, visit):
    page = visit(link := f"{served.root}/trace/?study=a%2Fb+c&sentence=2")
    expect(page.locator('input[type="password"]')).to_be_visible()
    assert b"is an anchor" not in urlopen(f"{served.root}/trace/?study=first").read()
    action = page.locator("form").evaluate("form => form.action")
    assert "Invalid password" in page.request.post(action, form={"password": "wrong"}).text()
    assert page.request.post(action, form={"password": served.token.partition("=")[2]}).url == link


def test_the_export_needs_no_server(cli, studies, visit, tmp_path):
    assert cli("export", studies / "first", "--out", tmp_path / "first.html")[0] == 0
    explore(visit((tmp_path / "first.html").as_uri()))


def test_labelling_by_a_rater_and_correcting_meanwhile(studies, visit, tmp_path):
    study = anchorlab.Study(shutil.copytree(studies / "first", tmp_path / "first"))
    answering = threading.Event()

    def rate(request):
        if request.body["model"] == "broken":
            return error(400, "no such model")
        answering.wait(PATIENCE)
        said = {"category": "plan_generation", "depends_on": [], "summary": "a step"}
        return {"labels": [{"index": each["index"], **said} for each in request.data["to_label"]]}

    with LoopbackRater(rate) as rater, serving("app", study.path, "--headless") as server:
        page = visit(f"{server.address}?rollouts=59&sentence={ANCHOR}")
        job, edit = page.locator(".job"), page.locator("textarea")
        edit.fill("An edit of mine.")
        page.locator('[data-side="with"] .squares button').first.click()
        expect(page.locator(".rollout")).to_be_visible()
        field(page, "Rater").fill(f"broken@{rater.url}")
        press(page, "Label sentences")
        expect(job).to_contain_text("gave no label for 6 of 6 sentences")
        expect(job).to_have_attribute("data-state", "failed")

        field(page, "Rater").fill(f"sound@{rater.url}")
        press(page, "Count API calls")
        expect(job).to_contain_text("would get 1 API call.")
        press(page, "Label sentences")
        expect(job).to_have_attribute("data-state", "running")
        expect(job.get_by_role("link")).to_have_text("first")
        choose(page, "Correct its category", "self_checking")
        expect(job).to_contain_text("To be saved when this job ends")
        press(page, "Count API calls")
        expect(job).to_contain_text("“Label sentences” is still running")
        answering.set()
        expect(page.get_by_text("self checking (corrected)")).to_be_visible()
        expect(page.locator(".details .scores")).to_contain_text("n 59 vs 59")
        expect(edit).to_have_value("An edit of mine.")

        page.get_by_role("link", name="Audit").click()
        expect(field(page, "Rater")).to_have_value(f"sound@{rater.url}")
        expect(page.get_by_text("No sentence has both labels")).to_be_visible()  # the failed set comes first
        choose(page, "Compare", "rules")
        expect(page.get_by_text("They differ on")).to_be_visible()
        for answer in ("36", "48"):
            choose(page, "The answer", answer)
            press(page, "Correct")
            expect(page.get_by_text(f"you (was {answer}")).to_be_visible()
        press(page, "Withdraw its correction")
        expect(page.get_by_text("you (was 48")).to_have_count(0)
        expect(menu(page, "The answer")).to_have_value("48")
        expect(menu(page, "Compare")).to_have_value("rules")
        page.close()

        for headers in ({"Host": "elsewhere.example"}, {"Origin": "http://elsewhere.example"}):
            connection = http.client.HTTPConnection(urlsplit(server.origin).netloc)
            connection.request("GET", "/run/", headers=headers)
            assert connection.getresponse().status == 403
    assert corrections(study, "label", "reasoning") == {str(ANCHOR): "self_checking"}
    assert corrections(study, "answer") == {"36": "42"}


def test_a_run_on_a_server_from_the_form_to_the_evidence(visitors, visit, tmp_path):
    answering = threading.Event()
    with plain_server(tmp_path / "tokenizer") as subject:
        with serving("app", tmp_path / "studies", "--headless") as server:
            page = visit(server.address)
            job = page.locator(".job")
            field(page, "or another").fill("Qwen/Qwen3-1.7B-absent")
            expect(page.get_by_text("it will be downloaded first")).to_be_visible()
            page.get_by_text("Sample on a server").click()
            for label, text in [
                ("Base URL", subject.url),
                ("Tokenizer", subject.folder),
                ("or another", "m"),
            ]:
                field(page, label).fill(str(text))
            press(page, "Run")
            expect(job).to_contain_text("Type a question first")

            choose(page, "Start from", "a transcript or log")
            chat = [
                ("user", planted.QUESTION),
                ("assistant", planted.TRACE),
                ("user", "Sure?"),
                ("assistant", "Yes."),
            ]
            content = json.dumps([{"role": role, "content": text} for role, text in chat]).encode()
            page.locator("input[type=file]").set_input_files(
                {"name": "chat.json", "mimeType": "text/plain", "buffer": content}
            )
            choose(page, "Turn to study", "0")
            press(page, "Run")
            expect(page.get_by_text("The trace has 6 sentences")).to_be_visible()
            [study] = anchorlab.Study.all(tmp_path / "studies")

            for count in ("99999999", ""):
                field(page, "Rollouts per cut").fill(count)
                press(page, "Resample")
                expect(job).to_contain_text(f"from 1 to 10,000, {'not' if count else 'and is blank'}")
            assert "rollouts" not in study.tables
            field(page, "Rollouts per cut").fill("3")
            expect(page.get_by_text("21 rollouts to draw")).to_be_visible()
            expect_to_fit(page, 390)
            page.set_viewport_size({"width": 1280, "height": 1000})

            subject.fault = lambda *_: answering.wait(PATIENCE) and None
            press(page, "Resample")
            press(page, "Stop")
            expect(job).to_contain_text(re.compile("Stopp(ing|ed)"))
            answering.set()
            expect(job).to_have_attribute("data-state", "stopped")
            page.locator("marimo-button").get_by_text("Resume").click()
            expect(page.get_by_text("Every cut has 3 rollouts already")).to_be_visible()
            expect(page.get_by_text("Unfinished runs")).to_have_count(0)

            page.get_by_role("link", name="Open the study").click()
            expect(page.locator(".details .scores")).to_contain_text("n 3 vs 3")
            page.locator("marimo-text").filter(has_text="Rollouts").last.locator("input").fill("4")
            expect(page.get_by_text("Top up draws 8 rollouts")).to_be_visible()
            page.locator("textarea").fill("An edit of <b>mine</b>.")
            press(page, "Top up this sentence")
            expect(page.locator(".details .scores")).to_contain_text("n 7 vs 7")
            press(page, "Branch from the edit")
            expect(
                page.get_by_role("heading", name="this sentence with “An edit of <b>mine</b>.”")
            ).to_be_visible()
            expect(page.get_by_text("(off-policy)")).to_be_visible()
            assert len(study.table("intervened")) == 12

            answering.clear()
            press(page, "Top up this sentence")
            expect(job).to_have_attribute("data-state", "running")
            assert visitors.faults == []
        expect(job).to_contain_text("The app is not answering")
        answering.set()
    visitors.leave()  # every request to the dead server was an error
