"""Turning samples into a batch."""

import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.eager.tensor import VarBase
from oarlock.errors import ArgumentError, ArgumentTypeError


def default_collate_fn(batch: Sequence[Any]) -> Any:
    """Stacks each field of the samples. Strings stay a list."""
    if not len(batch):
        raise ArgumentError("a batch needs one or more samples")
    first = batch[0]
    if isinstance(first, (str, bytes)):
        return list(batch)
    if isinstance(first, Mapping):
        return {key: default_collate_fn([sample[key] for sample in batch]) for key in first}
    if isinstance(first, (list, tuple)):
        if any(len(sample) != len(first) for sample in batch):
            raise ArgumentError("the samples of a batch must have the same number of fields")
        return list(map(default_collate_fn, zip(*batch)))
    if not isinstance(first, (np.ndarray, np.generic, numbers.Real, VarBase)):
        raise ArgumentTypeError(
            f"a sample holds arrays, numbers, strings, lists and dicts, but got {type(first).__name__}"
        )
    if len(shapes := {tuple(np.shape(each)) for each in batch}) > 1:
        raise ArgumentError(f"a field has the shapes {sorted(shapes)} within one batch", "Pad them in a collate_fn.")
    return np.stack(list(map(np.asarray, batch)))


def stack_fields(batch: Sequence[object]) -> list[np.ndarray]:
    """Collates as 1.8 does: a sample is a list of fields or one array, and each field is stacked into one array."""
    samples = [sample if isinstance(sample, (list, tuple)) else [sample] for sample in batch]
    return default_collate_fn([list(map(np.asarray, sample)) for sample in samples])


def map_arrays(value: object, convert: Callable[[np.ndarray], object]) -> object:
    """Applies `convert` to each array or tensor in nested dicts and lists. Tuples become lists."""
    if isinstance(value, (np.ndarray, VarBase)):
        return convert(np.asarray(value))
    if isinstance(value, Mapping):
        return {key: map_arrays(item, convert) for key, item in value.items()}
    return [map_arrays(item, convert) for item in value] if isinstance(value, (list, tuple)) else value
