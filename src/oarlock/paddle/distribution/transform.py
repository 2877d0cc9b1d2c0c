"""The transforms of random variables."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.frontend import layers
from oarlock.ir.aliases import IntOrTensor
from oarlock.ir.types import Shape
from oarlock.ir.variable import Variable
from oarlock.paddle import tensor
from oarlock.paddle._arguments import axis_of, rank_of
from oarlock.paddle.distribution import constraint, variable
from oarlock.paddle.distribution._composing import (
    ChainTransform,
    Transform,
    Type,
    log_det_per_event,
    require_transforms,
)
from oarlock.paddle.distribution._tensors import (
    parameters,
    scalar_or,
    sizes_of,
    sum_last,
    value_like,
)
from oarlock.paddle.nn import functional as F

__all__ = [
    "AbsTransform", "AffineTransform", "ChainTransform", "ExpTransform", "IndependentTransform", "PowerTransform",
    "ReshapeTransform", "SigmoidTransform", "SoftmaxTransform", "StackTransform", "StickBreakingTransform",
    "TanhTransform", "Transform",
]  # fmt: skip

_VECTORS, _SIMPLEX = variable.Independent(variable.real, 1), variable.Variable(False, 1, constraint.simplex)


class AbsTransform(Transform):
    """Its inverse, and the inverse's determinant, come as pairs: the negative branch, then the positive."""

    _type, _codomain = Type.SURJECTION, variable.positive

    def _forward(self, x: Variable) -> Variable:
        return tensor.abs(x)

    def _inverse(self, y: Variable) -> tuple[Variable, Variable]:  # type: ignore[override]
        return -y, y

    def _inverse_log_det_jacobian(self, y: Variable) -> tuple[Variable, Variable]:  # type: ignore[override]
        return value_like(0, y), value_like(0, y)


class AffineTransform(Transform):
    _type = Type.BIJECTION

    def __init__(self, loc: Variable, scale: Variable) -> None:
        self.loc, self.scale = parameters(loc, scale)

    def _forward(self, x: Variable) -> Variable:
        return x * self.scale + self.loc

    def _inverse(self, y: Variable) -> Variable:
        return (y - self.loc) / self.scale

    def _forward_log_det_jacobian(self, x: Variable) -> Variable:
        return tensor.log(tensor.abs(self.scale))

    def _forward_shape(self, shape: Shape) -> Shape:
        return tuple(tensor.broadcast_shape(shape, tensor.broadcast_shape(self.loc.shape, self.scale.shape)))

    _inverse_shape = _forward_shape


class ExpTransform(Transform):
    _type, _codomain = Type.BIJECTION, variable.positive

    def _forward(self, x: Variable) -> Variable:
        return tensor.exp(x)

    def _inverse(self, y: Variable) -> Variable:
        return tensor.log(y)

    def _forward_log_det_jacobian(self, x: Variable) -> Variable:
        return x


class PowerTransform(Transform):
    _type, _codomain = Type.BIJECTION, variable.positive

    def __init__(self, power: Variable) -> None:
        (self.power,) = parameters(power)

    def _forward(self, x: Variable) -> Variable:
        return x**self.power

    def _inverse(self, y: Variable) -> Variable:
        return y ** (1 / self.power)

    def _forward_log_det_jacobian(self, x: Variable) -> Variable:
        return tensor.log(tensor.abs(x ** (self.power - 1) * self.power))

    def _forward_shape(self, shape: Shape) -> Shape:
        return tuple(tensor.broadcast_shape(shape, self.power.shape))

    _inverse_shape = _forward_shape


class SigmoidTransform(Transform):
    _codomain = variable.Variable(constraint=constraint.Range(0.0, 1.0))

    def _forward(self, x: Variable) -> Variable:
        return F.sigmoid(x)

    def _inverse(self, y: Variable) -> Variable:
        return tensor.log(y) - tensor.log1p(-y)

    def _forward_log_det_jacobian(self, x: Variable) -> Variable:
        return _log_sigmoid_slope(x)


class TanhTransform(Transform):
    _type, _codomain = Type.BIJECTION, variable.Variable(constraint=constraint.Range(-1.0, 1.0))

    def _forward(self, x: Variable) -> Variable:
        return tensor.tanh(x)

    def _inverse(self, y: Variable) -> Variable:
        return tensor.atanh(y)

    def _forward_log_det_jacobian(self, x: Variable) -> Variable:
        return _log_sigmoid_slope(2 * x) + math.log(4)


def _log_sigmoid_slope(x: Variable) -> Variable:
    return F.log_sigmoid(x) + F.log_sigmoid(-x)


class SoftmaxTransform(Transform):
    _type, _domain, _codomain = Type.OTHER, _VECTORS, _SIMPLEX

    def _forward(self, x: Variable) -> Variable:
        return F.softmax(x)

    def _inverse(self, y: Variable) -> Variable:
        return tensor.log(y)


