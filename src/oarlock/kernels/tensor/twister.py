"""C++'s `mt19937_64`, on NumPy.

Its recurrence gives only 311 words for each round of array operations, so the calls cost more than the arithmetic. A
stream that has run for long is therefore computed in lanes: several stretches of it side by side, each of which starts
by jumping ahead with a polynomial over GF(2).
"""

import functools
import threading
from collections.abc import Iterator

import numpy as np

_SIZE, _LAG, _LOW_BITS, _TWIST = 312, 156, 31, 0xB5026F5AA96619E9
_ROUND, _DEGREE = _SIZE - 1, 64 * _SIZE - _LOW_BITS
_LANES, _BLOCK = 16, 1 << 22  # a block is the words that are made at once, here 32 MiB
_PIECE, _ROUNDS = 1 << 15, 13  # few enough words, and rounds of all the lanes, to stay in the cache

# NumPy takes a 0-D array sooner than a number.
_word = functools.partial(np.array, dtype=np.uint64)
_ONE, _LOW, _HIGH, _TWIST_WORD = map(_word, (1, 2**_LOW_BITS - 1, 2**64 - 2**_LOW_BITS, _TWIST))
_TEMPERING = [
    (np.right_shift, _word(29), _word(0x5555555555555555)),
    (np.left_shift, _word(17), _word(0x71D67FFFEDA60000)),
    (np.left_shift, _word(37), _word(0xFFF7EEE000000000)),
]


class Twister:
    """A stream of 64-bit words. Its state is the last 312 of them, before their tempering."""

    def __init__(self, state: np.ndarray) -> None:
        self._words, self._next = state.copy(), _SIZE  # a state, and the block that follows it
        self._lock = threading.Lock()

    @classmethod
    def seeded(cls, seed: int) -> "Twister":
        words = [seed % 2**64]
        for place in range(1, _SIZE):
            words.append((6364136223846793005 * (words[-1] ^ words[-1] >> 62) + place) % 2**64)
        return cls(_word(words))

    @classmethod
    def from_sequence(cls, seed: int) -> "Twister":
        """Seeded through a `std::seed_seq` of one number, which keeps 32 bits of it."""
        size, halves = 2 * _SIZE, [0x8B8B8B8B] * (2 * _SIZE)
        for at in range(2 * size):
            here, near, far = at % size, (at + 306) % size, (at + 317) % size
            terms = halves[here], halves[near], halves[here - 1]
            if at < size:
                mixed = terms[0] ^ terms[1] ^ terms[2]
                first = 1664525 * (mixed ^ mixed >> 27) % 2**32
                second = (first + here + {0: 1, 1: seed}.get(at, 0)) % 2**32
                halves[near], halves[far] = (halves[near] + first) % 2**32, (halves[far] + second) % 2**32
            else:
                mixed = sum(terms) % 2**32
                first = 1566083941 * (mixed ^ mixed >> 27) % 2**32
                second = (first - here) % 2**32
                halves[near], halves[far] = halves[near] ^ first, halves[far] ^ second
            halves[here] = second
        return cls(_word([low | high << 32 for low, high in zip(halves[::2], halves[1::2])]))

    def state(self) -> np.ndarray:
        with self._lock:
            return self._words[self._next - _SIZE : self._next].copy()

    def pieces(self, count: int) -> Iterator[tuple[slice, np.ndarray]]:
        """The next words a piece at a time, each with its place among them."""
        done = 0
        while done < count:
            with self._lock:
                if self._next == len(self._words):
                    self._refill(count - done)
                words = _tempered(self._words[self._next : self._next + min(count - done, _PIECE)])
                self._next += len(words)
            yield slice(done, done := done + len(words)), words

    def take(self, count: int) -> np.ndarray:
        return np.concatenate([_word([]), *(words for _, words in self.pieces(count))])

    def _refill(self, wanted: int) -> None:
        old, length = self._words, _BLOCK // _LANES
        if len(old) == _SIZE + _BLOCK:
            words, starts = old, _jumped(old[:_BLOCK].reshape(_LANES, length))
        else:
            words = np.empty(_SIZE + min(max(2 * len(old), wanted), _BLOCK), np.uint64)
            starts = old[-_SIZE:, None]
        words[:_SIZE] = old[-_SIZE:]
        _continue(starts, words[_SIZE:].reshape(starts.shape[1], -1))
        self._words, self._next = words, _SIZE


