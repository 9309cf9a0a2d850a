from types import SimpleNamespace

import numpy as np
import psutil
import pytest

import typicalcut as tc
from typicalcut.core import capacity
from typicalcut.core.capacity import require_memory


@pytest.fixture(autouse=True)
def small_machine(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=1.25 * 2**30))


def test_only_work_beyond_the_machine_is_refused():
    require_memory(int(1.2 * 2**30), "this", "do less")
    with pytest.raises(MemoryError, match=r"at least 1\.5 GiB .* has 1\.2 GiB; do less"):
        require_memory(int(1.5 * 2**30), "this", "do less")


@pytest.mark.parametrize(
    ("group", "files"),
    [
        ("0::/", {"memory.max": 2**29}),
        ("0::/job/step", {"job/memory.max": 2**29, "job/step/memory.max": "max"}),
        ("5:cpu:/\n4:memory:/docker/unseen", {"memory/memory.limit_in_bytes": 2**29}),
    ],
)
def test_a_containers_limit_counts(group, files, tmp_path, monkeypatch):
    within = {f"sys/fs/cgroup/{name}": limit for name, limit in files.items()}
    for name, text in {"proc/self/cgroup": group, **within}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(capacity, "_ROOT", tmp_path)
    require_memory(2**29, "this", "do less")
    with pytest.raises(MemoryError, match=r"container or job has 0\.5 GiB"):
        require_memory(2**30, "this", "do less")


@pytest.mark.parametrize("cut", [tc.typical_cut, tc.normalized_cut, tc.minimum_cut])
def test_each_cut_checks_before_it_starts(cut):
    with pytest.raises(MemoryError, match="needs at least"):
        cut(tc.color_affinity(np.zeros((8000, 8000), np.uint8)))


def test_a_taught_model_points_to_tiles():
    square = np.pad(np.ones((10, 10), np.uint8), 15)
    model = tc.learn(square * 200, square, background=0, steps=1)
    with pytest.raises(MemoryError, match="in tiles"):
        tc.segment(np.zeros((6000, 6000), np.uint8), model=model)
