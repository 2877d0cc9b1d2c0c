"""Sorting, and the largest and smallest elements."""

import functools

from oarlock.export.define import accepts_zero_dim, numpy_dtype, rule
from oarlock.export.wires import Size, Wire, dim_of, emit, emit_many, vector, with_dim


@rule("top_k top_k_v2", dynamic="k", ignores="sorted")
@accepts_zero_dim
def top_k(x: Wire, *, k: Size, axis: int = -1, largest: bool = True) -> tuple[Wire, ...]:
    shape = with_dim(x.shape, axis, dim_of(k))
    return tuple(emit_many("TopK", 2, x, vector([k]), axis=axis, largest=int(largest), shape=shape))


@rule("argsort")
@accepts_zero_dim
def argsort(x: Wire, *, axis: int, descending: bool) -> tuple[Wire, ...]:
    return top_k(x, k=x.size(axis), axis=axis, largest=descending)


def _position(
    onnx_type: str, x: Wire, *, axis: int, keepdims: bool, flatten: bool, dtype: int, flatten_keeps_axes: bool
) -> Wire:
    found = emit(
        onnx_type, x.reshape(-1) if flatten else x, axis=0 if flatten else axis % x.rank, keepdims=int(keepdims)
    )
    found = found.reshape(*[1] * x.rank * keepdims * flatten_keeps_axes) if flatten else found
    return found if dtype < 0 else found.cast(numpy_dtype(dtype))


rule("arg_max")(accepts_zero_dim(functools.partial(_position, "ArgMax")))
rule("arg_min")(accepts_zero_dim(functools.partial(_position, "ArgMin")))
