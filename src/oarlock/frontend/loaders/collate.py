"""Turning samples into a batch."""

import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.eager.tensor import VarBase
from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.frontend.mode import dygraph_tracer


def default_collate_fn(batch: Sequence[Any]) -> Any:
    """Stacks each field of the samples. Strings stay a list."""
    if not len(batch):
        raise ArgumentError("a batch needs one or more samples")
    first = batch[0]
    if isinstance(first, (str, bytes)):
        return list(batch)
    if isinstance(first, Mapping):
        return {key: default_collate_fn([sample[key] for sample in batch]) for key in first}
    if isinstance(first, Sequence):
        if any(len(sample) != len(first) for sample in batch):
            raise ArgumentError("the samples of a batch must have the same number of fields")
        return list(map(default_collate_fn, zip(*batch)))
    if not isinstance(first, (np.ndarray, np.generic, numbers.Number, VarBase)):
        raise ArgumentTypeError(
            f"a sample holds arrays, numbers, strings, lists and dicts, but got {type(first).__name__}"
        )
    if len(shapes := {tuple(np.shape(each)) for each in batch}) > 1:
        raise ArgumentError(f"a field has the shapes {sorted(shapes)} within one batch", "Pad them in a collate_fn.")
    stacked = np.stack(list(map(np.asarray, batch)))
    tracer = dygraph_tracer()
    return tracer.tensor(stacked) if tracer and isinstance(first, VarBase) else stacked


def default_convert_fn(batch: object) -> object:
    """Stands in for collation where a sample is a whole batch. It only turns tuples into lists."""
    if isinstance(batch, Mapping):
        return {key: default_convert_fn(item) for key, item in batch.items()}
    return list(map(default_convert_fn, batch)) if isinstance(batch, (list, tuple)) else batch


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
