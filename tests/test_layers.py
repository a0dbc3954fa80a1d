"""Imports run one way: apps, api, raters, core."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = ["core", "raters", "api", "apps"]


def imported_layers(file):
    parts = file.relative_to(ROOT).parent.parts
    package = ".".join(["anchorlab", *(part for part in parts if part != "api")])
    for node in ast.walk(ast.parse(file.read_bytes())):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import | ast.ImportFrom) else []
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{module}.{name}" for name in names]
        for top, second, *_ in (f"{name}.".split(".") for name in names):
            if top == "anchorlab":
                yield second if second in LAYERS else "api"


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_those_below_it(layer):
    found = {(other, file) for file in (ROOT / layer).rglob("*.py") for other in imported_layers(file)}
    assert {other for other, _ in found} >= {"core", layer}
    assert [(other, file) for other, file in found if LAYERS.index(other) > LAYERS.index(layer)] == []
