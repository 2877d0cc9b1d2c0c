"""Optimizer steps on many tensors at once."""
