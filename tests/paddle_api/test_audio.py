"""Sound files and the datasets. The features are among the recorded scenarios."""

import io
import struct
import wave

import numpy as np
import pytest

from oarlock import paddle
from oarlock.errors import OarlockError
from oarlock.paddle import audio
from oarlock.paddle.dataset import common

pytestmark = pytest.mark.usefixtures("as_2_4", "eager_mode")


def extensible_wav(code, bits, data):
    """With a chunk of odd length before the samples, whose own length is left open as a stream's is."""
    header = struct.pack("<HHIIHHHHIH14x", 0xFFFE, 1, 8000, 1000 * bits, bits // 8, bits, 22, bits, 4, code)
    return io.BytesIO(b"RIFF\0\0\0\0WAVEfmt \x28\0\0\0" + header + b"LIST\1\0\0\0x\0data\xff\xff\xff\xff" + data)


def test_a_saved_file_is_plain_wav_and_is_clipped(tmp_path):
    audio.save(path := tmp_path / "a.wav", paddle.to_tensor([[0.5, 1.0, -2.0], [0.0, 0.25, -0.5]]), 8000)
    with wave.open(str(path)) as file:
        assert np.frombuffer(file.readframes(3), "<i2").tolist() == [16384, 0, 32767, 8192, -32768, -16384]
    assert vars(audio.info(path)) == vars(audio.backends.AudioInfo(8000, 3, 2, 16, "PCM_S"))
    assert audio.load(path, 2)[0].tolist() == [[-1.0], [-0.5]]
    assert audio.load(path, 1, 1, normalize=False, channels_first=False)[0].tolist() == [[32767, 8192]]


@pytest.mark.parametrize(
    ("code", "bits", "data"), [(1, 8, b"\xc0\0"), (1, 24, b"\0\0\x40\0\0\x80"), (3, 32, struct.pack("<2f", 0.5, -1))]
)
def test_other_sample_formats(code, bits, data):
    samples, rate = audio.load(extensible_wav(code, bits, data))
    assert (samples.tolist(), rate) == ([[0.5, -1.0]], 8000)


def test_a_file_that_cannot_be_read_says_why(tmp_path):
    cases = {"not a WAV": io.BytesIO(b"ID3"), "format 7": extensible_wav(7, 8, b"1"), "absent": tmp_path / "absent"}
    for message, file in (cases | {"cut short": io.BytesIO(b"RIFF\0\0\0\0WAVEfm")}).items():
        with pytest.raises(OarlockError, match=message):
            audio.load(file)


def test_the_datasets_deal_their_files_to_folds(tmp_path, monkeypatch):
    monkeypatch.setattr(common, "DATA_HOME", str(tmp_path))
    names = ["a_dog_fear.wav", "b_dog_sad.wav", "c_dog_angry.wav"]
    for folder in "ESC-50-master/audio", "ESC-50-master/meta", "TESS_Toronto_emotional_speech_set/a":
        (tmp_path / folder).mkdir(parents=True)
        for name in names:
            audio.save(tmp_path / folder / name, paddle.ones([1, 64]) / 2, 8000)
    rows = [f"{name},{at + 1},{2 - at},kind{at}" for at, name in enumerate(names)]
    (tmp_path / "ESC-50-master/meta/esc50.csv").write_text("\n".join(["filename,fold,target,category", *rows]))

    training = audio.datasets.ESC50(split=2)
    assert (training.labels, training.label_list[0], training[0][0].tolist()) == ([2, 0], "kind2", [0.5] * 64)
    testing = audio.datasets.TESS("dev", 2, 1, "mfcc", n_mfcc=3, n_fft=32)
    assert (testing.labels, testing[1][0].shape) == ([2, 0], [3, 9])
