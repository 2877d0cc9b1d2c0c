"""Mel scales and decibels. The constant tables are computed in float64, and then rounded."""

import math
import numbers
from typing import TypeVar

import numpy as np

from oarlock.errors import ArgumentError
from oarlock.ir.aliases import DTypeLike
from oarlock.ir.types import dtype_name
from oarlock.ir.variable import Variable
from oarlock.paddle import tensor

_Value = TypeVar("_Value", float, Variable)

# Slaney's scale is linear up to a knee, and then takes 27 mels for each factor of 6.4. HTK's is one curve.
_KNEE_HZ, _KNEE_MEL, _GROWTH = 1000.0, 15.0, math.log(6.4) / 27
_HTK_HZ, _HTK_MEL = 700.0, 2595 / math.log(10)


def hz_to_mel(freq: _Value, htk: bool = False) -> _Value:
    log, (below, above) = tensor.log if isinstance(freq, Variable) else math.log, _around(freq, _KNEE_HZ)
    if htk:
        return _HTK_MEL * log(freq / _HTK_HZ + 1)
    return below * (_KNEE_MEL / _KNEE_HZ) + log(above / _KNEE_HZ) / _GROWTH


def mel_to_hz(mel: _Value, htk: bool = False) -> _Value:
    expm1, (below, above) = tensor.expm1 if isinstance(mel, Variable) else math.expm1, _around(mel, _KNEE_MEL)
    if htk:
        return _HTK_HZ * expm1(mel / _HTK_MEL)
    return _KNEE_HZ * (below / _KNEE_MEL + expm1((above - _KNEE_MEL) * _GROWTH))


def _around(x: _Value, knee: float) -> tuple[_Value, _Value]:
    """The lesser and the greater of x and the knee."""
    if not isinstance(x, Variable):
        return min(x, knee), max(x, knee)
    knees = tensor.full_like(x, knee)
    return tensor.where(x > knee, knees, x), tensor.where(x > knee, x, knees)


def table(values: np.ndarray, dtype: DTypeLike) -> Variable:
    return tensor.to_tensor(values.astype(dtype_name(dtype)))


def _mel_spaced(count: int, f_min: float, f_max: float, htk: bool) -> np.ndarray:
    return np.array([mel_to_hz(mel, htk) for mel in np.linspace(hz_to_mel(f_min, htk), hz_to_mel(f_max, htk), count)])


def _bins(sr: float, n_fft: int) -> np.ndarray:
    return np.linspace(0, sr / 2, int(n_fft) // 2 + 1)


def mel_frequencies(
    n_mels: int = 64, f_min: float = 0.0, f_max: float = 11025.0, htk: bool = False, dtype: DTypeLike = "float32"
) -> Variable:
    """Frequencies in Hz that are evenly spaced in mels."""
    return table(_mel_spaced(n_mels, f_min, f_max, htk), dtype)


def fft_frequencies(sr: int, n_fft: int, dtype: DTypeLike = "float32") -> Variable:
    return table(_bins(sr, n_fft), dtype)


def compute_fbank_matrix(
    sr: int,
    n_fft: int,
    n_mels: int = 64,
    f_min: float = 0.0,
    f_max: float | None = None,
    htk: bool = False,
    norm: str | float | None = "slaney",
    dtype: DTypeLike = "float32",
) -> Variable:
    """Triangular filters [n_mels, frequencies]. `norm` gives each an area of 1 ("slaney"), or that p-norm of 1."""
    corners, bins = _mel_spaced(n_mels + 2, f_min, sr / 2 if f_max is None else f_max, htk)[:, None], _bins(sr, n_fft)
    left, peak, right = corners[:-2], corners[1:-1], corners[2:]
    filters = np.minimum((bins - left) / (peak - left), (right - bins) / (right - peak)).clip(min=0)
    if norm == "slaney":
        filters /= (right - left) / 2
    elif isinstance(norm, numbers.Real):
        filters /= np.linalg.norm(filters, float(norm), -1, keepdims=True).clip(min=1e-12)
    elif norm is not None:
        raise ArgumentError(f"norm must be 'slaney', a number or None, but got {norm!r}")
    return table(filters, dtype)


def power_to_db(spect: Variable, ref_value: float = 1.0, amin: float = 1e-10, top_db: float | None = 80.0) -> Variable:
    """Decibels relative to `ref_value`, for powers of at least `amin`, and at most `top_db` below the loudest."""
    if min(amin, ref_value) <= 0 or (top_db or 0) < 0:
        raise ArgumentError(f"amin, ref_value and top_db must be positive, but are {amin}, {ref_value} and {top_db}")
    levels = 10 * (tensor.log10(tensor.clip(spect, min=amin)) - math.log10(max(ref_value, amin)))
    return levels if top_db is None else tensor.maximum(levels, tensor.max(levels) - top_db)


def create_dct(n_mfcc: int, n_mels: int, norm: str | None = "ortho", dtype: DTypeLike = "float32") -> Variable:
    """The matrix [n_mels, n_mfcc] of the cosine transform of type II."""
    if norm not in ("ortho", None):
        raise ArgumentError(f"norm must be 'ortho' or None, but got {norm!r}")
    orders = np.arange(n_mfcc)
    waves = np.cos(np.outer(np.arange(n_mels) + 0.5, orders) * (np.pi / n_mels))
    return table(waves * (np.sqrt(np.where(orders, 2, 1) / n_mels) if norm else 2), dtype)
