"""`LayerValue`: a layer's output during lowering, converted on demand to the form that the next layer needs."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from oarlock.errors import ArgumentError
from oarlock.ir.dispatch import call
from oarlock.ir.types import VarType
from oarlock.ir.variable import Variable


class Sparse(NamedTuple):
    """The non-zero entries of a sparse matrix. The last level of their LoD groups them into rows."""

    columns: Variable
    values: Variable | None  # None if all are 1
    width: int
    dtype: VarType

    @property
    def numbers(self) -> Variable:
        if self.values is not None:
            return self.values
        floats = call("cast", {"X": self.columns}, {"in_dtype": self.columns.dtype, "out_dtype": self.dtype})
        return call("scale", {"X": floats}, {"scale": 0.0, "bias": 1.0})

    def weighted_rows(self, matrix: Variable, sparse_gradient: bool) -> Variable:
        """Looks up the matrix's row for each entry's column, and multiplies it by the entry's value."""
        picked = call("lookup_table", {"W": matrix, "Ids": self.columns}, {"is_sparse": sparse_gradient})
        return picked if self.values is None else call("elementwise_mul", {"X": picked, "Y": self.values})


@dataclasses.dataclass(frozen=True)
class LayerValue:
    """The Variables that hold one layer's output: rows of floats in `value`, a column of `ids`, or both.

    An image stays unflattened in `value` until a layer asks for `rows`, so that it can remain channels-last. The LoD is
    kept apart, on the Variable `lod`, which has the same number of rows. A row-wise layer can therefore use operators
    that drop the LoD.
    """

    value: Variable | None = None
    ids: Variable | None = None  # int64 [rows, 1]
    prob: Variable | None = None
    sparse: Sparse | None = None
    lod: Variable | None = None
    level: int = 0  # 1 for sequences, 2 for sequences of them
    extras: Mapping[str, "LayerValue"] = dataclasses.field(default_factory=dict)  # for get_output
    origin: str = ""  # the layer's name

    @classmethod
    def of_sequences(cls, variable: Variable, level: int) -> "LayerValue":
        """Wraps a Variable that carries its own LoD of `level` levels, or none if that is 0."""
        return cls(lod=variable if level else None, level=level).with_data(variable)

    def with_data(self, variable: Variable) -> "LayerValue":
        """Returns a value with this one's LoD, and with `variable` as its floats or ids."""
        is_ids = variable.dtype == VarType.INT64
        return LayerValue(None if is_ids else variable, variable if is_ids else None, lod=self.lod, level=self.level)

    @cached_property
    def rows(self) -> Variable:
        """The floats as a dense [rows, size] matrix."""
        if self.sparse:
            return _densified(self.sparse)
        if self.value is None:
            raise ArgumentError(f"'{self.origin}' holds ids, but numbers are needed; an embedding turns ids into those")
        if len(self.value.shape) == 2:
            return self.value
        sizes = self.value.shape[1:]
        return reshaped(self.value, 0, math.prod(sizes) if min(sizes) >= 0 else -1)

    @property
    def numbers(self) -> Variable:
        """The floats in their present shape, flat or image, for an elementwise function."""
        return self.rows if self.value is None else self.value

    @property
    def labels(self) -> Variable:
        if self.ids is None:
            raise ArgumentError(f"'{self.origin}' holds numbers, but ids are needed, such as an integer_value gives")
        return self.ids

    @cached_property
    def multi_hot(self) -> Variable:
        """The sparse rows as dense counts of how often each column occurs. The entries' values are ignored."""
        assert self.sparse
        return _densified(self.sparse._replace(values=None))

    def image(self, channels: int, *extent: int) -> Variable:
        """Returns the floats as [N, channels, *extent].

        A value that is already an image with these channels keeps its own extent, which may be known only at run time.
        """
        if self.value is not None and len(self.value.shape) == len(extent) + 2 and self.value.shape[1] == channels:
            return self.value
        return reshaped(self.rows, 0, channels, *extent)

    @cached_property
    def sequences(self) -> Variable:
        """The rows, with their LoD."""
        return self.with_lod(self.rows)

    @cached_property
    def whole_sequences(self) -> Variable:
        """The rows, with one sequence for each sample even if they are nested."""
        return call("v2_whole_sequences", {"X": self.sequences}) if self.level > 1 else self.sequences

    @cached_property
    def label_sequences(self) -> Variable:
        return self.with_lod(self.labels)

    @cached_property
    def whole_labels(self) -> Variable:
        """The ids, with one sequence for each sample even if they are nested."""
        return call("v2_whole_sequences", {"X": self.label_sequences}) if self.level > 1 else self.label_sequences

    def with_lod(self, variable: Variable) -> Variable:
        if self.lod is None:
            raise ArgumentError(f"'{self.origin}' has one row for each sample, but sequences are needed")
        return variable if variable is self.lod else call("lod_reset", {"X": variable, "Y": self.lod})

    def matmul(self, matrix: Variable, sparse_gradient: bool = False) -> Variable:
        """rows @ matrix. Sparse rows are never made dense."""
        if self.sparse is None:
            return call("mul", {"X": self.rows, "Y": matrix})
        return summed_by_row(self.sparse.weighted_rows(matrix, sparse_gradient))


