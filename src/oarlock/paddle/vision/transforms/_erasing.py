"""Random erasing."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from oarlock.errors import ArgumentError
from oarlock.ir.aliases import FloatOrFloats
from oarlock.ir.variable import Variable
from oarlock.paddle import tensor as T
from oarlock.paddle.vision.transforms import functional as F
from oarlock.paddle.vision.transforms._base import BaseTransform, Keys, fraction, interval, is_symbolic, sometimes
from oarlock.paddle.vision.transforms._geometry import AnyImage, image_size
from oarlock.paddle.vision.transforms._rectangles import candidate_sides, symbolic_sides, symbolic_start

__all__ = ["RandomErasing"]


class RandomErasing(BaseTransform):
    """With probability `prob`, sets a random rectangle to `value`: a number, one for each channel, or "random".

    The rectangle's share of the area is within `scale`, and its height over its width within `ratio`.
    """

    def __init__(
        self,
        prob: float = 0.5,
        scale: Sequence[float] = (0.02, 0.33),
        ratio: Sequence[float] = (0.3, 3.3),
        value: FloatOrFloats | str = 0,
        inplace: bool = False,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        if value != "random" if isinstance(value, str) else np.size(value) not in (1, 3):
            raise ArgumentError(f"value must be a number, three numbers or 'random', but got {value!r}")
        self.scale, self.ratio = interval("scale", scale, 0, 1), interval("ratio", ratio)
        self.prob, self.value, self.inplace = fraction("prob", prob), value, inplace

    def _tensor_patch(self, img: Variable, height: int, width: int) -> Variable:
        if isinstance(self.value, str):
            return T.cast(T.normal(shape=[img.shape[-3], height, width]), img.dtype)
        return T.to_tensor(np.reshape(self.value, (-1, 1, 1)), img.dtype)

    def _patch(self, img: AnyImage, height: int, width: int) -> np.ndarray | Variable:
        if isinstance(img, Variable):
            return self._tensor_patch(img, height, width)
        is_noise = isinstance(self.value, str)
        channels = (len(img.getbands()),) if isinstance(img, Image.Image) else img.shape[2:]
        return np.random.normal(size=(height, width, *channels)) * 255 if is_noise else np.asarray(self.value)

    def _erase(self, img: AnyImage) -> AnyImage:
        width, height = image_size(img)
        if isinstance(img, Variable) and is_symbolic(img):
            return self._erase_symbolically(img, height, width)
        for down, across in candidate_sides(width * height, self.scale, self.ratio):
            if down < height and across < width:
                patch = self._patch(img, down, across)
                top, left = np.random.randint(height - down + 1), np.random.randint(width - across + 1)
                return F.erase(img, top, left, down, across, patch, self.inplace)
        return img

    def _erase_symbolically(self, img: Variable, height: int, width: int) -> Variable:
        def covered(size: int, extent: Variable) -> Variable:
            offsets = T.arange(size, dtype="int32") - symbolic_start(size, extent)
            return T.logical_and(offsets >= 0, offsets < extent)

        down, across = symbolic_sides(width * height, self.scale, self.ratio, (height - 1, width - 1), (0, 0))
        inside = T.logical_and(T.unsqueeze(covered(height, down), 1), covered(width, across))
        return T.where(inside, self._tensor_patch(img, height, width), img)

    def _apply_image(self, img: AnyImage) -> AnyImage:
        return sometimes(self.prob, self._erase, img)
