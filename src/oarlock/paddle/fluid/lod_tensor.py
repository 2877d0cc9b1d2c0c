"""Making LoD tensors from arrays and lists."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.frontend.places import Place
from oarlock.ir.aliases import ArrayLike
from oarlock.runtime.lod_tensor import LoDTensor

__all__ = ["create_lod_tensor", "create_random_int_lodtensor"]

Lengths = Sequence[Sequence[int]]


def create_lod_tensor(data: np.ndarray | LoDTensor | list[Any], recursive_seq_lens: Lengths, place: Place) -> LoDTensor:
    """Creates a LoDTensor from an array, a LoDTensor or a list of sequences.

    Each item of a sequence becomes a row, with an axis of size 1 added at the end.
    """
    if isinstance(data, list):
        data = _rows_of(data, recursive_seq_lens)
    elif not isinstance(data, (np.ndarray, LoDTensor)):
        raise ArgumentTypeError(f"data must be an array, a list or a LoDTensor, but got {type(data).__name__}")
    tensor = LoDTensor(recursive_seq_lens)
    tensor.set(data, place)
    if not tensor.has_valid_recursive_sequence_lengths():
        raise ArgumentError(f"the data has {tensor.shape()[0]} rows, but the lengths add up to {tensor.lod()[-1][-1]}")
    return tensor


def _rows_of(sequences: list[Sequence[ArrayLike]], given: Lengths) -> np.ndarray:
    lengths = [len(sequence) if hasattr(sequence, "__len__") else None for sequence in sequences]
    if [lengths] != [list(level) for level in given]:
        raise ArgumentError(f"the sequences have lengths {[lengths]}, but recursive_seq_lens is {given}")
    return np.array([item for sequence in sequences for item in sequence])[..., np.newaxis]


def create_random_int_lodtensor(
    recursive_seq_lens: Lengths, base_shape: Sequence[int], place: Place, low: int, high: int
) -> LoDTensor:
    """Creates a LoDTensor of integers from `low` to `high`, both included, drawn with NumPy's global generator."""
    shape = [sum(recursive_seq_lens[-1]), *base_shape]
    return create_lod_tensor(np.random.randint(low, high + 1, shape).astype("int64"), recursive_seq_lens, place)
