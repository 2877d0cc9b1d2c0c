"""Convolution, pooling, normalization and dropout."""
