"""Prior boxes and anchors: the fixed boxes that a detector refines."""

from collections.abc import Sequence

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.common import apply
from oarlock.frontend.layers.detection import VARIANCE, as_floats, grid_attrs, prior_box
from oarlock.ir.aliases import FloatOrFloats
from oarlock.ir.variable import Variable

__all__ = ["anchor_generator", "density_prior_box", "prior_box"]


def density_prior_box(
    input: Variable,
    image: Variable,
    densities: Sequence[int] | None = None,
    fixed_sizes: FloatOrFloats | None = None,
    fixed_ratios: FloatOrFloats | None = None,
    variance: Sequence[float] = VARIANCE,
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
        **grid_attrs(variance, clip, steps, offset),
        "densities": list(map(int, densities)),
        "fixed_sizes": as_floats(fixed_sizes),
        "fixed_ratios": as_floats(fixed_ratios),
        "flatten_to_2d": flatten_to_2d,
    }
    return apply("density_prior_box", {"Input": input, "Image": image}, attrs, name)


def anchor_generator(
    input: Variable,
    anchor_sizes: FloatOrFloats | None = None,
    aspect_ratios: FloatOrFloats | None = None,
    variance: Sequence[float] = VARIANCE,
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
    attrs = {key: as_floats(value) for key, value in lists.items()}
    return apply("anchor_generator", {"Input": input}, {**attrs, "offset": offset}, name)
