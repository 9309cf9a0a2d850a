"""Run every benchmark, or the ones named on the command line.

Most users' processors have AVX2 and no more, so every library is held to that. AVX512=1 lifts it.
"""

import os
import sys
from importlib import import_module
from pathlib import Path

SUITES = [
    "objects",
    "taught",
    "few_labels",
    "photos",
    "network",
    "quality",
    "deep",
    "ablation",
    "teaching",
    "seeds",
    "normalized",
    "command",
    "scoring",
    "tables",
    "exchange",
    "volumes",
    "accuracy",
    "large",
    "scaling",
]
BY_NAME = ["taught_peers"]  # It needs TensorFlow and Cellpose, and over an hour.

AVX2 = {
    "NUMBA_CPU_NAME": "znver3",
    "NUMBA_CPU_FEATURES": "+avx2,+fma",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
    "OPENCV_CPU_DISABLE": "AVX512-SKX",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}

if "avx512f" in Path("/proc/cpuinfo").read_text() and not os.environ.get("AVX512"):
    os.environ |= AVX2
for name in sys.argv[1:] or SUITES:
    if name not in SUITES + BY_NAME:
        sys.exit(f"no benchmark is called {name}; choose from {', '.join(SUITES + BY_NAME)}")
    import_module(f"benchmarks.{name}").main()
