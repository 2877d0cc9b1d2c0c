"""Resizing, and windows as columns, as layers."""

from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.layer._functional import Functional

__all__ = ["Fold", "Unfold", "Upsample", "UpsamplingBilinear2D", "UpsamplingNearest2D"]

_RESIZING = "size scale_factor data_format name"
_WINDOWS = "kernel_sizes dilations paddings strides name"


class _Resizing(Functional):
    def extra_repr(self) -> str:
        unused = "scale_factor=None, " if self.scale_factor is None else f"size={self.size}, "
        return super().extra_repr().replace(unused, "")


class Upsample(_Resizing, function=F.interpolate): ...


class UpsamplingBilinear2D(
    _Resizing, function=F.interpolate, options=_RESIZING, mode="bilinear", align_corners=True
): ...


class UpsamplingNearest2D(_Resizing, function=F.interpolate, options=_RESIZING): ...


class _Windows(Functional):
    def extra_repr(self) -> str:
        return super().extra_repr().replace("s=", "=")  # Paddle shows the options in the singular


class Unfold(_Windows, function=F.unfold, inputs="input", options=_WINDOWS): ...


class Fold(_Windows, function=F.fold, inputs="input", options=f"output_sizes {_WINDOWS}", shown=f"{_WINDOWS}?"): ...
