"""Pooling as layers."""

from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.layer._functional import layer_of

__all__ = [
    "AdaptiveAvgPool1D", "AdaptiveAvgPool2D", "AdaptiveAvgPool3D", "AdaptiveMaxPool1D", "AdaptiveMaxPool2D",
    "AdaptiveMaxPool3D", "AvgPool1D", "AvgPool2D", "AvgPool3D", "MaxPool1D", "MaxPool2D", "MaxPool3D",
]  # fmt: skip

AdaptiveAvgPool1D = layer_of("AdaptiveAvgPool1D", F.adaptive_avg_pool1d)
AdaptiveAvgPool2D = layer_of("AdaptiveAvgPool2D", F.adaptive_avg_pool2d)
AdaptiveAvgPool3D = layer_of("AdaptiveAvgPool3D", F.adaptive_avg_pool3d)
AdaptiveMaxPool1D = layer_of("AdaptiveMaxPool1D", F.adaptive_max_pool1d)
AdaptiveMaxPool2D = layer_of("AdaptiveMaxPool2D", F.adaptive_max_pool2d)
AdaptiveMaxPool3D = layer_of("AdaptiveMaxPool3D", F.adaptive_max_pool3d)
AvgPool1D = layer_of("AvgPool1D", F.avg_pool1d)
AvgPool2D = layer_of("AvgPool2D", F.avg_pool2d)
AvgPool3D = layer_of("AvgPool3D", F.avg_pool3d)
MaxPool1D = layer_of("MaxPool1D", F.max_pool1d)
MaxPool2D = layer_of("MaxPool2D", F.max_pool2d)
MaxPool3D = layer_of("MaxPool3D", F.max_pool3d)
