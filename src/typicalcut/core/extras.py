"""Say how to install an optional extra, when a feature needs one that is missing."""

import sys
from importlib.util import find_spec


def require(extra: str, *modules: str) -> None:
    """Check that the top-level `modules`, which `extra` installs, can be imported."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise ModuleNotFoundError(
            f"this needs the {extra} extra; run: {_install_command(extra)}",
            name=missing[0],
        )


def _install_command(extra: str) -> str:
    """It names the extra's packages, since the wheel or clone that we came from may be gone."""
    from importlib.metadata import PackageNotFoundError, requires

    try:
        entries = [entry.partition(";") for entry in requires("typicalcut") or ()]
        packages = [name.strip() for name, _, marker in entries if f"'{extra}'" in marker]
    except PackageNotFoundError:  # Run from a clone, without being installed.
        packages = [f".[{extra}]"]
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    # uv makes environments that have no pip.
    install = f"{python} -m pip install" if find_spec("pip") else f"uv pip install -p {python}"
    return " ".join([install, *(f'"{package}"' for package in packages)])
