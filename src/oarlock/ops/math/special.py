"""Bessel and polygamma functions, and neighbouring floats. Operators from 2.5 on have slots in lower case."""

import torch
from torch import Tensor

from oarlock.ops.broadcast import broadcast
from oarlock.ops.define import op
from oarlock.ops.shapes import require, same


def _register_bessel(name: str) -> None:
    function = getattr(torch.special, name)

    @op(f"{name}: x -> out", same)
    def kernel(x: Tensor) -> Tensor:
        return function(x)


for _name in ("i0", "i0e", "i1", "i1e"):
    _register_bessel(_name)


@op("polygamma: x -> out", same)
def polygamma(x: Tensor, *, n: int = 0) -> Tensor:
    require(n >= 0, f"n must not be negative, but is {n}")
    return torch.polygamma(n, x)


@op("nextafter: x y -> out~", broadcast, grad=False)
def nextafter(x: Tensor, y: Tensor) -> Tensor:
    return torch.nextafter(x, y)
