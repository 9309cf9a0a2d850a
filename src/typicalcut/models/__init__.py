"""The kinds of model, their files, and the choice between the built-in ones."""
