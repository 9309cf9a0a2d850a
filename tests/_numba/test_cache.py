import os
import subprocess
import sys

import pytest

from typicalcut._numba.threads import run_all

MAIN = """
import logging
from typicalcut._numba.cache import kernel
from helpers import answer
logging.basicConfig(level="INFO")
print(kernel(lambda: answer())())
"""
HELPERS = """
from typicalcut._numba.cache import helper
answer = helper(lambda: {})
"""


def run(folder, answer, **environment):
    (folder / "main.py").write_text(MAIN)
    (folder / "helpers.py").write_text(HELPERS.format(answer))
    environment = {**os.environ, "NUMBA_CACHE_DIR": "", **environment}
    command = [sys.executable, "-B", folder / "main.py"]
    done = subprocess.run(command, capture_output=True, text=True, check=True, env=environment)
    return int(done.stdout), "Compiling" in done.stderr


def test_the_cache_is_used_until_a_helper_in_another_file_changes(tmp_path):
    assert [run(tmp_path, answer) for answer in (1, 1, 2)] == [(1, True), (1, False), (2, True)]


def test_a_damaged_cache_is_compiled_again(tmp_path):
    run(tmp_path, 1)
    (cached,) = tmp_path.glob("__pycache__/*.kernel")
    data = bytearray(cached.read_bytes())
    data[len(data) // 2] ^= 1
    cached.write_bytes(data)
    assert run(tmp_path, 1) == (1, True)


def test_kernels_run_and_say_they_compile_where_no_folder_is_writable(tmp_path):
    blocked = tmp_path / "__pycache__"
    blocked.touch()  # A file in the folder's place stops even root.
    assert run(tmp_path, 1, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == (1, True)


def test_tasks_may_nest():
    assert run_all(lambda n: sum(run_all(abs, range(n), 8)), range(6), 8) == [0, 0, 1, 3, 6, 10]


def test_a_tasks_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        run_all(lambda n: 1 / n, [3, 2, 0, 1], 2)
