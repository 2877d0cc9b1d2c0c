"""Layers for object detection."""

# ruff: noqa: F405

from oarlock.paddle.fluid.layers._boxes import *
from oarlock.paddle.fluid.layers._one_stage import *
from oarlock.paddle.fluid.layers._priors import *
from oarlock.paddle.fluid.layers._regions import *
from oarlock.paddle.fluid.layers._ssd import *
from oarlock.paddle.fluid.layers._suppression import *
from oarlock.paddle.fluid.layers._suppression import multiclass_nms2 as multiclass_nms2
from oarlock.paddle.fluid.layers.metric_op import detection_map as detection_map

# Written out, because mypy cannot follow a sum of other modules' lists.
__all__ = [
    "anchor_generator", "bipartite_match", "box_clip", "box_coder", "box_decoder_and_assign", "collect_fpn_proposals",
    "density_prior_box", "detection_output", "distribute_fpn_proposals", "generate_mask_labels",
    "generate_proposal_labels", "generate_proposals", "iou_similarity", "locality_aware_nms", "matrix_nms",
    "multi_box_head", "multiclass_nms", "polygon_box_transform", "prior_box", "retinanet_detection_output",
    "retinanet_target_assign", "rpn_target_assign", "sigmoid_focal_loss", "ssd_loss", "target_assign", "yolo_box",
    "yolov3_loss",
]  # fmt: skip
