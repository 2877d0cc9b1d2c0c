"""What the reparameterizations of a weight share."""

from oarlock.errors import ArgumentError
from oarlock.frontend.dygraph.base import current_tracer
from oarlock.frontend.dygraph.layer import Layer
from oarlock.ir.variable import Parameter, Variable
from oarlock.paddle.nn._steps import reshape, transpose


def pop_parameter(layer: Layer, name: str, purpose: str) -> Parameter:
    current_tracer(purpose)
    if layer._parameters.get(name) is None:
        raise ArgumentError(f"{purpose}: {type(layer).__name__} has no parameter '{name}'")
    return layer._parameters.pop(name)


def as_matrix(weight: Variable, dim: int) -> Variable:
    others = [axis for axis in range(len(weight.shape)) if axis != dim]
    return reshape(transpose(weight, dim, *others), [weight.shape[dim], -1])
