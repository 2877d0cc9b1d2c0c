"""Resizing and cropping images and volumes."""

from collections.abc import Sequence

import numpy as np

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.common import apply, choice, per_axis
from oarlock.frontend.layers.random import seed_variable
from oarlock.frontend.layers.tensors import fill_constant
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.ir.aliases import IntOrTensor, ShapeOrTensor
from oarlock.ir.variable import Variable

__all__ = [
    "crop", "crop_tensor", "image_resize", "image_resize_short", "interpolate", "random_crop", "resize_bilinear",
    "resize_nearest", "resize_trilinear",
]  # fmt: skip


def image_resize(
    input: Variable,
    out_shape: ShapeOrTensor | None = None,
    scale: float | Variable | None = None,
    name: str | None = None,
    resample: str = "BILINEAR",
    actual_shape: Variable | None = None,
    align_corners: bool = True,
    align_mode: int = 1,
    data_format: str = "NCHW",
) -> Variable:
    """Resizes images or volumes to `out_shape`, or else by `scale`. Either may be a tensor."""
    method = choice("resample", resample, "BILINEAR", "TRILINEAR", "NEAREST", "BICUBIC").lower()
    rank = 3 if method == "trilinear" else 2
    choice("data_format", data_format, *(("NCHW", "NHWC") if rank == 2 else ("NCDHW", "NDHWC")))
    if align_mode not in (0, 1):
        raise ArgumentError(f"align_mode must be 0 or 1, but got {align_mode!r}")
    helper = LayerHelper(f"{method}_interp", name=name)
    inputs: dict[str, object] = {"X": input, "OutSize": actual_shape}
    attrs: dict[str, object] = {"interp_method": method, "align_corners": align_corners, "align_mode": align_mode}
    attrs["data_layout"] = data_format.replace("D", "")
    if isinstance(out_shape, Variable):
        inputs["OutSize"] = out_shape if actual_shape is None else actual_shape
    elif out_shape is not None:
        sizes = per_axis("out_shape", out_shape, rank)
        attrs |= zip(("out_d", "out_h", "out_w")[-rank:], (-1 if isinstance(n, Variable) else int(n) for n in sizes))
        if any(isinstance(each, Variable) for each in sizes):
            inputs["SizeTensor"] = [
                n
                if isinstance(n, Variable)
                else fill_constant([1], "int32", n, out=helper.create_variable_for_type_inference("int32"))
                for n in sizes
            ]
    elif isinstance(scale, Variable):
        inputs["Scale"] = scale
    elif scale is None or scale <= 0:
        raise ArgumentError(f"resizing needs out_shape or a positive scale, but got scale={scale}")
    else:
        attrs["scale"] = float(scale)
    return helper.call(helper.layer_type, inputs, attrs)


interpolate = image_resize


def resize_bilinear(
    input: Variable,
    out_shape: ShapeOrTensor | None = None,
    scale: float | Variable | None = None,
    name: str | None = None,
    actual_shape: Variable | None = None,
    align_corners: bool = True,
    align_mode: int = 1,
    data_format: str = "NCHW",
) -> Variable:
    """Resizes images by bilinear interpolation. See `image_resize`."""
    return image_resize(input, out_shape, scale, name, "BILINEAR", actual_shape, align_corners, align_mode, data_format)


def resize_trilinear(
    input: Variable,
    out_shape: ShapeOrTensor | None = None,
    scale: float | Variable | None = None,
    name: str | None = None,
    actual_shape: Variable | None = None,
    align_corners: bool = True,
    align_mode: int = 1,
    data_format: str = "NCDHW",
) -> Variable:
    """Resizes volumes by trilinear interpolation. See `image_resize`."""
    return image_resize(
        input, out_shape, scale, name, "TRILINEAR", actual_shape, align_corners, align_mode, data_format
    )


def resize_nearest(
    input: Variable,
    out_shape: ShapeOrTensor | None = None,
    scale: float | Variable | None = None,
    name: str | None = None,
    actual_shape: Variable | None = None,
    align_corners: bool = True,
    data_format: str = "NCHW",
) -> Variable:
    return image_resize(input, out_shape, scale, name, "NEAREST", actual_shape, align_corners, 1, data_format)


def image_resize_short(input: Variable, out_short_len: int, resample: str = "BILINEAR") -> Variable:
    """Resizes images so that the shorter side is `out_short_len`, keeping the aspect ratio."""
    sizes = input.spec.shape[2:]
    if len(sizes) != 2 or min(sizes) <= 0:
        raise ArgumentError(f"image_resize_short needs images of a known size, but '{input.name}' is {input.spec}")
    return image_resize(input, [int(size * (out_short_len / min(sizes)) + 0.5) for size in sizes], resample=resample)


def _offsets_or_zeros(x: Variable, offsets: ShapeOrTensor | None) -> ShapeOrTensor:
    return [0] * len(getattr(x, "shape", ())) if offsets is None else offsets


def crop(
    x: Variable, shape: ShapeOrTensor | None = None, offsets: ShapeOrTensor | None = None, name: str | None = None
) -> Variable:
    """Crops x to `shape`, starting at `offsets`. If `shape` is a tensor, its shape is used and not its values."""
    like, sizes = (shape, None) if isinstance(shape, Variable) else (None, shape)
    return apply("crop", {"X": x, "Y": like}, {"shape": sizes, "offsets": _offsets_or_zeros(x, offsets)}, name)


def crop_tensor(
    x: Variable, shape: ShapeOrTensor | None = None, offsets: ShapeOrTensor | None = None, name: str | None = None
) -> Variable:
    """Crops x to `shape`, starting at `offsets`. A size of -1 takes the rest of the axis.

    Both may be integer tensors, or lists that hold some.
    """
    return apply("crop_tensor", {"X": x}, {"shape": shape, "offsets": _offsets_or_zeros(x, offsets)}, name)


def random_crop(x: Variable, shape: Sequence[int], seed: IntOrTensor | None = None) -> Variable:
    """Crops the last axes to `shape`, at a random position for each sample and each run.

    Differs: The startup program must have run, because it sets the seed.
    """
    helper = LayerHelper("random_crop")
    seed, attrs = seed_variable(helper, np.random.randint(-65536, 65536) if seed is None else seed)
    return helper.call("random_crop", {"X": x, "Seed": seed}, {"shape": shape, **attrs}, SeedOut=seed)[0]
