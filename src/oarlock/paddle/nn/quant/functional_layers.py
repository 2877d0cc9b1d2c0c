"""Tensor functions as layers, so that a tool that walks a model's layers finds them."""

from collections.abc import Callable
from typing import ClassVar

from oarlock.frontend.dygraph.layer import Layer
from oarlock.ir.variable import Variable
from oarlock.paddle import tensor

__all__ = ["FloatFunctionalLayer", "add", "concat", "divide", "flatten", "multiply", "reshape", "subtract", "transpose"]


class FloatFunctionalLayer(Layer):
    _function: ClassVar[Callable[..., Variable]]

    def forward(self, *args: object, **kwargs: object) -> Variable:
        return type(self)._function(*args, **kwargs)


class add(FloatFunctionalLayer):
    _function = tensor.add


class subtract(FloatFunctionalLayer):
    _function = tensor.subtract


class multiply(FloatFunctionalLayer):
    _function = tensor.multiply


class divide(FloatFunctionalLayer):
    _function = tensor.divide


class concat(FloatFunctionalLayer):
    _function = tensor.concat


class flatten(FloatFunctionalLayer):
    _function = tensor.flatten


class reshape(FloatFunctionalLayer):
    _function = tensor.reshape


class transpose(FloatFunctionalLayer):
    _function = tensor.transpose
