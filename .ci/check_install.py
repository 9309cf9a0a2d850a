"""Install a built wheel and the git URL outside the checkout, and run the demo from each."""

import subprocess
import sys
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]

with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)

    def run(*command):
        subprocess.run(command, cwd=folder, check=True)

    run(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", CHECKOUT)
    run(sys.executable, "-m", "venv", "env")
    pip, command = folder / "env/bin/pip", folder / "env/bin/typicalcut"
    sources = {"wheel": next(folder.glob("*.whl")), "git": f"git+{CHECKOUT.as_uri()}"}
    for name, source in sources.items():
        run(pip, "install", "-q", "--no-compile", source)
        run(command, "demo", "-o", name)
        if not any((folder / name).glob("*.png")):
            sys.exit(f"the demo from the {name} install wrote no picture")
        run(pip, "uninstall", "-q", "-y", "typicalcut")
