"""The numbers that Paddle 1.x draws on a CPU for a given seed, so that a seeded script starts from the same weights.

Its operators start C++'s `minstd_rand` afresh at every run and pass it through libstdc++'s distributions. Its
samplers of classes do the same with a Mersenne Twister.
"""

import numpy as np

from oarlock.kernels.tensor.twister import Twister

_MULTIPLIER = 48271
_FIRST_MULTIPLIER = 16807  # of `minstd_rand0`
_MODULUS = 2**31 - 1


def _engine(seed: int, count: int, multiplier: int = _MULTIPLIER) -> np.ndarray:
    """The first outputs of the engine, less its minimum of 1. Each round doubles them with one multiplication."""
    states = np.empty(max(count, 1), np.int64)
    states[0] = (seed % 2**32 % _MODULUS or 1) * multiplier % _MODULUS
    known = 1
    while known < count:
        more = min(known, count - known)
        states[known : known + more] = states[:more] * pow(multiplier, known, _MODULUS) % _MODULUS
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


def offsets(seed: int, count: int, choices: np.ndarray) -> tuple[np.ndarray, int]:
    """`count` rows of integers below `choices`, and the engine's next output.

    C++ would reject and redraw a very few.
    """
    outputs = _engine(seed % 2**64 % _MODULUS, count * len(choices) + 1)
    rows = outputs[:-1].reshape(count, len(choices)) // ((_MODULUS - 2) // choices)
    return np.minimum(rows, choices - 1), int(outputs[-1]) + 1


def permutation(seed: int, count: int) -> tuple[np.ndarray, int]:
    """`std::shuffle` of the integers below `count`, and the engine's next output. C++ would redraw a rare few."""
    outputs = _engine(seed % 2**64 % _MODULUS, max(count, 1), _FIRST_MULTIPLIER).tolist()
    order = list(range(count))
    for at, output in enumerate(outputs[:-1], 1):
        other = min(output // ((_MODULUS - 2) // (at + 1)), at)
        order[at], order[other] = order[other], order[at]
    return np.array(order, np.int64), outputs[-1] + 1


def integers(seed: int, count: int, total: int) -> np.ndarray:
    """Uniform integers below `total`, which is less than 2**31, by rejection sampling as in C++."""
    width, size = (_MODULUS - 2) // total, count
    while True:
        buckets = _engine(seed, size) // width
        if np.count_nonzero(buckets < total) >= count:
            return buckets[buckets < total][:count]
        size *= 2


def twister(seed: int, count: int) -> np.ndarray:
    """The first outputs of `mt19937`."""
    return np.random.RandomState(seed % 2**32).randint(2**32, size=count, dtype=np.uint32).astype(np.uint64)


def wide_twister(seed: int, count: int) -> np.ndarray:
    """The first outputs of `mt19937_64`."""
    return Twister.seeded(seed % 2**32).take(count)


def classes(seed: int, count: int, total: int) -> np.ndarray:
    """Uniform integers below `total`. It skips C++'s rejection step, which is too rare to matter."""
    return (wide_twister(seed, count) // np.uint64((2**64 - 1) // total)).astype(np.int64)


def fractions(seed: int, count: int) -> np.ndarray:
    return wide_twister(seed, count) / 2.0**64


def classes_and_fractions(seed: int, count: int, total: int) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of an integer below `total` and a fraction, which take one and two outputs of `mt19937`."""
    width, spare = (2**32 - 1) // total, 16
    while True:
        outputs = twister(seed, 3 * count + spare)
        dropped: list[int] = []
        for place in np.flatnonzero(outputs >= width * total).tolist():
            if (place - len(dropped)) % 3 == 0:  # an integer is drawn again if it is too large
                dropped.append(place)
        if len(dropped) <= spare:
            chosen, low, high = np.delete(outputs, dropped)[: 3 * count].reshape(count, 3).T
            return chosen.astype(np.int64) // width, (low + high * 2.0**32) / 2.0**64
        spare *= 4
