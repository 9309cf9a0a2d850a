"""`python -m experiments [NAME ...]` redoes the pictures and figures of docs/method/paper.md."""

import sys

from experiments import appendix, noisy_edge, photographs, sampler, shadows

EXPERIMENTS = {
    "figure1": noisy_edge.figure1,
    "figure3": sampler.figure3,
    "figure4": sampler.figure4,
    "figure5": photographs.figure5,
    "figure6": photographs.figure6,
    "figure7": shadows.figure7,
    "figure8": shadows.figure8,
    "appendix": appendix.growing_background,
}

if unknown := set(sys.argv[1:]) - set(EXPERIMENTS):
    sys.exit(f"there is no {unknown.pop()}; choose from {', '.join(EXPERIMENTS)}")
for name in sys.argv[1:] or EXPERIMENTS:
    print(f"\n{name}")
    EXPERIMENTS[name]()
