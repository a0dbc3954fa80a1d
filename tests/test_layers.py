"""Imports run one way: between the four folders, between core's packages, and between all modules."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parent.parent
PACKAGES = [
    *("stats", "traces", "problems", "study", "models", "outcomes", "resampling", "agents", "labels"),
    "published",
    *("importance", "interventions", "finding"),
    *("whitebox", "attention", "unlearning", "faithfulness", "corpus"),
    "comparison",
    "cluster",
]
LAYERS = ["core", *PACKAGES, "raters", "api", "apps"]


def module_of(file):
    parts = file.relative_to(ROOT).with_suffix("").parts
    return ".".join(["anchorlab", *(part for part in parts if part not in ("api", "__init__"))])


FILES = {module_of(f): f for top in ("core", "raters", "api", "apps") for f in (ROOT / top).rglob("*.py")}


def layer(module):
    top, below = f"{module}..".split(".")[1:3]
    return below if top == "core" and below in PACKAGES else top if top in LAYERS else "api"


def imported(module):
    """Also inside functions, and for type checkers."""
    package = module if FILES[module].stem == "__init__" else module.rpartition(".")[0]
    for node in ast.walk(ast.parse(FILES[module].read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in FILES)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            for name in (f"{source}.{alias.name}" for alias in node.names if source in FILES):
                yield name if name in FILES else source


IMPORTS = {module: set(imported(module)) for module in FILES}


def test_every_package_has_its_place():
    assert {file.parent.name for file in ROOT.glob("core/*/__init__.py")} == set(PACKAGES)
    assert {layer(other) for others in IMPORTS.values() for other in others} == set(LAYERS)


def test_a_layer_imports_only_those_below_it():
    rank = {module: LAYERS.index(layer(module)) for module in FILES}
    assert [(one, other) for one in FILES for other in IMPORTS[one] if rank[other] > rank[one]] == []


def test_the_tests_mirror_the_packages():
    assert {folder.name for folder in ROOT.glob("tests/core/[!_]*/")} <= set(PACKAGES)


def test_no_modules_import_each_other():
    assert len(list(TopologicalSorter(IMPORTS).static_order())) == len(FILES)


def test_importing_the_packages_loads_no_model_library():
    code = f"import sys, {', '.join(f'anchorlab.core.{name}' for name in PACKAGES)}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "pandas" in loaded and not {"torch", "transformers", "ray", "aiohttp"} & set(loaded)
