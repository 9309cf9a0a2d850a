import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from typicalcut._numba import ahead
from typicalcut.cli.main import main

FIRST_CALL = """
import numpy as np
from typicalcut._numba import ahead
from typicalcut.core.labels import label_sizes, relabel

numbers = np.zeros(3, np.int32)
first, last = (
    ahead.entry_of(f.py_func, map(f.typeof_pyval, given))
    for f, given in [(relabel, [numbers] * 3), (label_sizes, [numbers, 1])]
)
ahead.LISTS.write_text(ahead.json.dumps({"job": [first] * 6 + [last]}))
ahead.resolve_workers = lambda _: 2
relabel(numbers, numbers, numbers.copy())
assert [helper.wait() for helper in ahead._helpers] == [0]
label_sizes(numbers, 1)
assert label_sizes.stats.cache_hits
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the jobs are recorded in forked processes")
def test_the_list_is_what_the_jobs_call_and_compile_takes_all_of_it(capsys):
    assert main(["compile"]) == 0
    assert "kernels are ready" in capsys.readouterr().out
    here = Path(__file__).parent
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(here.parent), *sys.path])}
    recorded = subprocess.check_output([sys.executable, here / "jobs.py"], env=environment)
    assert json.loads(recorded) == ahead.jobs(), "run `make kernels`"


def test_a_helper_compiles_the_rest_of_the_job(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ahead.LISTS.parents[1], tmp_path / "typicalcut", ignore=ignored)
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": ""}
    subprocess.run([sys.executable, "-c", FIRST_CALL], env=environment, cwd=tmp_path, check=True)
