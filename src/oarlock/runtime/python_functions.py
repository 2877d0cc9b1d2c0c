"""Hands the tensors of a run to a user's function, and takes its results back. Each side gets copies."""

import inspect
from collections.abc import Callable, Sequence

from oarlock.kernels.sequence.ragged import shown_lod
from oarlock.ops.control.effects import FUNCTIONS, Held
from oarlock.runtime.lod_tensor import Cell, LoDTensor


class PythonFunction:
    """Wraps a `py_func` callable. As in Paddle, one that has no parameters is called with no arguments."""

    def __init__(self, function: Callable[..., object]) -> None:
        self.function, self.id = function, len(FUNCTIONS)
        try:
            self._takes_arguments = bool(inspect.signature(function).parameters)
        except ValueError:  # a built-in
            self._takes_arguments = True
        FUNCTIONS.append(self)

    def __call__(self, arguments: Sequence[Held]) -> list[Held | None]:
        tensors = [LoDTensor(Cell(x.clone(), shown_lod(x, lod))) for x, lod in arguments if self._takes_arguments]
        returned = self.function(*tensors)
        return list(map(_held, returned if isinstance(returned, (list, tuple)) else [returned]))


def _held(result: object) -> Held | None:
    if result is None:
        return None
    if isinstance(result, LoDTensor):
        return result.value().clone(), result.cell.lod
    tensor = LoDTensor()
    tensor.set(result)
    return tensor.value(), ()
