"""`paddle.fft` and `paddle.signal`, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from recorded.harness import rand

from oarlock import paddle
from oarlock.errors import OarlockError
from oarlock.paddle import fft, signal

pytestmark = pytest.mark.usefixtures("as_2_4")
REAL = rand(3, 4, 5).astype("float64")
COMPLEX = REAL + 1j * rand(3, 4, 5, salt=1)
OPPOSITE = {"backward": "forward", "ortho": "ortho", "forward": "backward"}
NUMPYS = {
    **{name: getattr(np.fft, f"{name}n") for name in ("fft", "ifft", "rfft", "irfft")},
    "hfft": lambda x, s, axes, norm: np.fft.irfftn(x.conj(), s, axes, OPPOSITE[norm]),
    "ihfft": lambda x, s, axes, norm: np.fft.rfftn(x, s, axes, OPPOSITE[norm]).conj(),
}


@pytest.mark.parametrize("name", NUMPYS)
def test_a_transform_along_one_two_or_all_axes(eager_mode, name):
    for x in [REAL] if name in ("rfft", "ihfft") else [REAL, COMPLEX]:
        for suffix, s, axes, norm in [
            ("", 7, 1, "forward"),
            ("2", (2, 5), (2, 0), "ortho"),
            ("n", None, None, "backward"),
        ]:
            expected = NUMPYS[name](x, *((s, axes) if suffix else ([s], [axes])), norm)
            assert_allclose(
                getattr(fft, name + suffix)(paddle.to_tensor(x), s, axes, norm).numpy(), expected, atol=1e-12
            )


@pytest.mark.parametrize("rows", [3, 7])
def test_a_program_transforms_and_shifts_an_axis_of_unknown_size(exe, rows):
    x, given = paddle.static.data("x", [None, 3]), rand(rows, 3)
    got = exe.run(
        feed={"x": given}, fetch_list=[fft.rfft(x, 5, 0), fft.fftshift(x), fft.ifftshift(x, 0), fft.fftfreq(5)]
    )
    expected = np.fft.rfft(given, 5, 0), np.fft.fftshift(given), np.fft.ifftshift(given, 0), np.fft.fftfreq(5)
    for each, truth in zip(got, expected):
        assert_allclose(each, truth, atol=1e-5)


@pytest.mark.parametrize(("n_fft", "onesided"), [(8, True), (7, True), (8, False)])
def test_a_saved_model_turns_spectra_back_into_the_signal(eager_mode, tmp_path, n_fft, onesided):
    class RoundTrip(paddle.nn.Layer):
        def forward(self, x):
            options = n_fft, 2, 6, paddle.arange(1, 7, dtype="float32")
            return signal.istft(signal.stft(x, *options, onesided=onesided), *options, onesided=onesided, length=20)

    x = paddle.to_tensor(rand(2, 20))
    paddle.jit.save(RoundTrip(), str(tmp_path / "model"), [paddle.static.InputSpec([None, None])])
    for model in RoundTrip(), paddle.jit.load(str(tmp_path / "model")):
        assert_allclose(model(x).numpy(), x.numpy(), atol=1e-5)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda x: fft.fft(x, 0), "positive integers"),
        (lambda x: fft.fftn(x, axes=[0, -1]), "different axes"),
        (lambda x: fft.rfft(fft.fft(x)), "takes real numbers"),
        (lambda x: signal.stft(x, 32, center=False), "does not fit"),
        (lambda x: signal.istft(signal.stft(x, 4), 4, window=paddle.zeros([4])), "no weight"),
    ],
)
def test_misuse(eager_mode, misuse, message):
    with pytest.raises(OarlockError, match=message):
        misuse(paddle.ones([8]))
