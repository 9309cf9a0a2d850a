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
    answer, compiled = run_main(folder, **environment)
    return int(answer), compiled


def run_main(folder, **environment):
    environment = {**os.environ, "NUMBA_CACHE_DIR": "", **environment}
    command = [sys.executable, "-B", folder / "main.py"]
    done = subprocess.run(command, capture_output=True, text=True, check=True, env=environment)
    return done.stdout.strip(), "Compiling" in done.stderr


def test_the_cache_is_used_until_a_helper_in_another_file_changes(tmp_path):
    assert [run(tmp_path, answer) for answer in (1, 1, 2)] == [(1, True), (1, False), (2, True)]


CONSTANTS = """
from collections import namedtuple
from enum import IntEnum
import numpy as np
ORDER = {}
SIZE = ORDER.index("a")
NESTED, TABLE = (0, (SIZE,)), np.array([0] * 2000 + [SIZE] + [0] * 2000)
Column, Pair = IntEnum("Column", ORDER, start=0), namedtuple("Pair", ORDER)
PAIR = Pair(0, 1)
"""
USES = """
import logging
import constants as at
from constants import NESTED, PAIR, SIZE, TABLE, Column, Pair
from typicalcut._numba.cache import helper, kernel
logging.basicConfig(level="INFO")
DERIVED = SIZE * 1
@helper
def indirect(): return at.SIZE
@helper
def with_default(size=SIZE): return size
@kernel
def plain(): return SIZE
@kernel
def derived(): return DERIVED
@kernel
def nested(): return NESTED[1][0]
@kernel
def array(): return TABLE[2000]
@kernel
def named(): return PAIR.a
@kernel
def built(): return Pair(0, 1).a
@kernel
def member(): return Column.a.value
@kernel
def alias(): return at.PAIR.a
@kernel
def through_helper(): return indirect()
@kernel
def default(): return with_default()
@kernel
def inner():
    def size(): return SIZE
    return size()
@kernel
def argument(pair): return pair.a
kernels = plain, derived, nested, array, named, built, member, alias, through_helper, default, inner
print(*(each() for each in kernels), argument(PAIR), sep="")
"""


def test_the_cache_is_used_until_a_constant_in_another_file_changes(tmp_path):
    (tmp_path / "main.py").write_text(USES)
    runs = []
    for order in ("ab", "ab", "ba"):
        (tmp_path / "constants.py").write_text(CONSTANTS.format(list(order)))
        runs.append(run_main(tmp_path))
    assert runs == [("0" * 12, True), ("0" * 12, False), ("1" * 12, True)]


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
