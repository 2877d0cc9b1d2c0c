"""Pooling and unpooling as layers."""

from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.layer._functional import Functional, PrivateFunctional

__all__ = [
    "AdaptiveAvgPool1D", "AdaptiveAvgPool2D", "AdaptiveAvgPool3D", "AdaptiveMaxPool1D", "AdaptiveMaxPool2D",
    "AdaptiveMaxPool3D", "AvgPool1D", "AvgPool2D", "AvgPool3D", "MaxPool1D", "MaxPool2D", "MaxPool3D", "MaxUnPool1D",
    "MaxUnPool2D", "MaxUnPool3D",
]  # fmt: skip

_WINDOW, _SIZE, _SIZE_AND_MASK = "kernel_size stride padding", "output_size", "output_size return_mask"
_KSIZE = {"kernel_size": "ksize"}
_KSIZE_AND_DIVISOR = {**_KSIZE, "divisor_override": "divisor"}


class AdaptiveAvgPool1D(Functional, function=F.adaptive_avg_pool1d, inputs="input", shown=_SIZE): ...


class AdaptiveAvgPool2D(PrivateFunctional, function=F.adaptive_avg_pool2d, shown=_SIZE): ...


class AdaptiveAvgPool3D(PrivateFunctional, function=F.adaptive_avg_pool3d, shown=_SIZE): ...


class AdaptiveMaxPool1D(Functional, function=F.adaptive_max_pool1d, inputs="input", shown=_SIZE_AND_MASK): ...


class AdaptiveMaxPool2D(PrivateFunctional, function=F.adaptive_max_pool2d, shown=_SIZE_AND_MASK): ...


class AdaptiveMaxPool3D(PrivateFunctional, function=F.adaptive_max_pool3d, shown=_SIZE_AND_MASK): ...


class AvgPool1D(Functional, function=F.avg_pool1d, shown=_WINDOW): ...


class AvgPool2D(Functional, function=F.avg_pool2d, stored=_KSIZE_AND_DIVISOR, shown=_WINDOW): ...


class AvgPool3D(Functional, function=F.avg_pool3d, stored=_KSIZE_AND_DIVISOR, shown=_WINDOW): ...


class MaxPool1D(Functional, function=F.max_pool1d, inputs="input", shown=_WINDOW): ...


class MaxPool2D(Functional, function=F.max_pool2d, stored=_KSIZE, shown=_WINDOW): ...


class MaxPool3D(Functional, function=F.max_pool3d, stored=_KSIZE, shown=_WINDOW): ...


class MaxUnPool1D(Functional, function=F.max_unpool1d, inputs="x indices", stored=_KSIZE, shown=_SIZE): ...


class MaxUnPool2D(Functional, function=F.max_unpool2d, inputs="x indices", stored=_KSIZE, shown=_SIZE): ...


class MaxUnPool3D(Functional, function=F.max_unpool3d, inputs="x indices", stored=_KSIZE, shown=_SIZE): ...
