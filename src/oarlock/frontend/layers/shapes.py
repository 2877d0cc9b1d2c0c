"""Layers that rearrange, slice, pad or index. Where Paddle allowed it, a size or a bound may be a Variable."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.arrays import is_array
from oarlock.frontend.layers.common import apply, choice
from oarlock.frontend.layers.tensors import assign
from oarlock.ir.aliases import IntOrInts, IntOrTensor, OneOrMany, ShapeOrTensor
from oarlock.ir.indexing import infer_flags
from oarlock.ir.variable import Variable

__all__ = [
    "expand", "expand_as", "flatten", "gather", "gather_nd", "index_sample", "index_select", "meshgrid", "nonzero",
    "pad", "pad2d", "rank", "reshape", "roll", "scatter", "shape", "size", "slice", "split", "squeeze", "stack",
    "strided_slice", "transpose", "unsqueeze", "unstack", "where",
]  # fmt: skip


def reshape(
    x: Variable,
    shape: ShapeOrTensor,
    actual_shape: Variable | None = None,
    act: str | None = None,
    inplace: bool = False,
    name: str | None = None,
) -> Variable:
    """Gives x a new shape. A size of 0 copies that axis's size, and -1 is inferred from the rest.

    With `inplace`, the result is `x` itself.
    """
    inputs = {"X": x, "Shape": actual_shape}
    return apply("reshape2", inputs, {"shape": shape}, name, act=act, Out=x if inplace else None)


def squeeze(input: Variable, axes: Sequence[int], name: str | None = None) -> Variable:
    """Removes axes of size 1."""
    return apply("squeeze2", {"X": input}, {"axes": axes}, name, layer="squeeze")


def unsqueeze(input: Variable, axes: OneOrMany[IntOrTensor], name: str | None = None) -> Variable:
    """Inserts axes of size 1."""
    return apply("unsqueeze2", {"X": input}, {"axes": axes}, name)


def flatten(x: Variable, axis: int = 1, name: str | None = None) -> Variable:
    """Reshapes x to a matrix: the axes before `axis` become its rows, and the rest its columns."""
    return apply("flatten2", {"X": x}, {"axis": axis}, name, layer="flatten")


def transpose(x: Variable, perm: Sequence[int], name: str | None = None) -> Variable:
    """Permutes the axes of x."""
    return apply("transpose2", {"X": x}, {"axis": perm}, name, layer="transpose")


def split(
    input: Variable, num_or_sections: int | Sequence[IntOrTensor], dim: int | Variable = -1, name: str | None = None
) -> list[Variable]:
    """Splits a tensor into that many equal parts, or into parts of the given sizes, of which one may be -1."""
    if isinstance(dim, numbers.Integral) and dim < 0:
        dim += len(getattr(input, "shape", ()))
    how = "sections" if isinstance(num_or_sections, (list, tuple)) else "num"
    return apply("split", {"X": input}, {how: num_or_sections, "axis": dim}, name)


def stack(x: Variable | Sequence[Variable], axis: int = 0) -> Variable:
    """Joins tensors along a new axis."""
    if is_array(x[0] if isinstance(x, (list, tuple)) and x else x):
        return apply("tensor_array_to_tensor", {"X": x}, {"axis": axis, "use_stack": True}, layer="stack")[0]
    return apply("stack", {"X": x}, {"axis": axis})


def unstack(x: Variable, axis: int = 0, num: int | None = None) -> list[Variable]:
    count = x.shape[axis] if num is None else num
    if count == 0 == x.shape[axis]:
        return []
    if count <= 0:
        raise ArgumentError(f"unstack needs num, because axis {axis} of '{x.name}' has no known size")
    return apply("unstack", {"X": x}, {"axis": axis, "num": count})


def expand(x: Variable, expand_times: ShapeOrTensor, name: str | None = None) -> Variable:
    """Tiles each axis that many times."""
    return apply("expand", {"X": x}, {"expand_times": expand_times}, name)


def expand_as(x: Variable, target_tensor: Variable, name: str | None = None) -> Variable:
    return apply("expand_as", {"X": x, "target_tensor": target_tensor}, name=name)


def slice(input: Variable, axes: Sequence[int], starts: ShapeOrTensor, ends: ShapeOrTensor) -> Variable:
    """Takes `starts[i]:ends[i]` along each `axes[i]`."""
    attrs = {"axes": axes, "starts": _bounded(starts), "ends": _bounded(ends)}
    return apply("slice", {"Input": input}, {**attrs, "infer_flags": infer_flags(len(axes), starts, ends)})


def strided_slice(
    input: Variable, axes: Sequence[int], starts: ShapeOrTensor, ends: ShapeOrTensor, strides: ShapeOrTensor
) -> Variable:
    attrs = {"axes": axes, "starts": _bounded(starts), "ends": _bounded(ends), "strides": strides}
    return apply(
        "strided_slice", {"Input": input}, {**attrs, "infer_flags": infer_flags(len(axes), starts, ends, strides)}
    )


def _bounded(bounds: ShapeOrTensor) -> ShapeOrTensor:
    """Clamps slice bounds to the attribute's 32 bits. Programs often write sys.maxsize for "to the end"."""
    if isinstance(bounds, Variable):
        return bounds
    return [each if isinstance(each, Variable) else max(min(each, 2**31 - 1), 1 - 2**31) for each in bounds]


