"""`paddle.vision.transforms`: preparing and augmenting Pillow's images, arrays and tensors."""

from oarlock.paddle.vision.transforms import functional, transforms
from oarlock.paddle.vision.transforms.functional import *
from oarlock.paddle.vision.transforms.transforms import *

__all__ = [*functional.__all__, *transforms.__all__]
