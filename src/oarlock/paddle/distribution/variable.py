"""The domain of a random variable: its constraint, and how many axes one event takes."""

from collections.abc import Sequence

from oarlock.ir.variable import Variable as Tensor
from oarlock.paddle import tensor
from oarlock.paddle.distribution import constraint as constraints


class Variable:
    def __init__(
        self, is_discrete: bool = False, event_rank: int = 0, constraint: constraints.Constraint | None = None
    ) -> None:
        self.is_discrete, self.event_rank, self._constraint = is_discrete, event_rank, constraint or constraints.real

    def constraint(self, value: Tensor) -> Tensor:
        """Whether each event is in the domain."""
        return self._constraint(value)


class Real(Variable):
    def __init__(self, event_rank: int = 0) -> None:
        super().__init__(event_rank=event_rank)


class Positive(Variable):
    def __init__(self, event_rank: int = 0) -> None:
        super().__init__(event_rank=event_rank, constraint=constraints.positive)


class Independent(Variable):
    def __init__(self, base: Variable, reinterpreted_batch_rank: int) -> None:
        super().__init__(base.is_discrete, base.event_rank + reinterpreted_batch_rank)
        self._base, self._axes = base, list(range(-reinterpreted_batch_rank, 0))

    def constraint(self, value: Tensor) -> Tensor:
        holds = self._base.constraint(value)
        return tensor.all(holds, self._axes) if self._axes else holds


class Stack(Variable):
    def __init__(self, vars: Sequence[Variable], axis: int = 0) -> None:
        rank = max(each.event_rank for each in vars)
        super().__init__(any(each.is_discrete for each in vars), rank + (axis < -rank))
        self._vars, self._axis = vars, axis

    def constraint(self, value: Tensor) -> Tensor:
        parts = zip(self._vars, tensor.unstack(value, self._axis), strict=True)
        return tensor.stack([domain.constraint(part) for domain, part in parts], self._axis)


real, positive = Real(), Positive()
