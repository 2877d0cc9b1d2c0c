"""Pooling as layers."""

from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.layer._functional import Functional

__all__ = [
    "AdaptiveAvgPool1D", "AdaptiveAvgPool2D", "AdaptiveAvgPool3D", "AdaptiveMaxPool1D", "AdaptiveMaxPool2D",
    "AdaptiveMaxPool3D", "AvgPool1D", "AvgPool2D", "AvgPool3D", "MaxPool1D", "MaxPool2D", "MaxPool3D",
]  # fmt: skip


class AdaptiveAvgPool1D(Functional, function=F.adaptive_avg_pool1d): ...


class AdaptiveAvgPool2D(Functional, function=F.adaptive_avg_pool2d): ...


class AdaptiveAvgPool3D(Functional, function=F.adaptive_avg_pool3d): ...


class AdaptiveMaxPool1D(Functional, function=F.adaptive_max_pool1d): ...


class AdaptiveMaxPool2D(Functional, function=F.adaptive_max_pool2d): ...


class AdaptiveMaxPool3D(Functional, function=F.adaptive_max_pool3d): ...


class AvgPool1D(Functional, function=F.avg_pool1d): ...


class AvgPool2D(Functional, function=F.avg_pool2d): ...


class AvgPool3D(Functional, function=F.avg_pool3d): ...


class MaxPool1D(Functional, function=F.max_pool1d): ...


class MaxPool2D(Functional, function=F.max_pool2d): ...


class MaxPool3D(Functional, function=F.max_pool3d): ...
