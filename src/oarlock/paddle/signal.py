"""`paddle.signal`: the short-time Fourier transform and its inverse."""

import numbers

from oarlock.errors import ArgumentError
from oarlock.frontend import layers
from oarlock.frontend.layers.common import apply, choice
from oarlock.frontend.mode import in_dygraph_mode
from oarlock.ir.types import COMPLEX, REAL_PART
from oarlock.ir.variable import Variable
from oarlock.paddle import fft, tensor
from oarlock.paddle._arguments import Name, cast_if_needed, checked, rank_of
from oarlock.paddle.nn.functional import pad

__all__ = ["istft", "stft"]

_LEAST_OVERLAP = 1e-11


def frame(x: Variable, frame_length: int, hop_length: int, axis: int = -1, name: Name = None) -> Variable:
    """Cuts a signal into frames. Axis -1 becomes [frame_length, frames], and axis 0 becomes [frames, frame_length]."""
    return apply("frame", {"X": x}, _framing(axis, frame_length=frame_length, hop_length=hop_length), name)


def overlap_add(x: Variable, hop_length: int, axis: int = -1, name: Name = None) -> Variable:
    """Lays frames `hop_length` apart and adds them up."""
    return apply("overlap_add", {"X": x}, _framing(axis, hop_length=hop_length), name)


def _framing(axis: int, **lengths: int) -> dict[str, object]:
    if axis not in (0, -1):
        raise ArgumentError(f"axis must be 0 or -1, but got {axis!r}")
    for argument, length in lengths.items():
        if not isinstance(length, numbers.Integral) or length <= 0:
            raise ArgumentError(f"{argument} must be a positive integer, but got {length!r}")
    return {"axis": axis, **lengths}


def stft(
    x: Variable,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Variable | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool = True,
    name: Name = None,
) -> Variable:
    """Turns signals [batch, samples] into spectra [batch, frequencies, frames]. The batch axis may be absent."""
    if rank_of(checked(x, "stft")) not in (1, 2):
        raise ArgumentError(f"stft takes a signal or a batch of them, but '{x.name}' is {x.spec}")
    if center:
        mode = choice("pad_mode", pad_mode, "constant", "reflect")
        added = list(range(3 - rank_of(x)))
        x = tensor.squeeze(pad(tensor.unsqueeze(x, added), [n_fft // 2] * 2, mode, data_format="NCL"), added)
    frames = frame(x, n_fft, n_fft // 4 if hop_length is None else hop_length)
    frames = tensor.multiply(frames, _window_column(window, win_length, n_fft, x))
    if onesided and frames.dtype in COMPLEX:
        raise ArgumentError("a complex signal or window has no symmetric spectrum", "Pass onesided=False.")
    return (fft.rfft if onesided else fft.fft)(frames, None, -2, "ortho" if normalized else "backward", name)


def istft(
    x: Variable,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Variable | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool = True,
    length: int | None = None,
    return_complex: bool = False,
    name: Name = None,
) -> Variable:
    """The signal whose `stft` is nearest to `x`, cut to at most `length` samples.

    Differs: an odd `n_fft` works.
    """
    frequencies = n_fft // 2 + 1 if onesided else n_fft
    if checked(x, "istft").dtype not in COMPLEX or rank_of(x) not in (2, 3) or x.shape[-2] not in (frequencies, -1):
        raise ArgumentError(f"istft takes complex spectra [batch, {frequencies}, frames], but '{x.name}' is {x.spec}")
    window = _window_column(window, win_length, n_fft, x)
    if return_complex and onesided:
        raise ArgumentError("half a spectrum gives a real signal, so return_complex needs onesided=False")
    if window.dtype in COMPLEX and not return_complex:
        raise ArgumentError("a complex window needs return_complex=True")
    hop_length = n_fft // 4 if hop_length is None else hop_length

    frames = (fft.ifft if return_complex else fft.irfft)(x, n_fft, -2, "ortho" if normalized else "backward")
    signal = overlap_add(tensor.multiply(frames, window), hop_length)
    one_signal = frames if rank_of(x) == 2 else frames[0]
    ones = tensor.ones_like(one_signal, REAL_PART[x.dtype])
    weights = overlap_add(tensor.multiply(ones, window * window), hop_length)
    margin = n_fft // 2 if center else 0
    kept = slice(margin, (-margin or None) if length is None else margin + length)
    signal, weights = signal[..., kept], weights[kept]
    if in_dygraph_mode() and float(tensor.min(tensor.abs(weights))) < _LEAST_OVERLAP:
        raise ArgumentError(
            "the windows leave some samples with no weight, so the signal cannot be recovered",
            "Use a shorter hop_length, center=True, or a window that is not 0 at its ends.",
        )
    return tensor.divide(signal, weights, name)


def _window_column(window: Variable | None, length: int | None, n_fft: int, like: Variable) -> Variable:
    """The window in the middle of a frame, as [n_fft, 1]."""
    length, dtype = n_fft if length is None else length, REAL_PART.get(like.dtype, like.dtype)
    if not 0 < length <= n_fft:
        raise ArgumentError(f"win_length must be from 1 to n_fft, which is {n_fft}, but got {length}")
    if window is None:
        window = tensor.ones([length], dtype)
    elif not checked(window, "window").spec.admits((length,)):
        raise ArgumentError(f"the window must have shape [{length}], but is {window.spec}")
    if window.dtype not in COMPLEX:
        window = cast_if_needed(window, dtype)
    if spare := n_fft - length:
        window = layers.pad(window, [spare // 2, spare - spare // 2])
    return tensor.unsqueeze(window, 1)
