"""The element-wise functions that Paddle generates from its operators."""

from oarlock.paddle.tensor._methods import sigmoid, sigmoid_
from oarlock.paddle.tensor._table import *

__all__ = ["sigmoid", "sigmoid_"]
