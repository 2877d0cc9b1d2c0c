"""What goes into a predictor, and what comes out."""

import enum
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.errors import ArgumentTypeError, FeedError
from oarlock.ir.aliases import ArrayLike


class PaddleDType(enum.Enum):
    FLOAT32 = 0
    INT64 = 1
    INT32 = 2
    UINT8 = 3
    INT8 = 4
    FLOAT16 = 5
    BOOL = 6
    FLOAT64 = 7

    @classmethod
    def of(cls, array: np.ndarray) -> "PaddleDType":
        return _paddle_dtype(array.dtype)


@functools.cache  # NumPy takes longer to name a dtype than a small operator takes to run
def _paddle_dtype(dtype: np.dtype) -> PaddleDType:
    if dtype.name.upper() not in PaddleDType.__members__:
        raise ArgumentTypeError(f"a predictor cannot take {dtype.name} values")
    return PaddleDType[dtype.name.upper()]


class PaddleBuf:
    """An untyped buffer of bytes, made from an array, from a list (as float32), or from a length."""

    def __init__(self, data: ArrayLike | bytes = 0) -> None:
        self.reset(bytes(data) if isinstance(data, int) else data)

    def reset(self, data: ArrayLike | bytes) -> None:
        if isinstance(data, bytes):
            data = np.frombuffer(data, np.uint8)
        array = np.array(data, dtype=None if isinstance(data, np.ndarray) else "float32", order="C")
        self._bytes = array.reshape(-1).view(np.uint8)

    def resize(self, length: int) -> None:
        if length > self.length():
            self.reset(bytes(length))

    def length(self) -> int:
        return len(self._bytes)

    def empty(self) -> bool:
        return not self.length()

    def as_array(self, dtype: str) -> np.ndarray:
        return self._bytes[: self.length() - self.length() % np.dtype(dtype).itemsize].view(dtype)

    def tolist(self, dtype: str) -> list[Any]:
        return self.as_array(dtype).tolist()

    def float_data(self) -> list[float]:
        return self.tolist("float32")

    def int64_data(self) -> list[int]:
        return self.tolist("int64")

    def int32_data(self) -> list[int]:
        return self.tolist("int32")


class PaddleTensor:
    """An input or output of `Predictor.run`. Its `name`, `shape`, `dtype`, `lod` (offsets) and `data` can be set."""

    def __init__(
        self, data: ArrayLike | None = None, name: str = "", lod: Sequence[Sequence[int]] = (), copy: bool = True
    ) -> None:
        array = np.zeros(0, "float32") if data is None else np.asarray(data)
        if array.dtype == np.float64 and not isinstance(data, np.ndarray):
            array = array.astype("float32")
        self.name = name
        self.lod = [list(level) for level in lod]
        self.shape = [] if data is None else list(array.shape)
        self.dtype = PaddleDType.of(array)
        self.data = PaddleBuf(array)

    def as_ndarray(self) -> np.ndarray:
        values = self.data.as_array(self.dtype.name.lower())
        if min(self.shape, default=0) < 0 or len(values) < math.prod(self.shape):
            raise FeedError(
                f"tensor '{self.name}' has shape {list(self.shape)}, but {len(values)} {values.dtype} values"
            )
        return values[: math.prod(self.shape)].reshape(self.shape).copy()
