"""Pages of the manual run as written. To add a page, give it a test that calls `run_page`."""

import csv
import re
import shlex
from pathlib import Path

import pytest

import typicalcut as tc
from typicalcut.cli.main import main

DOCS = Path(__file__).resolve().parents[1] / "docs"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_page(name, until=None):
    """Run the `python` and `sh` blocks in order, and return the variables that they leave."""
    variables = {}
    text = (DOCS / name).read_text(encoding="utf-8").split(until or "\0")[0]
    for language, code in re.findall(r"^```(python|sh)\n(.*?)^```", text, re.M | re.S):
        if language == "python":
            exec(compile(code, name, "exec"), variables)
            continue
        lines = code.replace("\\\n", "").splitlines()
        for program, *words in filter(None, (shlex.split(line, comments=True) for line in lines)):
            assert program == "typicalcut" and main(words) == 0, words
    return variables


def test_tutorial(capsys):
    variables = run_page("teaching.md", "## From Python")
    assert "instance F1 0." in capsys.readouterr().out

    found = tc.read_labels("results/field15.labels.png")
    assert tc.metrics.compare(found, variables["labels"], background=0).instance_f1 >= 0.7
    with Path("results/summary.csv").open(newline="") as file:
        pictures = list(csv.DictReader(file))
    confidences = [float(row["mean_confidence"]) for row in pictures]
    assert len(pictures) == 6 and confidences == sorted(confidences)
    n_cells = len(Path("cells.csv").read_text().splitlines()) - 1
    assert n_cells == sum(int(row["segments"]) for row in pictures)


def test_seeds():
    variables = run_page("correcting.md", "## In napari")
    assert variables["shared"].n_segments == variables["corrected"].n_segments == 2
    assert (variables["disc"] == (variables["image"] == 200)).mean() > 0.99


def test_pytorch():
    pytest.importorskip("transformers", reason="needs the torch extra")
    Path("photo.jpg").write_bytes((Path(tc.__file__).parent / "data/coffee.jpg").read_bytes())
    variables = run_page("pytorch.md")
    assert variables["result"].n_segments > 2 and variables["weights"].grad.any()
