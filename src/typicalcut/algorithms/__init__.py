"""Affinities, inference and cuts: arrays in, arrays out."""
