"""`paddle.audio`'s tables and features."""

from recorded.eager import Scenarios, tensor
from recorded.harness import rand
from recorded.samples._operators import P

SCENARIOS = Scenarios()
WINDOWS = [
    "hann", "hamming", "blackman", "bohman", "cosine", "triang", "tukey", "taylor", ("tukey", 0.8), ("gaussian", 2),
    ("general_gaussian", 1.5, 2), ("exponential", None, 2.0),
]  # fmt: skip


@SCENARIOS.add(releases=("2.4",))
def windows():
    for window in WINDOWS:
        yield [P.audio.functional.get_window(window, 6, periodic) for periodic in (True, False)]


@SCENARIOS.add(False, True, releases=("2.4",))
def scales(htk):
    F = P.audio.functional
    yield F.hz_to_mel(440.0, htk), F.hz_to_mel(tensor(0, 500, 3000), htk), F.mel_to_hz(tensor(3, 15, 40), htk)
    yield F.mel_frequencies(4, 10, 4000, htk), F.fft_frequencies(8000, 7)
    yield F.compute_fbank_matrix(8000, 16, 3, htk=htk, norm=2 if htk else "slaney")
    yield F.create_dct(2, 4, None if htk else "ortho"), F.power_to_db(tensor(0, 0.5, 90), 2.0, top_db=30.0)


@SCENARIOS.add("Spectrogram", "MelSpectrogram", "LogMelSpectrogram", "MFCC", releases=("2.4", "2.6"))
def feature(name):
    options = {} if name == "Spectrogram" else {"sr": 8000, "n_mels": 3}
    options.update({"n_mfcc": 2} if name == "MFCC" else {})
    layer = getattr(P.audio.features, name)(n_fft=16, hop_length=8, win_length=12, dtype="float64", **options)
    x = tensor(rand(20), dtype="float64")
    features = layer(x)
    features.sum().backward()
    yield list(layer.state_dict()), features, x.grad
