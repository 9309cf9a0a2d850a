"""Refusing work that cannot fit in memory, before the system kills the process for trying."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_GIB = 2**30
_ROOT = Path("/")


def require_memory(n_bytes: int, task: str, advice: str) -> None:
    """`n_bytes` is a low estimate, so that nothing is refused that could have run."""
    if n_bytes < _GIB / 4:
        return
    import psutil

    limits = [(limit, "this container or job") for limit in _group_limits()]
    total, holder = min([(psutil.virtual_memory().total, "this machine"), *limits])
    if n_bytes > total:
        raise MemoryError(
            f"{task} needs at least {n_bytes / _GIB:,.1f} GiB of memory, and {holder} has "
            f"{total / _GIB:,.1f} GiB; {advice}"
        )


def _group_limits() -> Iterator[int]:
    """Of this process's Linux control group and those above it, as Docker and Slurm set them."""
    places = {"": ("", "memory.max"), "memory": ("memory", "memory.limit_in_bytes")}  # v2, v1
    with suppress(OSError):
        for line in (_ROOT / "proc/self/cgroup").read_text().splitlines():
            _, controller, path = line.split(":", 2)
            if controller in places:
                (mount, name), own = places[controller], Path(path.lstrip("/"))
                for group in (own, *own.parents):
                    with suppress(OSError, ValueError):  # It may be hidden, or say "max".
                        yield int((_ROOT / "sys/fs/cgroup" / mount / group / name).read_text())
