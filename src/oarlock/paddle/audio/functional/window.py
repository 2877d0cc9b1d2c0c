"""Window functions. Each formula gives the symmetric window of a length, which is at least 2."""

import inspect
from collections.abc import Callable, Sequence

import numpy as np

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.common import choice
from oarlock.ir.aliases import DTypeLike
from oarlock.ir.variable import Variable
from oarlock.paddle.audio.functional.functional import table


def _offsets(length: int) -> np.ndarray:
    """How many samples each is from the middle."""
    return np.abs(np.arange(length) - (length - 1) / 2)


def _radii(length: int) -> np.ndarray:
    """From 0 in the middle to 1 at the ends."""
    return _offsets(length) / ((length - 1) / 2)


def _cosines(radii: np.ndarray, weights: Sequence[float] | np.ndarray) -> np.ndarray:
    return np.cos(np.pi * np.outer(radii, range(len(weights)))) @ weights


def _bohman(length: int) -> np.ndarray:
    angles = np.pi * (1 - _radii(length))
    return (np.sin(angles) - angles * np.cos(angles)) / np.pi


def _tukey(length: int, alpha: float = 0.5) -> np.ndarray:
    if alpha <= 0:
        return np.ones(length)
    return _cosines((1 - (1 - _radii(length)) / min(alpha, 1)).clip(min=0), [0.5, 0.5])


def _exponential(length: int, center: float | None = None, tau: float = 1.0) -> np.ndarray:
    return np.exp((_offsets(length) if center is None else np.abs(np.arange(length) - center)) / -tau)


def _taylor(length: int, nbar: int = 4, sll: float = 30, norm: bool = True) -> np.ndarray:
    """The first `nbar` side lobes are `sll` decibels down."""
    orders, level = np.arange(1, nbar), (np.arccosh(10 ** (sll / 20)) / np.pi) ** 2
    nulls = nbar**2 * (level + (orders - 0.5) ** 2) / (level + (nbar - 0.5) ** 2)
    squares = orders[:, None] ** 2
    unmoved = 1 - squares / orders**2 + np.eye(len(orders))
    weights = np.append(1, -((-1.0) ** orders) * ((1 - squares / nulls) / unmoved).prod(1))
    return _cosines(_offsets(length) / (length / 2), weights) / (weights.sum() if norm else 1)


_FORMULAS: dict[str, Callable[..., np.ndarray]] = {
    "blackman": lambda length: _cosines(_radii(length), [0.42, 0.5, 0.08]),
    "bohman": _bohman,
    "cosine": lambda length: np.cos(np.pi * _offsets(length) / length),
    "exponential": _exponential,
    "gaussian": lambda length, std: np.exp((_offsets(length) / std) ** 2 / -2),
    "general_cosine": lambda length, weights: _cosines(_radii(length), weights),
    "general_gaussian": lambda length, power, std: np.exp((_offsets(length) / std) ** (2 * power) / -2),
    "general_hamming": lambda length, alpha: _cosines(_radii(length), [alpha, 1 - alpha]),
    "hamming": np.hamming,
    "hann": np.hanning,
    "taylor": _taylor,
    "triang": lambda length: 1 - _offsets(length) / ((length + 1) // 2),
    "tukey": _tukey,
}


def get_window(
    window: str | tuple[object, ...], win_length: int, fftbins: bool = True, dtype: DTypeLike = "float64"
) -> Variable:
    """`window` is a name, or a tuple of a name and its parameters. With `fftbins` it is periodic, else symmetric."""
    name, *given = window if isinstance(window, tuple) else (window,)
    formula = _FORMULAS[choice("window", str(name), *_FORMULAS)]
    if win_length < 0 or win_length % 1:
        raise ArgumentError(f"win_length must be a whole number, but got {win_length!r}")
    try:
        inspect.signature(formula).bind(win_length, *given)
    except TypeError as error:
        raise ArgumentError(f"the window {window!r}: {error}", "Give parameters as in ('gaussian', 7).") from None
    length = int(win_length)
    return table(formula(length + bool(fftbins), *given)[:length] if length > 1 else np.ones(length), dtype)
