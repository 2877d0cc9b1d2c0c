"""The numbers that Paddle 1.x draws on a CPU for a given seed, so that a seeded script starts from the same weights.

Its operators start C++'s `minstd_rand` afresh at every run and pass it through libstdc++'s distributions.
"""

import numpy as np

_MULTIPLIER = 48271
_MODULUS = 2**31 - 1


def _engine(seed: int, count: int) -> np.ndarray:
    """The first outputs of the engine, less its minimum of 1. Each round doubles them with one multiplication."""
    states = np.empty(max(count, 1), np.int64)
    states[0] = (seed % 2**32 % _MODULUS or 1) * _MULTIPLIER % _MODULUS
    known = 1
    while known < count:
        more = min(known, count - known)
        states[known : known + more] = states[:more] * pow(_MULTIPLIER, known, _MODULUS) % _MODULUS
        known += more
    states -= 1
    return states[:count]


def uniform(seed: int, count: int, dtype: type[np.floating]) -> np.ndarray:
    """Values in [0, 1). A double takes two outputs of the engine."""
    span = dtype(_MODULUS - 1)
    if dtype is np.float64:
        low, high = _engine(seed, 2 * count).reshape(count, 2).T
        values = (low + high * span) / (span * span)
    else:
        values = _engine(seed, count).astype(dtype) / span
    return np.minimum(values, np.nextafter(dtype(1), dtype(0)), out=values)


def normal(seed: int, count: int, dtype: type[np.floating]) -> np.ndarray:
    """Standard normal values, by Marsaglia's polar method."""
    pairs = int(count * 0.65) + 16
    while True:
        x, y = (2 * uniform(seed, 2 * pairs, dtype) - 1).reshape(pairs, 2).T
        radius = x * x + y * y
        inside = (radius <= 1) & (radius > 0)
        if 2 * np.count_nonzero(inside) >= count:
            factor = np.sqrt(-2 * np.log(radius[inside]) / radius[inside])
            return np.stack([y[inside] * factor, x[inside] * factor], axis=1).reshape(-1)[:count]
        pairs *= 2
