"""The typical, normalized and minimum cuts of any graph."""
