"""Imports between the package's top-level modules point one way."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

import visverify

PACKAGE = Path(visverify.__file__).parent

#: A module imports only from the lines above its own.
LAYERS = [
    "exceptions",
    "__init__ iterables hashing files pages parallel tasks licenses results retry text",
    "records export_settings plugins",
    "comparison",
    "manifest",
    "config grading images tables",
    "config_loader geometry remote",
    "classes render",
    "sources errors",
    "plan",
    "dataset",
    "audit judging",
    "build scoring",
    "protocols demo preview api",
    "cli harnesses",
    "__main__",
]
LAYER = {name: depth for depth, line in enumerate(LAYERS) for name in line.split()}


def get_top_level_module(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def list_imported_modules(source, package):
    """Return the top-level modules that `source` imports, inside functions and for type checking too."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{module}.{alias.name}" for alias in node.names]
    return {name.split(".")[1] for name in names if name.startswith("visverify.")}


@pytest.mark.parametrize(
    "source",
    [
        "import visverify.cli.build",
        "from visverify import cli",
        "from visverify.cli.build import run",
        "from .. import cli",
        "def late():\n    from ..cli import main",
    ],
)
def test_every_form_of_import_is_seen(source):
    assert list_imported_modules(source, "visverify.plan") == {"cli"}


def test_every_module_has_a_layer():
    assert {get_top_level_module(path) for path in PACKAGE.rglob("*.py")} <= LAYER.keys()


def test_imports_point_one_way():
    violations = [
        f"{path.relative_to(PACKAGE)} imports {name}"
        for path in sorted(PACKAGE.rglob("*.py"))
        for name in list_imported_modules(
            path.read_bytes(), ".".join(path.relative_to(PACKAGE.parent).parent.parts)
        )
        if name != get_top_level_module(path) and LAYER[name] >= LAYER[get_top_level_module(path)]
    ]
    assert violations == []
