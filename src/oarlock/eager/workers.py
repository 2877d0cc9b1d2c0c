"""Keeps eager tensors the same on all the workers of a job."""

from collections.abc import Sequence

from oarlock.distributed import collectives
from oarlock.eager import watch
from oarlock.eager.tensor import VarBase
from oarlock.kernels import autograd


def share_values(tensors: Sequence[VarBase]) -> None:
    """Gives them rank 0's values."""
    for tensor, values in zip(tensors, collectives.from_first_worker([each.values() for each in tensors])):
        tensor.replace(values, is_own=True)


def sum_gradients(parameters: Sequence[VarBase], divisor: int = 1) -> None:
    watch.interrupt("exchanges gradients")
    own = [None if (found := each._grad_ivar()) is None else found._data for each in parameters]
    with autograd.untaped():
        sums = collectives.sum_gradients([each._data for each in parameters], own, divisor)
    for parameter, total in zip(parameters, sums):
        parameter.track.set_gradient(total)
