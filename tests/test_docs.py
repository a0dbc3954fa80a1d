"""The manual's commands parse, its links lead somewhere, and what it quotes of the product is so."""

import re
import shlex

import planted
import pytest
from manual import PAGES, ROOT

import anchorlab
from anchorlab.apps.cli import COMMANDS, _parser
from anchorlab.apps.examples import FOLDER
from anchorlab.core.memo import Memo
from anchorlab.raters import equivalent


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


def test_every_flag_in_the_prose_exists(cli):
    helps = "".join(cli(command, "--help")[1] for command in COMMANDS)
    prose = re.sub(r"```.*?```", "", "".join(page.read_text() for page in PAGES), flags=re.DOTALL)
    quoted = re.findall(rf"`((?:--|anchorlab |(?:{'|'.join(COMMANDS)}) )[^`]*)`", prose)
    unknown = set(re.findall(r"--[a-z-]+", " ".join(quoted))) - set(re.findall(r"--[a-z-]+", helps))
    assert unknown == {"--constraint"}  # which is pip's


def test_the_pages_and_the_code_name_only_files_that_exist():
    code = [
        file
        for top in ("api", "apps", "benchmarks", "core", "raters")
        for file in ROOT.glob(f"{top}/**/*.py")
    ]
    named = r"(?<!\]\()\b(?:docs/[\w-]+\.md|(?:api|apps|benchmarks|core|docs|raters|tests)/[\w/]+\.py)"
    paths = {
        path for file in [*PAGES, *code, *ROOT.glob("*.txt")] for path in re.findall(named, file.read_text())
    }
    paths |= {
        f"benchmarks/{name}" for name in re.findall(r"`(\w+\.py)", (ROOT / "docs/validation.md").read_text())
    }
    assert len(paths) > 30 and {path for path in paths if not (ROOT / path).exists()} == set()


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)", PAGES[0].read_text()))
    assert {page.name for page in PAGES[1:]} <= linked


def test_the_readmes_finding_is_the_examples():
    study = anchorlab.Study(FOLDER / "1-sisters")
    first, last = sorted(study.anchors()["index"])
    hits = study.rollouts().set_index("cut")["hit"]
    before, after = hits[hits.index <= first], hits[hits.index == last + 1]
    assert (
        f"sentences {first} and {last}: {before.sum()} of {len(before)} rollouts are right before them, "
        f"and {after.sum()} of {len(after)} after"
    ) in " ".join(PAGES[0].read_text().split())


def test_the_table_of_equivalent_answers_is_right():
    rows = re.findall(
        r"^\| `([^`]+)` \| (`.*`) \| (`.*`) \|$",
        (ROOT / "docs/raters.md").read_text().partition("## Answers")[2],
        re.M,
    )
    assert len(rows) == 6
    for answer, *sides in rows:
        for same, others in zip((True, False), sides, strict=True):
            for other in re.findall(r"`([^`]+)`", others):
                assert equivalent(answer, other) == same, (answer, other)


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
