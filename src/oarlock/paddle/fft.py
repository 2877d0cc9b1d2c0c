"""`paddle.fft`: NumPy's discrete Fourier transforms.

Six transforms each come for one axis, for two and for any number. An `r` in a name says that the signal is real, so
that half its spectrum is enough; an `h` says the same of the spectrum.
"""

import numbers
from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol

import numpy as np

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.frontend import layers
from oarlock.frontend.layers.common import apply, choice, named
from oarlock.ir.aliases import DTypeLike, IntOrInts
from oarlock.ir.types import COMPLEX, INEXACT, complex_of, dtype_name
from oarlock.ir.variable import Variable
from oarlock.paddle import tensor
from oarlock.paddle._arguments import Name, axis_of, cast_if_needed, checked, dtype_or_default, rank_of, size_along

__all__ = [
    "fft", "fft2", "fftfreq", "fftn", "fftshift", "hfft", "hfft2", "hfftn", "ifft", "ifft2", "ifftn", "ifftshift",
    "ihfft", "ihfft2", "ihfftn", "irfft", "irfft2", "irfftn", "rfft", "rfft2", "rfftfreq", "rfftn",
]  # fmt: skip

_Ints = Sequence[int] | None


class _OneAxis(Protocol):
    def __call__(
        self, x: Variable, n: int | None = None, axis: int = -1, norm: str = "backward", name: Name = None
    ) -> Variable: ...


class _SeveralAxes(Protocol):
    def __call__(
        self, x: Variable, s: _Ints = None, axes: _Ints = ..., norm: str = "backward", name: Name = None
    ) -> Variable: ...


def _whole(x: Variable, sizes: _Ints, axes: list[int], **attrs: object) -> tuple[str, Variable, dict[str, object]]:
    x = _resized(x, sizes, axes)
    return ("fft_c2c", x, attrs) if x.dtype in COMPLEX else ("fft_r2c", x, {**attrs, "onesided": False})


def _to_half(x: Variable, sizes: _Ints, axes: list[int], **attrs: object) -> tuple[str, Variable, dict[str, object]]:
    if x.dtype in COMPLEX:
        raise ArgumentTypeError(f"this transform takes real numbers, but '{x.name}' is {x.spec}")
    return "fft_r2c", _resized(x, sizes, axes), {**attrs, "onesided": True}


