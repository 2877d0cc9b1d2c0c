"""Convolution for inference: filters in oneDNN's own layout, with the residual and the activation fused."""

import functools
from typing import Any

import torch
from torch import Tensor

from oarlock.kernels.convolution import Geometry
from oarlock.kernels.gemm import EPILOGUES
from oarlock.kernels.layout import channels_last
from oarlock.kernels.low_precision import convolution


class PackedFilter:
    """Packs itself at its first use, because the best layout depends on the size of the images."""

    def __init__(self, weight: Tensor) -> None:
        self.weight = channels_last(weight)

    def convolve(
        self,
        x: Tensor,
        bias: Tensor | None,
        residual: Tensor | None,
        geometry: Geometry,
        epilogue: str,
    ) -> Tensor:
        """epilogue(conv(x) + bias + residual)."""
        weight, library = self.weight, _onednn()
        if library is None or not _fits(x, weight, bias, geometry):
            plain = weight.to_dense() if weight.is_mkldnn else weight
            out = convolution(x, plain, bias, *geometry.for_aten())
            return EPILOGUES[epilogue](out if residual is None else out + residual)

        if not weight.is_mkldnn:
            weight = self.weight = library._reorder_convolution_weight(weight, *geometry, x.shape)
        x = channels_last(x)
        if residual is None:
            return library._convolution_pointwise.default(x, weight, bias, *geometry, epilogue, [], "")
        fusable = residual.dtype is x.dtype and residual.shape == geometry.output_shape(x, weight)
        if fusable and epilogue in ("none", "relu"):
            after = None if epilogue == "none" else epilogue
            other = channels_last(residual)
            return library._convolution_pointwise.binary(
                x, other, weight, bias, *geometry, "add", None, after, [], None
            )
        out = library._convolution_pointwise.default(x, weight, bias, *geometry, "none", [], "")
        return EPILOGUES[epilogue](out + residual)


def _fits(x: Tensor, weight: Tensor, bias: Tensor | None, geometry: Geometry) -> bool:
    """ATen explains a mistake, so anything doubtful goes there."""
    if not (x.is_cpu and x.dtype is weight.dtype is torch.float32 and x.dim() == weight.dim() == 4):
        return False
    if bias is not None and (bias.dtype is not x.dtype or bias.shape != weight.shape[:1] or not bias.is_contiguous()):
        return False
    return x.shape[1] == weight.shape[1] * geometry.groups and min(geometry.output_shape(x, weight)) > 0


@functools.cache
def _onednn() -> Any:
    """oneDNN's operators, if they work in this build of torch."""
    try:
        library, geometry = torch.ops.mkldnn, ([0, 0], [1, 1], [1, 1], 1)
        ones = channels_last(torch.ones(2, 2, 1, 1, dtype=torch.float32, device="cpu"))
        weight = library._reorder_convolution_weight(ones, *geometry, ones.shape)
        out = library._convolution_pointwise.binary(ones, ones, weight, None, *geometry, "add", None, "relu", [], None)
        return library if out.eq(3).all() else None
    except (AttributeError, RuntimeError):
        return None
