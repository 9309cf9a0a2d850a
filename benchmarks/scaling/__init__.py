"""Every public feature on inputs that nobody tuned to, at one size and at ten times that size.

CASES="thin command/learn" picks the cases whose names hold any of those words.
CLOCK=cpu adds up the time of all threads, which is steadier on a busy machine.
"""

import math
import os
import tempfile

from benchmarks.measuring import duration
from benchmarks.scaling.cases import CASES
from benchmarks.scaling.running import LIMIT_SECONDS, measure

_WANTED_SPEED = 2
_MOST_GROWTH = 15  # Ten times the size no longer fits in the caches.
_NOTICEABLE_MIB = 8


def _time(seconds):
    return f"cut off at {LIMIT_SECONDS} s" if math.isinf(seconds) else duration(seconds)


def _row(name, case, folder):
    """The cells of a case's row, and its gaps, each with the factor by which it misses."""
    small, large = measure(name, None, folder)
    if math.isinf(large.seconds):
        return [_time(small.seconds), _time(large.seconds)], [(math.inf, "was cut off")]
    growth = large.seconds / small.seconds
    swelling = large.mib / max(small.mib, _NOTICEABLE_MIB)
    cells = [_time(small.seconds), _time(large.seconds), f"{growth:.1f}×"]
    cells.append(f"{small.mib:,.0f}, {large.mib:,.0f} MiB")
    gaps = [
        (growth / _MOST_GROWTH, f"takes {growth:.0f} times as long at ten times the size"),
        (swelling / _MOST_GROWTH, f"takes {swelling:.0f} times the memory at ten times the size"),
    ]
    if case.peers:
        runs = {peer: measure(name, peer, folder) for peer in case.peers}
        peer = min(runs, key=lambda peer: runs[peer][1].seconds)
        speeds = [a.seconds / b.seconds for a, b in zip(runs[peer], (small, large), strict=True)]
        cells += [peer, _time(runs[peer][1].seconds), f"{runs[peer][1].mib:,.0f} MiB"]
        cells.append(", ".join(f"{speed:.1f}×" for speed in speeds))
        gaps.append(
            (_WANTED_SPEED / min(speeds), f"runs at {min(speeds):.2f}× the speed of {peer}")
        )
    return cells, gaps


def main():
    words = os.environ.get("CASES", "").split() or [""]
    names = [name for name in CASES if any(word in name for word in words)]
    if not names:
        raise SystemExit(f"CASES matches none of {', '.join(CASES)}")
    print("\n### At one size, and at ten times that size\n")
    print("| Case | Size | Time | At 10× | Growth | Memory | Fastest peer ", end="")
    print("| Its time at 10× | Its memory | Our speed |\n" + "|---" * 10 + "|")
    gaps = []
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            try:
                cells, found = _row(name, CASES[name], folder)
            except ChildProcessError as error:
                cells, found = ["failed"], [(math.inf, f"failed: {error}")]
            cells = [name, f"{CASES[name].size:,}", *cells, *[""] * 8][:10]
            print(f"| {' | '.join(cells)} |", flush=True)
            gaps += [(factor, f"- {name} {text}") for factor, text in found if factor > 1]
    worst = [text for _, text in sorted(gaps, reverse=True)]
    print("\nThe worst gaps first:\n", *(worst or ["- none"]), sep="\n")
