"""Time and memory beside the peers. Run with `make benchmark`."""
