"""Imports point down the layers only, those inside functions too."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import typicalcut

PACKAGE = Path(typicalcut.__file__).parent
LAYERS = [
    "core _numba io metrics",
    "inference cuts preprocessing nn agglomeration paper",
    "models training tiling measuring segmenting",
    "cli napari torch",
]
HEIGHTS = {part: height for height, parts in enumerate(LAYERS) for part in parts.split()}


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        else:
            continue
        yield from (name.split(".")[1:] for name in names if name.startswith("typicalcut."))


def test_imports_point_down():
    wrong = []
    for path in PACKAGE.rglob("*.py"):
        home = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        if home.startswith("__"):
            continue
        for part in {name[0] for name in imported_names(path)} - {home, "__version__"}:
            # A public name, such as `typicalcut.segment`, stands for a whole job.
            if HEIGHTS.get(part, HEIGHTS["segmenting"]) > min(HEIGHTS[home], len(LAYERS) - 2):
                wrong.append(f"{path.relative_to(PACKAGE)} imports {part}")
    assert not wrong


def test_no_modules_import_each_other():
    imports = {
        path.relative_to(PACKAGE).with_suffix("").parts: {
            tuple(name[:length]) for name in imported_names(path) for length in (-1, None)
        }
        for path in PACKAGE.rglob("*.py")
    }
    assert len([*TopologicalSorter(imports).static_order()]) >= len(imports)
