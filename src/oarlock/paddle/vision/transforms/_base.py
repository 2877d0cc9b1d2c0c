"""The base class of the transforms, chains of them, and those that only change an image's form."""

import random
from collections.abc import Callable, Sequence

import numpy as np

from oarlock.errors import ArgumentError, UnsupportedError
from oarlock.frontend import layers
from oarlock.frontend.mode import in_dygraph_mode
from oarlock.ir.aliases import FloatOrFloats
from oarlock.ir.variable import Variable
from oarlock.paddle import tensor as T
from oarlock.paddle.vision.transforms import functional as F
from oarlock.paddle.vision.transforms._geometry import AnyImage

__all__ = ["BaseTransform", "Compose", "Normalize", "ToTensor", "Transpose"]

Keys = Sequence[str] | None


def is_symbolic(img: object) -> bool:
    """Whether a program is being built, which must then draw its own random numbers at each run."""
    return isinstance(img, Variable) and not in_dygraph_mode()


def sometimes(probability: float, change: Callable[[AnyImage], AnyImage], img: AnyImage) -> AnyImage:
    if is_symbolic(img):
        return layers.cond(T.rand([1]) < probability, lambda: change(img), lambda: img)
    return change(img) if random.random() < probability else img


def fraction(name: str, value: float) -> float:
    if not 0 <= value <= 1:
        raise ArgumentError(f"{name} must be between 0 and 1, but got {value!r}")
    return value


def interval(name: str, value: Sequence[float], low: float = 0, high: float = np.inf) -> Sequence[float]:
    if np.shape(value) != (2,) or not low <= value[0] <= value[1] <= high:
        raise ArgumentError(f"{name} must be (least, most), between {low} and {high}, but got {value!r}")
    return value


class Compose:
    """Applies transforms one after another."""

    def __init__(self, transforms: Sequence[Callable[..., object]]) -> None:
        self.transforms = transforms

    def __call__(self, data: object) -> object:
        for transform in self.transforms:
            data = transform(data)
        return data

    def __repr__(self) -> str:
        return "\n".join([f"{type(self).__name__}(", *(f"    {each}" for each in self.transforms), ")"])


class BaseTransform:
    """A transform of one image, or of a tuple whose first items `keys` names. The rest pass through.

    A subclass defines `_apply_image`, and `_apply_<key>` for any other key. What its `_get_params` returns for the
    inputs is `self.params` during the call, so that those methods can share random choices.
    """

    def __init__(self, keys: Keys = None) -> None:
        self.keys = ("image",) if keys is None else keys
        self.params: object = None
        if isinstance(self.keys, str) or not isinstance(self.keys, Sequence):
            raise ArgumentError(f"keys must be a list or tuple of names, but got {keys!r}")
        for key in self.keys:
            if self._get_apply(key) is None:
                raise self._lacks(key)

    def __call__(self, inputs: object) -> object:
        items = inputs if isinstance(inputs, tuple) else (inputs,)
        self.params = self._get_params(items)
        results = list(items)
        for at, key in enumerate(self.keys[: len(items)]):
            if method := self._get_apply(key):
                results[at] = method(items[at])
        return results[0] if len(results) == 1 else tuple(results)

    def _get_params(self, inputs: tuple[object, ...]) -> object:
        return None

    def _get_apply(self, key: str) -> Callable[[object], object] | None:
        return getattr(self, f"_apply_{key}", None)

    def _lacks(self, key: str) -> UnsupportedError:
        return UnsupportedError(f"{type(self).__name__} cannot transform {key!r}", f"A subclass can add _apply_{key}.")

    def _apply_image(self, img: AnyImage) -> AnyImage:
        raise self._lacks("image")

    def _apply_boxes(self, boxes: object) -> object:
        raise self._lacks("boxes")

    def _apply_mask(self, mask: object) -> object:
        raise self._lacks("mask")


class ToTensor(BaseTransform):
    """Applies `to_tensor`."""

    def __init__(self, data_format: str = "CHW", keys: Keys = None) -> None:
        super().__init__(keys)
        self.data_format = data_format

    def _apply_image(self, img: AnyImage) -> Variable:
        return F.to_tensor(img, self.data_format)


class Transpose(BaseTransform):
    """Reorders the axes, by default from HWC to CHW. A Pillow image becomes an array."""

    def __init__(self, order: Sequence[int] = (2, 0, 1), keys: Keys = None) -> None:
        super().__init__(keys)
        self.order = order

    def _apply_image(self, img: AnyImage) -> AnyImage:
        if isinstance(img, Variable):
            return T.transpose(img, self.order)
        return np.atleast_3d(np.asarray(img)).transpose(self.order)


class Normalize(BaseTransform):
    """Applies `normalize`. A single mean or deviation stands for three, and so makes three channels of one."""

    def __init__(
        self,
        mean: FloatOrFloats = 0.0,
        std: FloatOrFloats = 1.0,
        data_format: str = "CHW",
        to_rgb: bool = False,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.mean, self.std = ([each] * 3 if isinstance(each, int | float) else each for each in (mean, std))
        self.data_format, self.to_rgb = data_format, to_rgb

    def _apply_image(self, img: AnyImage) -> AnyImage:
        return F.normalize(img, self.mean, self.std, self.data_format, self.to_rgb)
