"""Resizing signals, images and volumes by interpolation."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from oarlock.ir.attributes import Floats
from oarlock.ir.types import Spec
from oarlock.ops.define import op
from oarlock.ops.shapes import require, require_rank
from oarlock.ops.windows import join_shape, split_shape

_CUBIC = -0.75


def _for_each_axis(factors: Sequence[float], rank: int) -> Sequence[float]:
    return [*factors] * rank if len(factors) == 1 else factors


def _scaled(sizes: Sequence[int], factors: Sequence[float]) -> list[int]:
    return [int(np.float32(size) * np.float32(factor)) if size > 0 else -1 for size, factor in zip(sizes, factors)]


def _taps(method: str, at: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """The inputs that each output mixes, and their weights."""
    low = np.floor(at)
    if method != "bicubic":
        return [(low, 1 - (at - low)), (low + 1, at - low)]
    return [(low + shift, cubic_weight(np.abs(at - low - shift), is_near=shift in (0, 1))) for shift in (-1, 0, 1, 2)]


def cubic_weight(gap: Any, is_near: bool) -> Any:
    """For a gap of up to 1, or from 1 to 2. The export to ONNX calls it with symbolic tensors."""
    if is_near:
        return ((_CUBIC + 2) * gap - _CUBIC - 3) * (gap * gap) + 1
    return (((gap - 5) * gap + 8) * gap - 4) * _CUBIC


def resample_along(x: Tensor, axis: int, method: str, at: np.ndarray) -> Tensor:
    def rows(positions: np.ndarray) -> Tensor:
        indices = positions.astype(np.int64).clip(0, x.shape[axis] - 1)
        return x.index_select(axis, torch.as_tensor(indices, device=x.device))

    if method == "nearest":
        return rows(at)
    shape = -1, *[1] * (x.dim() - axis - 1)
    first, *rest = (rows(positions) * x.new_tensor(weights).view(shape) for positions, weights in _taps(method, at))
    return sum(rest, first)


def _shape(
    x: Spec,
    whole: Any,
    each: Any,
    factors: Any,
    *,
    out_d: int,
    out_h: int,
    out_w: int,
    scale: Floats,
    data_layout: str,
    **_: Any,
) -> Spec:
    require_rank(x, 3, 4, 5)
    batch, channels, sizes = split_shape(x, data_layout)
    goal = (
        _scaled(sizes, _for_each_axis(scale, len(sizes)))
        if min(scale, default=0) > 0 and not each
        else (out_d, out_h, out_w)[-len(sizes) :]
    )
    return x.reshaped(
        *join_shape(batch, channels, [-1 if whole or factors else size or -1 for size in goal], data_layout)
    )


def _register(method: str) -> None:
    @op(
        f"{method}_interp_v2: X OutSize?~ SizeTensor*?~ Scale?~ -> Out",
        _shape,
        lod="X",
        fixed_attrs={"interp_method": method},
    )
    def interpolate(
        x: Tensor,
        whole: Tensor | None,
        each: Sequence[Tensor] | None,
        factor: Tensor | None,
        *,
        out_d: int = 0,
        out_h: int = 0,
        out_w: int = 0,
        scale: Floats = (),
        align_corners: bool = True,
        align_mode: int = 1,
        data_layout: str = "NCHW",
    ) -> Tensor:
        """Unlike in 1.x, a scale sets the step between samples, whatever size it rounds to."""
        first, rank = 1 if data_layout[-1] == "C" else 2, x.dim() - 2
        sizes = x.shape[first : first + rank]
        factors = _for_each_axis(scale if factor is None else factor.tolist(), rank)
        factors = factors if min(factors, default=0) > 0 and not each else ()
        goal = _scaled(sizes, factors) or [out_d, out_h, out_w][-rank:]
        goal = list(map(int, each)) if each else goal if whole is None else whole.tolist()
        require(len(goal) == rank and min(goal) > 0, f"the output needs {rank} positive sizes, but got {goal}")
        if goal == list(sizes):
            return x.clone()
        out = x if method == "nearest" or x.is_floating_point() else x.float()
        for place, (size, wanted) in enumerate(zip(sizes, goal)):
            step = 1 / np.float32(factors[place]) if factors else size / wanted
            step = np.float32(0 if wanted == 1 else (size - 1) / (wanted - 1) if align_corners else step)
            at = step * np.arange(wanted, dtype=np.float32)  # float32, to round to the pixel that Paddle takes
            if method == "nearest":
                at += 0.5 * align_corners
            elif not align_corners and (method == "bicubic" or align_mode == 0):
                at += (step - 1) / 2
            out = resample_along(out, first + place, method, at)
        return out.to(x.dtype)


for _method in ("nearest", "linear", "bilinear", "trilinear", "bicubic"):
    _register(_method)


def _goal(sizes: Sequence[int], scale: float, *given: int) -> Sequence[int]:
    if scale > 0:
        return [int(np.float32(size) * np.float32(scale)) if size > 0 else -1 for size in sizes]
    return given[-len(sizes) :]


def _positions(size: int, goal: int, align_corners: bool, centred: bool) -> np.ndarray:
    """Where each output lies among the inputs. In float32, so that it rounds to the pixel that Paddle takes."""
    step = np.float32(0 if goal == 1 else (size - 1) / (goal - 1) if align_corners else size / goal)
    counts = np.arange(goal, dtype=np.float32)
    return step * (counts + 0.5) - 0.5 if centred else step * counts


def _take(x: Tensor, axis: int, positions: np.ndarray) -> Tensor:
    return x.index_select(
        axis, torch.as_tensor(positions.astype(np.int64), device=x.device).clamp_(max=x.shape[axis] - 1)
    )


def _register_v1(method: str, rank: int) -> None:
    def shape(
        x: Spec, *tensors: Any, out_d: int, out_h: int, out_w: int, scale: float, data_layout: str, **_: Any
    ) -> Spec:
        require_rank(x, rank + 2)
        batch, channels, sizes = split_shape(x, data_layout)
        goal = [-1] * rank if tensors[0] or tensors[2] else _goal(sizes, scale, out_d, out_h, out_w)
        return x.reshaped(*join_shape(batch, channels, goal, data_layout))

    @op(
        f"{method}_interp: X OutSize?~ SizeTensor*?~ Scale?~ -> Out",
        shape,
        lod="X",
        fixed_attrs={"interp_method": method},
    )
    def resize(
        x: Tensor,
        whole: Tensor | None,
        each: Sequence[Tensor] | None,
        factor: Tensor | None,
        *,
        out_d: int = 0,
        out_h: int = 0,
        out_w: int = 0,
        scale: float = 0.0,
        align_corners: bool = True,
        align_mode: int = 1,
        data_layout: str = "NCHW",
    ) -> Tensor:
        """Unless corners are aligned, `align_mode` 0 lines up the pixels' centres, and 1 their first edges."""
        first = 1 if data_layout == "NHWC" else 2
        sizes = x.shape[first : first + rank]
        goal = _goal(sizes, scale if factor is None else float(factor), out_d, out_h, out_w)
        goal = list(map(int, each)) if each else goal if whole is None else whole.tolist()
        require(len(goal) == rank and min(goal) > 0, f"the output needs {rank} positive sizes, but got {list(goal)}")
        out = x if method == "nearest" or x.is_floating_point() else x.float()
        for axis, (size, wanted) in enumerate(zip(sizes, goal), first):
            centred = not align_corners and (method == "bicubic" or (method != "nearest" and not align_mode))
            at = _positions(size, wanted, align_corners, centred)
            if method == "nearest":
                out = _take(out, axis, at + 0.5 * align_corners)
            elif method == "bicubic":
                out = resample_along(out, axis, method, at)
            else:
                at = np.maximum(at, 0)
                fractions = out.new_tensor(at % 1).view(-1, *[1] * (x.dim() - axis - 1))
                out = torch.lerp(_take(out, axis, at), _take(out, axis, np.floor(at) + 1), fractions)
        return out.to(x.dtype)


_register_v1("nearest", 2)
_register_v1("bilinear", 2)
_register_v1("bicubic", 2)
_register_v1("trilinear", 3)
