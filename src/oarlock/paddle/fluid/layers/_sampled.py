"""Losses that avoid a softmax over every class."""

__all__: list[str] = []
