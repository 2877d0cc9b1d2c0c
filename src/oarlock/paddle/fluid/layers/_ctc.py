"""Connectionist temporal classification, and the edit distance that scores it."""

__all__: list[str] = []
