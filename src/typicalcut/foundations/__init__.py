"""Data types, files and policies that every other layer builds on."""
