"""Metrics that are computed inside a program."""

from oarlock import settings
from oarlock.frontend.layers.arithmetic import topk
from oarlock.frontend.layers.common import apply
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.frontend.parameters.initializers import Constant
from oarlock.ir.variable import Variable

__all__ = ["accuracy", "auc"]


def accuracy(
    input: Variable, label: Variable, k: int = 1, correct: Variable | None = None, total: Variable | None = None
) -> Variable:
    """The share of rows whose label is among their k highest scores. `correct` and `total` receive the counts."""
    values, indices = topk(input, k)
    return apply("accuracy", {"Out": values, "Indices": indices, "Label": label}, Correct=correct, Total=total)[0]


def running_total(helper: LayerHelper, shape: list[int], dtype: str) -> Variable:
    total = helper.create_global_variable(persistable=True, dtype=dtype, shape=shape, stop_gradient=True)
    helper.set_variable_initializer(total, Constant(0.0))
    return total


def auc(
    input: Variable,
    label: Variable,
    curve: str = "ROC",
    num_thresholds: int = 2**12 - 1,
    topk: int = 1,
    slide_steps: int = 1,
    ins_tag_weight: Variable | None = None,
) -> tuple[Variable, Variable, list[Variable]]:
    """The area under the ROC or PR curve for all batches so far, and for the last `slide_steps` of them (all, if 0).

    The third result is the statistics: the recent positives and negatives, then all of each. Zero them to start again.
    There are two classes and the last column is the score, so `topk` has nothing to choose.

    Differs: `curve="PR"` and `ins_tag_weight` count. Paddle always took the ROC curve of every row.
    """
    helper, width = LayerHelper("auc"), num_thresholds + 1
    overall, recent = (helper.create_variable_for_type_inference("float64", stop_gradient=True) for _ in range(2))
    is_ring = slide_steps and settings.current().release.auc_keeps_ring
    window = [(slide_steps + 1) * width + 1] if is_ring else [slide_steps or 1, width]
    states = [running_total(helper, shape, "int64") for shape in (window, window, [1, width], [1, width])]
    for area, (pos, neg), steps in ((recent, states[:2], slide_steps), (overall, states[2:], 0)):
        inputs = {"Predict": input, "Label": label, "StatPos": pos, "StatNeg": neg, "InsTagWeight": ins_tag_weight}
        attrs = {"curve": curve, "num_thresholds": num_thresholds, "slide_steps": steps}
        helper.call("auc", inputs, attrs, AUC=area, StatPosOut=pos, StatNegOut=neg)
    return overall, recent, states
