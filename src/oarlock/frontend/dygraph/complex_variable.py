"""The complex tensor of 1.8, which `to_variable` makes from a complex array."""

from collections.abc import Sequence

import numpy as np

from oarlock.errors import ArgumentError
from oarlock.ir.types import VarType
from oarlock.ir.variable import Variable


class ComplexVariable:
    """Two real tensors. Operators take `real` and `imag`, not the pair."""

    def __init__(self, real: Variable, imag: Variable) -> None:
        if real.spec[:2] != imag.spec[:2]:
            raise ArgumentError(f"the two parts of a complex tensor must be alike, but are {real.spec} and {imag.spec}")
        self.real, self.imag = real, imag

    @property
    def dtype(self) -> str:
        return "complex64" if self.real.dtype in (VarType.FP16, VarType.FP32) else "complex128"

    @property
    def shape(self) -> Sequence[int]:
        return self.real.shape

    @property
    def name(self) -> dict[str, str]:
        return {"real": self.real.name, "imag": self.imag.name}

    @name.setter
    def name(self, name: str | tuple[str, str]) -> None:
        self.real.name, self.imag.name = (f"{name}.real", f"{name}.imag") if isinstance(name, str) else name

    def numpy(self) -> np.ndarray:
        return self.real.numpy() + 1j * self.imag.numpy()

    def __repr__(self) -> str:
        return f"ComplexVariable(real={self.real!r}, imag={self.imag!r})"
