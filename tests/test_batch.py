"""A batch's summary, and resuming it."""

import csv
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import typicalcut as tc
from typicalcut.cli import batch, segmenter
from typicalcut.cli.journal import JOURNAL_NAME
from typicalcut.cli.main import main
from typicalcut.workflows.models.paper import PaperModel

JOURNAL = Path("out", JOURNAL_NAME)


@pytest.fixture(autouse=True)
def seen(tmp_path, monkeypatch):
    """The greys that were segmented. Grey g has confidence g%, and black has no objects."""

    def segment(image, **_):
        grey = int(image.max())
        greys.append(grey)
        return SimpleNamespace(
            labels=(image > 0).astype(np.int32),
            boundaries=image / 255,
            n_segments=int(grey > 0),
            confidence=np.float32([grey / 100] if grey else []),
            converged=True,
        )

    greys = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tc, "segment", segment)
    for name, grey in {"a": 90, "b": 0, "deep/c": 40}.items():
        save(f"in/{name}.bmp", grey)
    return greys


def save(name, grey):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.full((8, 9), grey, np.uint8)).save(name)


def redone(seen, options="", status=0):
    seen.clear()
    assert main(f"segment in -o out {options}".split()) == status
    return sorted(seen)


def summary(name="out/summary.csv"):
    with Path(name).open(newline="") as file:
        return list(csv.reader(file))[1:]


