"""Mean average precision."""

from collections.abc import Sequence
from typing import Any

from oarlock.frontend.layers.common import apply
from oarlock.ir.variable import Variable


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
    """The mean over the classes that have true boxes, less `background_label` unless that is 0.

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
