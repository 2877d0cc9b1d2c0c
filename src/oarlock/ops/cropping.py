"""Cutting a box out of a tensor."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from oarlock.ir.attributes import Ints
from oarlock.ir.schema import TensorAttr
from oarlock.ir.types import Spec, VarType
from oarlock.kernels import seeded
from oarlock.ops.define import op
from oarlock.ops.shapes import known, require


def _require_sizes(rank: int, shape: Sequence[Any], offsets: Sequence[Any]) -> None:
    require(len(shape) == rank, f"the shape needs {rank} sizes, but has {len(shape)}")
    require(len(offsets) in (0, rank), f"there must be {rank} offsets, but there are {len(offsets)}")


def _cut(x: Tensor, shape: Ints, offsets: Ints) -> Tensor:
    _require_sizes(x.dim(), shape, offsets)
    for axis, (whole, size, start) in enumerate(zip(x.shape, shape, offsets or [0] * x.dim())):
        size = whole - start if size == -1 else size
        fits = 0 <= start <= start + size <= whole
        require(fits, f"axis {axis} has size {whole}, so {size} cannot be taken from offset {start}")
        x = x.narrow(axis, start, size)
    return x


def _crop_shape(x: Spec, model: Spec | None, *, shape: Ints, **_: Any) -> Spec:
    shape = shape if model is None else model.shape
    _require_sizes(x.rank, shape, ())
    return x.reshaped(*shape)


@op("crop: X Y?~ -> Out", _crop_shape, view=True, precision="widest", tensor_attrs={"offsets": TensorAttr("Offsets")})
def crop(x: Tensor, model: Tensor | None, *, shape: Ints = (), offsets: Ints = ()) -> Tensor:
    return _cut(x, shape if model is None else model.shape, offsets)


def _crop_tensor_shape(x: Spec, *, shape: Sequence[Any], offsets: Sequence[Any]) -> Spec:
    _require_sizes(x.rank, shape, ())
    starts = known(offsets) if len(offsets) == x.rank else [-1 if offsets else 0] * x.rank
    rests = [whole - start if min(whole, start) >= 0 else -1 for whole, start in zip(x.shape, starts)]
    return x.reshaped(*(rest if size == -1 else size or -1 for size, rest in zip(shape, rests)))


_BOX_TENSORS = {name: TensorAttr(name.title(), f"{name.title()}Tensor") for name in ("shape", "offsets")}


@op("crop_tensor: X -> Out", _crop_tensor_shape, view=True, precision="widest", tensor_attrs=_BOX_TENSORS)
def crop_tensor(x: Tensor, *, shape: Ints = (), offsets: Ints = ()) -> Tensor:
    """A size of -1 takes the rest of its axis."""
    return _cut(x, shape, offsets)


def _random_shape(x: Spec, seed: Spec | None, *, shape: Ints, **_: Any) -> tuple[Spec, Spec]:
    fits = 0 < len(shape) <= x.rank and all(
        whole < 0 or size <= whole for whole, size in zip(x.shape[::-1], shape[::-1])
    )
    require(fits, f"a crop of {list(shape)} does not fit the last axes of {list(x.shape)}")
    return x.reshaped(*x.shape[: -len(shape)], *shape), Spec((1,), VarType.INT64)


@op("random_crop: X Seed?~ -> Out SeedOut~", _random_shape, precision="widest")
def random_crop(x: Tensor, seed: Tensor | None, *, shape: Ints = (), startup_seed: int = 0) -> tuple[Tensor, Tensor]:
    """Crops the last axes, at another place for each index of the others. Also gives the seed for the next run."""
    rank, leading = len(shape), x.shape[: -len(shape)]
    choices = np.subtract(x.shape[-rank:], shape) + 1
    require(choices.min() > 0, f"a crop of {list(shape)} does not fit the last axes of {list(x.shape)}")
    count = math.prod(leading)
    starts, following = seeded.offsets(startup_seed if seed is None else int(seed), count, choices)
    boxes = x.reshape(count, *x.shape[-rank:])
    for axis, size in enumerate(shape, 1):
        boxes = boxes.unfold(axis, size, 1)
    chosen = boxes[tuple(torch.as_tensor(np.vstack([np.arange(count), starts.T]), device=x.device))]
    return chosen.reshape(*leading, *shape), torch.tensor([following], device=x.device)
