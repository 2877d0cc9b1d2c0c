"""Named types for the kinds of argument that recur throughout the API."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias, TypeVar, Union

import numpy as np

from oarlock.ir.types import DTypeLike

if TYPE_CHECKING:
    from oarlock.ir.variable import Variable

__all__ = [
    "ArrayLike", "AttrValue", "Attrs", "DTypeLike", "FloatOrFloats", "IntOrInts", "IntOrTensor", "Nested", "Number",
    "NumberOrTensor", "OneOrMany", "PaddingLike", "PathLike", "Reader", "ShapeLike", "ShapeOrTensor",
]  # fmt: skip

_T = TypeVar("_T")

OneOrMany: TypeAlias = _T | Sequence[_T]
Nested: TypeAlias = _T | Sequence["Nested[_T]"] | Mapping[str, "Nested[_T]"]  # lists, tuples and dicts, to any depth

Number: TypeAlias = int | float | np.integer | np.floating
IntOrInts: TypeAlias = int | Sequence[int]  # such as a stride, a kernel size or the axes to reduce
FloatOrFloats: TypeAlias = float | Sequence[float]
ArrayLike: TypeAlias = np.ndarray | np.generic | complex | Sequence["ArrayLike"]  # `complex` admits int and float too
ShapeLike: TypeAlias = Sequence[int | np.integer | None] | np.ndarray  # None or -1 is a size not yet known
PaddingLike: TypeAlias = str | int | Sequence[int] | Sequence[Sequence[int]]  # "SAME", "VALID", or the amounts
PathLike: TypeAlias = str | os.PathLike[str]

# Arguments that a program may also compute. An eager Tensor is a Variable too.
IntOrTensor: TypeAlias = Union[int, "Variable"]
NumberOrTensor: TypeAlias = Union[Number, "Variable"]
ShapeOrTensor: TypeAlias = Union[Sequence[IntOrTensor], np.ndarray, "Variable"]

AttrValue: TypeAlias = bool | int | float | str | Sequence[int] | Sequence[float] | Sequence[str] | np.ndarray
Attrs: TypeAlias = Mapping[str, object]  # an operator's attributes as a caller gives them, before they are converted

Reader: TypeAlias = Callable[[], Iterable[_T]]  # Paddle's data source: each call starts a new pass over the samples
