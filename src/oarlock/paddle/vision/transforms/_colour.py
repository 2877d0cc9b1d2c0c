"""Random changes of colour. A number stands for that much either side of no change; a pair is the range itself."""

import math
import random
from collections.abc import Callable, Sequence
from typing import cast

from oarlock.errors import ArgumentError
from oarlock.ir.aliases import FloatOrFloats
from oarlock.paddle.vision.transforms import functional as F
from oarlock.paddle.vision.transforms._base import BaseTransform, Compose, Keys, interval
from oarlock.paddle.vision.transforms._geometry import AnyImage

__all__ = [
    "BrightnessTransform",
    "ColorJitter",
    "ContrastTransform",
    "Grayscale",
    "HueTransform",
    "SaturationTransform",
]


class _RandomAdjustment(BaseTransform):
    _adjust: Callable[[AnyImage, float], AnyImage]
    _neutral, _limits = 1, (0.0, math.inf)

    def __init__(self, value: FloatOrFloats, keys: Keys = None) -> None:
        super().__init__(keys)
        if not isinstance(value, Sequence):
            if value < 0:
                raise ArgumentError(f"the value of {type(self).__name__} must not be negative, but is {value!r}")
            value = [max(self._neutral - value, self._limits[0]), min(self._neutral + value, self._limits[1])]
        least, most = interval(f"the value of {type(self).__name__}", value, *self._limits)
        self.value = None if least == most == self._neutral else value

    def _apply_image(self, img: AnyImage) -> AnyImage:
        return img if self.value is None else self._adjust(img, random.uniform(*self.value))


class BrightnessTransform(_RandomAdjustment):
    """Applies `adjust_brightness` with a random factor."""

    _adjust = staticmethod(F.adjust_brightness)


class ContrastTransform(_RandomAdjustment):
    """Applies `adjust_contrast` with a random factor."""

    _adjust = staticmethod(F.adjust_contrast)


class SaturationTransform(_RandomAdjustment):
    """Applies `adjust_saturation` with a random factor."""

    _adjust = staticmethod(F.adjust_saturation)


class HueTransform(_RandomAdjustment):
    """Applies `adjust_hue` with a random factor."""

    _adjust = staticmethod(F.adjust_hue)
    _neutral, _limits = 0, (-0.5, 0.5)


class ColorJitter(BaseTransform):
    """Changes brightness, contrast, saturation and hue at random, and in a random order."""

    def __init__(
        self,
        brightness: FloatOrFloats | None = 0,
        contrast: FloatOrFloats | None = 0,
        saturation: FloatOrFloats | None = 0,
        hue: FloatOrFloats | None = 0,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.brightness, self.contrast, self.saturation, self.hue = brightness, contrast, saturation, hue

    def _get_param(self, *amounts: FloatOrFloats | None) -> Compose:
        kinds = BrightnessTransform, ContrastTransform, SaturationTransform, HueTransform
        steps = [kind(amount) for kind, amount in zip(kinds, amounts) if amount is not None]
        random.shuffle(steps)
        return Compose(steps)

    def _apply_image(self, img: AnyImage) -> AnyImage:
        return cast(AnyImage, self._get_param(self.brightness, self.contrast, self.saturation, self.hue)(img))


class Grayscale(BaseTransform):
    """Applies `to_grayscale`."""

    def __init__(self, num_output_channels: int = 1, keys: Keys = None) -> None:
        super().__init__(keys)
        self.num_output_channels = num_output_channels

    def _apply_image(self, img: AnyImage) -> AnyImage:
        return F.to_grayscale(img, self.num_output_channels)
