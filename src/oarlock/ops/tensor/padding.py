"""Padding a tensor's borders."""

from collections.abc import Sequence

from torch import Tensor
from torch.nn import functional

from oarlock.ir.attributes import Ints
from oarlock.ir.schema import TensorAttr, variable_attrs
from oarlock.ir.types import Spec
from oarlock.kernels.layout import channels_first_view, restore_view
from oarlock.ops.define import op
from oarlock.ops.shapes import known, require, require_rank
from oarlock.ops.tensor.slicing import Bounds
from oarlock.ops.windows import join_shape, split_shape, torch_padding


def _shape(x: Spec, *, paddings: Ints, data_format: str, **_: object) -> Spec:
    require_rank(x, 5)
    batch, channels, sizes = split_shape(x, data_format)
    is_known = paddings is not None and len(paddings) == 6 and None not in paddings
    grown = [size + sum(paddings[at : at + 2]) if is_known and size >= 0 else -1 for size, at in zip(sizes, (4, 2, 0))]
    return x.reshaped(*join_shape(batch, channels, grown, data_format))


@op("pad3d: X -> Out", _shape, lod="X", tensor_attrs={"paddings": TensorAttr("Paddings")})
def pad3d(
    x: Tensor, *, paddings: Ints = (), mode: str = "constant", value: float = 0.0, data_format: str = "NCDHW"
) -> Tensor:
    """Pads a volume. The amounts come in pairs, the width's first."""
    padded = functional.pad(channels_first_view(x, data_format), paddings, mode, value if mode == "constant" else None)
    return restore_view(padded, data_format)


def _grown(sizes: Sequence[int], paddings: Bounds) -> list[int]:
    require(len(paddings) == 2 * len(sizes), f"expected {2 * len(sizes)} paddings, but got {len(paddings)}")
    if None in paddings:
        return [-1] * len(sizes)
    amounts = known(paddings)
    return [-1 if size < 0 else size + sum(amounts[2 * axis : 2 * axis + 2]) for axis, size in enumerate(sizes)]


def _torch_order(paddings: Ints) -> list[int]:
    return torch_padding(list(zip(paddings[::2], paddings[1::2])))


@op(
    "pad: X -> Out",
    lambda x, *, paddings, **_: x.reshaped(*_grown(x.shape, paddings)),
    lod="X",
    precision="widest",
    tensor_attrs=variable_attrs("pad_value"),
)
def pad(x: Tensor, *, paddings: Ints = (), pad_value: float = 0.0) -> Tensor:
    return functional.pad(x, _torch_order(paddings), value=pad_value)


def _pad2d_shape(x: Spec, *, paddings: Bounds, mode: str, data_format: str, **_: object) -> Spec:
    require_rank(x, 4)
    require(mode in ("constant", "reflect", "edge"), f"mode must be constant, reflect or edge, but is {mode!r}")
    batch, channels, sizes = split_shape(x, data_format)
    return x.reshaped(*join_shape(batch, channels, _grown(sizes, paddings), data_format))


@op(
    "pad2d: X -> Out",
    _pad2d_shape,
    lod="X",
    layout="keeps",
    tensor_attrs={"paddings": TensorAttr("Paddings")},
    precision="widest",
)
def pad2d(
    x: Tensor, *, paddings: Ints = (), mode: str = "constant", pad_value: float = 0.0, data_format: str = "NCHW"
) -> Tensor:
    x, amounts = channels_first_view(x, data_format), _torch_order(paddings)
    if mode == "constant":
        return restore_view(functional.pad(x, amounts, value=pad_value), data_format)
    return restore_view(functional.pad(x, amounts, "replicate" if mode == "edge" else mode), data_format)


def _padded_shape(x: Spec, y: Spec, **_: object) -> Spec:
    fits = x.rank == y.rank and all(goal >= size or goal < 0 for goal, size in zip(x.shape, y.shape))
    require(fits, f"cannot pad {list(y.shape)} to {list(x.shape)}")
    return y.reshaped(*x.shape)


@op("pad_constant_like: X~ Y -> Out", _padded_shape, lod="X")
def pad_constant_like(x: Tensor, y: Tensor, *, pad_value: float = 0.0) -> Tensor:
    extra = [goal - size for goal, size in zip(x.shape, y.shape, strict=True)]
    require(min(extra) >= 0, "Y is larger than X")
    return functional.pad(y, [amount for each in reversed(extra) for amount in (0, each)], value=pad_value)
