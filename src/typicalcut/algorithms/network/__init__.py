"""A small convolutional network: the learned, nonlinear basis functions of a model."""
