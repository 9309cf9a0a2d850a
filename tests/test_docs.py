"""The manual is true: its examples run as written, and its reference is complete.

Every `python` and `sh` block of every page runs, in order, in a folder with the
sample images. A block that cannot run says why on the line above it, as in
`<!-- not run: installs -->`.
"""

import argparse
import csv
import doctest
import importlib
import inspect
import re
import shlex
from functools import cached_property
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt

import typicalcut as tc
from typicalcut.cli.main import build_parser, main

ROOT = Path(__file__).resolve().parents[1]
PACKAGE = Path(tc.__file__).parent
PAGES = [
    page.relative_to(ROOT).as_posix()
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
]
STEPS = 30  # Other tests train for longer.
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
                brief = ["--steps", str(STEPS)] if words[0] == "learn" else []
                assert program == "typicalcut" and main(words + brief) == 0, words
            elif program == "typicalcut":
                build_parser().parse_args(words)
            elif program == "make":
                assert f"\n{words[0]}:" in (ROOT / "Makefile").read_text(encoding="utf-8")
    return variables


@pytest.fixture
def readers_files(in_empty_folder, monkeypatch):
    assert main(["demo", "--samples", "-o", "."]) == 0
    learn = tc.learn

    def briefly(*given, **options):
        return learn(*given, **({"steps": STEPS} if "basis" not in options else {}) | options)

    monkeypatch.setattr(tc, "learn", briefly)


def test_the_teaching_page_finds_the_cells(readers_files, capsys):
    run_page("docs/teaching.md")
    assert "instance F1 0." in capsys.readouterr().out
    found = tc.read_labels("results/field3.labels.png")
    truth = tc.read_labels(PACKAGE / "data/nuclei-labels.png")[256:, 256:]
    assert tc.metrics.compare(found, truth, background=0).instance_f1 >= 0.7
    with Path("results/summary.csv").open(newline="") as file:
        pictures = list(csv.DictReader(file))
    confidences = [float(row["mean_confidence"]) for row in pictures]
    assert len(pictures) == 2 and confidences == sorted(confidences)
    assert main(["measure", "more", "results", "-o", "cells.csv"]) == 0
    for table in ("results/objects.csv", "cells.csv"):
        n_cells = len(Path(table).read_text().splitlines()) - 1
        assert n_cells == sum(int(row["segments"]) for row in pictures)


# What the comments in a page's examples promise, in terms of its variables.
PROMISES = {
    "docs/objects.md": "100 < result.n_segments < 140 and 0.7 < sure.mean() < 1",
    "docs/teaching.md": "model.held_out['instance_f1'] > 0.8 and 20 < result.n_segments < 50",
    "docs/correcting.md": "corrected.n_segments == result.n_segments + 1",
    "docs/large-images.md": "corner.max() == len(table['label']) > 100",
    "docs/reference/files.md": "image.spacing == (2, 1, 1)",
    "docs/photos.md": "twelve.n_segments == 12 and coarser.n_segments < result.n_segments",
    "docs/graphs.md": "labels.max() == 2 and pairs.labels.tolist() == [1, 1, 2, 2]",
    "docs/method/single-level.md": "result.n_segments == 2",
    "docs/pytorch.md": "result.n_segments > 2 and weights.grad.any()",
}


@pytest.mark.parametrize("page", PAGES)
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
