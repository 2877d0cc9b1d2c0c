"""2.x's ways of repeating a tensor's elements."""

from collections.abc import Sequence
from typing import Any

from torch import Size, Tensor

from oarlock.ir.attributes import Ints
from oarlock.ir.schema import TensorAttr
from oarlock.ir.types import Shape, Spec
from oarlock.ops.broadcast import unbroadcast
from oarlock.ops.define import gradient, op
from oarlock.ops.shapes import agree, known, product, replaced, require

Sizes = Sequence[int | None]


def _padded(sizes: Sequence[int], rank: int) -> Shape:
    return (1,) * (rank - len(sizes)) + tuple(sizes)


def _expanded(old: Sequence[int], wanted: Sizes) -> Shape:
    """-1 keeps a size."""
    problem = f"shape {list(old)} cannot be expanded to {list(known(wanted))}"
    require(len(old) <= len(wanted) and -1 not in wanted[: len(wanted) - len(old)], problem)
    pairs = list(zip(_padded(old, len(wanted)), wanted))
    require(all(new is None or size == 1 or agree(size, new) for size, new in pairs), problem)
    return known(size if new == -1 or (new is None and size > 1) else new for size, new in pairs)


@op(
    "expand_v2: X -> Out",
    lambda x, *, shape: x.reshaped(*_expanded(x.shape, shape)),
    tensor_attrs={"shape": TensorAttr("Shape", "expand_shapes_tensor")},
)
def expand(x: Tensor, *, shape: Ints = ()) -> Tensor:
    return x.new_empty(_expanded(x.shape, shape)).copy_(x)


def _expanded_as_shape(x: Spec, like: Spec | None, *, target_shape: Ints) -> Spec:
    wanted = target_shape if like is None else like.shape
    return x.reshaped(*_expanded(x.shape, [None if size < 0 else size for size in wanted]))


@op("expand_as_v2: X Y?~ -> Out", _expanded_as_shape)
def expand_as(x: Tensor, like: Tensor | None, *, target_shape: Ints = ()) -> Tensor:
    return expand(x, shape=target_shape if like is None else like.shape)


@gradient("expand_v2", "expand_as_v2", view=True)
def expand_grad(x_shape: Size, d_out: Tensor) -> Tensor:
    return unbroadcast(d_out, x_shape, -1, is_y=False)


def _tiled_shape(x: Spec, *, repeat_times: Sizes) -> Spec:
    require(all(count is None or count > 0 for count in repeat_times), "each of repeat_times must be positive")
    rank = max(x.rank, len(repeat_times))
    return x.reshaped(*map(product, zip(_padded(x.shape, rank), _padded(known(repeat_times), rank))))


@op("tile: X -> Out", _tiled_shape, tensor_attrs={"repeat_times": TensorAttr("RepeatTimes", "repeat_times_tensor")})
def tile(x: Tensor, *, repeat_times: Ints = ()) -> Tensor:
    require(all(count > 0 for count in repeat_times), "each of repeat_times must be positive")
    return x.repeat(_padded(repeat_times, x.dim()))


def _interleaved_shape(x: Spec, counts: Spec | None, *, dim: int, **attrs: Any) -> Spec:
    return x.reshaped(*replaced(x.shape, dim, product([x.shape[dim], attrs["Repeats"]]) if counts is None else -1))


@op("repeat_interleave: X RepeatsTensor?~ -> Out", _interleaved_shape)
def repeat_interleave(x: Tensor, counts: Tensor | None, *, Repeats: int = 0, dim: int = 0) -> Tensor:
    return x.repeat_interleave(Repeats if counts is None else counts, dim)