def contents(folder):
    files = (path for path in Path(folder).rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


def test_the_summary_lists_failures_then_the_least_certain(seen):
    Path("in/z.png").touch()
    redone(seen, status=1)
    assert summary() == [
        ["in/z.png", "", "", "", "", "cannot read in/z.png: the file is empty"],
        ["in/deep/c.bmp", "deep/c.labels.png", "1", "0.4000", "0.4000", ""],
        ["in/a.bmp", "a.labels.png", "1", "0.9000", "0.9000", ""],
        ["in/b.bmp", "b.labels.png", "0", "", "", ""],
    ]


def test_names_stay_text():
    save("=1,2.bmp", 10)
    assert main(["segment", "=1,2.bmp", "@gone.png", "-o", "out"]) == 1
    failed, done = summary()
    assert [failed[0], *done[:2]] == ["'@gone.png", "'=1,2.bmp", "'=1,2.labels.png"]
    assert failed[-1].startswith("'@gone.png")


def test_a_table_of_the_user_is_not_replaced(seen):
    Path("out").mkdir()
    Path("out/summary.csv").write_text("mine")
    redone(seen)
    redone(seen)
    assert Path("out/summary.csv").read_text() == "mine"
    assert len(summary("out/summary-2.csv")) == 3 and not Path("out/summary-3.csv").exists()


def test_a_second_run_skips_and_says_so(seen, capsys):
    assert redone(seen, "--csv") == [0, 40, 90]
    before = contents("out")
    assert redone(seen, "--csv --workers 1") == redone(seen) == []
    assert "0 of 3 pictures into out; skipped 3 already up to date" in capsys.readouterr().out
    assert contents("out") == before
    assert main(["segment", "in/a.bmp", "-o", "out"]) == 0
    assert "1 segment; skipped" in capsys.readouterr().out


def test_a_change_of_input_is_seen_despite_its_size_and_date(seen):
    redone(seen)
    status = Path("in/a.bmp").stat()
    save("in/a.bmp", 91)
    os.utime("in/a.bmp", ns=(status.st_atime_ns, status.st_mtime_ns))
    save("in/new.bmp", 5)
    assert redone(seen) == [5, 91]
    assert [row[3] for row in summary()] == ["0.0500", "0.4000", "0.9100", ""]


@pytest.mark.parametrize(
    "option",
    ["--redo", "--csv", "--min-size 3", "--n-segments 2", "--spacing 1,2", "--method gbp"],
)
def test_other_options_redo_everything(seen, option):
    redone(seen)
    assert redone(seen, option) == [0, 40, 90]


def test_the_mask_the_model_and_the_program_count_by_contents(seen, monkeypatch):
    options = "--mask mask.png --model paper"
    save("mask.png", 1)
    redone(seen, options)
    save("mask.png", 0)
    assert len(redone(seen, options)) == 3
    monkeypatch.setattr(PaperModel, "_fields", lambda _: {"weight": 2})
    assert len(redone(seen, options)) == 3
    monkeypatch.setattr(segmenter, "program_digest", lambda: "newer")
    assert len(redone(seen, options)) == 3
    assert redone(seen, options) == []


def test_missing_and_damaged_results_are_made_again(seen):
    redone(seen, "--csv")
    before = contents("out")
    Path("out/a.segments.csv").unlink()
    os.truncate("out/deep/c.overlay.png", 60)
    assert redone(seen, "--csv") == [40, 90]
    assert contents("out") == before


def test_outdated_results_do_not_outlive_a_run(seen):
    redone(seen, "--csv")
    redone(seen, "--boundaries")
    Path("out/b.segments.csv").write_text("edited by the user")
    Path("in/a.bmp").write_bytes(b"broken")
    redone(seen, "--min-size 2", status=1)
    assert sorted(map(str, contents("out"))) == [
        *["b.labels.png", "b.overlay.png", "b.segments.csv"],
        *["deep/c.labels.png", "deep/c.overlay.png", "summary.csv"],
    ]


def test_a_damaged_journal_costs_only_its_damaged_lines(seen):
    redone(seen, "--workers 1")
    JOURNAL.write_bytes(b'\xff\n7\n["a",1]' + JOURNAL.read_bytes()[:-9])
    assert redone(seen) == [40]
    assert redone(seen) == []


def test_the_journal_does_not_grow_without_end(seen):
    for _ in range(8):
        redone(seen, "--redo")
    assert len(JOURNAL.read_text().split()) <= 9
    assert redone(seen) == []


@pytest.mark.parametrize("n_writes", range(1, 9))
def test_ctrl_c_at_any_write_then_resuming_gives_the_same_files(seen, monkeypatch, n_writes):
    def replace(path, target, real=Path.replace):
        if next(writes) >= n_writes:
            raise KeyboardInterrupt
        real(path, target)

    redone(seen, "--csv --min-size 2")
    expected = contents("out")
    shutil.rmtree("out")
    redone(seen, "--boundaries")
    writes = iter(range(100))
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace)
        redone(seen, "--csv --min-size 2 --workers 1", status=130)
    assert not Path("out/summary.csv").exists()
    assert len(redone(seen, "--csv --min-size 2")) == 3 - n_writes // 3
    assert contents("out") == expected


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_run_resumes():
    dying = """
import os, pathlib, signal, sys
from typicalcut.cli.main import main
def replace(path, target, real=pathlib.Path.replace):
    if target.name == sys.argv[1]:
        os.kill(os.getpid(), signal.SIGKILL)
    real(path, target)
pathlib.Path.replace = replace
sys.exit(main("segment in -o out --model paper --workers 1".split()))
"""
    killed, resumed = (
        subprocess.run([sys.executable, "-c", dying, name], capture_output=True, text=True)
        for name in ("b.overlay.png", "")
    )
    assert (killed.returncode, resumed.returncode) == (-9, 0)
    assert "segmented 2 of 3 pictures into out; skipped 1" in resumed.stdout
    assert len(summary()) == 3 and len(contents("out")) == 7


def test_a_batch_longer_than_its_queue_keeps_its_order(monkeypatch):
    monkeypatch.setattr(batch, "_MAX_QUEUED", 2)
    jobs = [(Path(str(n)), lambda n=n: 12 // n) for n in range(7)]
    outcomes, failures = batch.run_batch(jobs, 3)
    assert outcomes == [12, 6, 4, 3, 2, 2] and list(failures) == [Path("0")]
