"""n:m masks of NumPy arrays, and their checks."""

import enum
import functools
import itertools
import numbers

import numpy as np

from oarlock.errors import ArgumentError, ArgumentTypeError, UnsupportedError
from oarlock.ir.aliases import ArrayLike
from oarlock.ir.variable import Variable

__all__ = [
    "CheckMethod", "MaskAlgo", "calculate_density", "check_mask_1d", "check_mask_2d", "check_sparsity", "create_mask",
    "get_mask_1d", "get_mask_2d_best", "get_mask_2d_greedy",
]  # fmt: skip

_MOST_CANDIDATES = 2**21
_SCORES_AT_ONCE = 2**22


class MaskAlgo(enum.Enum):
    MASK_1D = "get_mask_1d"
    MASK_2D_GREEDY = "get_mask_2d_greedy"
    MASK_2D_BEST = "get_mask_2d_best"


class CheckMethod(enum.Enum):
    CHECK_1D = "check_mask_1d"
    CHECK_2D = "check_mask_2d"

    @staticmethod
    def get_checking_method(mask_algo: MaskAlgo) -> "CheckMethod":
        _require_member("mask_algo", mask_algo, MaskAlgo)
        return CheckMethod.CHECK_1D if mask_algo is MaskAlgo.MASK_1D else CheckMethod.CHECK_2D


def calculate_density(x: ArrayLike | Variable) -> float:
    """Returns the fraction of the elements that are not zero."""
    array = np.asarray(x)
    if not array.size or array.dtype.kind not in "biufc":
        raise ArgumentError(f"calculate_density needs an array with some numbers in it, but got {x!r}")
    return float(np.count_nonzero(array) / array.size)


def get_mask_1d(mat: np.ndarray, n: int, m: int) -> np.ndarray:
    """Drops the `n` smallest magnitudes of every `m` along a row."""
    runs = _tiles(mat, n, m, height=1)[:, 0]
    mask = np.ones_like(runs)
    np.put_along_axis(mask, np.argsort(abs(runs), axis=1, kind="stable")[:, :n], 0, axis=1)
    return _joined(mask[:, None], mat.shape).astype(mat.dtype)


def get_mask_2d_greedy(mat: np.ndarray, n: int, m: int) -> np.ndarray:
    """In each `m` by `m` tile, keeps elements from the largest magnitude down, up to `n` in a row or a column."""
    tiles = _tiles(mat, n, m, height=m)
    mask, every = np.zeros_like(tiles), np.arange(len(tiles))
    for position in np.argsort(abs(tiles).reshape(-1, m * m), axis=1, kind="stable").T[::-1]:
        row, column = divmod(position, m)
        mask[every, row, column] = (mask[every, row].sum(1) < n) & (mask[every, :, column].sum(1) < n)
    return _joined(mask, mat.shape)


def get_mask_2d_best(mat: np.ndarray, n: int, m: int) -> np.ndarray:
    """In each `m` by `m` tile, keeps the `n` of every row and column with the greatest sum of magnitudes.

    Differs: Paddle added up the signed values, and so dropped large negative weights.
    """
    tiles = _tiles(np.abs(mat), n, m, height=m).reshape(-1, m * m)
    patterns = _patterns(n, m)
    parts = np.array_split(tiles, 1 + len(tiles) * len(patterns) // _SCORES_AT_ONCE)
    best = np.concatenate([(part @ patterns.T).argmax(1) for part in parts])
    return _joined(patterns[best].reshape(-1, m, m), mat.shape)


@functools.cache
def _patterns(n: int, m: int) -> np.ndarray:
    """Every tile with `n` ones in each row and column, flattened."""
    rows = np.array([np.isin(range(m), kept) for kept in itertools.combinations(range(m), n)], "int8")
    found = np.zeros((1, 0, m), "int8")
    for _ in range(m):
        if len(found) * len(rows) > _MOST_CANDIDATES:
            raise UnsupportedError(f"{n}:{m} has too many patterns for mask_2d_best to try", "Use mask_2d_greedy.")
        start, row = np.nonzero((found.sum(1, "int8")[:, None] + rows <= n).all(2))
        found = np.concatenate([found[start], rows[row, None]], axis=1)
    return found.reshape(-1, m * m).astype(float)


def check_mask_1d(mat: np.ndarray, n: int, m: int) -> bool:
    """Whether every `m` along a row have at least `n` zeros."""
    return bool((np.count_nonzero(_tiles(np.atleast_2d(mat), n, m, height=1), axis=2) <= m - n).all())


def check_mask_2d(mat: np.ndarray, n: int, m: int) -> bool:
    """Whether each `m` by `m` tile has at least `n` zeros in all of its rows, or else in all of its columns."""
    tiles = _tiles(mat, n, m, height=m)
    by_column, by_row = ((np.count_nonzero(tiles, axis=axis) <= m - n).all(1) for axis in (1, 2))
    return bool((by_column | by_row).all())


def create_mask(tensor: np.ndarray, func_name: MaskAlgo = MaskAlgo.MASK_1D, n: int = 2, m: int = 4) -> np.ndarray:
    """Returns an n:m mask for the tensor. The pattern runs along the last axis, or along the third of four."""
    _require_member("func_name", func_name, MaskAlgo)
    turned = _rows_last(np.asarray(tensor))
    mask = globals()[func_name.value](turned.reshape(-1, turned.shape[-1]), n, m)
    return _rows_last(mask.reshape(turned.shape)).astype(turned.dtype)


def check_sparsity(tensor: np.ndarray, func_name: CheckMethod = CheckMethod.CHECK_1D, n: int = 2, m: int = 4) -> bool:
    _require_member("func_name", func_name, CheckMethod)
    turned = _rows_last(np.asarray(tensor))
    return globals()[func_name.value](turned.reshape(-1, turned.shape[-1]), n, m)


def require_pattern(n: object, m: object) -> None:
    if not (isinstance(n, numbers.Integral) and isinstance(m, numbers.Integral) and 0 <= int(n) <= int(m) != 0):
        raise ArgumentError(f"n:m needs integers with 0 <= n <= m and m > 0, but got {n!r}:{m!r}")


def _require_member(argument: str, given: object, kind: type) -> None:
    if not isinstance(given, kind):
        raise ArgumentTypeError(f"{argument} must be a {kind.__name__}, but got {given!r}")


def _rows_last(array: np.ndarray) -> np.ndarray:
    if not 1 <= array.ndim <= 4 or not array.size:
        raise ArgumentError(f"an n:m pattern needs 1 to 4 axes, none empty, but the shape is {list(array.shape)}")
    return array.swapaxes(2, 3) if array.ndim == 4 else array


def _tiles(matrix: np.ndarray, n: int, m: int, height: int) -> np.ndarray:
    """Cuts the matrix into tiles, of shape [count, height, m], padding its edges with zeros."""
    require_pattern(n, m)
    if not isinstance(matrix, np.ndarray) or matrix.ndim != 2:
        raise ArgumentError(f"mat must be a NumPy array with 2 axes, but has the shape {list(np.shape(matrix))}")
    padded = np.pad(matrix.astype(float), [(0, -matrix.shape[0] % height), (0, -matrix.shape[1] % m)])
    return padded.reshape(-1, height, padded.shape[1] // m, m).swapaxes(1, 2).reshape(-1, height, m)


def _joined(tiles: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    _, height, width = tiles.shape
    across = -(-shape[1] // width)
    return tiles.reshape(-1, across, height, width).swapaxes(1, 2).reshape(-1, across * width)[: shape[0], : shape[1]]
