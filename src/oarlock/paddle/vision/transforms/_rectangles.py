"""Random rectangles, whose share of an image's area is in the range `scale` and whose aspect is in `ratio`."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from oarlock.ir.variable import Variable
from oarlock.paddle import tensor as T

ATTEMPTS = 10


def candidate_sides(
    area: int, scale: Sequence[float], ratio: Sequence[float], attempts: int = ATTEMPTS
) -> Iterator[tuple[int, int]]:
    """Draws the two sides of one rectangle after another. The aspect is the first over the second."""
    least, most = map(math.log, ratio)
    for _ in range(attempts):
        covered, aspect = np.random.uniform(scale[0], scale[1]) * area, math.exp(np.random.uniform(least, most))
        yield round(math.sqrt(covered * aspect)), round(math.sqrt(covered / aspect))


def symbolic_sides(
    area: int, scale: Sequence[float], ratio: Sequence[float], limits: Sequence[int], otherwise: Sequence[int]
) -> list[Variable]:
    """The first candidate within the limits, as operators that draw all the attempts at once."""
    covered = T.uniform([ATTEMPTS, 1], "float32", scale[0], scale[1]) * area
    aspect = T.exp(T.uniform([ATTEMPTS, 1], "float32", math.log(ratio[0]), math.log(ratio[1])))
    sides = T.cast(T.round(T.sqrt(T.concat([covered * aspect, covered / aspect], 1))), "int32")
    fits = T.all(T.logical_and(sides > 0, sides <= T.to_tensor(limits, "int32")), 1)
    first = T.nonzero(T.concat([T.cast(fits, "int32"), T.ones([1], "int32")]))[:1, 0]
    return T.split(T.flatten(T.gather(T.concat([sides, T.to_tensor([otherwise], "int32")]), first)), 2)


def symbolic_start(size: int, extent: int | Variable) -> Variable:
    """Where `extent` starts at random along a side of `size`."""
    room = T.cast(size - extent, "float32") if isinstance(extent, Variable) else size - extent
    return T.cast(T.uniform([1], "float32", 0.0, 1 - 1e-6) * (room + 1), "int32")