class StickBreakingTransform(Transform):
    """Maps n numbers to n + 1 shares of a stick: each number says what fraction of the rest breaks off."""

    _type, _domain, _codomain = Type.BIJECTION, _VECTORS, _SIMPLEX

    def _forward(self, x: Variable) -> Variable:
        logits, inner = x - _even_odds(x), [0, 0] * (rank_of(x) - 1)
        log_rest = layers.pad(tensor.cumsum(F.log_sigmoid(-logits), -1), [*inner, 1, 0])
        return tensor.exp(log_rest + layers.pad(F.log_sigmoid(logits), [*inner, 0, 1]))

    def _inverse(self, y: Variable) -> Variable:
        broken = y[..., :-1]
        return tensor.log(broken) - tensor.log(1 - tensor.cumsum(broken, -1)) + _even_odds(broken)

    def _forward_log_det_jacobian(self, x: Variable) -> Variable:
        return sum_last(F.log_sigmoid(_even_odds(x) - x) + tensor.log(self._forward(x)[..., :-1]))

    def _forward_shape(self, shape: Shape) -> Shape:
        return (*shape[:-1], shape[-1] + 1)

    def _inverse_shape(self, shape: Shape) -> Shape:
        return (*shape[:-1], shape[-1] - 1)


def _even_odds(x: Variable) -> Variable:
    """The offsets with which zeros break the stick into equal shares."""
    return value_like(np.log(np.arange(x.shape[-1], 0, -1)), x)


class ReshapeTransform(Transform):
    _type = Type.BIJECTION

    def __init__(self, in_event_shape: Sequence[int], out_event_shape: Sequence[int]) -> None:
        self.in_event_shape, self.out_event_shape = old, new = tuple(in_event_shape), tuple(out_event_shape)
        if math.prod(old) != math.prod(new):
            raise ArgumentError(f"an event of shape {list(old)} cannot take the shape {list(new)}")
        self._domain, self._codomain = (variable.Independent(variable.real, len(each)) for each in (old, new))

    def _forward(self, x: Variable) -> Variable:
        return tensor.reshape(x, [*_batch_sizes(x, self.in_event_shape), *self.out_event_shape])

    def _inverse(self, y: Variable) -> Variable:
        return tensor.reshape(y, [*_batch_sizes(y, self.out_event_shape), *self.in_event_shape])

    def _forward_log_det_jacobian(self, x: Variable) -> Variable:
        return tensor.zeros(scalar_or(_batch_sizes(x, self.in_event_shape)), x.dtype)

    def _forward_shape(self, shape: Shape) -> Shape:
        return _with_event(shape, self.in_event_shape, self.out_event_shape)

    def _inverse_shape(self, shape: Shape) -> Shape:
        return _with_event(shape, self.out_event_shape, self.in_event_shape)


def _batch_sizes(x: Variable, event: Shape) -> list[IntOrTensor]:
    return sizes_of(x)[: rank_of(x) - len(event)]


def _with_event(shape: Shape, old: Shape, new: Shape) -> Shape:
    batch_rank = len(shape) - len(old)
    if shape[batch_rank:] != old:
        raise ArgumentError(f"the shape must end in {list(old)}, but is {list(shape)}")
    return shape[:batch_rank] + new


class IndependentTransform(Transform):
    """The same function, with the last axes of its batch taken for parts of one event."""

    def __init__(self, base: Transform, reinterpreted_batch_rank: int) -> None:
        require_transforms([base])
        if reinterpreted_batch_rank <= 0:
            raise ArgumentError(f"reinterpreted_batch_rank must be positive, but got {reinterpreted_batch_rank}")
        self._base = base
        self._domain = variable.Independent(base._domain, reinterpreted_batch_rank)
        self._codomain = variable.Independent(base._codomain, reinterpreted_batch_rank)

    def _is_injective(self) -> bool:
        return self._base._is_injective()

    def _forward(self, x: Variable) -> Variable:
        return self._base.forward(x)

    def _inverse(self, y: Variable) -> Variable:
        return self._base.inverse(y)

    def _forward_log_det_jacobian(self, x: Variable) -> Variable:
        return log_det_per_event(self._base, x, self._domain.event_rank)

    def _forward_shape(self, shape: Shape) -> Shape:
        return self._base.forward_shape(shape)

    def _inverse_shape(self, shape: Shape) -> Shape:
        return self._base.inverse_shape(shape)


class StackTransform(Transform):
    """Applies a transform of its own to each slice along an axis."""

    def __init__(self, transforms: Sequence[Transform], axis: int = 0) -> None:
        require_transforms(transforms)
        if not transforms or not isinstance(axis, int):
            raise ArgumentTypeError("StackTransform takes one or more transforms and an integer axis")
        self.transforms, self.axis = transforms, axis
        self._domain = variable.Stack([each._domain for each in transforms], axis)
        self._codomain = variable.Stack([each._codomain for each in transforms], axis)

    def _is_injective(self) -> bool:
        return all(each._is_injective() for each in self.transforms)

    def _forward(self, x: Variable) -> Variable:
        return self._by_slice([each.forward for each in self.transforms], x)

    def _inverse(self, y: Variable) -> Variable:
        return self._by_slice([each.inverse for each in self.transforms], y)

    def _forward_log_det_jacobian(self, x: Variable) -> Variable:
        return self._by_slice([each.forward_log_det_jacobian for each in self.transforms], x)

    def _by_slice(self, functions: Sequence[Callable[[Variable], Variable]], x: Variable) -> Variable:
        if x.shape[axis_of(x, self.axis)] != len(functions):
            raise ArgumentError(f"axis {self.axis} must have size {len(functions)}, but '{x.name}' is {x.spec}")
        return tensor.stack([f(part) for f, part in zip(functions, tensor.unstack(x, self.axis))], self.axis)
