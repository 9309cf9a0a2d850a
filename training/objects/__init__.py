"""Training the built-in `objects` model: `make objects-model`."""