def _tempered(words: np.ndarray) -> np.ndarray:
    out, spare = np.empty_like(words), np.empty_like(words)
    for shift, bits, mask in _TEMPERING:
        words = np.bitwise_xor(words, np.bitwise_and(shift(words, bits, spare), mask, spare), out)
    return np.bitwise_xor(out, np.right_shift(out, _word(43), spare), out)


def _continue(starts: np.ndarray, out: np.ndarray) -> None:
    """Fills each row of `out` with the words that follow a state, which is a column of `starts`."""
    lanes, stretch = len(out), min(_ROUNDS, out.shape[1] // _ROUND + 1) * _ROUND
    words = np.empty((_SIZE + stretch, lanes), np.uint64)
    words[:_SIZE] = starts
    mixed, spare = np.empty((2, _ROUND, lanes), np.uint64)
    early, late = mixed[:_LAG], mixed[_LAG:]
    spans = (0, _ROUND), (1, _ROUND), (_LAG, _LAG), (_SIZE, _LAG), (_SIZE, _LAG - 1), (_SIZE + _LAG, _LAG - 1)
    rounds = [[words[at + start :][:size] for start, size in spans] for at in range(0, stretch, _ROUND)]
    both, either, differ = np.bitwise_and, np.bitwise_or, np.bitwise_xor
    for at in range(0, out.shape[1], stretch):
        for oldest, following, lagged, first_half, lagged_again, second_half in rounds:
            either(both(oldest, _HIGH, mixed), both(following, _LOW, spare), mixed)
            np.multiply(both(following, _ONE, spare), _TWIST_WORD, spare)
            differ(np.right_shift(mixed, _ONE, mixed), spare, mixed)
            differ(lagged, early, first_half)
            differ(lagged_again, late, second_half)
        out[:, at : at + stretch] = words[_SIZE:][: out.shape[1] - at].T
        words[:_SIZE] = words[-_SIZE:]


def _jumped(lanes: np.ndarray) -> np.ndarray:
    """For each row of words, the 312 that come one block after its first, as a column.

    They are the XOR of the row's windows at the powers that the jump polynomial has. Windows that go with equal bytes
    of the polynomial are combined first, which saves three quarters of the work.
    """
    polynomial, width = _jump_polynomial(), _SIZE + 7
    words = np.ascontiguousarray(lanes[:, : 8 * len(polynomial) + width].T)
    totals = np.zeros((256, width, len(lanes)), np.uint64)
    for at, byte in enumerate(polynomial):
        totals[byte] ^= words[8 * at : 8 * at + width]
    starts = np.zeros((_SIZE, len(lanes)), np.uint64)
    for bit in reversed(range(8)):
        totals, with_bit = np.split(totals, 2)
        starts ^= np.bitwise_xor.reduce(with_bit)[bit : bit + _SIZE]
        totals ^= with_bit
    return starts


@functools.cache
def _jump_polynomial() -> bytes:
    """t ** _BLOCK modulo the recurrence's characteristic polynomial, with the lowest power first."""
    modulus = 1
    for bit in range(64):
        early = bit < _LOW_BITS  # these bits come from the following word
        modulus = modulus << (_SIZE - early) ^ modulus << (_LAG - early) ^ _TWIST >> bit & 1
    power = 0b10
    for _ in range(_BLOCK.bit_length() - 1):
        power = int("0".join(f"{power:b}"), 2)  # its square
        while (excess := power.bit_length() - 1 - _DEGREE) >= 0:
            power ^= modulus << excess
    return power.to_bytes(_DEGREE // 8 + 1, "little")
