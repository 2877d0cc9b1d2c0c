"""Each of these layers takes the one before it a step further."""

from oarlock.errors import ArgumentError
from oarlock.frontend.dygraph.layer import Layer
from oarlock.ir.variable import Variable
from oarlock.paddle import signal, tensor
from oarlock.paddle.audio.functional import compute_fbank_matrix, create_dct, get_window, power_to_db


class Spectrogram(Layer):
    """The magnitudes of the short-time Fourier transform, to a power."""

    def __init__(
        self,
        n_fft: int = 512,
        hop_length: int | None = 512,
        win_length: int | None = None,
        window: str = "hann",
        power: float = 1.0,
        center: bool = True,
        pad_mode: str = "reflect",
        dtype: str = "float32",
    ) -> None:
        super().__init__()
        if power <= 0:
            raise ArgumentError(f"power must be positive, but got {power}")
        length = n_fft if win_length is None else win_length
        self.power, self._frames, self._edges = power, (n_fft, hop_length, length), (center, pad_mode)
        self.register_buffer("fft_window", get_window(window, length, dtype=dtype))

    def forward(self, x: Variable) -> Variable:
        return tensor.pow(tensor.abs(signal.stft(x, *self._frames, self.fft_window, *self._edges)), self.power)


class MelSpectrogram(Layer):
    def __init__(
        self,
        sr: int = 22050,
        n_fft: int = 2048,
        hop_length: int | None = 512,
        win_length: int | None = None,
        window: str = "hann",
        power: float = 2.0,
        center: bool = True,
        pad_mode: str = "reflect",
        n_mels: int = 64,
        f_min: float = 50.0,
        f_max: float | None = None,
        htk: bool = False,
        norm: str | float = "slaney",
        dtype: str = "float32",
    ) -> None:
        super().__init__()
        self._spectrogram = Spectrogram(n_fft, hop_length, win_length, window, power, center, pad_mode, dtype)
        self.n_mels, self.f_min, self.f_max, self.htk, self.norm = n_mels, f_min, f_max, htk, norm
        highest = sr // 2 if f_max is None else f_max
        self.register_buffer("fbank_matrix", compute_fbank_matrix(sr, n_fft, n_mels, f_min, highest, htk, norm, dtype))

    def forward(self, x: Variable) -> Variable:
        return tensor.matmul(self.fbank_matrix, self._spectrogram(x))


class LogMelSpectrogram(Layer):
    def __init__(
        self,
        sr: int = 22050,
        n_fft: int = 512,
        hop_length: int | None = None,
        win_length: int | None = None,
        window: str = "hann",
        power: float = 2.0,
        center: bool = True,
        pad_mode: str = "reflect",
        n_mels: int = 64,
        f_min: float = 50.0,
        f_max: float | None = None,
        htk: bool = False,
        norm: str | float = "slaney",
        ref_value: float = 1.0,
        amin: float = 1e-10,
        top_db: float | None = None,
        dtype: str = "float32",
    ) -> None:
        super().__init__()
        spectra = n_fft, hop_length, win_length, window, power, center, pad_mode
        self._melspectrogram = MelSpectrogram(sr, *spectra, n_mels, f_min, f_max, htk, norm, dtype)
        self.ref_value, self.amin, self.top_db = ref_value, amin, top_db

    def forward(self, x: Variable) -> Variable:
        return power_to_db(self._melspectrogram(x), self.ref_value, self.amin, self.top_db)


class MFCC(Layer):
    """Mel-frequency cepstral coefficients."""

    def __init__(
        self,
        sr: int = 22050,
        n_mfcc: int = 40,
        n_fft: int = 512,
        hop_length: int | None = None,
        win_length: int | None = None,
        window: str = "hann",
        power: float = 2.0,
        center: bool = True,
        pad_mode: str = "reflect",
        n_mels: int = 64,
        f_min: float = 50.0,
        f_max: float | None = None,
        htk: bool = False,
        norm: str | float = "slaney",
        ref_value: float = 1.0,
        amin: float = 1e-10,
        top_db: float | None = None,
        dtype: str = "float32",
    ) -> None:
        super().__init__()
        if n_mfcc > n_mels:
            raise ArgumentError(f"n_mfcc must be at most n_mels, which is {n_mels}, but got {n_mfcc}")
        spectra, mels = (
            (n_fft, hop_length, win_length, window, power, center, pad_mode),
            (n_mels, f_min, f_max, htk, norm),
        )
        self._log_melspectrogram = LogMelSpectrogram(sr, *spectra, *mels, ref_value, amin, top_db, dtype)
        self.register_buffer("dct_matrix", create_dct(n_mfcc, n_mels, dtype=dtype))

    def forward(self, x: Variable) -> Variable:
        return tensor.matmul(self.dct_matrix, self._log_melspectrogram(x), transpose_x=True)
