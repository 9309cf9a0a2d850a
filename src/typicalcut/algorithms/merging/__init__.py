"""Typical cuts taken level by level, on a shrinking graph of regions."""
