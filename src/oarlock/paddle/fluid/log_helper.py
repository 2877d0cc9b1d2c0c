"""Loggers that leave the root logger's settings alone."""

import logging

__all__ = ["get_logger"]


def get_logger(name: str, level: int | str, fmt: str | None = None) -> logging.Logger:
    """Returns a logger that writes to standard error and does not propagate to its ancestors."""
    to_stderr, named = logging.StreamHandler(), logging.getLogger(name)
    to_stderr.setFormatter(logging.Formatter(fmt))
    named.addHandler(to_stderr)
    named.setLevel(level)
    named.propagate = False
    return named
