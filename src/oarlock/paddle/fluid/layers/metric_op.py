"""Metrics that are computed inside a program."""

from collections.abc import Sequence
from typing import Any

from oarlock import settings
from oarlock.frontend.layers.arithmetic import topk
from oarlock.frontend.layers.common import apply
from oarlock.frontend.layers.tensors import running_total
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.ir.variable import Variable

__all__ = ["accuracy", "auc"]


def accuracy(
    input: Variable, label: Variable, k: int = 1, correct: Variable | None = None, total: Variable | None = None
) -> Variable:
    """Returns the fraction of rows whose label is among their k highest scores.

    `correct` and `total` receive the counts.
    """
    values, indices = topk(input, k)
    return apply("accuracy", {"Out": values, "Indices": indices, "Label": label}, Correct=correct, Total=total)[0]


def auc(
    input: Variable,
    label: Variable,
    curve: str = "ROC",
    num_thresholds: int = 2**12 - 1,
    topk: int = 1,
    slide_steps: int = 1,
    ins_tag_weight: Variable | None = None,
) -> tuple[Variable, Variable, list[Variable]]:
    """Returns the area under the ROC or PR curve over all batches, and over the last `slide_steps` (all, if 0).

    The third result is the statistics: the recent positives and negatives, then the overall ones. Zero them to start
    again. There are two classes and the last column is the score, so `topk` is not used.

    Differs: `curve="PR"` and `ins_tag_weight` take effect. Paddle always took the ROC curve of every row.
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


def detection_map(
    detect_res: Variable,
    label: Variable,
    class_num: int,
    background_label: int = 0,
    overlap_threshold: float = 0.3,
    evaluate_difficult: bool = True,
    has_state: Variable | None = None,
    input_states: Sequence[Variable] | None = None,
    out_states: Sequence[Variable] | None = None,
    ap_version: str = "integral",
) -> Variable:
    """Returns the mean average precision over the classes that have true boxes.

    `background_label` is left out, unless it is 0.

    A row of `label` is a class, optionally whether the box is difficult, and the box in fractions of the image.
    """
    inputs = {"DetectRes": detect_res, "Label": label, "HasState": has_state}
    inputs.update(zip(("PosCount", "TruePos", "FalsePos"), input_states or ()))
    states: dict[str, Any] = dict(zip(("AccumPosCount", "AccumTruePos", "AccumFalsePos"), out_states or ()))
    attrs = {
        "class_num": class_num,
        "background_label": background_label,
        "overlap_threshold": overlap_threshold,
        "evaluate_difficult": evaluate_difficult,
        "ap_type": ap_version,
    }
    return apply("detection_map", inputs, attrs, **states)[0]
