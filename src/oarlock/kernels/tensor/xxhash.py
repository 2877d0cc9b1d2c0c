"""The XXH64 hash of many short rows at once."""

import numpy as np

_P1, _P2, _P3, _P4, _P5 = np.array(
    [0x9E3779B185EBCA87, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9, 0x85EBCA77C2B2AE63, 0x27D4EB2F165667C5], np.uint64
)


def _rotated(x: np.ndarray, bits: int) -> np.ndarray:
    return x << bits | x >> 64 - bits


def _mixed(lane: np.ndarray, state: np.ndarray | np.uint64 = np.uint64(0)) -> np.ndarray:  # noqa: B008
    return _rotated(state + lane * _P2, 31) * _P1


def xxh64(words: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The hash of each row with each seed, as [rows, seeds]. A row has at least one 32-bit word."""
    columns = words.astype(np.uint64).T[:, :, None]
    lanes = columns[:-1:2] | columns[1::2] << 32
    striped = len(lanes) // 4 * 4
    total = seeds + _P5
    if striped:
        states = [seeds + _P1 + _P2, seeds + _P2, seeds, seeds - _P1]
        for at, lane in enumerate(lanes[:striped]):
            states[at % 4] = _mixed(lane, states[at % 4])
        total = np.add.reduce([_rotated(state, bits) for state, bits in zip(states, (1, 7, 12, 18))])
        for state in states:
            total = (total ^ _mixed(state)) * _P1 + _P4
    total = total + np.uint64(4 * len(columns))
    for lane in lanes[striped:]:
        total = _rotated(total ^ _mixed(lane), 27) * _P1 + _P4
    if len(columns) % 2:
        total = _rotated(total ^ columns[-1] * _P1, 23) * _P2 + _P3
    for shift, prime in ((33, _P2), (29, _P3)):
        total = (total ^ total >> shift) * prime
    return total ^ total >> 32
