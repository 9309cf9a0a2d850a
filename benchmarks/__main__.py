"""Run every benchmark, or the ones named on the command line."""

import sys
from importlib import import_module

SUITES = [
    "objects",
    "taught",
    "few_labels",
    "photos",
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
BY_NAME = ["stardist", "taught_peers"]  # They need TensorFlow or Cellpose.

for name in sys.argv[1:] or SUITES:
    if name not in SUITES + BY_NAME:
        sys.exit(f"no benchmark is called {name}; choose from {', '.join(SUITES + BY_NAME)}")
    import_module(f"benchmarks.{name}").main()
