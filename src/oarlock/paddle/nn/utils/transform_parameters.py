"""Parameters as one vector."""

import math
from collections.abc import Sequence

import numpy as np

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.tensors import concat
from oarlock.ir.variable import Variable
from oarlock.paddle.nn._steps import reshape

__all__ = ["parameters_to_vector", "vector_to_parameters"]


def parameters_to_vector(parameters: Sequence[Variable], name: str | None = None) -> Variable:
    return concat([reshape(each.detach(), [-1]) for each in parameters])


def vector_to_parameters(vec: Variable, parameters: Sequence[Variable], name: str | None = None) -> None:
    ends = np.cumsum([math.prod(each.shape) for each in parameters])
    if list(vec.shape) != [ends[-1]]:
        raise ArgumentError(f"the parameters have {ends[-1]} values, but the vector is {vec.spec}")
    for parameter, values in zip(parameters, np.split(vec.numpy(), ends[:-1])):
        parameter.set_value(values.reshape(parameter.shape))
