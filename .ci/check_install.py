"""Install typicalcut outside the checkout as a user would, and run its main jobs.

`core`, the default: the wheel, built from the sdist, and the git URL, with no extras.
`extras`: each extra alone, by the command that we print for it, from the wheel and the git URL.
`lowest`: the tests, on the lowest version of each dependency that pyproject.toml allows.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from contextlib import chdir
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
# Beside an extra, older pips refuse a URL that has no host.
GIT_URL = CHECKOUT.as_uri().replace("file://", "git+file://localhost")
PHOTO = CHECKOUT / "src/typicalcut/data/coffee.jpg"
TORCH = "torch==2.13.0"  # Installed first, so that a CPU build at hand is the one taken.
SEGMENT = ["-m", "typicalcut", "segment", "photo.tif", "-o", "results", "--redo"]

# What a user of each extra does first. Without the extra, each must say how to get it.
JOBS = {
    "formats": [
        "-c",
        "import importlib.util, pathlib, typicalcut\n"
        "pathlib.Path('a.h5').write_bytes(b'\\x89HDF')\n"
        "if importlib.util.find_spec('h5py'):\n"
        "    import czifile, h5py, liffile, nd2, rasterio\n"
        "    with h5py.File('a.h5', 'w') as file: file['raw'] = [[1, 2], [3, 4]]\n"
        "typicalcut.open_image('a.h5')",
    ],
    "large": [*SEGMENT, "--tiled"],
    "napari": [
        "-c",
        "import typicalcut.napari, napari; viewer = napari.Viewer();"
        "viewer.open_sample('typicalcut', 'coffee');"
        "viewer.window.add_plugin_dock_widget('typicalcut'); viewer.close()",
    ],
    "torch": [*SEGMENT, "--model", "photo-deep"],
}


def run(*command):
    subprocess.run(command, check=True)


def new_environment():
    run(sys.executable, "-m", "venv", "--clear", "env")
    return Path("env/bin/python").absolute()


def install(python, *requirements):
    run(python, "-m", "pip", "install", "-q", *requirements)


def uninstall(python):
    run(python, "-m", "pip", "uninstall", "-q", "-y", "typicalcut")


def build_wheel():
    run(sys.executable, "-m", "build", "-qq", "-o", "dist", CHECKOUT)
    (wheel,) = Path("dist").absolute().glob("*.whl")
    tracked = subprocess.check_output(["git", "ls-files"], cwd=CHECKOUT / "src", text=True)
    if missing := set(tracked.splitlines()) - set(zipfile.ZipFile(wheel).namelist()):
        sys.exit(f"the wheel lacks {sorted(missing)}")
    return wheel


def run_demo(python):
    folder = Path(tempfile.mkdtemp(dir="."))
    run(python.with_name("typicalcut"), "demo", "-o", folder)
    if not (folder / "coffee.demo.png").is_file():
        sys.exit("the demo wrote no picture")
    run(python, "-c", f"import PIL.Image; PIL.Image.open({str(PHOTO)!r}).save('photo.tif')")


def advice(python, extra):
    """The install command that the extra's job prints without it."""
    failed = subprocess.run([python, *JOBS[extra]], capture_output=True, text=True, check=False)
    if not (failed.returncode and (found := re.search(r"run: (.* install .*)", failed.stderr))):
        sys.exit(f"without the {extra} extra, no install command is given:\n{failed.stderr}")
    return shlex.split(found[1])


def check_core():
    python = new_environment()
    for source in (build_wheel(), GIT_URL):
        install(python, source)
        run_demo(python)
        for extra in JOBS:
            advice(python, extra)
        uninstall(python)


def check_extras():
    wheel = build_wheel()
    for extra, job in JOBS.items():
        python = new_environment()
        install(python, wheel, *([TORCH] if extra == "torch" else []))
        run_demo(python)
        run(*advice(python, extra), "-q")
        run(python, *job)
        for source in (wheel.as_uri(), GIT_URL):
            print(f"== {extra}, from {source}", flush=True)
            uninstall(python)
            install(python, f"typicalcut[{extra}] @ {source}")
            run_demo(python)
            run(python, *job)


def check_lowest():
    """PyTorch itself stays at TORCH, since its older builds on PyPI are for CUDA and take GBs."""
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"]
    claimed = project["dependencies"] + [entry for extra in JOBS for entry in extras[extra]]
    lowest = [entry.replace(">=", "==") for entry in claimed if not entry.startswith("torch>")]
    python = new_environment()
    install(python, f"{build_wheel()}[dev]", TORCH, *lowest)
    run(python, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-n", "2", CHECKOUT / "tests")


if __name__ == "__main__":
    check = {"core": check_core, "extras": check_extras, "lowest": check_lowest}
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        # Compile only the modules that are imported, and those and the kernels just once.
        os.environ |= {"PIP_COMPILE": "false", "NUMBA_CACHE_DIR": f"{scratch}/kernels"}
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        check[sys.argv[1] if sys.argv[1:] else "core"]()
