"""Kernels for variable-length sequences."""
