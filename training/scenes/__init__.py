"""Labelled scenes of cells, grains and particles, drawn from random numbers alone."""

from training.scenes.catalogue import KINDS, draw_scene

__all__ = ["KINDS", "draw_scene"]
