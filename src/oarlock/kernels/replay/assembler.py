"""Writes the instructions of `native/replay.cpp`. A tensor stands for the memory that it views, so views are free."""

import enum
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from oarlock.kernels import native

MOST_ELEMENTS = 1 << 20  # in one buffer
_AXES = 3
_LONGEST_SUM = 2048  # terms are added one after another, which would lose digits in a longer one
_LANES = 8  # for estimates, which must not depend on the processor
_SCRATCH = 0
_LINE = 16  # floats in a cache line
_DTYPES = (torch.float32, torch.int64, torch.int32, torch.bool)


class Op(enum.IntEnum):
    COPY, ADD, SUBTRACT, MULTIPLY, DIVIDE, MULTIPLY_ADD, MAXIMUM, MINIMUM, ZERO_UP_TO, IF_EQUAL = range(10)
    EXP, LOG, SQRT, TANH, EXPECT_LESS, EXPECT_AT_MOST = range(10, 16)
    PRODUCT, ADAM, ADAM_NUMBERS = range(16, 19)


_SCALAR_COSTS = {Op.EXP: 4, Op.LOG: 4, Op.SQRT: 2}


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


class Assembly(NamedTuple):
    code: bytes
    scratch_size: int
    constants: list[tuple[int, Tensor]]  # and where they start

    def new_scratch(self) -> np.ndarray:
        scratch = torch.empty(self.scratch_size, dtype=torch.float32, device="cpu")  # torch aligns it to a cache line
        for start, values in self.constants:
            scratch[start : start + len(values)] = values
        return scratch.numpy()


def runner() -> Callable[[bytes, list[np.ndarray], int], bool] | None:
    """The native interpreter.

    It takes the code, its buffers and the thread count, and returns whether every guard held.
    """
    return getattr(native._module(), "replay", None)


class Assembler:
    """Builds a replay's instructions.

    Buffer 0 holds constants and temporaries, and `bind` adds the others. All hold floats.
    """

    def __init__(self) -> None:
        self.cost = 0.0  # roughly in nanoseconds
        self._words: list[int] = []
        self._places: dict[int, _Place] = {}
        self._constants: list[tuple[int, Tensor]] = []
        self._buffers, self._scratch_size, self._has_changed_a_buffer = 1, 0, False

    def bind(self, tensor: Tensor, is_writable: bool) -> Tensor:
        """Adds a contiguous tensor that owns its memory as the next buffer."""
        self._places[_address(tensor)] = _Place(self._buffers, 0, is_writable, tensor)
        self._buffers += 1
        return tensor

    def finish(self) -> Assembly:
        return Assembly(np.array(self._words, np.int64).tobytes(), self._scratch_size, self._constants)

    def compute(self, op: Op, *inputs: Tensor | float, out: Tensor | None = None) -> Tensor:
        """Adds an element-wise instruction. The operands and `out` are broadcast together."""
        given = [
            each if isinstance(each, Tensor) else torch.tensor(each, dtype=torch.float32, device="cpu")
            for each in inputs
        ]
        shape = np.broadcast_shapes(*(each.shape for each in given), () if out is None else out.shape)
        out = torch.empty(shape, dtype=torch.float32, device="cpu") if out is None else out
        operands = [each.expand(shape) for each in (out, *given, *given[:1] * (3 - len(given)))]
        if math.prod(shape) > out.numel() * _LONGEST_SUM:
            raise Unsuitable("it has a long sum")
        axes = _loops(shape, operands)
        self._write(op, axes, operands)
        self.cost += math.prod(shape) * (_row_cost(axes[-1]) / axes[-1].size + _SCALAR_COSTS.get(op, 0))
        return out

    def product(self, a: Tensor, b: Tensor, out: Tensor) -> None:
        """Adds a matrix product into a contiguous `out`.

        It runs on the native kernel, so it adds nothing to the cost.
        """
        (height, depth), width = a.shape, b.shape[1]
        axes = [
            _Axis(height, [width, a.stride(0), 0, 0]),
            _Axis(depth, [0, max(a.stride(1), depth == 1), b.stride(0), 0]),
            _Axis(width, [1, 0, b.stride(1) if width > 1 else 1, 0]),
        ]
        self._write(Op.PRODUCT, axes, [out, a, b, b])

    def adam(self, rows: Sequence[Sequence[Tensor]], settings: Sequence[float]) -> None:
        """Adds an Adam step.

        Each row has one operator's inputs, all contiguous, and the settings are the native kernel's.
        """
        shared, unit = torch.tensor(settings, dtype=torch.float32, device="cpu"), [_Axis(1, [0] * 4)] * (_AXES - 1)
        for param, grad, rate, mean, square, power1, power2 in rows:
            self._write(Op.ADAM, [*unit, _Axis(param.numel(), [1] * 4)], [param, grad, mean, square])
            self._write(Op.ADAM_NUMBERS, [*unit, _Axis(len(shared), [0, 0, 0, 1])], [power1, rate, power2, shared])

    def reduce(self, op: Op, start: float, *inputs: Tensor, out: Tensor) -> Tensor:
        """Adds a reduction over the axes in which `out` has size 1."""
        return self.compute(op, self.compute(Op.COPY, start, out=out), *inputs, out=out)

    def expect(self, op: Op, a: Tensor | float, b: Tensor | float) -> None:
        if self._has_changed_a_buffer:
            raise Unsuitable("it is too late to turn back")
        self.compute(op, a, b)

    def _write(self, op: Op, axes: Sequence[_Axis], operands: Sequence[Tensor]) -> None:
        places = [self._place(each, is_read=True) for each in operands[1:]]
        places.insert(0, self._place(operands[0], is_read=False))
        if not places[0].is_writable:
            raise Unsuitable("it changes a constant")
        self._has_changed_a_buffer |= places[0].buffer != _SCRATCH
        self._words += [op, *(axis.size for axis in axes)]
        for at, (place, operand) in enumerate(zip(places, operands)):
            self._words += [place.buffer, place.start + int(operand.storage_offset())]
            self._words += [axis.strides[at] for axis in axes]

    def _place(self, tensor: Tensor, is_read: bool) -> _Place:
        """Finds a tensor's buffer and offset.

        Memory that is read before any instruction has written it becomes a constant.
        """
        size = tensor.untyped_storage().nbytes() // tensor.element_size()
        if tensor.dtype not in _DTYPES or not tensor.numel() or size > MOST_ELEMENTS:
            raise Unsuitable(f"it has {size} numbers of {tensor.dtype}")
        place = self._places.get(_address(tensor))
        if place is None:
            place = self._places[_address(tensor)] = _Place(_SCRATCH, self._scratch_size, not is_read, tensor)
            self._scratch_size += size + -size % _LINE
            if is_read:
                self._constants.append((place.start, tensor.detach().as_strided([size], [1], 0).clone()))
        if place.tensor.dtype is not tensor.dtype:
            raise Unsuitable("it reads memory as another dtype")
        return place


def _address(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def _loops(shape: Sequence[int], operands: Sequence[Tensor]) -> list[_Axis]:
    """The loops over some tensors: axes merged where their strides allow, with the smallest stride innermost."""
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
