"""The heads and losses of YOLOv3 and RetinaNet."""

from oarlock.frontend.layers.common import apply
from oarlock.frontend.layers.detection import yolo_box, yolov3_loss
from oarlock.ir.variable import Variable

__all__ = ["sigmoid_focal_loss", "yolo_box", "yolov3_loss"]


def sigmoid_focal_loss(
    x: Variable, label: Variable, fg_num: Variable, gamma: float = 2.0, alpha: float = 0.25
) -> Variable:
    """Returns the focal loss of each class: -a (1 - p)^gamma log(p) / fg_num, for the correct answer's probability p.

    Labels count from 1, with 0 for the background and -1 to ignore. `a` is alpha for the label, and else 1 - alpha.
    """
    return apply("sigmoid_focal_loss", {"X": x, "Label": label, "FgNum": fg_num}, {"gamma": gamma, "alpha": alpha})
