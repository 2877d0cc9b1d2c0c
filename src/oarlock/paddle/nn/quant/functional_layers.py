"""Tensor functions as layers, so that a tool that walks a model's layers finds them."""

from collections.abc import Callable
from typing import ClassVar

from oarlock.frontend.dygraph.layer import Layer
from oarlock.ir.variable import Variable
from oarlock.paddle.tensor import manipulation, math

__all__ = ["FloatFunctionalLayer", "add", "concat", "divide", "flatten", "multiply", "reshape", "subtract", "transpose"]


class FloatFunctionalLayer(Layer):
    _function: ClassVar[Callable[..., Variable]]

    def forward(self, *args: object, **kwargs: object) -> Variable:
        return type(self)._function(*args, **kwargs)


class add(FloatFunctionalLayer):
    _function = math.add


class subtract(FloatFunctionalLayer):
    _function = math.subtract


class multiply(FloatFunctionalLayer):
    _function = math.multiply


class divide(FloatFunctionalLayer):
    _function = math.divide


class concat(FloatFunctionalLayer):
    _function = manipulation.concat


class flatten(FloatFunctionalLayer):
    _function = manipulation.flatten


class reshape(FloatFunctionalLayer):
    _function = manipulation.reshape


class transpose(FloatFunctionalLayer):
    _function = manipulation.transpose
