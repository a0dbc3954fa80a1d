"""The package as others install it: its wheel, its declared dependencies, and what importing it costs."""

import ast
import json
import os
import shutil
import site
import subprocess
import sys
import tomllib
import venv
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from browsing import serving
from packaging.utils import canonicalize_name
from playwright.sync_api import expect

from anchorlab.core.version import VERSION

ROOT = Path(__file__).parent.parent
FOLDERS = {
    "api": "anchorlab",
    "core": "anchorlab/core",
    "raters": "anchorlab/raters",
    "apps": "anchorlab/apps",
}
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
BOUNDS = [*PROJECT["dependencies"], *EXTRAS["ray"], *EXTRAS["agents"]]


def listed(name):
    return {line for line in (ROOT / name).read_text().splitlines() if line and not line.startswith("#")}


def test_the_tests_run_on_the_declared_lower_bounds():
    assert all(">=" in bound for bound in BOUNDS)
    assert {bound.replace(">=", "==") for bound in BOUNDS} <= listed("constraints.txt")
    assert listed("requirements-serve.txt") <= set(BOUNDS)


def test_exactly_what_is_imported_is_declared():
    nodes = [
        node
        for folder in FOLDERS
        for file in (ROOT / folder).rglob("*.py")
        for node in ast.walk(ast.parse(file.read_bytes()))
    ]
    modules = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    modules |= {node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level}
    foreign = {module.partition(".")[0] for module in modules} - sys.stdlib_module_names - {"anchorlab"}
    owners = packages_distributions()
    assert {canonicalize_name(owners[module][0]) for module in foreign} == {
        canonicalize_name(bound.partition(">=")[0]) for bound in BOUNDS
    }


def test_importing_and_help_load_no_slow_library():
    code = """
import contextlib, sys
import anchorlab
from anchorlab.apps import cli
for command in [[], *([name] for name in cli.COMMANDS)]:
    with contextlib.suppress(SystemExit):
        cli.main([*command, "--help"])
print(*sys.modules)
"""
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    loaded = set(printed.splitlines()[-1].split())
    assert "anchorlab.apps.commands.unlearn" in loaded
    assert not {"numpy", "pandas", "pyarrow", "pydantic", "marimo", "altair", "torch", "aiohttp"} & loaded


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built by way of the source distribution, from a copy without the checkout's build products."""
    source = tmp_path_factory.mktemp("source")
    for folder in FOLDERS:
        shutil.copytree(
            ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__", "__marimo__")
        )
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", source], check=True, capture_output=True)
    return next(source.glob("dist/*.whl"))


def test_the_wheel_holds_every_file_under_one_name(wheel):
    source = wheel.parent.parent
    expected = {
        f"{package}/{file.relative_to(source / folder).as_posix()}"
        for folder, package in FOLDERS.items()
        for file in (source / folder).rglob("[!.]*")
        if file.is_file()
    }
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name} == expected
    assert "anchorlab/py.typed" in expected


def test_the_wheel_and_the_citation_have_the_packages_version(wheel):
    assert wheel.name.startswith(f"anchorlab-{VERSION}-")
    assert f"version: {VERSION}" in listed("CITATION.cff")


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    """An environment with the wheel. It borrows our dependencies, but cannot see the checkout."""
    home = tmp_path_factory.mktemp("environment")
    venv.create(home, symlinks=True)
    python = home / "bin/python"
    pip = [
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "--no-deps",
        "--no-index",
        "--no-compile",
    ]
    subprocess.run([*pip, wheel], check=True, capture_output=True)
    (next(home.glob("lib/*/site-packages")) / "borrowed.pth").write_text(site.getsitepackages()[0])
    where = [python, "-c", "import anchorlab.core; print(anchorlab.core.__file__)"]
    assert subprocess.check_output(where, text=True, cwd=home).startswith(str(home))
    return home


def test_the_installed_commands_work_outside_the_checkout(
    installed, tiny_model, visit, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)

    def anchorlab(*arguments):
        return subprocess.check_output([installed / "bin/anchorlab", *arguments], text=True)

    sampling = ["--model", tiny_model, "--rollouts", "2", "--max-tokens", "8"]
    assert json.loads(anchorlab("run", "Why?", *sampling, "--out", "mine", "--json"))["new_rollouts"] >= 4
    anchorlab("export", "mine", "--out", "mine.html")
    expect(visit((tmp_path / "mine.html").as_uri()).get_by_text("Why?").first).to_be_visible()
    with serving("serve", "mine", python=installed / "bin/python") as server:
        expect(visit(f"{server.origin}/trace/").locator(".panel[data-drawn]").first).to_be_visible()


def test_the_installed_app_opens_on_the_examples_with_no_model(installed, visit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bare = os.environ | {"HF_HOME": str(tmp_path / "models"), "HF_HUB_OFFLINE": "1"}
    with serving("app", "--headless", python=installed / "bin/python", env=bare) as server:
        page = visit(server.address)
        expect(page.get_by_text("Wait, but does that include Nora?").first).to_be_visible()
        expect(page.locator(".panel[data-drawn]").first).to_be_visible()
        expect(page.get_by_role("button", name="Top up this sentence")).to_have_count(0)
    assert list(tmp_path.iterdir()) == []
