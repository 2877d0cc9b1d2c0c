"""Readers, which are functions that return an iterator of samples, and the decorators that combine them."""
