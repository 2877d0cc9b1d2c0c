"""The clips that 1.5 and 1.6 pass to `minimize` in dygraph mode."""

from oarlock.errors import ArgumentError
from oarlock.frontend.optim import clipping

__all__ = ["GradClipByGlobalNorm", "GradClipByNorm", "GradClipByValue"]


class GradClipBase:
    """A subclass maps (parameter, gradient) pairs to new ones in `_clip`."""

    def __call__(self, para_and_grad: clipping.Pairs) -> clipping.Pairs:
        return self._clip(para_and_grad)

    def _clip(self, para_and_grad: clipping.Pairs) -> clipping.Pairs:
        raise NotImplementedError(f"{type(self).__name__} must define _clip")


class _Delegating(GradClipBase):
    _newer: clipping.GradientClipBase

    def _clip(self, para_and_grad: clipping.Pairs) -> clipping.Pairs:
        pairs = list(para_and_grad)
        clipped = iter(self._newer(pairs))
        return [pair if pair[1] is None else next(clipped) for pair in pairs]


class GradClipByValue(_Delegating):
    """With `min_value=None` the bounds are -max_value and max_value."""

    def __init__(self, min_value: float | None, max_value: float | None = None) -> None:
        if max_value is None:
            raise ArgumentError("GradClipByValue needs max_value")
        self._newer = clipping.GradientClipByValue(max_value, min_value)


class GradClipByNorm(_Delegating):
    def __init__(self, clip_norm: float) -> None:
        self._newer = clipping.GradientClipByNorm(clip_norm)


class GradClipByGlobalNorm(_Delegating):
    def __init__(self, max_global_norm: float) -> None:
        self._newer = clipping.GradientClipByGlobalNorm(max_global_norm)
