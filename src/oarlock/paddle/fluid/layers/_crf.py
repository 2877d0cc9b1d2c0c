"""Conditional random fields, and the scoring of the chunks that they tag."""

__all__: list[str] = []
