"""The manual's commands parse, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import planted
import pytest

from anchorlab.apps.cli import COMMANDS, _parser
from anchorlab.core.memo import Memo

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def commands(page):
    for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL):
        for line in re.findall(r"^(?:\w+=\S+ )?anchorlab (.*)", block.replace("\\\n", " "), re.MULTILINE):
            words = shlex.split(re.sub(r"[\[\]]|\|\w+", "", line), comments=True)
            yield ["1" if word == "N" else word for word in words]


def test_every_command_is_documented_and_parses():
    found = [words for page in PAGES for words in commands(page)]
    assert {words[0] for words in found} == set(COMMANDS)
    for words in found:
        assert _parser(words).parse_args(words).execute


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, section in re.findall(r"\]\((?!http)([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if section:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert section in slugs, (file, section)


def test_the_example_of_a_new_method_finds_a_planted_effect(tmp_path):
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.DOTALL)
    exec(code, names := {})
    study, _ = planted.run(tmp_path / "study", rollouts=200)
    with Memo(tmp_path / ".cache") as memo:
        session = planted.session(memo)
        idle, anchor = (
            names["insertion_effect"](session, study, 1, planted.SENTENCES[at], 200)
            for at in (2, planted.ANCHOR)
        )
    assert idle.low < 0 < idle.high and 0.4 < anchor.low < planted.AFTER - planted.BEFORE < anchor.high
    assert session.subject.drawn == {"branch": 400}
