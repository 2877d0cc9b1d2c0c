"""Transforms, chains of them, and distributions seen through them. Calling a transform makes either of the others."""

import enum
import functools
import operator
from collections.abc import Sequence
from typing import overload

from oarlock.errors import ArgumentError, ArgumentTypeError, UnsupportedError
from oarlock.ir.types import Shape
from oarlock.ir.variable import Variable
from oarlock.paddle import tensor
from oarlock.paddle.distribution import variable
from oarlock.paddle.distribution._tensors import (
    Sizes,
    require_axes,
    sum_last,
    value_like,
)
from oarlock.paddle.distribution.distribution import Distribution


class Type(enum.Enum):
    BIJECTION = "bijection"
    INJECTION = "injection"
    SURJECTION = "surjection"
    OTHER = "other"

    @classmethod
    def is_injective(cls, _type: "Type") -> bool:
        return _type not in (cls.SURJECTION, cls.OTHER)


class Transform:
    """A function of a random variable.

    A subclass defines `_forward`, `_inverse`, and `_forward_log_det_jacobian` or `_inverse_log_det_jacobian`.
    """

    _type = Type.INJECTION
    _domain: variable.Variable = variable.real
    _codomain: variable.Variable = variable.real

    @overload
    def __call__(self, input: Distribution) -> "TransformedDistribution": ...
    @overload
    def __call__(self, input: "Transform") -> "ChainTransform": ...
    @overload
    def __call__(self, input: Variable) -> Variable: ...
    def __call__(self, input: "Distribution | Transform | Variable") -> "Distribution | Transform | Variable":
        if isinstance(input, Transform):
            return ChainTransform([self, input])
        return TransformedDistribution(input, [self]) if isinstance(input, Distribution) else self.forward(input)

    def forward(self, x: Variable) -> Variable:
        require_axes("x", x, self._domain.event_rank)
        return self._forward(x)

    def inverse(self, y: Variable) -> Variable:
        require_axes("y", y, self._codomain.event_rank)
        return self._inverse(y)

    def forward_log_det_jacobian(self, x: Variable) -> Variable:
        require_axes("x", x, self._domain.event_rank)
        if not self._is_injective():
            raise UnsupportedError(f"{type(self).__name__} is not one to one, so it has no such determinant")
        return self._forward_log_det_jacobian(x)

    def inverse_log_det_jacobian(self, y: Variable) -> Variable:
        require_axes("y", y, self._codomain.event_rank)
        return self._inverse_log_det_jacobian(y)

    def forward_shape(self, shape: Sequence[int]) -> Shape:
        return self._forward_shape(_as_shape(shape, self._domain))

    def inverse_shape(self, shape: Sequence[int]) -> Shape:
        return self._inverse_shape(_as_shape(shape, self._codomain))

    def _is_injective(self) -> bool:
        return Type.is_injective(self._type)

    def _forward(self, x: Variable) -> Variable:
        raise UnsupportedError(f"{type(self).__name__} does not define _forward")

    def _inverse(self, y: Variable) -> Variable:
        raise UnsupportedError(f"{type(self).__name__} does not define _inverse")

    def _forward_log_det_jacobian(self, x: Variable) -> Variable:
        if type(self)._inverse_log_det_jacobian is Transform._inverse_log_det_jacobian:
            raise UnsupportedError(f"{type(self).__name__} defines the determinant of neither Jacobian")
        return -self._inverse_log_det_jacobian(self._forward(x))

    def _inverse_log_det_jacobian(self, y: Variable) -> Variable:
        return -self._forward_log_det_jacobian(self._inverse(y))

    def _forward_shape(self, shape: Shape) -> Shape:
        return shape

    def _inverse_shape(self, shape: Shape) -> Shape:
        return shape


def _as_shape(shape: Sequence[int], domain: variable.Variable) -> Shape:
    if not isinstance(shape, Sequence):
        raise ArgumentTypeError(f"a shape must be a list or a tuple, but got {type(shape).__name__}")
    if len(shape) < domain.event_rank:
        raise ArgumentError(f"an event takes {domain.event_rank} axes, but the shape is {list(shape)}")
    return tuple(shape)


