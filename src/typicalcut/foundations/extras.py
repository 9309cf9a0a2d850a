"""Say how to install an optional extra, when a feature needs one that is missing."""

from importlib.util import find_spec


def require(extra: str, *modules: str) -> None:
    """Check that the top-level `modules`, which `extra` installs, can be imported."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise ModuleNotFoundError(
            f"this needs {' and '.join(missing)}; in a clone of typicalcut, "
            f'run: pip install ".[{extra}]"',
            name=missing[0],
        )
