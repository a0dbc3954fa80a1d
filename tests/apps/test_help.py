"""What `--help` and `--version` say."""

import shlex

import pytest

import anchorlab
from anchorlab.apps.cli import _parser
from anchorlab.apps.commands import COMMANDS, GROUPS


def example_in(printed):
    heading, _, example = printed.rpartition("\n\n")[2].partition(":\n")
    assert heading.startswith("example")
    return shlex.split(example.replace("\\\n", " "))


def test_every_command_is_listed_once_under_its_purpose(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    status, out, _ = cli("--help")
    listed = {}
    for heading, *lines in map(str.splitlines, out.split("\n\n")[-len(GROUPS) :]):
        listed[heading] = [line.split()[0] for line in lines if not line.startswith("   ")]
    assert status == 0 and listed == {f"{purpose}:": list(group) for purpose, group in GROUPS.items()}
    assert sum(map(len, listed.values())) == len(COMMANDS)
    assert max(map(len, out.splitlines())) <= 80
    assert cli() == (2, "", out)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_commands_help_ends_with_an_example_that_parses(cli, name):
    program, *words = example_in(cli(name, "--help")[1])
    assert (program, words[0]) == ("anchorlab", name)
    assert _parser(words).parse_args(words).execute


def test_the_quick_examples_run_on_the_shipped_studies(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("examples", "turns", "scores", "audit", "rate", "label"):
        status, out, err = cli(*example_in(cli(name, "--help")[1])[1:])
        assert status == 0 and out, err


def test_the_version(cli):
    assert cli("--version") == (0, f"{anchorlab.__version__}\n", "")
