"""Collective communication among the workers of a job. With one worker, each returns its input."""

from oarlock.errors import ArgumentTypeError
from oarlock.frontend.layers.common import without_gradient
from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable


def _allreduce(x: Variable, out: Variable | None = None, reduce_type: str = "sum", sync_mode: bool = False) -> Variable:
    result = _c_allreduce(x, out, reduce_type)
    return without_gradient(result) if out is None else result


def _broadcast(x: Variable, root: int, sync_mode: bool = False) -> Variable:
    return _c_broadcast(x, root)


def _c_allreduce(
    x: Variable, out: Variable | None = None, reduce_type: str = "sum", ring_id: int = 0, use_calc_stream: bool = False
) -> Variable:
    if reduce_type not in ("sum", "prod", "max", "min"):
        raise ArgumentTypeError(f"reduce_type must be sum, prod, max or min, but got {reduce_type!r}")
    return call(f"c_allreduce_{reduce_type}", {"X": x}, out={"Out": out})


def _c_broadcast(x: Variable, root: int = 0, ring_id: int = 0, use_calc_stream: bool = False) -> Variable:
    return call("c_broadcast", {"X": x}, {"root": root}, out={"Out": x})


def _c_allgather(x: Variable, nranks: int, ring_id: int = 0, use_calc_stream: bool = False) -> Variable:
    return call("c_allgather", {"X": x}, {"nranks": nranks})


def _c_reducescatter(x: Variable, nranks: int, ring_id: int = 0, use_calc_stream: bool = False) -> Variable:
    return call("c_reducescatter", {"X": x}, {"nranks": nranks})


def _c_sync_calc_stream(x: Variable) -> Variable:
    return x


def _c_sync_comm_stream(x: Variable, ring_id: int) -> Variable:
    return x
