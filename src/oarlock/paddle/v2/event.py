"""What the trainer tells an event handler."""

from oarlock.paddle.v2._evaluation import MetricSet
from oarlock.paddle.v2._machine import GradientMachine

__all__ = ["BeginIteration", "BeginPass", "EndForwardBackward", "EndIteration", "EndPass", "TestResult"]


class WithMetric:
    def __init__(self, evaluator: MetricSet) -> None:
        self._evaluator = evaluator

    @property
    def metrics(self) -> dict[str, float]:
        return self._evaluator.metrics()


class TestResult(WithMetric):
    def __init__(self, evaluator: MetricSet, cost: float) -> None:
        super().__init__(evaluator)
        self.cost = cost


class BeginPass:
    def __init__(self, pass_id: int) -> None:
        self.pass_id = pass_id


class EndPass(WithMetric):
    def __init__(self, pass_id: int, evaluator: MetricSet, gm: GradientMachine) -> None:
        super().__init__(evaluator)
        self.pass_id, self.gm = pass_id, gm


class BeginIteration:
    def __init__(self, pass_id: int, batch_id: int) -> None:
        self.pass_id, self.batch_id = pass_id, batch_id


class EndForwardBackward:
    """Sent after a batch's backward pass and before its update."""

    def __init__(self, pass_id: int, batch_id: int, gm: GradientMachine) -> None:
        self.pass_id, self.batch_id, self.gm = pass_id, batch_id, gm


class EndIteration(WithMetric):
    """Sent after a batch's update. `cost` is the mean over its samples, computed before the update.

    Differs: The first time that `gm.getLayerOutputs` is asked for a layer, it runs the last batch again, with new
    dropout masks; in `EndPass`, or once the handler has used the parameters, it does so with the updated ones.
    """

    def __init__(self, pass_id: int, batch_id: int, cost: float, evaluator: MetricSet, gm: GradientMachine) -> None:
        super().__init__(evaluator)
        self.pass_id, self.batch_id, self.cost, self.gm = pass_id, batch_id, cost, gm


Event = BeginPass | BeginIteration | EndForwardBackward | EndIteration | EndPass
