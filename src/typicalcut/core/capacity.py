"""Refusing work that cannot fit in memory, before the system kills the process for trying."""

_GIB = 2**30


def require_memory(n_bytes: int, task: str, advice: str) -> None:
    """`n_bytes` is a low estimate, so that nothing is refused that could have run."""
    if n_bytes < _GIB:
        return
    import psutil

    total = psutil.virtual_memory().total
    if n_bytes > total:
        raise MemoryError(
            f"{task} needs at least {n_bytes / _GIB:,.1f} GiB of memory, and this machine has "
            f"{total / _GIB:,.1f} GiB; {advice}"
        )
