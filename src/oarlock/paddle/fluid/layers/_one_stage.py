"""The heads and losses of YOLOv3 and RetinaNet."""

from collections.abc import Sequence

from oarlock.frontend.argument_order import older_order
from oarlock.frontend.layers.common import apply
from oarlock.ir.variable import Variable

__all__ = ["sigmoid_focal_loss", "yolo_box", "yolov3_loss"]


@older_order("clip_bbox", "name", unless=lambda given: not isinstance(given["clip_bbox"], str | None))
def yolo_box(
    x: Variable,
    img_size: Variable,
    anchors: Sequence[int],
    class_num: int,
    conf_thresh: float,
    downsample_ratio: int,
    clip_bbox: bool = True,
    name: str | None = None,
    scale_x_y: float = 1.0,
    iou_aware: bool = False,
    iou_aware_factor: float = 0.5,
) -> tuple[Variable, Variable]:
    """Decodes YOLOv3's output into boxes [images, n, 4], in pixels, and scores [images, n, classes].

    Both are 0 where the confidence is below `conf_thresh`.

    Differs: Paddle 1.x assumes a square grid, and so does this layer when emulating 1.x. A model that Paddle saved
    uses the true width, as in 2.x.
    """
    attrs = {
        "anchors": anchors,
        "class_num": class_num,
        "conf_thresh": conf_thresh,
        "downsample_ratio": downsample_ratio,
        "clip_bbox": clip_bbox,
        "scale_x_y": scale_x_y,
        "iou_aware": iou_aware,
        "iou_aware_factor": iou_aware_factor,
    }
    return apply("yolo_box", {"X": x, "ImgSize": img_size}, attrs, name)


def yolov3_loss(
    x: Variable,
    gt_box: Variable,
    gt_label: Variable,
    anchors: Sequence[int],
    anchor_mask: Sequence[int],
    class_num: int,
    ignore_thresh: float,
    downsample_ratio: int,
    gt_score: Variable | None = None,
    use_label_smooth: bool = True,
    name: str | None = None,
    scale_x_y: float = 1.0,
) -> Variable:
    """Returns YOLOv3's loss for each image.

    `gt_box` holds centres and sizes as fractions of the image, padded with boxes of size 0.

    Differs: Each of the boxes that share a cell and an anchor gives its gradient. Paddle kept only the last.

    Raises: for a centre outside the image or a label outside the classes, which Paddle does not check.
    """
    attrs = {
        "anchors": anchors,
        "anchor_mask": anchor_mask,
        "class_num": class_num,
        "ignore_thresh": ignore_thresh,
        "downsample_ratio": downsample_ratio,
        "use_label_smooth": use_label_smooth,
        "scale_x_y": scale_x_y,
    }
    return apply("yolov3_loss", {"X": x, "GTBox": gt_box, "GTLabel": gt_label, "GTScore": gt_score}, attrs, name)[0]


def sigmoid_focal_loss(
    x: Variable, label: Variable, fg_num: Variable, gamma: float = 2.0, alpha: float = 0.25
) -> Variable:
    """Returns the focal loss of each class: -a (1 - p)^gamma log(p) / fg_num, for the correct answer's probability p.

    Labels count from 1, with 0 for the background and -1 to ignore. `a` is alpha for the label, and else 1 - alpha.
    """
    return apply("sigmoid_focal_loss", {"X": x, "Label": label, "FgNum": fg_num}, {"gamma": gamma, "alpha": alpha})
