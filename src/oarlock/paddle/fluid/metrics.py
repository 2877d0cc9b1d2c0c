"""Metrics that add up fetched results over many batches: `update` after each, then `eval`."""

import copy
from typing import Any

import numpy as np

from oarlock.errors import ArgumentError
from oarlock.frontend.execution.executor import Executor
from oarlock.frontend.layers.common import choice
from oarlock.frontend.metrics import count_scores, require_same_size, trapezoid_area
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.frontend.parameters.initializers import Constant
from oarlock.ir import unique_name
from oarlock.ir.defaults import program_guard
from oarlock.ir.program import Program
from oarlock.ir.variable import Variable
from oarlock.ops.loss.metrics import CURVES, area_under
from oarlock.paddle.fluid import layers
from oarlock.paddle.fluid.average import Quantity, checked_quantity
from oarlock.paddle.fluid.layers.detection import detection_map

__all__ = [
    "Accuracy", "Auc", "ChunkEvaluator", "CompositeMetric", "DetectionMAP", "EditDistance", "MetricBase", "Precision",
    "Recall",
]  # fmt: skip


class MetricBase:
    """The base class of metrics. Every attribute that does not start with `_` is a state, which `reset` clears."""

    def __init__(self, name: str | None = None) -> None:
        self._name = type(self).__name__ if name is None else str(name)

    def __str__(self) -> str:
        return self._name

    def _states(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def reset(self) -> None:
        """Makes each numeric state zero, and any other None."""
        vars(self).update({name: _zero(value) for name, value in self._states().items()})

    def get_config(self) -> dict[str, object]:
        return {"name": self._name, "states": copy.deepcopy(self._states())}

    def update(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define update")

    def eval(self) -> object:
        raise NotImplementedError(f"{type(self).__name__} must define eval")


class CompositeMetric(MetricBase):
    """Several metrics of the same predictions.

    Differs: `reset` also resets each of them.
    """

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self._metrics: list[MetricBase] = []

    def add_metric(self, metric: MetricBase) -> None:
        if not isinstance(metric, MetricBase):
            raise ArgumentError(f"add_metric takes a MetricBase, but got {type(metric).__name__}")
        self._metrics.append(metric)

    def reset(self) -> None:
        super().reset()
        for metric in self._metrics:
            metric.reset()

    def update(self, preds: np.ndarray, labels: np.ndarray) -> None:
        for metric in self._metrics:
            metric.update(preds, labels)

    def eval(self) -> list[object]:
        return [metric.eval() for metric in self._metrics]


class Precision(MetricBase):
    """The fraction of the predictions that round to 1 whose label is 1."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self.tp = self.fp = 0

    def update(self, preds: np.ndarray, labels: np.ndarray) -> None:
        predicted, true = _positives(preds, labels)
        self.tp += int((predicted & true).sum())
        self.fp += int((predicted & ~true).sum())

    def eval(self) -> float:
        return self.tp / max(self.tp + self.fp, 1)


class Recall(MetricBase):
    """The fraction of the labels that are 1 whose prediction rounds to 1."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self.tp = self.fn = 0

    def update(self, preds: np.ndarray, labels: np.ndarray) -> None:
        predicted, true = _positives(preds, labels)
        self.tp += int((true & predicted).sum())
        self.fn += int((true & ~predicted).sum())

    def eval(self) -> float:
        return self.tp / max(self.tp + self.fn, 1)


class Accuracy(MetricBase):
    """The mean of the batches' accuracies, weighted by their sizes."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self.value = self.weight = 0.0

    def update(self, value: Quantity, weight: Quantity) -> None:
        mean, size = checked_quantity("value", value), checked_quantity("weight", weight, single=True)
        if size < 0:
            raise ArgumentError(f"weight must not be negative, but got {size}")
        self.value, self.weight = self.value + mean * size, self.weight + size

    def eval(self) -> Quantity:
        if not self.weight:
            raise ArgumentError(f"{self} has no data; call update first")
        return self.value / self.weight


class ChunkEvaluator(MetricBase):
    """Precision, recall and F1 from the counts that `layers.chunk_eval` gives."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self.num_infer_chunks = self.num_label_chunks = self.num_correct_chunks = 0

    def update(self, num_infer_chunks: Quantity, num_label_chunks: Quantity, num_correct_chunks: Quantity) -> None:
        inferred = checked_quantity("num_infer_chunks", num_infer_chunks, single=True)
        labelled = checked_quantity("num_label_chunks", num_label_chunks, single=True)
        self.num_correct_chunks += checked_quantity("num_correct_chunks", num_correct_chunks, single=True)
        self.num_infer_chunks += inferred
        self.num_label_chunks += labelled

    def eval(self) -> tuple[float, float, float]:
        correct = float(self.num_correct_chunks)
        precision, recall = (
            correct / total if total else 0 for total in (self.num_infer_chunks, self.num_label_chunks)
        )
        return precision, recall, 2 * precision * recall / (precision + recall) if correct else 0


class EditDistance(MetricBase):
    """The mean of what `layers.edit_distance` gives, and the share of sequences with any error."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self.total_distance, self.seq_num, self.instance_error = 0.0, 0, 0

    def update(self, distances: np.ndarray, seq_num: Quantity) -> None:
        distances, count = _array("distances", distances), checked_quantity("seq_num", seq_num, single=True)
        self.total_distance += float(distances.sum())
        self.seq_num += count
        self.instance_error += count - np.count_nonzero(distances == 0)

    def eval(self) -> tuple[float, float]:
        if not self.seq_num:
            raise ArgumentError(f"{self} has no data; call update first")
        return self.total_distance / self.seq_num, self.instance_error / self.seq_num


class Auc(MetricBase):
    """The area under the ROC or PR curve of the second column of the predictions.

    Differs: `reset` forgets the counts, and `curve="PR"` takes effect. Paddle ignored both.
    """

    def __init__(self, name: str | None = None, curve: str = "ROC", num_thresholds: int = 4095) -> None:
        super().__init__(name)
        self._curve, self._num_thresholds = choice("curve", curve, *CURVES), num_thresholds
        self._stat_pos, self._stat_neg = np.zeros((2, num_thresholds + 1))

    def reset(self) -> None:
        super().reset()
        self._stat_pos[:] = self._stat_neg[:] = 0

    def update(self, preds: np.ndarray, labels: np.ndarray) -> None:
        count_scores(_array("preds", preds), _array("labels", labels), self._stat_pos, self._stat_neg)

    trapezoid_area = staticmethod(trapezoid_area)

    def eval(self) -> float:
        return float(area_under(self._curve, self._stat_pos, self._stat_neg))


def _zero(value: object) -> object:
    if isinstance(value, (int, float)):
        return 0.0 if isinstance(value, float) else 0
    return np.zeros_like(value) if isinstance(value, (np.ndarray, np.generic)) else None


def _array(name: str, value: object) -> np.ndarray:
    if not isinstance(value, (np.ndarray, np.generic)):
        raise ArgumentError(f"{name} must be a NumPy array, but got {type(value).__name__}")
    return np.asarray(value)


def _positives(preds: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    preds, labels = _array("preds", preds), _array("labels", labels)
    require_same_size(preds, labels)
    return np.rint(preds).reshape(-1) == 1, labels.reshape(-1) == 1


class DetectionMAP:
    """Mean average precision. `get_map_var` gives the variables to fetch: this batch's, and that since `reset`.

    Differs: A `background_label` other than 0 is left out, which Paddle ignored. Class 0 counts if it has true boxes.
    """

    def __init__(
        self,
        input: Variable,
        gt_label: Variable,
        gt_box: Variable,
        gt_difficult: Variable | None = None,
        class_num: int = 0,
        background_label: int = 0,
        overlap_threshold: float = 0.5,
        evaluate_difficult: bool = True,
        ap_version: str = "integral",
    ) -> None:
        self.helper = LayerHelper("map_eval")
        marks = [layers.cast(each, gt_box.dtype) for each in (gt_label, gt_difficult) if each is not None]
        given = (input, layers.concat([*marks, gt_box], 1), class_num, background_label, overlap_threshold)
        self.cur_map = detection_map(*given, evaluate_difficult, ap_version=ap_version)
        self.states = [
            self._create_state("accum_pos_count", "int32", [class_num, 1]),
            self._create_state("accum_true_pos", gt_box.dtype, [0, 2]),
            self._create_state("accum_false_pos", gt_box.dtype, [0, 2]),
        ]
        self.has_state = self._create_state("has_state", "int32", [1])
        self.accum_map = detection_map(*given, evaluate_difficult, self.has_state, self.states, self.states, ap_version)
        layers.fill_constant([1], "int32", 1, out=self.has_state)

    def _create_state(self, suffix: str, dtype: object, shape: list[int]) -> Variable:
        name = f"{unique_name.generate(self.helper.name)}_{suffix}"
        state = self.helper.create_variable(name=name, persistable=True, dtype=dtype, shape=shape)
        self.helper.set_variable_initializer(state, Constant(0))
        return state

    def get_map_var(self) -> tuple[Variable, Variable]:
        return self.cur_map, self.accum_map

    def reset(self, executor: Executor, reset_program: Program | None = None) -> None:
        program = Program() if reset_program is None else reset_program
        with program_guard(program):
            flag = program.current_block().create_var(name=self.has_state.name, dtype="int32", persistable=True)
            layers.fill_constant([1], "int32", 0, out=flag)
        executor.run(program)
