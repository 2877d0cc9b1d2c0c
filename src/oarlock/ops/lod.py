"""Operators that divide the same values into other sequences."""

from typing import Any

import numpy as np
from torch import Size, Tensor

from oarlock.ir.attributes import Ints
from oarlock.ir.types import LoD, Spec
from oarlock.kernels.ragged import Offsets, offsets_of, own_lod, sequences_of
from oarlock.ops.define import gradient, op
from oarlock.ops.shapes import require, require_rank


def _reset_shape(x: Spec, y: Spec | None, *, append: bool, **_: Any) -> Spec:
    if y is not None and y.lod_level:
        return x.with_lod(y.lod_level)
    return x.with_lod(x.lod_level + 1 if append else 1)


def _checked(offsets: Offsets, rows: int) -> Offsets:
    if len(offsets) < 2 or offsets[0] != 0 or offsets[-1] != rows or (np.diff(offsets) < 0).any():
        shown = ", ".join(map(str, offsets if len(offsets) <= 12 else (*offsets[:8], "...", *offsets[-2:])))
        raise ValueError(f"expected offsets that rise from 0 to the {rows} rows of X, but got [{shown}]")
    return offsets


@op("lod_reset: X X.lod Y?~ Y.lod? -> Out Out.lod", _reset_shape, view=True)
def lod_reset(
    x: Tensor, x_lod: LoD, y: Tensor | None, y_lod: LoD, *, target_lod: Ints = (), append: bool = False
) -> tuple[Tensor, LoD]:
    """Takes Y's whole LoD. Failing that, Y's values or `target_lod` are the offsets of one level."""
    if y is not None and own_lod(y, y_lod):
        require(len(y) == len(x), f"X has {len(x)} rows, but Y's LoD ends at {len(y)}")
        return x, y_lod
    require(y is None or not y.is_floating_point(), "Y has no LoD, so it must hold integer offsets")
    offsets = _checked(tuple(map(int, target_lod) if y is None else y.reshape(-1).tolist()), len(x))
    outer = own_lod(x, x_lod) if append else ()
    if outer and len(offsets) - 1 != len(x):
        raise ValueError(
            f"X's LoD ends at {len(x)}, so a level below it needs as many sequences, not {len(offsets) - 1}"
        )
    return x, (*outer, offsets)


@gradient("lod_reset", view=True)
def lod_reset_grad(d_out: Tensor) -> Tensor:
    return d_out


def _reshape_shape(x: Spec, *, new_dim: int) -> Spec:
    require_rank(x, 2)
    require(new_dim > 0, f"new_dim must be positive, but is {new_dim}")
    return x.reshaped(-1, new_dim).with_lod(max(x.lod_level, 1))


@op("sequence_reshape: X X.lod -> Out Out.lod", _reshape_shape, view=True)
def sequence_reshape(x: Tensor, lod: LoD, *, new_dim: int = 1) -> tuple[Tensor, LoD]:
    sizes = sequences_of(x, lod).lengths * x.shape[1]
    if (uneven := np.flatnonzero(sizes % new_dim)).size:
        raise ValueError(f"sequence {uneven[0]} has {sizes[uneven[0]]} values, which do not fill rows of {new_dim}")
    return x.reshape(-1, new_dim), (*lod[:-1], offsets_of(sizes // new_dim))


@gradient("sequence_reshape", view=True)
def sequence_reshape_grad(x_shape: Size, d_out: Tensor) -> Tensor:
    return d_out.reshape(x_shape)
