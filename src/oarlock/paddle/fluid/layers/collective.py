"""Exchanges between training processes. With one process, each result is its input.

Raises: `UnsupportedError` if there is more than one process.
"""

import os

from oarlock.errors import ArgumentError, ArgumentTypeError, UnsupportedError
from oarlock.ir.variable import Variable
from oarlock.paddle.fluid.layers._common import without_gradient
from oarlock.paddle.fluid.layers.tensor import assign


def _alone(layer: str, x: Variable, nranks: int = 1, root: int = 0, reduce_type: str = "sum") -> Variable:
    if (count := max(nranks, int(os.environ.get("PADDLE_TRAINERS_NUM", 1)))) > 1:
        raise UnsupportedError(f"{layer} works in one process only, but there are {count}")
    if root:
        raise ArgumentError(f"{layer}: root must be 0, as there is one process, but got {root}")
    if reduce_type not in ("sum", "prod", "max", "min"):
        raise ArgumentTypeError(f"{layer}: reduce_type must be sum, prod, max or min, but got {reduce_type!r}")
    return x


def _allreduce(x: Variable, out: Variable | None = None, reduce_type: str = "sum", sync_mode: bool = False) -> Variable:
    return without_gradient(assign(_alone("_allreduce", x, reduce_type=reduce_type), out))


def _broadcast(x: Variable, root: int, sync_mode: bool = False) -> Variable:
    return _alone("_broadcast", x, root=root)


def _c_allreduce(
    x: Variable, out: Variable | None = None, reduce_type: str = "sum", ring_id: int = 0, use_calc_stream: bool = False
) -> Variable:
    return assign(_alone("_c_allreduce", x, reduce_type=reduce_type), out)


def _c_broadcast(x: Variable, root: int = 0, ring_id: int = 0, use_calc_stream: bool = False) -> Variable:
    return _alone("_c_broadcast", x, root=root)


def _c_allgather(x: Variable, nranks: int, ring_id: int = 0, use_calc_stream: bool = False) -> Variable:
    return assign(_alone("_c_allgather", x, nranks))


def _c_reducescatter(x: Variable, nranks: int, ring_id: int = 0, use_calc_stream: bool = False) -> Variable:
    return assign(_alone("_c_reducescatter", x, nranks))


def _c_sync_calc_stream(x: Variable) -> Variable:
    return _alone("_c_sync_calc_stream", x)


def _c_sync_comm_stream(x: Variable, ring_id: int) -> Variable:
    return _alone("_c_sync_comm_stream", x)