def pad(x: Variable, paddings: Sequence[int], pad_value: float = 0.0, name: str | None = None) -> Variable:
    """Pads with a constant. `paddings` lists the amounts before and after each axis in turn."""
    return apply("pad", {"X": x}, {"paddings": paddings, "pad_value": pad_value}, name)


def pad2d(
    input: Variable,
    paddings: ShapeOrTensor = (0, 0, 0, 0),
    mode: str = "constant",
    pad_value: float = 0.0,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Variable:
    """Pads the top, bottom, left and right, with a `constant`, or by `reflect` or `edge`."""
    choice("data_format", data_format, "NCHW", "NHWC")
    attrs = {"paddings": paddings, "mode": mode, "pad_value": pad_value, "data_format": data_format}
    return apply("pad2d", {"X": input}, attrs, name)


def gather(input: Variable, index: Variable, overwrite: bool = True) -> Variable:
    """Selects rows by index.

    Differs: A row that is picked twice gets both gradients, whatever `overwrite` is. By default Paddle kept the last.
    """
    return apply("gather", {"X": input, "Index": index})


def gather_nd(input: Variable, index: Variable, name: str | None = None) -> Variable:
    """Selects elements or slices by the coordinates along the last axis of `index`."""
    return apply("gather_nd", {"X": input, "Index": index}, name=name)


def scatter(
    input: Variable, index: Variable, updates: Variable, name: str | None = None, overwrite: bool = True
) -> Variable:
    """Replaces the rows at `index`. A repeated index takes its last update or, without `overwrite`, their sum.

    Differs: The rows of the input that it replaces get no gradient.
    """
    return apply("scatter", {"X": input, "Ids": index, "Updates": updates}, {"overwrite": overwrite}, name)


def where(condition: Variable) -> Variable:
    """Returns the coordinates of each true element."""
    return apply("where_index", {"Condition": condition})


def shape(input: Variable) -> Variable:
    return apply("shape", {"Input": input})


def size(input: Variable) -> Variable:
    return apply("size", {"Input": input})


def rank(input: Variable) -> Variable:
    return assign(np.array([len(input.shape)], "int32"))


def roll(input: Variable, shifts: IntOrInts, dims: IntOrInts | None = None) -> Variable:
    """Shifts elements cyclically along `dims`. Without `dims`, it shifts the flattened input."""
    attrs = {"shifts": np.ravel(shifts).tolist(), "dims": [0] if dims is None else np.ravel(dims).tolist()}
    if dims is not None:
        return apply("roll", {"X": input}, attrs)
    return reshape(apply("roll", {"X": reshape(input, [-1, 1])}, attrs), input.shape)


def meshgrid(input: Sequence[Variable], name: str | None = None) -> list[Variable]:
    return apply("meshgrid", {"X": list(input)}, name=name)


def index_select(input: Variable, index: Variable, dim: int = 0) -> Variable:
    return apply("index_select", {"X": input, "Index": index}, {"dim": dim})


def index_sample(x: Variable, index: Variable) -> Variable:
    """Selects from each row: out[i, j] = x[i, index[i, j]]."""
    return apply("index_sample", {"X": x, "Index": index})


def nonzero(input: Variable, as_tuple: bool = False) -> Variable | Any:
    """Returns the coordinates of each nonzero element. With `as_tuple`, returns one column for each axis."""
    found = where(input)
    if not as_tuple:
        return found
    return tuple(slice(found, [1], [axis], [axis + 1]) for axis in range(len(input.shape)))
