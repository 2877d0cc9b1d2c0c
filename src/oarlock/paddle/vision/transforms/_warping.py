"""Random rotations, affine maps and perspectives. A single angle stands for that much either way."""

import random
from collections.abc import Sequence

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.common import choice
from oarlock.ir.aliases import FloatOrFloats
from oarlock.paddle import tensor as T
from oarlock.paddle.vision.transforms import functional as F
from oarlock.paddle.vision.transforms._base import BaseTransform, Keys, fraction, is_symbolic, sometimes
from oarlock.paddle.vision.transforms._geometry import AnyImage, Fill, Point, image_size

__all__ = ["RandomAffine", "RandomPerspective", "RandomRotation"]

_INTERPOLATIONS = ("nearest", "bilinear", "bicubic")


def _angles(name: str, value: FloatOrFloats, *lengths: int) -> list[float]:
    if not isinstance(value, Sequence) and value >= 0:
        return [-float(value), float(value)]
    if not isinstance(value, Sequence) or len(value) not in lengths:
        counts = " or ".join(map(str, lengths))
        raise ArgumentError(f"{name} must be an angle that is not negative, or {counts} bounds, but got {value!r}")
    return [*map(float, value)]


class RandomRotation(BaseTransform):
    """Applies `rotate` with a random angle."""

    def __init__(
        self,
        degrees: FloatOrFloats,
        interpolation: str = "nearest",
        expand: bool = False,
        center: Point | None = None,
        fill: Fill = 0,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.degrees, self.interpolation = tuple(_angles("degrees", degrees, 2)), interpolation
        self.expand, self.center, self.fill = expand, center, fill

    def _get_param(self, degrees: Sequence[float]) -> float:
        return random.uniform(*degrees)

    def _apply_image(self, img: AnyImage) -> AnyImage:
        least, most = self.degrees
        angle = T.rand([1], "float32") * (most - least) + least if is_symbolic(img) else self._get_param(self.degrees)
        return F.rotate(img, angle, self.interpolation, self.expand, self.center, self.fill)


class RandomAffine(BaseTransform):
    """Applies `affine` with random amounts.

    `translate` holds the largest shifts as fractions of the width and height, and `shear` a range for x and maybe y.
    """

    def __init__(
        self,
        degrees: FloatOrFloats,
        translate: Sequence[float] | None = None,
        scale: Sequence[float] | None = None,
        shear: FloatOrFloats | None = None,
        interpolation: str = "nearest",
        fill: Fill = 0,
        center: Point | None = None,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        for name, pair in ("translate", translate), ("scale", scale), ("center", center):
            if pair is not None and not (isinstance(pair, Sequence) and len(pair) == 2):
                raise ArgumentError(f"{name} must be two numbers, but got {pair!r}")
        if scale is not None and min(scale) <= 0:
            raise ArgumentError(f"scale must be positive, but got {scale!r}")
        self.degrees, self.scale, self.center, self.fill = _angles("degrees", degrees, 2), scale, center, fill or 0
        self.translate = translate and [fraction("translate", each) for each in translate]
        self.shear = None if shear is None else _angles("shear", shear, 2, 4)
        self.interpolation = choice("interpolation", interpolation, *_INTERPOLATIONS)

    def _apply_image(self, img: AnyImage) -> AnyImage:
        angle = random.uniform(*self.degrees)
        reaches = [share * side for share, side in zip(self.translate or (), image_size(img))]
        shift = [int(random.uniform(-reach, reach)) for reach in reaches] or [0, 0]
        scale = random.uniform(*self.scale) if self.scale else 1.0
        leans = [random.uniform(*bounds) for bounds in zip(self.shear[::2], self.shear[1::2])] if self.shear else []
        return F.affine(img, angle, shift, scale, [*leans, 0, 0][:2], self.interpolation, self.fill, self.center)


class RandomPerspective(BaseTransform):
    """With probability `prob`, moves each corner inwards by up to `distortion_scale` of the way to the middle."""

    def __init__(
        self,
        prob: float = 0.5,
        distortion_scale: float = 0.5,
        interpolation: str = "nearest",
        fill: Fill = 0,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.prob, self.distortion_scale = fraction("prob", prob), fraction("distortion_scale", distortion_scale)
        self.interpolation, self.fill = choice("interpolation", interpolation, *_INTERPOLATIONS), fill

    def get_params(self, width: int, height: int, distortion_scale: float) -> tuple[list[list[int]], list[list[int]]]:
        """The corners, clockwise from the top left, and where they move to."""

        def moved(side: int, is_far: int) -> int:
            reach = int(distortion_scale * (side // 2)) + 1
            return int(random.uniform(side - reach, side) if is_far else random.uniform(0, reach))

        corners = (0, 0), (1, 0), (1, 1), (0, 1)
        starts = [[x * (width - 1), y * (height - 1)] for x, y in corners]
        return starts, [[moved(width, x), moved(height, y)] for x, y in corners]

    def _warp(self, img: AnyImage) -> AnyImage:
        points = self.get_params(*image_size(img), self.distortion_scale)
        return F.perspective(img, *points, self.interpolation, self.fill)

    def _apply_image(self, img: AnyImage) -> AnyImage:
        return sometimes(self.prob, self._warp, img)
