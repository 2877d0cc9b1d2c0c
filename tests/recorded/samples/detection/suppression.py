"""Detections, and their mean average precision."""

import numpy as np

from recorded.harness import Sample, fixed, floats, fluid, positive, rand
from recorded.samples._detection import bare, boxes, column, forward, given, scores
from recorded.samples._operators import L

BOXES, SCORES = boxes(2, 7), scores(2, 3, 7)
FAINT = SCORES * floats(0.1, 1)[:, None, None]
OWN_BOXES, OWN_SCORES = given(boxes(7, 3), [4, 3]), given(scores(7, 3), [4, 3])
LIMITS = {"score_threshold": 0.2, "nms_top_k": 5, "keep_top_k": 4}
UNLIMITED = {"score_threshold": 0.0, "nms_top_k": -1, "keep_top_k": -1}
NOTHING = dict(LIMITS, score_threshold=9.0)
NMS2 = bare("multiclass_nms2", "BBoxes Scores", "Out Index#")
NMS3 = bare("multiclass_nms3", "BBoxes Scores RoisNum", "Out Index# NmsRoisNum#")


def stars(count, corners):
    """Polygons that are not convex, and do not cross themselves."""
    angles = np.linspace(0, 2 * np.pi, corners, endpoint=False)[:, None] - [0, np.pi / 2]
    points = np.cos(angles) * positive(count, corners, 1) + rand(count, 1, 2) / 2
    return points.reshape(1, count, -1).astype("float32")


def contributed(*x, **options):
    return fluid.contrib.multiclass_nms2(*x, **options)


def retinanet(*x, **options):
    return L.retinanet_detection_output(list(x[:2]), list(x[2:4]), list(x[4:6]), x[6], **options)


LEVELS = [rand(2, 5, 4) / 3, rand(2, 2, 4) / 3, scores(2, 5, 2), scores(2, 2, 2), boxes(5, side=30), boxes(2, side=40)]
SSD = rand(2, 7, 4) / 2, rand(2, 7, 3), fixed(boxes(7)), fixed(positive(7, 4))

TRUTH, CLASSES, DIFFICULT = boxes(6, salt=3), column(1, 1, 2, 3, 1, 2), column(0, 1, 0, 0, 0, 0)
NEAR = [0, 0, 1, 2, 2, 3, 4, 4, 5, 5]
FOUND = given(
    np.hstack([column(1, 1, 1, 2, 4, 1, 1, 1, 2, 2, dtype="float32"), scores(10, 1), TRUTH[NEAR] + rand(10, 4) / 15]),
    [6, 4],
)


def mean_precision(*marks, **options):
    label = given(np.hstack([*marks, TRUTH]).astype("float32"), [4, 2])
    return forward(L.detection.detection_map, FOUND, label, class_num=5, **options)


def accumulated(*x):
    return fluid.metrics.DetectionMAP(*x, class_num=5, evaluate_difficult=False).get_map_var()


SAMPLES = {
    "multiclass_nms": forward(L.multiclass_nms, BOXES, SCORES, **LIMITS),
    "multiclass_nms adapts": forward(
        L.multiclass_nms,
        boxes(1, 20),
        scores(1, 1, 20),
        nms_threshold=0.7,
        nms_eta=0.8,
        background_label=-1,
        **UNLIMITED,
    ),
    "multiclass_nms in pixels with ties": forward(
        L.multiclass_nms, (8 * BOXES).round().astype(float), SCORES.round(1).astype(float), normalized=False, **LIMITS
    ),
    "multiclass_nms of several blocks": forward(
        L.multiclass_nms, boxes(1, 300), scores(1, 2, 300), nms_threshold=0.25, **UNLIMITED
    ),
    "multiclass_nms with a box for each class": forward(L.multiclass_nms, OWN_BOXES, OWN_SCORES, **LIMITS),
    "multiclass_nms of polygons": forward(L.multiclass_nms, stars(12, 8), scores(1, 2, 12), **UNLIMITED),
    "multiclass_nms finds nothing": forward(L.multiclass_nms, BOXES, SCORES, **NOTHING),
    "multiclass_nms2": forward(
        contributed, BOXES, SCORES, background_label=1, return_index=True, declared=False, **LIMITS
    ),
    "multiclass_nms2 with a box for each class": forward(NMS2, OWN_BOXES, OWN_SCORES, **LIMITS),
    "multiclass_nms2 finds nothing in one image": forward(NMS2, BOXES, FAINT, **LIMITS),
    "multiclass_nms3": forward(NMS3, BOXES, SCORES, release="2.4", **LIMITS),
    "multiclass_nms3 with counts": forward(
        NMS3, boxes(7, 3), scores(7, 3), column(4, 3)[:, 0], release="2.4", **LIMITS
    ),
    "locality_aware_nms": forward(L.locality_aware_nms, 9 * BOXES, scores(2, 1, 7), normalized=False, **LIMITS),
    "locality_aware_nms of quadrilaterals": forward(L.locality_aware_nms, stars(12, 4), scores(1, 1, 12), **UNLIMITED),
    "locality_aware_nms of crossed outlines": forward(
        L.locality_aware_nms, rand(1, 20, 8), scores(1, 1, 20), **UNLIMITED
    ),
    "locality_aware_nms of long runs": forward(
        L.locality_aware_nms,
        boxes(1, 2).repeat(20, 1) + rand(1, 40, 4) / 50,
        scores(1, 1, 40),
        nms_threshold=0.6,
        **UNLIMITED,
    ),
    "matrix_nms": forward(L.matrix_nms, BOXES, SCORES, post_threshold=0.3, return_index=True, declared=False, **LIMITS),
    "matrix_nms gaussian": forward(
        L.matrix_nms,
        BOXES,
        SCORES,
        post_threshold=0.4,
        use_gaussian=True,
        gaussian_sigma=1.5,
        normalized=False,
        **UNLIMITED,
    ),
    "matrix_nms finds nothing in one image": forward(L.matrix_nms, BOXES, FAINT, post_threshold=0.0, **LIMITS),
    "detection_output": forward(L.detection_output, *SSD, keep_top_k=5),
    "detection_output with an index": forward(
        L.detection_output,
        *SSD,
        nms_threshold=0.6,
        return_index=True,
        declared=False,
        **LIMITS,
    ),
    "retinanet_detection_output": forward(
        retinanet, *LEVELS, floats([30, 41, 2], [28, 25, 1]), score_threshold=0.5, nms_top_k=4, keep_top_k=5
    ),
    "detection_map": mean_precision(CLASSES),
    "detection_map at 11 points": mean_precision(CLASSES, DIFFICULT, overlap_threshold=0.6, ap_version="11point"),
    "detection_map of the easy boxes": mean_precision(CLASSES, DIFFICULT, evaluate_difficult=False),
    "DetectionMAP": Sample(accumulated, FOUND, *(given(x, [4, 2]) for x in (CLASSES, TRUTH, DIFFICULT)), steps=2),
}
