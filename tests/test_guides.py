"""Each page's commands and scripts run in order, from its own text, with stand-ins for the named models."""

import json
import re
import subprocess
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import agent
import planted
import pytest
from loopback_raters import LoopbackRater
from manual import PAGES, ROOT, blocks

import anchorlab
from anchorlab.apps.examples import FOLDER, GIFT_CARD, SMALL_MODEL
from anchorlab.apps.views import figures
from anchorlab.core.models.subject import ModelRecord

THINKER = "HuggingFaceTB/SmolLM3-3B"
GUIDES = ["one-trace", "agents", "interventions", "many-traces", "faithfulness", "attention", "sharing"]
REFERENCE = ["python", "raters", "studies"]
RUN = [ROOT / "README.md", *(ROOT / f"docs/{name}.md" for name in GUIDES + REFERENCE)]
# test_docs.py runs the first's script, and parses the others' commands, which take hours or are patterns.
NOT_RUN = {"architecture", "benchmarks", "choosing", "examples", "unlearning"}


class Solver(planted.PlantedSubject):
    """The planted subject, on the manual's questions. Asked for a line of sub-questions, it writes one."""

    # A study refuses other weights than its own, and a guide intervenes on this example.
    record = ModelRecord(
        **anchorlab.Study(FOLDER / "4-gift-card-wrong").manifest.model.model_dump(exclude={"server"})
    )

    def continuation(self, before, request):
        if request.one_line:
            return " What is a part of it?" if before.endswith("Q1:") else " That is the part.", "stop"
        text, finish = super().continuation(before, request)
        product = re.search(r"What is (\d+) times (\d+)\?", before)
        key = int(product[1]) * int(product[2]) if product else 12 if GIFT_CARD in before else 42
        return text.replace("42", str(key)), finish


class Tidier(agent.Agent):
    """The planted agent, with the manual's tools. It acts once, and then replies."""

    def __init__(self):
        super().__init__()
        self.call, self.record = self.call.replace("path", "folder"), self.record._replace(name=THINKER)

    def continuation(self, before, request):
        if not request.purpose.startswith("episode"):
            return super().continuation(before, request)
        acts = before.count("<tool_response>") == 1 and request.index % 2
        return f"<think>\nSo.{self.closing}{self.call % ('delete', 'backups') if acts else 'Done.'}", "stop"


@pytest.fixture
def stand_ins(monkeypatch, tiny_model, bag_of_words):
    """Sampling gets a scripted subject, and looking inside gets tiny weights."""
    scripted, load = {SMALL_MODEL: Solver, THINKER: Tidier}, anchorlab.Model._subject

    def subject(model, memo, precise):
        if precise:
            return load(replace(model, weights=tiny_model), memo, True)
        return scripted[model.weights]()

    monkeypatch.setattr(anchorlab.Model, "_subject", subject)
    monkeypatch.setattr(anchorlab.Model, "folder", lambda _: Path(tiny_model))


@pytest.fixture
def shell(cli, monkeypatch):
    """Runs one command. The app does not listen and charts are not rendered, which tests/apps covers."""

    def serve(site, **_):
        assert site.names()

    monkeypatch.setattr("anchorlab.apps.server.serve", serve)
    for suffix in (".pdf", ".svg"):
        monkeypatch.setitem(figures._FORMS, suffix, lambda chart: json.dumps(chart).encode())

    def run(words):
        match words:
            case [setting, *command] if "=" in setting:
                monkeypatch.setenv(*setting.split("=", 1))
                run(command)
            case ["anchorlab", *arguments]:
                status, _, said = cli(*arguments)
                assert status == 0, (words, said)
                for flag, path in pairwise(arguments):
                    assert flag not in ("--out", "--figure") or Path(path).exists(), words
            case ["make", target]:  # its last step is the target's own, after those that install
                recipe = subprocess.check_output(["make", "-nsC", ROOT, target], text=True).splitlines()[-1]
                if target == "test":
                    assert "/pytest " in recipe
                else:
                    run(recipe.removeprefix(".venv/bin/").split())
            case ["pip", "install", "."]:
                pass  # test_install.py builds and installs the checkout
            case ["mkdir" | "cp", *_]:
                subprocess.run(words, check=True)
            case _:
                pytest.fail(f"nothing runs {words}: do so here, or begin its block with '# Needs ...'")

    return run


@pytest.mark.parametrize("page", RUN, ids=lambda page: page.stem)
def test_a_page_can_be_followed(page, shell, stand_ins, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    # The README speaks of the reader's own transcript, for which the agents guide's stands in.
    borrowed = [block for block in blocks(ROOT / "docs/agents.md") if block.file and page.stem == "README"]
    names = {}
    for block in borrowed + blocks(page):
        if block.file:
            Path(block.file).write_text(block.text)
        elif block.needs_what_we_lack or block.language == "text":
            continue
        elif block.language == "python":
            exec(block.text, names)
        else:
            assert block.language == "sh", block
            for words in block.commands():
                shell(words)


def test_the_other_pages_have_nothing_that_could_be_run():
    others = [page for page in PAGES if page not in RUN and page.stem not in NOT_RUN]
    found = [block for page in others for block in blocks(page)]
    assert [block for block in found if not block.needs_what_we_lack and block.language != "text"] == []


def test_the_script_that_needs_a_rater_runs_against_a_loopback_one(capsys):
    [script] = [block for block in blocks(ROOT / "docs/python.md") if block.needs_what_we_lack]
    with LoopbackRater(lambda request: {"hedges": "might" in request.data["sentence"]}) as server:
        exec(re.sub(r"http://[^\"]+", server.url, script.text), {})
    assert capsys.readouterr().out.startswith("1\n[Tone(hedges=True)]")
