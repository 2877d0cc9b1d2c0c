"""The detectors of two stages."""

import numpy as np

from recorded.harness import Sample, fixed, floats, ints, positive, rand
from recorded.samples._detection import bare, boxes, column, forward, given, scores
from recorded.samples._operators import L

INFO = floats([30, 34, 2], [36, 28, 1.5])
TRUTH, CLASSES, CROWDS = (given(x, [3, 2]) for x in (boxes(5, side=18), column(1, 2, 1, 2, 1), column(0, 1, 0, 0, 0)))
ANCHORS = given(boxes(12, side=40) - 2)
REGIONS = given(boxes(11, side=32), [6, 5])
HEAD = scores(2, 2, 2, 3), rand(2, 8, 2, 3), INFO, fixed(boxes(2, 3, 2, side=40)), fixed(positive(2, 3, 2, 4))
PROPOSALS_V2 = bare(
    "generate_proposals_v2", "Scores BboxDeltas ImShape Anchors Variances", "RpnRois RpnRoiProbs RpnRoisNum#"
)
V2 = {
    "pre_nms_topN": 9,
    "post_nms_topN": 4,
    "nms_thresh": 0.4,
    "min_size": 6.0,
    "eta": 1.0,
    "release": "2.4",
    "declared": False,
}
PYRAMID = {"min_level": 2, "max_level": 4, "refer_level": 4, "refer_scale": 14}
LEVELS = [given(boxes(5), [2, 3]), given(boxes(3), [2, 1]), given(scores(5, 1), [2, 3]), given(scores(3, 1), [2, 1])]
POINTS = given(rand(27, 2, low=1, high=17), [3, 2], [2, 1, 1, 1, 1], [3, 4, 5, 6, 4, 5])


def counts(*values):
    return ints(*values, dtype="int32")


def anchor_targets(layer, classes, *truth, **options):
    """Paddle loses a gradient of an anchor that is picked twice."""
    feeds = rand(2, 12, 4), rand(2, 12, classes), ANCHORS, ANCHORS, TRUTH, *truth, given(INFO)
    return Sample(lambda *x: layer(*x, **options), *feeds, grad=False, smooth=True)


def region_targets(*overlap, **options):
    def layer(*x, **options):
        earlier = {"max_overlap": x[5], "return_max_overlap": True} if overlap else {}
        return L.generate_proposal_labels(*x[:5], class_nums=3, use_random=False, **earlier, **options)

    return forward(layer, REGIONS, CLASSES, CROWDS, TRUTH, INFO, *overlap, **options)


def mask_targets(*labels):
    feeds = INFO, CLASSES, CROWDS, POINTS, REGIONS, given(column(*labels), [6, 5])
    return forward(L.generate_mask_labels, *feeds, num_classes=3, resolution=6)


def distribute(regions, *count):
    levels, restore, *rest = L.distribute_fpn_proposals(regions, **PYRAMID, **dict(zip(["rois_num"], count)))
    return [*levels, restore, *(rest[0] if rest else [])]


def collect(*x):
    counted = {"rois_num_per_level": list(x[4:])} if x[4:] else {}
    return L.collect_fpn_proposals(list(x[:2]), list(x[2:4]), 2, 3, 5, **counted)


SAMPLES = {
    "generate_proposals": forward(L.generate_proposals, *HEAD),
    "generate_proposals with limits": forward(
        L.generate_proposals, *HEAD, pre_nms_top_n=9, post_nms_top_n=4, nms_thresh=0.6, min_size=4.0, eta=0.5
    ),
    "generate_proposals with offsets": forward(L.generate_proposals, *HEAD, return_rois_num=True, declared=False),
    "generate_proposals with counts": forward(
        L.generate_proposals, *HEAD, return_rois_num=True, release="2.4", declared=False
    ),
    "generate_proposals finds nothing in one image": forward(
        L.generate_proposals, *HEAD[:2], INFO * floats([1, 1, 1], [1, 1, 99]), *HEAD[3:], min_size=2.0
    ),
    "generate_proposals finds nothing": forward(
        L.generate_proposals, *HEAD, min_size=99.0, return_rois_num=True, release="2.4", declared=False
    ),
    "generate_proposals_v2": forward(PROPOSALS_V2, *HEAD[:2], INFO[:, :2], *HEAD[3:], **V2),
    "generate_proposals_v2 between pixels": forward(
        PROPOSALS_V2, *HEAD[:2], INFO[:, :2], *HEAD[3:], pixel_offset=False, **V2
    ),
    "rpn_target_assign": anchor_targets(L.rpn_target_assign, 1, CROWDS, use_random=False),
    "rpn_target_assign with a quota": anchor_targets(
        L.rpn_target_assign,
        1,
        CROWDS,
        rpn_batch_size_per_im=6,
        rpn_straddle_thresh=-1.0,
        rpn_fg_fraction=0.4,
        rpn_positive_overlap=0.35,
        rpn_negative_overlap=0.45,
        use_random=False,
    ),
    "retinanet_target_assign": anchor_targets(
        L.retinanet_target_assign, 2, CLASSES, CROWDS, num_classes=2, positive_overlap=0.45, negative_overlap=0.35
    ),
    "generate_proposal_labels": region_targets(),
    "generate_proposal_labels with a quota": region_targets(
        batch_size_per_im=5, fg_fraction=0.7, fg_thresh=0.4, bg_thresh_lo=0.1, bbox_reg_weights=[1.0, 2.0, 3.0, 4.0]
    ),
    "generate_proposal_labels in a cascade": region_targets(is_cascade_rcnn=True, is_cls_agnostic=True),
    "generate_proposal_labels after an earlier stage": region_targets(
        given(np.minimum(positive(11), 1), [6, 5]), is_cascade_rcnn=True, release="2.4"
    ),
    "generate_mask_labels": mask_targets(1, 2, 0, 1, 0, 2, 2, 1, 0, 1, 0),
    "generate_mask_labels without foreground": mask_targets(0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0),
    "distribute_fpn_proposals": forward(distribute, given(boxes(7, side=60) * positive(7, 1) / 2, [4, 3])),
    "distribute_fpn_proposals with counts": forward(
        distribute, boxes(7, side=60) * positive(7, 1) / 2, counts(4, 3), release="2.4"
    ),
    "collect_fpn_proposals": forward(collect, *LEVELS),
    "collect_fpn_proposals with counts": forward(
        collect, *(each.array for each in LEVELS), counts(2, 3), counts(2, 1), release="2.4"
    ),
}
