"""Eager execution: tensors that hold their values, the tape that differentiates them, and graph capture."""
