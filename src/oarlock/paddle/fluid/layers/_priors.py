"""Prior boxes and anchors: the fixed boxes that a detector refines."""

from collections.abc import Sequence

import numpy as np

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.common import apply, per_axis
from oarlock.ir.aliases import FloatOrFloats
from oarlock.ir.variable import Variable

__all__ = ["anchor_generator", "density_prior_box", "prior_box"]

_VARIANCE = (0.1, 0.1, 0.2, 0.2)


def _floats(given: FloatOrFloats) -> list[float]:
    return np.ravel(given).astype(float).tolist()


def _grid_attrs(variance: Sequence[float], clip: bool, steps: Sequence[float], offset: float) -> dict[str, object]:
    step_w, step_h = _floats(per_axis("steps", steps, 2))
    return {"variances": _floats(variance), "clip": clip, "step_w": step_w, "step_h": step_h, "offset": offset}


def prior_box(
    input: Variable,
    image: Variable,
    min_sizes: FloatOrFloats,
    max_sizes: FloatOrFloats | None = None,
    aspect_ratios: FloatOrFloats = (1.0,),
    variance: Sequence[float] = _VARIANCE,
    flip: bool = False,
    clip: bool = False,
    steps: Sequence[float] = (0.0, 0.0),
    offset: float = 0.5,
    name: str | None = None,
    min_max_aspect_ratios_order: bool = False,
) -> tuple[Variable, Variable]:
    """Generates SSD's prior boxes for each cell of `input`, and their variances: both [rows, columns, boxes, 4]."""
    larger = _floats([] if max_sizes is None else max_sizes)
    attrs = {
        **_grid_attrs(variance, clip, steps, offset),
        "min_sizes": _floats(min_sizes),
        "max_sizes": larger if larger and larger[0] > 0 else None,
        "aspect_ratios": _floats(aspect_ratios),
        "flip": flip,
        "min_max_aspect_ratios_order": min_max_aspect_ratios_order,
    }
    return apply("prior_box", {"Input": input, "Image": image}, attrs, name)


def density_prior_box(
    input: Variable,
    image: Variable,
    densities: Sequence[int] | None = None,
    fixed_sizes: FloatOrFloats | None = None,
    fixed_ratios: FloatOrFloats | None = None,
    variance: Sequence[float] = _VARIANCE,
    clip: bool = False,
    steps: Sequence[float] = (0.0, 0.0),
    offset: float = 0.5,
    flatten_to_2d: bool = False,
    name: str | None = None,
) -> tuple[Variable, Variable]:
    """Like `prior_box`, but spreads density² boxes of each size and ratio over each cell."""
    if densities is None or fixed_sizes is None or fixed_ratios is None:
        raise ArgumentError("density_prior_box needs densities, fixed_sizes and fixed_ratios")
    attrs = {
        **_grid_attrs(variance, clip, steps, offset),
        "densities": list(map(int, densities)),
        "fixed_sizes": _floats(fixed_sizes),
        "fixed_ratios": _floats(fixed_ratios),
        "flatten_to_2d": flatten_to_2d,
    }
    return apply("density_prior_box", {"Input": input, "Image": image}, attrs, name)


def anchor_generator(
    input: Variable,
    anchor_sizes: FloatOrFloats | None = None,
    aspect_ratios: FloatOrFloats | None = None,
    variance: Sequence[float] = _VARIANCE,
    stride: Sequence[float] | None = None,
    offset: float = 0.5,
    name: str | None = None,
) -> tuple[Variable, Variable]:
    """Generates Faster R-CNN's anchors for each cell of `input`, in pixels.

    Returns the anchors and their variances, both [rows, columns, boxes, 4].
    """
    if anchor_sizes is None or aspect_ratios is None or stride is None:
        raise ArgumentError("anchor_generator needs anchor_sizes, aspect_ratios and stride")
    lists = {"anchor_sizes": anchor_sizes, "aspect_ratios": aspect_ratios, "variances": variance, "stride": stride}
    attrs = {key: _floats(value) for key, value in lists.items()}
    return apply("anchor_generator", {"Input": input}, {**attrs, "offset": offset}, name)