def reshaped(x: Variable, *shape: int) -> Variable:
    """A size of 0 keeps the size of that axis."""
    return x if x.shape == shape else call("reshape2", {"X": x}, {"shape": list(shape)})


def summed_by_row(entries: Variable) -> Variable:
    return call("sequence_pool", {"X": entries}, {"pooltype": "SUM"})[0]


def _densified(sparse: Sparse) -> Variable:
    attrs = {"shape": [-1, sparse.width], "dtype": sparse.dtype, "value": 0.0}
    zeros = call("fill_constant_batch_size_like", {"Input": sparse.columns}, attrs)
    return call("sequence_scatter", {"X": zeros, "Ids": sparse.columns, "Updates": sparse.numbers})


def flatten_value(x: LayerValue) -> list[Variable]:
    """Lists the Variables in x and in its extras, each with its LoD attached."""
    if x.sparse:
        own = [each for each in (x.sparse.columns, x.sparse.values) if each is not None]
    else:
        own = [x.with_lod(each) if x.level else each for each in (x.value, x.ids) if each is not None]
    return [*own, *(part for each in x.extras.values() for part in flatten_value(each))]


def unflatten_value(x: LayerValue, parts: Iterator[Variable], deeper: int = 0) -> LayerValue:
    """The inverse of `flatten_value`: builds a value like x from `parts`, whose LoD has `deeper` more levels."""
    level, value, ids, sparse = x.level + deeper, None, None, None
    if x.sparse:
        sparse = x.sparse._replace(columns=next(parts), values=None if x.sparse.values is None else next(parts))
        lod = summed_by_row(sparse.numbers) if level else None
    else:
        value, ids = (None if each is None else next(parts) for each in (x.value, x.ids))
        lod = (ids if value is None else value) if level else None
    extras = {name: unflatten_value(each, parts, deeper) for name, each in x.extras.items()}
    return LayerValue(value, ids, sparse=sparse, lod=lod, level=level, extras=extras, origin=x.origin)


def map_value(x: LayerValue, move: Callable[[Variable], Variable], deeper: int = 0) -> LayerValue:
    """Applies a function to each Variable in x."""
    return unflatten_value(x, map(move, flatten_value(x)), deeper)


def reversed_steps(x: LayerValue) -> LayerValue:
    return map_value(x, lambda part: call("v2_reverse_steps" if x.sparse else "sequence_reverse", {"X": part}))


def one_row_each(x: LayerValue) -> Variable:
    """Returns a Variable with one row for each sample, for operators that only need the batch size."""
    rows = flatten_value(x)[0]
    for _ in range(x.level + bool(x.sparse)):
        rows = call("sequence_pool", {"X": rows}, {"pooltype": "FIRST"})[0]
    return rows
