"""Norms and square matrices."""

from oarlock.paddle.tensor.linalg import cholesky, det, matrix_power, norm, solve
from oarlock.paddle.tensor.linalg import inverse as inv

__all__ = ["cholesky", "det", "inv", "matrix_power", "norm", "solve"]
