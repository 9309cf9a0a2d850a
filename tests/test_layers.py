"""Imports point down the layers only, those inside functions too."""

import ast
from pathlib import Path

import typicalcut

PACKAGE = Path(typicalcut.__file__).parent
HEIGHTS = {
    "foundations": 0,
    "algorithms": 1,
    "workflows": 2,
    "metrics": 3,
    "torch": 3,
    "cli": 3,
    "plugin": 3,
}


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        else:
            continue
        yield from (name.split(".")[1] for name in names if name.startswith("typicalcut."))


def test_imports_point_down():
    wrong = []
    for path in PACKAGE.rglob("*.py"):
        home = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        if home.startswith("__"):
            continue
        for part in set(imported_parts(path)) - {home, "__version__"}:
            # A public name, such as `typicalcut.segment`, stands for the workflows.
            if HEIGHTS.get(part, HEIGHTS["workflows"]) >= HEIGHTS[home]:
                wrong.append(f"{path.relative_to(PACKAGE)} imports {part}")
    assert not wrong
