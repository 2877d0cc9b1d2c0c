"""Nested lists, tuples and dicts of tensors, which cells, loops and branches take in place of one."""

from collections.abc import Callable, Sequence
from typing import Any

from oarlock.errors import ArgumentError, ArgumentTypeError

__all__ = ["assert_same_structure", "convert_to_list", "flatten", "is_sequence", "map_structure", "pack_sequence_as"]


def convert_to_list(value: Any, n: int, name: str, dtype: type = int) -> list[Any]:
    """Expands one value to a list of `n`, or checks that a list has `n` values of that type."""
    try:
        values = [value] * n if isinstance(value, dtype) else list(value)
        if len([dtype(each) for each in values]) == n:
            return values
    except (TypeError, ValueError):
        pass
    raise ArgumentError(f"{name} must be one {dtype.__name__} or a list of {n}, but got {value!r}")


def is_sequence(seq: object) -> bool:
    return isinstance(seq, (dict, Sequence)) and not isinstance(seq, (str, bytes))


def _children(nest: Any) -> Sequence[object]:
    return [nest[key] for key in sorted(nest)] if isinstance(nest, dict) else nest


def flatten(nest: object) -> list[Any]:
    """Returns the leaves of a nest. A dict's values are taken in the order of its sorted keys."""
    return [leaf for child in _children(nest) for leaf in flatten(child)] if is_sequence(nest) else [nest]


def pack_sequence_as(structure: object, flat_sequence: Sequence[object]) -> Any:
    """Arranges flat values into a nest like `structure`. The inverse of `flatten`."""
    if (count := len(flatten(structure))) != len(flat_sequence):
        raise ArgumentError(f"the structure has {count} leaves, but got {len(flat_sequence)} values for it")
    leaves = iter(flat_sequence)

    def rebuilt(nest: Any) -> object:
        if not is_sequence(nest):
            return next(leaves)
        children = [rebuilt(child) for child in _children(nest)]
        if isinstance(nest, dict):
            by_key = dict(zip(sorted(nest), children))
            return type(nest)((key, by_key[key]) for key in nest)
        return type(nest)(*children) if hasattr(nest, "_fields") else type(nest)(children)

    return rebuilt(structure)


def map_structure(func: Callable[..., object], *structure: object) -> Any:
    """Applies `func` to the corresponding leaves of the nests, and returns the results in the same structure."""
    return pack_sequence_as(structure[0], list(map(func, *map(flatten, structure))))


def assert_same_structure(nest1: object, nest2: object, check_types: bool = True) -> None:
    outlines = [_outline(nest, with_types=False) for nest in (nest1, nest2)]
    if outlines[0] != outlines[1]:
        raise ArgumentError(f"the structures {outlines[0]} and {outlines[1]} must be the same")
    outlines = [_outline(nest, with_types=check_types) for nest in (nest1, nest2)]
    if outlines[0] != outlines[1]:
        raise ArgumentTypeError(f"the structures {outlines[0]} and {outlines[1]} must be of the same types")


def _outline(nest: Any, with_types: bool) -> str:
    if not is_sequence(nest):
        return "."
    keys = [f"{key}: " for key in sorted(nest)] if isinstance(nest, dict) else [""] * len(nest)
    parts = ", ".join(key + _outline(child, with_types) for key, child in zip(keys, _children(nest)))
    return f"{type(nest).__name__ if with_types else ''}[{parts}]"
