"""Resizing, cropping, padding and flipping."""

import random
from collections.abc import Sequence

from oarlock.errors import ArgumentError
from oarlock.ir.aliases import IntOrInts, IntOrTensor
from oarlock.paddle.vision.transforms import functional as F
from oarlock.paddle.vision.transforms._base import BaseTransform, Keys, fraction, interval, is_symbolic, sometimes
from oarlock.paddle.vision.transforms._geometry import AnyImage, Fill, height_and_width, image_size, margins
from oarlock.paddle.vision.transforms._rectangles import ATTEMPTS, candidate_sides, symbolic_sides, symbolic_start

__all__ = [
    "CenterCrop", "Pad", "RandomCrop", "RandomHorizontalFlip", "RandomResizedCrop", "RandomVerticalFlip", "Resize",
]  # fmt: skip

Box = tuple[IntOrTensor, IntOrTensor, IntOrTensor, IntOrTensor]  # top, left, height and width


def _placed(img: AnyImage, down: IntOrTensor, across: IntOrTensor) -> Box:
    """A box of this height and width, anywhere in the image."""
    width, height = image_size(img)
    if is_symbolic(img):
        return symbolic_start(height, down), symbolic_start(width, across), down, across
    return random.randint(0, height - int(down)), random.randint(0, width - int(across)), down, across


class Resize(BaseTransform):
    """Applies `resize`."""

    def __init__(self, size: IntOrInts, interpolation: str = "bilinear", keys: Keys = None) -> None:
        super().__init__(keys)
        height_and_width(size)
        self.size, self.interpolation = size, interpolation

    def _apply_image(self, img: AnyImage) -> AnyImage:
        return F.resize(img, self.size, self.interpolation)


class CenterCrop(BaseTransform):
    """Applies `center_crop`."""

    def __init__(self, size: IntOrInts, keys: Keys = None) -> None:
        super().__init__(keys)
        self.size = height_and_width(size)

    def _apply_image(self, img: AnyImage) -> AnyImage:
        return F.center_crop(img, self.size)


class Pad(BaseTransform):
    """Applies `pad`."""

    def __init__(self, padding: IntOrInts, fill: Fill = 0, padding_mode: str = "constant", keys: Keys = None) -> None:
        super().__init__(keys)
        margins(padding, padding_mode)
        self.padding, self.fill, self.padding_mode = padding, fill, padding_mode

    def _apply_image(self, img: AnyImage) -> AnyImage:
        return F.pad(img, self.padding, self.fill, self.padding_mode)


class RandomCrop(BaseTransform):
    """Crops at a random place, after adding `padding` and, with `pad_if_needed`, whatever a side still lacks."""

    def __init__(
        self,
        size: IntOrInts,
        padding: IntOrInts | None = None,
        pad_if_needed: bool = False,
        fill: Fill = 0,
        padding_mode: str = "constant",
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.size, self.padding, self.pad_if_needed = height_and_width(size), padding, pad_if_needed
        self.fill, self.padding_mode = fill, padding_mode

    def _get_param(self, img: AnyImage, output_size: Sequence[int]) -> Box:
        (width, height), (down, across) = image_size(img), output_size
        if down > height or across > width:
            sizes = f"{down} by {across} from an image of {height} by {width}"
            raise ArgumentError(f"cannot crop {sizes}", "pad_if_needed=True pads it first.")
        return (0, 0, down, across) if (down, across) == (height, width) else _placed(img, down, across)

    def _apply_image(self, img: AnyImage) -> AnyImage:
        if self.padding is not None:
            img = F.pad(img, self.padding, self.fill, self.padding_mode)
        lacking = [max(needed - found, 0) for needed, found in zip(self.size[::-1], image_size(img))]
        if self.pad_if_needed and any(lacking):
            img = F.pad(img, lacking, self.fill, self.padding_mode)
        return F.crop(img, *self._get_param(img, self.size))


class RandomResizedCrop(BaseTransform):
    """Crops a random share of the area with a random width over height, and resizes that to `size`."""

    def __init__(
        self,
        size: IntOrInts,
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: str = "bilinear",
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.size, self.interpolation = height_and_width(size), interpolation
        self.scale, self.ratio = interval("scale", scale), interval("ratio", ratio)

    def _get_param(self, image: AnyImage, attempts: int = ATTEMPTS) -> Box:
        size = width, height = image_size(image)
        # If no attempt fits: the largest crop that has an allowed aspect.
        largest = min(width, round(height * self.ratio[1])), min(height, round(width / self.ratio[0]))
        if is_symbolic(image):
            return _placed(image, *symbolic_sides(width * height, self.scale, self.ratio, size, largest)[::-1])
        for across, down in candidate_sides(width * height, self.scale, self.ratio, attempts):
            if 0 < across <= width and 0 < down <= height:
                return _placed(image, down, across)
        across, down = largest
        return (height - down) // 2, (width - across) // 2, down, across

    _dynamic_get_param = _get_param  # its name in 2.6, by which subclasses call it

    def _apply_image(self, img: AnyImage) -> AnyImage:
        return F.resize(F.crop(img, *self._get_param(img)), self.size, self.interpolation)


class _RandomFlip(BaseTransform):
    def __init__(self, prob: float = 0.5, keys: Keys = None) -> None:
        super().__init__(keys)
        self.prob = fraction("prob", prob)


class RandomHorizontalFlip(_RandomFlip):
    """Applies `hflip` with probability `prob`."""

    def _apply_image(self, img: AnyImage) -> AnyImage:
        return sometimes(self.prob, F.hflip, img)


class RandomVerticalFlip(_RandomFlip):
    """Applies `vflip` with probability `prob`."""

    def _apply_image(self, img: AnyImage) -> AnyImage:
        return sometimes(self.prob, F.vflip, img)
