"""A batch's summary, and resuming it."""

import csv
import errno
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import typicalcut as tc
from typicalcut.cli import batch, segmenter
from typicalcut.cli.main import main
from typicalcut.models.paper import PaperModel


@pytest.fixture(autouse=True)
def seen(tmp_path, monkeypatch):
    """The greys that were segmented. Grey g has confidence g%, and black has no objects."""

    def segment(image, **_):
        grey = int(image.pixels.max())
        greys.append(grey)
        return SimpleNamespace(
            labels=(image.pixels > 0).astype(np.int32),
            boundaries=image.pixels / 255,
            n_segments=int(grey > 0),
            confidence=np.float32([grey / 100] if grey else []),
            converged=True,
            model="greys",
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
    files = (path for path in files if path.parent.name != ".typicalcut")
    return {path.relative_to(folder): path.read_bytes() for path in files}


def test_the_summary_lists_failures_then_the_least_certain(seen):
    Path("in/z.png").touch()
    redone(seen, status=1)
    assert summary() == [
        ["in/z.png", "", "", "", "", "cannot read in/z.png: the file is empty", "", ""],
        ["in/deep/c.bmp", "deep/c.labels.png", "1", "0.4000", "0.4000", "", "0.60", "greys"],
        ["in/a.bmp", "a.labels.png", "1", "0.9000", "0.9000", "", "0.10", "greys"],
        ["in/b.bmp", "b.labels.png", "0", "", "", "", "", "greys"],
    ]


def test_names_stay_text():
    save("=1,2.bmp", 10)
    assert main(["segment", "=1,2.bmp", "@gone.png", "-o", "out"]) == 1
    failed, done = summary()
    assert [failed[0], *done[:2]] == ["'@gone.png", "'=1,2.bmp", "'=1,2.labels.png"]
    assert failed[5].startswith("'@gone.png")


@pytest.mark.skipif(sys.platform != "linux", reason="needs such names")
def test_odd_names_forge_no_lines_and_resume(seen, capsys):
    for name in ("\tx", "y\n\x1b[2J", "z\udcff"):
        save(f"in/{name}.bmp", 1)
    Path("in/bad\n\x1b\udcff.png").touch()
    os.mkfifo("in/pipe.png")
    redone(seen, status=1)
    assert [row[1] for row in summary()[2:5]] == [
        f"{name}.labels.png" for name in ("'\tx", "y\n\x1b[2J", "z\\xff")
    ]
    assert "in/bad\\n\\x1b\\xff.png: the file is empty" in capsys.readouterr().err
    assert redone(seen, status=1) == []


def test_a_table_of_the_user_is_not_replaced(seen):
    redone(seen)
    mine = Path("out/summary.csv").read_text().replace("error", "error,notes")
    Path("out/summary.csv").write_text(mine)
    redone(seen)
    redone(seen)
    assert Path("out/summary.csv").read_text() == mine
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
    [
        "--redo",
        "--csv",
        "--rois",
        "--geojson",
        "--diameter 9.5",
        "--min-size 3",
        "--n-segments 2",
        "--spacing 1,2",
        "--method gbp",
    ],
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


def test_missing_and_empty_results_are_made_again(seen):
    redone(seen, "--csv")
    before = contents("out")
    Path("out/a.segments.csv").unlink()
    os.truncate("out/deep/c.overlay.png", 0)
    assert redone(seen, "--csv") == [40, 90]
    assert contents("out") == before


def test_outdated_results_do_not_outlive_a_run(seen):
    redone(seen, "--csv")
    redone(seen, "--boundaries")
    Path("out/b.segments.csv").write_text("edited by the user")
    redone(seen, "--min-size 2")
    assert sorted(map(str, contents("out"))) == [
        *["a.labels.png", "a.overlay.png", "b.labels.png", "b.overlay.png", "b.segments.csv"],
        *["deep/c.labels.png", "deep/c.overlay.png", "report.html", "summary.csv"],
    ]


def test_a_picture_that_fails_keeps_its_earlier_results(seen, monkeypatch):
    def opened(path, *how, real=Path.open, **more):
        if path.name.endswith("2.part"):
            raise OSError(errno.ENOSPC, "No space")
        return real(path, *how, **more)

    redone(seen, "--csv")
    before = contents("out")
    Path("in/a.bmp").write_bytes(b"broken")
    save("in/b.bmp", 7)
    monkeypatch.setattr(Path, "open", opened)
    redone(seen, "--min-size 2", status=1)
    of_the_run = dict.fromkeys(map(Path, ["summary.csv", "report.html", "objects.csv"]))
    assert contents("out") | of_the_run == before | of_the_run
    assert not list(Path("out").rglob("*.part"))


def test_corrected_labels_are_never_replaced(seen, capsys):
    redone(seen)
    save("out/a.labels.png", 5)
    assert redone(seen) == []
    assert "a.labels.png was edited, and is kept" in capsys.readouterr().err
    for options in ("--redo", "--min-size 2"):
        redone(seen, options, status=1)
        assert "a.labels.png is in the way" in summary()[0][5]
    assert tc.read_labels("out/a.labels.png").max() == 5


def test_a_namesake_from_another_folder_does_not_replace_results(seen, capsys):
    redone(seen)
    save("day2/a.bmp", 0)
    assert main(["segment", "day2", "-o", "out"]) == 1
    assert f"results of {Path('in/a.bmp').resolve()}" in capsys.readouterr().err
    assert tc.read_labels("out/a.labels.png").max() == 1


def test_a_run_notices_that_another_replaced_its_results(seen, monkeypatch):
    def segment(image, real=tc.segment, **options):
        if image.pixels.max() == 40:
            assert main(["segment", "in/a.bmp", "-o", "out", "--min-size", "2"]) == 0
        return real(image, **options)

    monkeypatch.setattr(tc, "segment", segment)
    redone(seen, "--workers 1", status=1)
    assert [row[5][:11] for row in summary()] == ["another run", "", ""]


def test_a_damaged_record_costs_only_its_pictures_work(seen):
    redone(seen)
    os.truncate("out/.typicalcut/a.json", 30)
    Path("out/.typicalcut/b.json").write_text('["a", 1]')
    assert redone(seen) == [0, 90]
    assert redone(seen) == []


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_stopped_batch_finishes_its_picture_and_has_a_summary(seen, monkeypatch, name):
    def segment(image, real=tc.segment, **options):
        if image.pixels.max() == 0:
            os.kill(os.getpid(), getattr(signal, name))
            assert stopped.wait(60)
        return real(image, **options)

    stopped = threading.Event()
    monkeypatch.setattr(tc, "segment", segment)
    monkeypatch.setattr(batch.console, "say", lambda _: stopped.set())
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    redone(seen, "--workers 1", status=128 + getattr(signal, name))
    signal.signal(signal.SIGINT, previous)
    assert [(row[0], row[5]) for row in summary()] == [
        ("in/deep/c.bmp", "the run was stopped"),
        ("in/a.bmp", ""),
        ("in/b.bmp", ""),
    ]


@pytest.mark.parametrize("n_writes", range(1, 12))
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
    assert len(redone(seen, "--csv --min-size 2")) == 3 - n_writes // 4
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
    assert len(summary()) == 3 and len(contents("out")) == 8
    assert not list(Path("out").rglob("*.part"))


def test_a_batch_longer_than_its_queue_keeps_its_order(monkeypatch):
    monkeypatch.setattr(batch, "_MAX_QUEUED", 2)
    done = batch.Batch()
    done.run_side_by_side({Path(str(n)): lambda n=n: 12 // n for n in range(7)}, 3)
    assert [*done.outcomes.values()] == [12, 6, 4, 3, 2, 2] and [*done.failures] == [Path("0")]


def test_only_short_jobs_take_turns(monkeypatch):
    clock, pacer, alone = [0.0], batch._Pacer(), []

    def job(seconds):
        clock[0] += seconds
        alone.append(pacer._turn.locked())

    monkeypatch.setattr(batch.time, "thread_time", lambda: clock[0])
    for seconds in [0.001] * 4 + [0.1, 0.001] * 3:
        pacer.run(lambda seconds=seconds: job(seconds))
    assert alone == [False] + [True] * 4 + [False] * 5


@pytest.mark.skipif(sys.platform == "win32", reason="needs flock")
def test_other_processes_are_locked_out_while_results_are_written(seen, monkeypatch):
    import fcntl

    def replace(path, target, real=Path.replace):
        with (path.parent / "lock").open() as lock, pytest.raises(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        real(path, target)

    monkeypatch.setattr(Path, "replace", replace)
    assert main(["segment", "in/a.bmp", "-o", "out"]) == 0


def test_rerunning_one_picture_updates_its_row(seen, monkeypatch):
    redone(seen)
    save("in/a.bmp", 10)
    monkeypatch.chdir("in")
    assert main(["segment", "a.bmp", "-o", "../out"]) == 0
    monkeypatch.chdir("..")
    assert [(row[0], row[3]) for row in summary()] == [
        ("in/a.bmp", "0.1000"),
        ("in/deep/c.bmp", "0.4000"),
        ("in/b.bmp", ""),
    ]
    Path("in/b.bmp").write_bytes(b"")
    assert main(["segment", "in/b.bmp", "-o", "out"]) == 1
    assert summary()[0][::5] == ["in/b.bmp", "cannot read in/b.bmp: the file is empty"]


def test_a_drive_without_inode_numbers(seen, monkeypatch):
    def stat(path, *more, real=os.stat, **options):
        status = real(path, *more, **options)
        return os.stat_result((status.st_mode, 0, *status[2:]))

    monkeypatch.setattr(os, "stat", stat)
    save("in/mask.png", 1)
    for expected in ([0, 40, 90], []):
        assert redone(seen, "--mask in/mask.png") == expected
    save("day2/a.bmp", 0)
    assert main(["segment", "day2", "-o", "out"]) == 1


def test_pictures_that_are_not_read_are_named(seen, capsys):
    for name in ("d.HEIC", "deep/e.avif", "f.dm3", "notes.txt", ".g.heic"):
        Path("in", name).touch()
    redone(seen)
    lines = capsys.readouterr().err.splitlines()
    assert [line.rpartition(" ")[2] for line in lines] == [
        "in/f.dm3",
        "in/d.HEIC",
        "in/deep/e.avif",
    ]


def test_a_huge_min_size_is_wrong_usage(capsys):
    assert main(["segment", "in", "-o", "out", "--min-size", "9" * 30]) == 2
    assert "--min-size: is too large" in capsys.readouterr().err
