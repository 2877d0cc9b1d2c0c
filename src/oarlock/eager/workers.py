"""Keeps eager tensors the same on all the workers of a job."""

from collections.abc import Sequence

from oarlock.distributed import collectives
from oarlock.distributed.group import Group
from oarlock.eager import watch
from oarlock.eager.tensor import VarBase
from oarlock.kernels import autograd


def share_values(tensors: Sequence[VarBase], root: int = 0, members: Group | None = None) -> None:
    """Gives them the root's values."""
    shared = collectives.broadcast_weights([each.values() for each in tensors], root, members)
    for tensor, values in zip(tensors, shared):
        tensor.replace(values, is_own=True)


def sum_gradients(parameters: Sequence[VarBase], divisor: int = 1, members: Group | None = None) -> None:
    watch.interrupt("exchanges gradients")
    own = [None if (found := each._grad_ivar()) is None else found._data for each in parameters]
    with autograd.untaped():
        sums = collectives.sum_gradients([each._data for each in parameters], own, divisor, members)
    for parameter, total in zip(parameters, sums):
        parameter.track.set_gradient(total)
