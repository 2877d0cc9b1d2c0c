"""Layers that rearrange, slice, pad or index. Where Paddle allowed it, a size or a bound may be a Variable."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.arrays import is_array
from oarlock.frontend.layers.common import apply, choice
from oarlock.frontend.layers.tensors import assign
from oarlock.ir.indexing import infer_flags
from oarlock.ir.variable import Variable

__all__ = [
    "expand", "expand_as", "flatten", "gather", "gather_nd", "index_sample", "index_select", "meshgrid", "nonzero",
    "pad", "pad2d", "rank", "reshape", "roll", "scatter", "shape", "size", "slice", "split", "squeeze", "stack",
    "strided_slice", "transpose", "unsqueeze", "unstack", "where",
]  # fmt: skip


def reshape(
    x: Variable,
    shape: Any,
    actual_shape: Variable | None = None,
    act: str | None = None,
    inplace: bool = False,
    name: str | None = None,
) -> Variable:
    """0 keeps the size of that axis, and -1 takes what is left. With `inplace`, the result is `x` itself."""
    inputs = {"X": x, "Shape": actual_shape}
    return apply("reshape2", inputs, {"shape": shape}, name, act=act, Out=x if inplace else None)


def squeeze(input: Variable, axes: Sequence[int], name: str | None = None) -> Variable:
    return apply("squeeze2", {"X": input}, {"axes": axes}, name, layer="squeeze")


def unsqueeze(input: Variable, axes: Any, name: str | None = None) -> Variable:
    return apply("unsqueeze2", {"X": input}, {"axes": axes}, name)


def flatten(x: Variable, axis: int = 1, name: str | None = None) -> Variable:
    """A matrix whose rows are the axes before `axis`."""
    return apply("flatten2", {"X": x}, {"axis": axis}, name, layer="flatten")


def transpose(x: Variable, perm: Sequence[int], name: str | None = None) -> Variable:
    return apply("transpose2", {"X": x}, {"axis": perm}, name, layer="transpose")


def split(input: Variable, num_or_sections: Any, dim: int | Variable = -1, name: str | None = None) -> list[Variable]:
    """That many equal parts, or parts of the given sizes, of which one may be -1."""
    if isinstance(dim, numbers.Integral) and dim < 0:
        dim += len(getattr(input, "shape", ()))
    how = "sections" if isinstance(num_or_sections, (list, tuple)) else "num"
    return apply("split", {"X": input}, {how: num_or_sections, "axis": dim}, name)


def stack(x: Variable | Sequence[Variable], axis: int = 0) -> Variable:
    if is_array(x[0] if isinstance(x, (list, tuple)) and x else x):
        return apply("tensor_array_to_tensor", {"X": x}, {"axis": axis, "use_stack": True}, layer="stack")[0]
    return apply("stack", {"X": x}, {"axis": axis})


def unstack(x: Variable, axis: int = 0, num: int | None = None) -> list[Variable]:
    count = x.shape[axis] if num is None else num
    if count <= 0:
        raise ArgumentError(f"unstack needs num, because axis {axis} of '{x.name}' has no known size")
    return apply("unstack", {"X": x}, {"axis": axis, "num": count})


def expand(x: Variable, expand_times: Any, name: str | None = None) -> Variable:
    """Tiles each axis that many times."""
    return apply("expand", {"X": x}, {"expand_times": expand_times}, name)


def expand_as(x: Variable, target_tensor: Variable, name: str | None = None) -> Variable:
    return apply("expand_as", {"X": x, "target_tensor": target_tensor}, name=name)


def slice(input: Variable, axes: Sequence[int], starts: Any, ends: Any) -> Variable:
    attrs = {"axes": axes, "starts": _bounded(starts), "ends": _bounded(ends)}
    return apply("slice", {"Input": input}, {**attrs, "infer_flags": infer_flags(len(axes), starts, ends)})


def strided_slice(input: Variable, axes: Sequence[int], starts: Any, ends: Any, strides: Any) -> Variable:
    attrs = {"axes": axes, "starts": _bounded(starts), "ends": _bounded(ends), "strides": strides}
    return apply(
        "strided_slice", {"Input": input}, {**attrs, "infer_flags": infer_flags(len(axes), starts, ends, strides)}
    )


def _bounded(bounds: Any) -> Any:
    """Programs write sys.maxsize for "to the end", which the attribute is too narrow for."""
    if isinstance(bounds, Variable):
        return bounds
    return [each if isinstance(each, Variable) else max(min(each, 2**31 - 1), 1 - 2**31) for each in bounds]


def pad(x: Variable, paddings: Sequence[int], pad_value: float = 0.0, name: str | None = None) -> Variable:
    """`paddings` has the amounts before and after each axis in turn."""
    return apply("pad", {"X": x}, {"paddings": paddings, "pad_value": pad_value}, name)


def pad2d(
    input: Variable,
    paddings: Any = (0, 0, 0, 0),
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
    """Rows by index.

    Differs: A row that is picked twice gets both gradients, whatever `overwrite` is. By default Paddle kept the last.
    """
    return apply("gather", {"X": input, "Index": index})


def gather_nd(input: Variable, index: Variable, name: str | None = None) -> Variable:
    return apply("gather_nd", {"X": input, "Index": index}, name=name)


def scatter(
    input: Variable, index: Variable, updates: Variable, name: str | None = None, overwrite: bool = True
) -> Variable:
    """Replaces rows. One that is named several times gets its last update, or without `overwrite` their sum.

    Differs: The rows of the input that it replaces get no gradient.
    """
    return apply("scatter", {"X": input, "Ids": index, "Updates": updates}, {"overwrite": overwrite}, name)


def where(condition: Variable) -> Variable:
    """The coordinates of each true element."""
    return apply("where_index", {"Condition": condition})


def shape(input: Variable) -> Variable:
    return apply("shape", {"Input": input})


def size(input: Variable) -> Variable:
    return apply("size", {"Input": input})


def rank(input: Variable) -> Variable:
    return assign(np.array([len(input.shape)], "int32"))


def roll(input: Variable, shifts: Any, dims: Any = None) -> Variable:
    """Without `dims`, as if the input were flat."""
    attrs = {"shifts": np.ravel(shifts).tolist(), "dims": [0] if dims is None else np.ravel(dims).tolist()}
    if dims is not None:
        return apply("roll", {"X": input}, attrs)
    return reshape(apply("roll", {"X": reshape(input, [-1, 1])}, attrs), input.shape)


def meshgrid(input: Sequence[Variable], name: str | None = None) -> list[Variable]:
    return apply("meshgrid", {"X": list(input)}, name=name)


def index_select(input: Variable, index: Variable, dim: int = 0) -> Variable:
    return apply("index_select", {"X": input, "Index": index}, {"dim": dim})


def index_sample(x: Variable, index: Variable) -> Variable:
    """out[i, j] = x[i, index[i, j]]."""
    return apply("index_sample", {"X": x, "Index": index})


def nonzero(input: Variable, as_tuple: bool = False) -> Any:
    """The coordinates of each element that is not 0; with `as_tuple`, a column of them for each axis."""
    found = where(input)
    if not as_tuple:
        return found
    return tuple(slice(found, [1], [axis], [axis + 1]) for axis in range(len(input.shape)))
