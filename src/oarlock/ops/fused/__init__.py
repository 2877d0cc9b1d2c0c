"""Operators that passes create, and that no program contains."""
