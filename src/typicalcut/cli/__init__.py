"""The `typicalcut` command. Modules import NumPy only when run, so `--help` is instant."""
