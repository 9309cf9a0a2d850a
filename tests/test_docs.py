"""The manual is true: its examples run as written, and its reference is complete.

Every `python` and `sh` block of every page runs, in order, in a copy of the folder that the
walkthrough in teaching.md leaves. A block that cannot run says why on the line above it, as in
`<!-- not run: installs -->`.
"""

import argparse
import csv
import doctest
import importlib
import inspect
import re
import shlex
import shutil
from contextlib import chdir, redirect_stdout
from functools import cached_property, partial
from io import StringIO
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import tifffile
from markdown_it import MarkdownIt
from PIL import Image

import typicalcut as tc
from typicalcut.cli.main import build_parser, main

ROOT = Path(__file__).resolve().parents[1]
PACKAGE = Path(tc.__file__).parent
PAGES = [
    page.relative_to(ROOT).as_posix()
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
]
WALKTHROUGH = "docs/teaching.md"
NEEDS = {"docs/large-images.md": ("large", "zarr"), "docs/pytorch.md": ("torch", "transformers")}
EXCUSES = ("installs", "needs a scheduler", "needs a GPU", "needs a data set", "opens a window")


def examples(page):
    """The language and code of each example, and whether it has an excuse."""
    tokens = MarkdownIt().parse((ROOT / page).read_text(encoding="utf-8"))
    for before, block in zip([None, *tokens], tokens, strict=False):
        assert block.type != "code_block", f"{page}: fence the indented code, so that it runs"
        if block.type == "fence" and block.info != "text" and not block.info.startswith("{"):
            assert block.info in ("python", "sh"), f"{page}: a block must be python, sh or text"
            excuse = before and re.fullmatch(r"<!-- not run: (.*) -->\s*", before.content)
            assert not excuse or excuse[1] in EXCUSES, f"{page}: the excuses are {EXCUSES}"
            yield block.info, block.content, bool(excuse)


def commands(code):
    lines = code.replace("\\\n", "").splitlines()
    return filter(None, (shlex.split(line, comments=True) for line in lines))


def run_page(page):
    """Run a page's examples, and return their variables. Excused ones are only parsed."""
    variables = {}
    for language, code, excused in examples(page):
        if language == "python":
            compiled = compile(code, page, "exec")
            if not excused:
                exec(compiled, variables)
            continue
        for program, *words in commands(code):
            if not excused:
                # One training of full length is enough.
                brief = ["--steps", "10"] if words[0] == "learn" and page != WALKTHROUGH else []
                assert program == "typicalcut" and main(words + brief) == 0, words
            elif program == "typicalcut":
                build_parser().parse_args(words)
            elif program == "make":
                assert f"\n{words[0]}:" in (ROOT / "Makefile").read_text(encoding="utf-8")
    return variables


@pytest.fixture(scope="module")
def walkthrough(tmp_path_factory):
    """The folder that it leaves, its variables, and what it prints."""
    folder = tmp_path_factory.mktemp("walkthrough")
    brief = patch.object(tc, "learn", partial(tc.learn, steps=10))  # Its command trains in full.
    with chdir(folder), brief, redirect_stdout(StringIO()) as printed:
        return folder, run_page(WALKTHROUGH), printed.getvalue()


@pytest.fixture
def readers_files(walkthrough, tmp_path, monkeypatch):
    shutil.copytree(walkthrough[0], tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    photo = Image.open(PACKAGE / "data/coffee.jpg").reduce(4)
    for name in ("photo.jpg", "photos/a.jpg", "photos/b.png"):
        photo.save(name)
    Image.open(PACKAGE / "data/nuclei.png").crop((0, 0, 200, 200)).save("nuclei.png")
    stack = np.tile(np.uint8([40] * 8 + [200] * 8), (6, 16, 1))
    metadata = {"axes": "ZYX", "spacing": 2, "unit": "um"}
    tifffile.imwrite("stack.tif", stack, imagej=True, resolution=(1, 1), metadata=metadata)


def test_the_walkthrough_finds_the_cells(walkthrough):
    folder, variables, printed = walkthrough
    assert "instance F1 0." in printed
    found = tc.read_labels(folder / "results/field15.labels.png")
    assert tc.metrics.compare(found, variables["labels"], background=0).instance_f1 >= 0.7
    with (folder / "results/summary.csv").open(newline="") as file:
        pictures = list(csv.DictReader(file))
    confidences = [float(row["mean_confidence"]) for row in pictures]
    assert len(pictures) == 6 and confidences == sorted(confidences)
    for table in ("results/objects.csv", "cells.csv"):
        n_cells = len((folder / table).read_text().splitlines()) - 1
        assert n_cells == sum(int(row["segments"]) for row in pictures)


# What the comments in a page's examples promise, in terms of its variables.
PROMISES = {
    "docs/objects.md": "result.model == 'objects' and len(result.confidence) > 10",
    "docs/correcting.md": "shared.n_segments == corrected.n_segments == 2"
    " and (disc == (image == 200)).mean() > 0.99",
    "docs/getting-started.md": "twelve.n_segments == 12 and coarser.n_segments < result.n_segments",
    "docs/graphs.md": "labels.max() == 2 and pairs.labels.tolist() == [1, 1, 2, 2]",
    "docs/method/single-level.md": "result.n_segments == 2",
    "docs/pytorch.md": "result.n_segments > 2 and weights.grad.any()",
}


@pytest.mark.parametrize("page", [page for page in PAGES if page != WALKTHROUGH])
def test_examples_run(page, readers_files):
    if page in NEEDS:
        extra, module = NEEDS[page]
        pytest.importorskip(module, reason=f"needs the {extra} extra")
    variables = run_page(page)
    assert page not in PROMISES or eval(PROMISES[page], variables)


def test_examples_in_docstrings_run():
    sources = [path for path in PACKAGE.rglob("*.py") if ">>> " in path.read_text(encoding="utf-8")]
    assert sources
    for path in sources:
        name = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
        module = importlib.import_module(name)
        assert not doctest.testmod(module, extraglobs={"tc": tc, "np": np}).failed


def test_pages_named_in_code_exist():
    sources = [path for path in ROOT.glob("[!.]*/**/*.py") if path != Path(__file__)]
    text = "".join(path.read_text(encoding="utf-8") for path in sources)
    named = set(re.findall(r"\bdocs/[\w/-]+\.md", text))
    assert named and {*named, *NEEDS, *PROMISES} <= set(PAGES)


def public_parts(owner, names):
    for name in names:
        part = getattr(owner, name)
        if inspect.isclass(part):
            yield from public_parts(part, (name for name in vars(part) if name[0] != "_"))
        if inspect.ismodule(part):
            yield from public_parts(part, part.__all__)
        elif callable(part) or isinstance(part, property | cached_property):
            yield owner, name, part


def test_every_public_name_and_parameter_is_described():
    missing = []
    for owner, name, part in public_parts(tc, tc.__all__):
        if not part.__doc__ and name not in owner.__doc__:
            missing.append(name)
        elif inspect.isfunction(part):
            parameters = set(inspect.signature(part).parameters) - {"self"}
            missing += [(name, word) for word in parameters - set(re.findall(r"\w+", part.__doc__))]
    assert not missing


def test_every_option_has_help():
    (commands,) = (a for a in build_parser()._actions if isinstance(a, argparse._SubParsersAction))
    options = [action for parser in commands.choices.values() for action in parser._actions]
    assert not [option.dest for option in options if not option.help]
