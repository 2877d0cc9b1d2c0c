"""Resizing images and volumes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from oarlock.ir.types import Spec
from oarlock.ops.define import op
from oarlock.ops.interpolation import resample_along
from oarlock.ops.shapes import require, require_rank
from oarlock.ops.windows import join_shape, split_shape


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


def _register(method: str, rank: int) -> None:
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


_register("nearest", 2)
_register("bilinear", 2)
_register("bicubic", 2)
_register("trilinear", 3)
