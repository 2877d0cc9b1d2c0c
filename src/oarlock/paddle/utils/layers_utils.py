"""Nested lists, tuples and dicts of tensors."""

from collections.abc import Sequence

from oarlock.frontend.layers.nests import (
    assert_same_structure,
    convert_to_list,
    flatten,
    is_sequence,
    map_structure,
    pack_sequence_as,
)
from oarlock.ir.variable import Variable

__all__ = [
    "_contain_var", "assert_same_structure", "convert_shape_to_list", "convert_to_list", "flatten", "is_sequence",
    "map_structure", "pack_sequence_as", "to_sequence",
]  # fmt: skip


def to_sequence(nest: object) -> object:
    return nest if is_sequence(nest) else [nest]


def convert_shape_to_list(shape: Sequence[int | Variable] | Variable) -> list[int]:
    """Turns a shape that is a tensor, or holds tensors, into a list of integers."""
    return shape.numpy().astype(int).tolist() if isinstance(shape, Variable) else list(map(int, shape))


def _contain_var(list_or_tuple: Sequence[object]) -> bool:
    return any(isinstance(each, Variable) for each in list_or_tuple)
