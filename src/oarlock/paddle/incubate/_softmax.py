"""Softmax under a mask, for attention scores."""

from oarlock.ir.variable import Variable
from oarlock.paddle import tensor
from oarlock.paddle.nn.functional import softmax


def softmax_mask_fuse(x: Variable, mask: Variable, name: str | None = None) -> Variable:
    """Returns the softmax of `x + mask` along the last axis."""
    return softmax(x + mask, name=name)


def softmax_mask_fuse_upper_triangle(x: Variable) -> Variable:
    """Returns the softmax along the last axis, in which each row attends only to the columns up to its own."""
    future = tensor.triu(tensor.ones_like(x), 1).astype("bool")
    return softmax(tensor.where(future, tensor.full_like(x, float("-inf")), x))
