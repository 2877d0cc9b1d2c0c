"""Every transform class, under the module name that Paddle gives them."""

from oarlock.paddle.vision.transforms import _base, _colour, _erasing, _framing, _warping
from oarlock.paddle.vision.transforms._base import *
from oarlock.paddle.vision.transforms._colour import *
from oarlock.paddle.vision.transforms._erasing import *
from oarlock.paddle.vision.transforms._framing import *
from oarlock.paddle.vision.transforms._geometry import image_size as _get_image_size  # noqa: F401
from oarlock.paddle.vision.transforms._warping import *

__all__ = [*_base.__all__, *_colour.__all__, *_erasing.__all__, *_framing.__all__, *_warping.__all__]
