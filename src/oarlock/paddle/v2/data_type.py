"""What one column of a sample holds."""

import operator

from oarlock.errors import ArgumentError, ArgumentTypeError

__all__ = [
    "InputType", "dense_array", "dense_vector", "dense_vector_sequence", "dense_vector_sub_sequence", "integer_value",
    "integer_value_sequence", "integer_value_sub_sequence", "sparse_binary_vector", "sparse_binary_vector_sequence",
    "sparse_binary_vector_sub_sequence", "sparse_float_vector", "sparse_float_vector_sequence",
    "sparse_float_vector_sub_sequence", "sparse_non_value_slot", "sparse_value_slot", "sparse_vector",
    "sparse_vector_sequence", "sparse_vector_sub_sequence",
]  # fmt: skip


class SequenceType:
    NO_SEQUENCE, SEQUENCE, SUB_SEQUENCE = range(3)


class DataType:
    Dense, SparseNonValue, SparseValue, Index = range(4)


class InputType:
    """The type of a data layer. `seq_type` is 0 for single values, 1 for sequences and 2 for nested sequences."""

    __slots__ = ("dim", "seq_type", "type")

    def __init__(self, dim: int, seq_type: int, tp: int) -> None:
        self.dim, self.seq_type, self.type = whole_number("the size of a data type", dim), seq_type, tp
        if self.dim <= 0 or seq_type not in range(3) or tp not in range(4):
            raise ArgumentError(f"there is no data type of size {dim}, seq_type {seq_type!r} and type {tp!r}")

    def __repr__(self) -> str:
        kind = ("dense_vector", "sparse_binary_vector", "sparse_float_vector", "integer_value")[self.type]
        return f"{kind}{('', '_sequence', '_sub_sequence')[self.seq_type]}({self.dim})"


def whole_number(what: str, value: object) -> int:
    """Converts to an int. It accepts 4.0, because `/` gives that where Python 2 gave 4."""
    try:
        return int(value) if isinstance(value, float) and value.is_integer() else operator.index(value)  # type: ignore[arg-type]
    except TypeError:
        raise ArgumentTypeError(f"{what} must be an integer, but got {value!r}") from None


def dense_vector(dim: int, seq_type: int = 0) -> InputType:
    """A sample is `dim` floats."""
    return InputType(dim, seq_type, DataType.Dense)


def sparse_binary_vector(dim: int, seq_type: int = 0) -> InputType:
    """A sample is a list of the columns that hold 1."""
    return InputType(dim, seq_type, DataType.SparseNonValue)


def sparse_float_vector(dim: int, seq_type: int = 0) -> InputType:
    """A sample is a list of (column, value) pairs."""
    return InputType(dim, seq_type, DataType.SparseValue)


def integer_value(value_range: int, seq_type: int = 0) -> InputType:
    """A sample is an id below `value_range`."""
    return InputType(value_range, seq_type, DataType.Index)


def dense_vector_sequence(dim: int) -> InputType:
    return dense_vector(dim, SequenceType.SEQUENCE)


def dense_vector_sub_sequence(dim: int) -> InputType:
    return dense_vector(dim, SequenceType.SUB_SEQUENCE)


def sparse_binary_vector_sequence(dim: int) -> InputType:
    return sparse_binary_vector(dim, SequenceType.SEQUENCE)


def sparse_binary_vector_sub_sequence(dim: int) -> InputType:
    return sparse_binary_vector(dim, SequenceType.SUB_SEQUENCE)


def sparse_float_vector_sequence(dim: int) -> InputType:
    return sparse_float_vector(dim, SequenceType.SEQUENCE)


def sparse_float_vector_sub_sequence(dim: int) -> InputType:
    return sparse_float_vector(dim, SequenceType.SUB_SEQUENCE)


def integer_value_sequence(value_range: int) -> InputType:
    return integer_value(value_range, SequenceType.SEQUENCE)


def integer_value_sub_sequence(dim: int) -> InputType:
    return integer_value(dim, SequenceType.SUB_SEQUENCE)


dense_array = dense_slot = dense_vector
index_slot = integer_value
integer_sequence = integer_value_sequence
sparse_non_value_slot = sparse_binary_vector
sparse_value_slot = sparse_vector = sparse_float_vector
sparse_vector_sequence = sparse_float_vector_sequence
sparse_vector_sub_sequence = sparse_float_vector_sub_sequence
