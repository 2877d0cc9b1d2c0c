"""Eager models: `Layer` and its containers, entering dygraph mode, and data parallelism."""
