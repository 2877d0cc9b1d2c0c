"""Shape rules and helpers that families share. Sizes are -1 where unknown."""

import math
from collections.abc import Callable, Iterable, Sequence

from oarlock.ir.types import Shape, Spec, VarType


def same(x: Spec, *_: object, **__: object) -> Spec:
    return x


def with_dtype(dtype: VarType) -> Callable[..., Spec]:
    return lambda x, *_, **__: Spec(x.shape, dtype)


def product(sizes: Iterable[int]) -> int:
    sizes = list(sizes)
    return -1 if any(size < 0 for size in sizes) else math.prod(sizes)


def known(sizes: Iterable[int | None]) -> Shape:
    """Converts an attribute's sizes to a shape. None, for a size that a tensor will give, becomes -1."""
    return tuple(-1 if size is None else size for size in sizes)


def normal_axis(axis: int, rank: int) -> int:
    """The axis counted from 0. A 0-D tensor accepts 0 and -1."""
    count = rank or 1
    if not -count <= axis < count:
        raise ValueError(f"axis {axis} is out of range for {rank} axes")
    return axis % count


def replaced(shape: Sequence[int], axis: int, *sizes: int) -> Shape:
    """The shape with one axis replaced by any number of others."""
    axis = normal_axis(axis, len(shape))
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def agree(a: int, b: int) -> bool:
    return a == b or a < 0 or b < 0


def require(condition: bool, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def require_rank(x: Spec, *ranks: int) -> None:
    require(x.rank in ranks, f"expected an input with {' or '.join(map(str, ranks))} axes, but it has {x.rank}")


def require_alike(x: Spec, *others: Spec) -> None:
    for other in others:
        require(x.admits(other.shape), f"shapes {list(x.shape)} and {list(other.shape)} must be the same")


def alike(x: Spec, *others: Spec | None, **_: object) -> Spec:
    """The rule for operators whose inputs and output all have one shape."""
    require_alike(x, *filter(None, others))
    return x
