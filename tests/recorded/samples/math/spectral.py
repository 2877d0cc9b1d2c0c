"""Fourier transforms and framing. tests/paddle_api/test_spectral.py holds every transform to NumPy."""

from recorded.harness import fixed, rand
from recorded.samples._operators import P, function_sample

A, B = fixed(rand(3, 4)), fixed(rand(3, 4, salt=1))


def of_real(x):
    spectra = P.fft.fft(x, 3), P.fft.ifft2(x), P.fft.rfft(x, 5, 0, "ortho"), P.fft.ihfftn(x, norm="forward")
    return [P.as_real(each) for each in spectra]


def of_complex(x, y):
    return [P.as_real(P.fft.fftn(P.complex(x, y))), P.as_real(P.fft.ifft(P.complex(x, y), norm="ortho"))]


def to_real(x, y):
    return [P.fft.irfft(P.complex(x, y), 7), P.fft.hfft(P.complex(x, y), axis=0, norm="forward")]


def framed(x):
    first, last = P.signal.frame(x, 2, 1, axis=0), P.signal.frame(x, 3, 2)
    return [first, last, P.signal.overlap_add(first, 2, axis=0), P.signal.overlap_add(last, 1)]


def short_time(x):
    return P.as_real(P.signal.stft(x, 4, 2, 3, normalized=True))


SAMPLES = {
    "of real": function_sample(of_real, A),
    "of complex": function_sample(of_complex, A, B),
    "to real": function_sample(to_real, A, B),
    "framed": function_sample(framed, fixed(rand(3, 6))),
    "short time": function_sample(short_time, fixed(rand(2, 7))),
}
