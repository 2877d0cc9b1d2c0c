"""Writes the instructions of `native/replay.cpp`. A tensor stands for the memory that it views, so views are free."""

import enum
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from oarlock.kernels import native

MOST_ELEMENTS = 1 << 15  # in one buffer
_AXES = 3
_LONGEST_SUM = 2048  # terms are added one after another, which would lose digits in a longer one
_LANES = 8  # for estimates, which must not depend on the processor
_SCRATCH = 0


class Op(enum.IntEnum):
    COPY, ADD, SUBTRACT, MULTIPLY, DIVIDE, MULTIPLY_ADD, MAXIMUM, MINIMUM, ZERO_UP_TO, IF_EQUAL = range(10)
    EXP, LOG, SQRT, TANH, EXPECT_LESS, EXPECT_AT_MOST = range(10, 16)


_SCALAR_COSTS = {Op.EXP: 4, Op.LOG: 4, Op.SQRT: 2, Op.TANH: 16}


class Unsuitable(Exception):
    """The program cannot be replayed, or would be slower so."""


class _Place(NamedTuple):
    buffer: int
    start: int
    is_writable: bool
    tensor: Tensor  # keeps its address from being used again


class _Axis(NamedTuple):
    size: int
    strides: list[int]  # of the result, then of each input


def runner() -> Callable[[bytes, list[np.ndarray]], bool] | None:
    """Takes code and its buffers, and says whether every expectation held."""
    return getattr(native._module(), "replay", None)


class Assembler:
    """Buffer 0 holds constants and what is computed; `bind` adds the others. Integers are held as floats."""

    def __init__(self) -> None:
        self.cost = 0.0  # roughly in nanoseconds
        self._words: list[int] = []
        self._places: dict[int, _Place] = {}
        self._constants: list[tuple[int, Tensor]] = []
        self._buffers, self._scratch_size, self._has_changed_a_buffer = 1, 0, False

    def bind(self, tensor: Tensor, is_writable: bool) -> Tensor:
        """Makes a contiguous tensor with memory of its own the next buffer."""
        self._places[_address(tensor)] = _Place(self._buffers, 0, is_writable, tensor)
        self._buffers += 1
        return tensor

    def finish(self) -> tuple[bytes, np.ndarray]:
        scratch = np.zeros(self._scratch_size, np.float32)
        for start, values in self._constants:
            scratch[start : start + len(values)] = values.numpy()
        return np.array(self._words, np.int64).tobytes(), scratch

    def compute(self, op: Op, *inputs: Tensor | float, out: Tensor | None = None) -> Tensor:
        """Broadcasts all the operands together, `out` too."""
        given = [each if isinstance(each, Tensor) else torch.tensor(each, dtype=torch.float32) for each in inputs]
        shape = np.broadcast_shapes(*(each.shape for each in given), () if out is None else out.shape)
        out = torch.empty(shape, dtype=torch.float32) if out is None else out
        operands = [each.expand(shape) for each in (out, *given, *given[:1] * (3 - len(given)))]
        places = [self._place(each, is_read=True) for each in operands[1:]]
        places.insert(0, self._place(out, is_read=False))
        if not places[0].is_writable or math.prod(shape) > out.numel() * _LONGEST_SUM:
            raise Unsuitable("it changes a constant, or has a long sum")
        self._has_changed_a_buffer |= places[0].buffer != _SCRATCH
        axes = _loops(shape, operands)
        self._words += [op, *(axis.size for axis in axes)]
        for at, (place, operand) in enumerate(zip(places, operands)):
            self._words += [place.buffer, place.start + int(operand.storage_offset())]
            self._words += [axis.strides[at] for axis in axes]
        self.cost += math.prod(shape) / axes[-1].size * _row_cost(axes[-1]) + math.prod(shape) * _SCALAR_COSTS.get(
            op, 0
        )
        return out

    def reduce(self, op: Op, start: float, *inputs: Tensor, out: Tensor) -> Tensor:
        """Over the axes in which `out` has size 1."""
        return self.compute(op, self.compute(Op.COPY, start, out=out), *inputs, out=out)

    def expect(self, op: Op, a: Tensor | float, b: Tensor | float) -> None:
        if self._has_changed_a_buffer:
            raise Unsuitable("it is too late to turn back")
        self.compute(op, a, b)

    def _place(self, tensor: Tensor, is_read: bool) -> _Place:
        """Memory that is read before anything has written it is a constant."""
        size = tensor.untyped_storage().nbytes() // tensor.element_size()
        if tensor.dtype not in (torch.float32, torch.int64) or not tensor.numel() or size > MOST_ELEMENTS:
            raise Unsuitable(f"it has {size} numbers of {tensor.dtype}")
        place = self._places.get(_address(tensor))
        if place is None:
            place = self._places[_address(tensor)] = _Place(_SCRATCH, self._scratch_size, not is_read, tensor)
            self._scratch_size += size
            if is_read:
                self._constants.append((place.start, tensor.detach().as_strided([size], [1], 0).clone()))
        if place.tensor.dtype is not tensor.dtype:
            raise Unsuitable("it reads memory as another dtype")
        return place


def _address(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def _loops(shape: Sequence[int], operands: Sequence[Tensor]) -> list[_Axis]:
    """The axes, merged where memory allows, with the quickest one innermost."""
    axes: list[_Axis] = []
    for size, *strides in zip(shape, *(each.stride() for each in operands)):
        if axes and axes[-1].strides == [size * stride for stride in strides]:
            axes[-1] = _Axis(axes[-1].size * size, strides)
        elif size > 1:
            axes.append(_Axis(size, strides))
    if len(axes) > _AXES:
        raise Unsuitable("it has too many axes")
    axes.sort(key=lambda axis: -_row_cost(axis) / axis.size)
    return [_Axis(1, [0] * len(operands))] * (_AXES - len(axes)) + axes


def _row_cost(axis: _Axis) -> float:
    if axis.strides[0] == 1 and max(axis.strides) == 1:
        return 4 + sum(divmod(axis.size, _LANES))
    return 4 + axis.size * (1 if axis.strides[0] else 3)  # a sum waits for each term
