"""Resizing signals, images and volumes."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.export.define import known, need, rule
from oarlock.export.rules.convolution import channels_first, restored
from oarlock.export.wires import Size, Wire, constant, dim_of, emit, vector

_MODES = {"nearest": "nearest", "bicubic": "cubic"}


def _resize(
    method: str,
    scale_sets_step: bool,
    x: Wire,
    whole: Wire | None,
    each: Sequence[Wire],
    factor: Wire | None,
    *,
    out_d: int,
    out_h: int,
    out_w: int,
    scale: Any,
    align_corners: bool,
    align_mode: int,
    data_layout: str,
) -> Wire:
    need(x.is_float or method == "nearest", "it interpolates integers")
    x, rank = channels_first(x, data_layout), x.rank - 2
    factors = np.ravel(known(factor, "its Scale") if factor else scale).astype(np.float32)
    factors = np.resize(factors, rank) if factors.size and factors.min() > 0 and not each else factors[:0]
    goal: list[Any]
    if each or whole:
        parts = each or [whole.slice(0, at, at + 1) for at in range(rank) if whole]
        goal = [part if part.value is None else int(part.value.item()) for part in parts]
    else:
        goal = list(map(_scaled, x.sizes[2:], factors)) if factors.size else [*(out_d, out_h, out_w)[-rank:]]
    if list(x.shape[2:]) == goal:
        return restored(x, data_layout)
    by_scale = scale_sets_step and factors.size and not align_corners
    need(not (by_scale and whole), "it has both a scale and an OutSize")

    if method == "nearest" and all(isinstance(size, int) for size in (*x.shape[2:], *goal)):
        steps = 1 / factors if by_scale else [None] * rank
        picks = [_nearest(*axis, align_corners) for axis in zip(x.shape[2:], goal, steps)]
        is_exact = all(wanted / size in (1, 2, 4, 8) for size, wanted in zip(x.shape[2:], goal))
        if align_corners or not is_exact:
            for axis, pick in enumerate(picks, 2):
                x = x.take(pick, axis)
            return restored(x, data_layout)

    centred = method == "bicubic" or (method != "nearest" and align_mode == 0)
    need(method != "bicubic" or align_corners or 1 not in goal, "it shrinks an axis to size 1")
    attrs = {
        "mode": _MODES.get(method, "linear"),
        "coordinate_transformation_mode": "align_corners"
        if align_corners
        else "pytorch_half_pixel"
        if centred
        else "asymmetric",
        "nearest_mode": "round_prefer_ceil" if align_corners else "floor",
    }
    target = [constant([1, 1, *factors], np.float32)] if by_scale else [None, vector([*x.sizes[:2], *goal])]
    return restored(emit("Resize", x, None, *target, shape=[*x.shape[:2], *map(dim_of, goal)], **attrs), data_layout)


def _scaled(size: Size, factor: Any) -> Size:
    if isinstance(size, int):
        return int(np.float32(size) * factor)
    return (size.cast(np.float32) * float(factor)).cast(np.int64)


def _nearest(size: Any, goal: Any, step: Any, align_corners: bool) -> np.ndarray:
    """The pixels that Paddle takes. It works in float32, and a runtime that rounds otherwise would take others."""
    step = (size - 1) / max(goal - 1, 1) if align_corners else step or size / goal
    at = np.float32(step) * np.arange(goal, dtype=np.float32) + np.float32(0.5 * align_corners)
    return np.minimum(at.astype(np.int64), size - 1)


for _method in ("nearest", "bilinear", "trilinear", "bicubic"):
    rule(f"{_method}_interp")(functools.partial(_resize, _method, False))
for _method in ("nearest", "linear", "bilinear", "trilinear", "bicubic"):
    rule(f"{_method}_interp_v2")(functools.partial(_resize, _method, True))
