"""Resizing."""

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.common import apply, choice, per_axis, positive_per_axis, without_gradient
from oarlock.ir.aliases import FloatOrFloats, IntOrTensor, OneOrMany, ShapeOrTensor
from oarlock.ir.dispatch import call
from oarlock.ir.types import VarType
from oarlock.ir.variable import Variable
from oarlock.paddle.nn._steps import FORMATS, Name, cast, rank, require_rank
from oarlock.paddle.nn.functional import pooling

__all__ = ["interpolate", "upsample"]

_RANKS = {"nearest": (4, 5), "linear": (3,), "bilinear": (4,), "bicubic": (4,), "trilinear": (5,), "area": (3, 4, 5)}


def _as_int32(size: IntOrTensor) -> Variable:
    if isinstance(size, Variable):
        return cast(size, "int32")
    return without_gradient(call("fill_constant", {}, {"shape": [1], "dtype": VarType.INT32, "value": size}))


def interpolate(
    x: Variable,
    size: int | ShapeOrTensor | None = None,
    scale_factor: FloatOrFloats | Variable | None = None,
    mode: str = "nearest",
    align_corners: bool = False,
    align_mode: int = 0,
    data_format: str = "NCHW",
    name: Name = None,
) -> Variable:
    """Resizes the spatial axes to `size`, or by `scale_factor`.

    Unless corners are aligned, `align_mode` 0 lines up the pixels' centres, and 1 their first edges.
    """
    method = choice("mode", mode.lower(), *_RANKS)
    require_rank(f"{method} interpolation", x, *_RANKS[method])
    spatial = rank(x) - 2
    if (size is None) == (scale_factor is None):
        raise ArgumentError("give one of size and scale_factor")
    if method == "area":
        if size is None:
            raise ArgumentError("area interpolation needs size")
        return pooling._adaptive(spatial, "avg", x, size, FORMATS[spatial][data_format[-1] in "Cc"], False, name)
    last = (
        choice("data_format", data_format.upper(), *(("NCW", "NWC") if spatial == 1 else FORMATS[spatial]))[-1] == "C"
    )
    if align_corners and method == "nearest":
        raise ArgumentError("align_corners cannot be used with nearest interpolation")
    inputs: dict[str, OneOrMany[Variable]] = {"X": x}
    attrs = {
        "interp_method": method,
        "align_corners": align_corners,
        "align_mode": align_mode,
        "data_layout": FORMATS[2][last],
    }
    if isinstance(size, Variable):
        inputs["OutSize"] = cast(size, "int32")
    elif isinstance(scale_factor, Variable):
        inputs["Scale"] = scale_factor
    elif scale_factor is not None:
        attrs["scale"] = list(map(float, positive_per_axis("scale_factor", scale_factor, spatial)))
    else:
        sizes = per_axis("size", size, spatial)
        known = [-1 if isinstance(each, Variable) else int(each) for each in sizes]
        attrs.update(zip(("out_d", "out_h", "out_w")[-spatial:], known))
        if any(isinstance(each, Variable) for each in sizes):
            inputs["SizeTensor"] = list(map(_as_int32, sizes))
    return apply(f"{method}_interp_v2", inputs, attrs, name)


upsample = interpolate
