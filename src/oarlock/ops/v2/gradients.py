"""Operators for where v2's gradient is not the derivative of its value. Only training programs have them."""

from torch import Tensor

from oarlock.ir.types import Spec, VarType
from oarlock.kernels.rows import SelectedRows
from oarlock.ops.define import gradient, on_rows, op
from oarlock.ops.shapes import same


@op("v2_adjust_gradient: X -> Out", same, lod="X", layout="keeps", view=True)
def adjust_gradient(x: Tensor, *, scale: float = 1.0, limit: float = 0.0) -> Tensor:
    """The identity, whose gradient is scaled and then clipped to `limit`, unless that is 0."""
    return x


@gradient("v2_adjust_gradient")
def adjust_gradient_grad(d_out: Tensor, *, scale: float, limit: float) -> Tensor:
    scaled = d_out * scale
    return scaled.clamp(-limit, limit) if limit else scaled


@op("v2_clamp: X -> Out", same, lod="X", layout="keeps")
def clamp(x: Tensor, *, min: float = 0.0, max: float = 0.0) -> Tensor:
    """Clamps values, and passes the gradient straight through."""
    return x.clamp(min, max)


@gradient("v2_clamp", view=True)
def clamp_grad(d_out: Tensor) -> Tensor:
    return d_out


@op("v2_clip: X -> Out", same, lod="X", layout="keeps")
def clip(x: Tensor, *, min: float = 0.0, max: float = 0.0) -> Tensor:
    """Clips values. Unlike with fluid's `clip`, the gradient passes at the bounds."""
    return x.clamp(min, max)


@gradient("v2_clip")
def clip_grad(x: Tensor, d_out: Tensor, *, min: float, max: float) -> Tensor:
    return d_out.masked_fill((x < min) | (x > max), 0)


def _rows_shape(x: Spec) -> tuple[Spec, Spec]:
    return Spec((-1,), VarType.INT64), x.reshaped(-1, *x.shape[1:])


@op("v2_seen_rows: X -> Rows~ Values~", _rows_shape, grad=False)
def seen_rows(x: Tensor) -> tuple[Tensor, Tensor]:
    """The rows of a gradient that a sparse update changes."""
    rows = x.flatten(1).any(1).nonzero().reshape(-1)
    return rows, x[rows]


@on_rows("v2_seen_rows")
def listed_rows(x: SelectedRows) -> tuple[Tensor, Tensor]:
    return x.merged()[:2]
