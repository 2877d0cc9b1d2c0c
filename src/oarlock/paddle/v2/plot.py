"""Curves of a cost."""

from oarlock.paddle.utils.plot import Ploter

__all__ = ["Ploter"]
