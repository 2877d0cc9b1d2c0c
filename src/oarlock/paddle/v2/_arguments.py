"""Checks of the sizes and numbers that layers and evaluators are given."""

import numbers
from collections.abc import Sequence

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.paddle.v2._layer import LayerOutput, as_layer
from oarlock.paddle.v2.data_type import whole_number


def common_size(name: str, inputs: Sequence[LayerOutput]) -> int:
    sizes = [as_layer(each).size for each in inputs]
    if len(set(sizes)) != 1:
        raise ArgumentError(f"'{name}' needs inputs of one size, but theirs are {sizes}")
    return sizes[0]


def one_column(what: str, given: LayerOutput) -> LayerOutput:
    """Returns the layer, after checking that its size is 1."""
    if as_layer(given).size != 1:
        raise ArgumentError(f"{what} must have size 1, but '{given.name}' has {given.size}")
    return given


def positive(what: str, given: object) -> int:
    if (count := whole_number(what, given)) <= 0:
        raise ArgumentError(f"{what} must be positive, but got {given}")
    return count


def real(what: str, given: object) -> float:
    if not isinstance(given, numbers.Real):
        raise ArgumentTypeError(f"{what} must be a number, but got {given!r}")
    return float(given)
