"""A package of the runner imports only the packages below it."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import verbs_conform

PACKAGE = Path(verbs_conform.__file__).parent
# From the top down. Names on one line may import each other, since commands are loaded by name.
LAYERS = [
    "__main__ cli completion commands plugin",
    "certification",
    "exploration",
    "reproduction",
    "session",
    "execution",
    "inventory",
    "backends",
    "lab",
    "agent",
    "baseline",
    "applications findings",
    "store",
    "tracing",
    "catalogue",
    "config",
    "support",
    "__init__ VERSION",
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names.split()}


def imported_by(file):
    package = ".".join(file.parent.relative_to(PACKAGE.parent).parts)
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{each.name}" for each in node.names)
        elif isinstance(node, ast.Import):
            yield from (each.name for each in node.names)


def test_no_package_imports_one_above_it():
    upward = [
        f"{file.relative_to(PACKAGE)} imports {name}"
        for file in PACKAGE.rglob("*.py")
        for name in imported_by(file)
        if name.startswith("verbs_conform.")
        and DEPTH[name.split(".")[1]] < DEPTH[Path(file.relative_to(PACKAGE).parts[0]).stem]
    ]
    assert upward == []


def test_the_reports_import_nothing_of_the_runner():
    reports = PACKAGE.parents[1] / "reports/verbs_conform_reports"
    sources = [file.read_text() for file in reports.rglob("*.py")]
    assert sources
    assert not any("from verbs_conform." in each for each in sources)