def _from_half(x: Variable, sizes: _Ints, axes: list[int], **attrs: object) -> tuple[str, Variable, dict[str, object]]:
    x = _resized(x, sizes and [*sizes[:-1], sizes[-1] // 2 + 1], axes)
    return "fft_c2r", cast_if_needed(x, complex_of(x.dtype)), {**attrs, "last_dim_size": sizes[-1] if sizes else 0}


def _resized(x: Variable, sizes: _Ints, axes: list[int]) -> Variable:
    """Pads with zeros or cuts at the ends. A size that is not known yet takes both."""
    for axis, size in zip(axes, sizes or ()):
        found = x.shape[axis]
        if found < size:
            paddings = [0] * 2 * rank_of(x)
            paddings[2 * axis + 1] = size - max(found, 0)
            x = layers.pad(x, paddings)
        if not 0 <= found <= size:
            x = tensor.slice(x, [axis], [0], [size])
    return x


def _checked_axes(x: Variable, sizes: _Ints, axes: _Ints) -> list[int]:
    if sizes is not None and not (
        isinstance(sizes, Sequence) and all(isinstance(size, numbers.Integral) and size > 0 for size in sizes)
    ):
        raise ArgumentError(f"the sizes of a transform must be positive integers, but got {sizes!r}")
    if axes is None:
        axes = range(-(rank_of(x) if sizes is None else len(sizes)), 0)
    found = [axis_of(x, axis) for axis in axes] if isinstance(axes, Sequence) else []
    if not found or len(set(found)) < len(found):
        raise ArgumentError(f"axes must list one or more different axes, but got {axes!r}")
    if sizes is not None and len(sizes) != len(found):
        raise ArgumentError(f"there are {len(found)} axes to transform, but {len(sizes)} sizes")
    return found


def _family(
    prefix: str, plan: Callable[..., tuple[str, Variable, dict[str, object]]]
) -> tuple[_OneAxis, _SeveralAxes, _SeveralAxes]:
    """`plan` gives the operator, its input and its attributes."""

    def many(x: Variable, s: _Ints = None, axes: _Ints = None, norm: str = "backward", name: Name = None) -> Variable:
        if checked(x, prefix).dtype not in INEXACT:
            x = cast_if_needed(x, dtype_or_default(None))
        axes = _checked_axes(x, s, axes)
        op_type, x, attrs = plan(x, s, axes, normalization=choice("norm", norm, "backward", "ortho", "forward"))
        return apply(op_type, {"X": x}, {**attrs, "axes": axes}, name)

    def one(x: Variable, n: int | None = None, axis: int = -1, norm: str = "backward", name: Name = None) -> Variable:
        return many(x, None if n is None else [n], [-1 if axis is None else axis], norm, name)

    def two(
        x: Variable, s: _Ints = None, axes: _Ints = (-2, -1), norm: str = "backward", name: Name = None
    ) -> Variable:
        if axes is not None and len(_checked_axes(x, s, axes)) != 2:
            raise ArgumentError(f"{prefix}2 takes two axes, but got {axes!r}")
        return many(x, s, axes, norm, name)

    return named(prefix, one), named(f"{prefix}2", two), named(f"{prefix}n", many)


fft, fft2, fftn = _family("fft", partial(_whole, forward=True))
ifft, ifft2, ifftn = _family("ifft", partial(_whole, forward=False))
rfft, rfft2, rfftn = _family("rfft", partial(_to_half, forward=True))
ihfft, ihfft2, ihfftn = _family("ihfft", partial(_to_half, forward=False))
hfft, hfft2, hfftn = _family("hfft", partial(_from_half, forward=True))
irfft, irfft2, irfftn = _family("irfft", partial(_from_half, forward=False))


def fftfreq(n: int, d: float = 1.0, dtype: DTypeLike | None = None, name: Name = None) -> Variable:
    """The frequency of each term of `fft`, for `n` samples that are `d` apart.

    Differs: Paddle ignores `dtype`, here and in `rfftfreq`.
    """
    return _frequencies(np.fft.fftfreq, n, d, dtype)


def rfftfreq(n: int, d: float = 1.0, dtype: DTypeLike | None = None, name: Name = None) -> Variable:
    return _frequencies(np.fft.rfftfreq, n, d, dtype)


def _frequencies(formula: Callable[[int, float], np.ndarray], n: int, d: float, dtype: DTypeLike | None) -> Variable:
    if n <= 0 or d == 0:
        raise ArgumentError(f"n must be positive and d must not be 0, but they are {n} and {d}")
    return tensor.to_tensor(formula(int(n), float(d)).astype(dtype_name(dtype_or_default(dtype))))


def fftshift(x: Variable, axes: IntOrInts | None = None, name: Name = None) -> Variable:
    """Moves the term of frequency 0 to the middle."""
    return _shifted(x, axes, 1, name)


def ifftshift(x: Variable, axes: IntOrInts | None = None, name: Name = None) -> Variable:
    return _shifted(x, axes, -1, name)


def _shifted(x: Variable, axes: IntOrInts | None, direction: int, name: Name) -> Variable:
    for axis in range(rank_of(x)) if axes is None else [axes] if isinstance(axes, int) else axes:
        shift = size_along(x, axis_of(x, axis)) // 2 * direction
        shifts = tensor.reshape(shift, [1]) if isinstance(shift, Variable) else [shift]
        x = apply("roll", {"X": x}, {"shifts": shifts, "axis": [axis]}, name)
    return x