def require_transforms(transforms: Sequence[Transform]) -> None:
    if not (isinstance(transforms, Sequence) and all(isinstance(each, Transform) for each in transforms)):
        raise ArgumentTypeError(f"expected a list of Transforms, but got {transforms!r}")


class ChainTransform(Transform):
    """Applies transforms in order."""

    def __init__(self, transforms: Sequence[Transform]) -> None:
        require_transforms(transforms)
        self.transforms = transforms
        # An event of the chain must be large enough for each link, after the axes that earlier links add or remove.
        rank = added = 0
        for link in transforms:
            rank = max(rank, link._domain.event_rank - added)
            added += link._codomain.event_rank - link._domain.event_rank
        if transforms:
            first, last = transforms[0]._domain, transforms[-1]._codomain
            self._domain = variable.Independent(first, rank - first.event_rank)
            self._codomain = variable.Independent(last, rank + added - last.event_rank)

    def _is_injective(self) -> bool:
        return all(link._is_injective() for link in self.transforms)

    def _forward(self, x: Variable) -> Variable:
        return functools.reduce(lambda value, link: link.forward(value), self.transforms, x)

    def _inverse(self, y: Variable) -> Variable:
        return functools.reduce(lambda value, link: link.inverse(value), self.transforms[::-1], y)

    def _forward_log_det_jacobian(self, x: Variable) -> Variable:
        event_rank, total = self._domain.event_rank, value_like(0, x)
        for link in self.transforms:
            total, x = total + log_det_per_event(link, x, event_rank), link.forward(x)
            event_rank += link._codomain.event_rank - link._domain.event_rank
        return total

    def _forward_shape(self, shape: Shape) -> Shape:
        return functools.reduce(lambda sizes, link: link.forward_shape(sizes), self.transforms, shape)

    def _inverse_shape(self, shape: Shape) -> Shape:
        return functools.reduce(lambda sizes, link: link.inverse_shape(sizes), self.transforms[::-1], shape)


def log_det_per_event(link: Transform, x: Variable, event_rank: int) -> Variable:
    """The forward log-determinant for events that take the last `event_rank` axes of x."""
    log_det, count = link.forward_log_det_jacobian(x), event_rank - link._domain.event_rank
    if count > 0 and not link._domain.event_rank:  # one that is the same everywhere must count once for each element
        log_det = log_det + tensor.zeros_like(x)
    return sum_last(log_det, count)


class TransformedDistribution(Distribution):
    """The distribution of a sample of `base` after the transforms.

    Differs: a determinant that is the same for all elements, as with one scale, counts once for each element of an
    event. Paddle counts it once in all.
    """

    def __init__(self, base: Distribution, transforms: Sequence[Transform]) -> None:
        if not isinstance(base, Distribution):
            raise ArgumentTypeError(f"base must be a Distribution, but is {type(base).__name__}")
        self._base, self._transforms, self._chain = base, transforms, ChainTransform(transforms)
        shape = self._chain.forward_shape(base.batch_shape + base.event_shape)
        untouched = max(len(base.event_shape) - self._chain._domain.event_rank, 0)
        batch_rank = len(shape) - self._chain._codomain.event_rank - untouched
        super().__init__(shape[:batch_rank], shape[batch_rank:])

    def sample(self, shape: Sizes = ()) -> Variable:
        return self._chain.forward(self._base.sample(shape))

    def rsample(self, shape: Sizes = ()) -> Variable:
        return self._chain.forward(self._base.rsample(shape))

    def log_prob(self, value: Variable) -> Variable:
        event_rank, log_dets = len(self.event_shape), []
        for link in self._transforms[::-1]:
            value = link.inverse(value)
            event_rank -= link._codomain.event_rank - link._domain.event_rank
            log_dets.append(log_det_per_event(link, value, event_rank))
        of_base = sum_last(self._base.log_prob(value), event_rank - len(self._base.event_shape))
        return functools.reduce(operator.sub, log_dets, of_base)
