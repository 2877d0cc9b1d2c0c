"""Boxes, and the detectors of one stage."""

import numpy as np

from recorded.harness import Sample, fixed, floats, ids, ints, positive, rand
from recorded.samples._detection import bare, boxes, column, forward, given, scores
from recorded.samples._operators import L

TRUTH, PRIORS = given(boxes(4, salt=1), [3, 1]), fixed(boxes(8))
INFO = floats([15, 21, 2], [12, 9, 1.5])
SIMILARITY = np.maximum(rand(5, 6), 0).round(1)
MATCHES = ints([1, -1, 0, -1, -1], [-1, -1, -1, 0, -1], dtype="int32")
MINING = bare("mine_hard_examples", "ClsLoss MatchIndices MatchDist LocLoss", "NegIndices# UpdatedMatchIndices#")
DECODE = {"code_type": "decode_center_size"}

ANCHORS = [4, 6, 10, 8, 14, 18]
SIZES = ints([30, 40], [25, 20], dtype="int32")
YOLO_TRUTH = floats(
    [[0.3, 0.6, 0.2, 0.25], [0.7, 0.2, 0.6, 0.7], [0, 0, 0, 0]], [[0.5, 0.5, 0.4, 0.3], [0.1, 0.9, 0.5, 0.8], [0] * 4]
)
CROWDED = floats([[0.3, 0.6, 0.6, 0.7], [0.31, 0.61, 0.55, 0.8], [0.8, 0.1, 0.1, 0.2]])


def yolo_box(x, anchors=ANCHORS[:4], **options):
    return forward(L.yolo_box, x, SIZES, anchors=anchors, class_num=2, conf_thresh=0.4, downsample_ratio=8, **options)


def yolo_loss(x, truth, *weights, grad=True, **options):
    def build(x, truth, labels, weights=None):
        return L.yolov3_loss(x, truth, labels, ANCHORS, [2, 0], 2, 0.3, 8, weights, **options)

    labels = ids(*truth.shape[:2], below=2).astype("int32")
    return Sample(build, x, given(truth), labels, *weights, grad=grad, smooth=True)


def ssd_loss(**options):
    feeds = rand(2, 8, 4), rand(2, 8, 3), TRUTH, given(column(1, 2, 2, 1), [3, 1]), given(boxes(8))
    return Sample(lambda *x: L.ssd_loss(*x, **options), *feeds, given(positive(8, 4)), smooth=False)


def head(count, **options):
    def build(image, *maps):
        return L.multi_box_head(list(maps), image, 20, 2, [[2.0], 3.0, []][:count], **options)

    maps = [rand(1, 2, size, 2) for size in (2, 1, 1)[:count]]
    return Sample(build, given(rand(1, 1, 6, 8)), *maps, orders=1)


SAMPLES = {
    "anchor_generator": forward(
        L.anchor_generator,
        rand(1, 1, 2, 3),
        anchor_sizes=[32, 50],
        aspect_ratios=[0.5, 1.3],
        stride=[16, 9],
        offset=0.3,
    ),
    "iou_similarity": forward(L.iou_similarity, TRUTH, PRIORS),
    "iou_similarity in pixels": forward(L.iou_similarity, boxes(3, side=9), boxes(4, side=20), box_normalized=False),
    "box_coder encodes": forward(L.box_coder, PRIORS, fixed(positive(8, 4)), TRUTH),
    "box_coder encodes pixels": forward(
        lambda p, t: L.box_coder(p, [0.1, 0.2, 0.3, 0.4], t, box_normalized=False), boxes(2, side=9), boxes(3, side=9)
    ),
    "box_coder decodes": forward(L.box_coder, boxes(3), positive(3, 4), given(rand(2, 3, 4), [1, 1]), **DECODE),
    "box_coder decodes by row": forward(
        L.box_coder, TRUTH, positive(4, 4), rand(4, 2, 4), axis=1, box_normalized=False, **DECODE
    ),
    "box_coder without variances": forward(
        bare("box_coder", "PriorBox TargetBox", "OutputBox"),
        boxes(3).astype(float),
        rand(2, 3, 4).astype(float),
        **DECODE,
    ),
    "box_decoder_and_assign": forward(
        L.box_decoder_and_assign, TRUTH, fixed(positive(4)), rand(4, 12), scores(4, 3), box_clip=0.3
    ),
    "box_clip": forward(L.box_clip, given(rand(3, 2, 4, low=-3, high=14), [2, 1]), INFO),
    "polygon_box_transform": forward(L.polygon_box_transform, rand(2, 4, 2, 3)),
    "bipartite_match": forward(L.bipartite_match, SIMILARITY),
    "bipartite_match per prediction": forward(
        L.bipartite_match, given(SIMILARITY, [2, 3]), match_type="per_prediction", dist_threshold=0.35
    ),
    "target_assign": forward(L.target_assign, given(rand(3, 5, 2), [2, 1]), MATCHES),
    "target_assign with negatives": forward(
        L.target_assign,
        given(ids(3, 1, 1, below=9).astype("int32"), [2, 1]),
        MATCHES,
        given(column(1, 2, 4), [2, 1]),
        mismatch_value=7,
    ),
    "mine_hard_examples": forward(MINING, scores(2, 5), MATCHES, scores(2, 5, salt=1), neg_dist_threshold=0.8),
    "mine_hard_examples among all": forward(
        MINING, scores(2, 5), MATCHES, scores(2, 5), scores(2, 5, salt=2), mining_type="hard_example", sample_size=2
    ),
    "ssd_loss": ssd_loss(),
    "ssd_loss with options": ssd_loss(
        background_label=2,
        neg_pos_ratio=1.5,
        neg_overlap=0.3,
        loc_loss_weight=0.5,
        conf_loss_weight=2.0,
        match_type="bipartite",
        normalize=False,
    ),
    "multi_box_head": head(3, min_ratio=20, max_ratio=90, clip=True),
    "multi_box_head with sizes": head(
        2, min_sizes=[2.0, [3.0, 4.0]], max_sizes=[[], [5.0, 6.0]], steps=[3, 5], flip=False, kernel_size=3, pad=1
    ),
    "multi_box_head of one map": head(1, min_sizes=[2.0], max_sizes=[4.0], step_w=[2], step_h=[3], offset=0.2),
    "yolo_box": yolo_box(rand(2, 14, 2, 2)),
    "yolo_box unclipped": yolo_box(rand(2, 14, 2, 2).astype(float), clip_bbox=False, scale_x_y=1.25),
    "yolo_box on an oblong grid": yolo_box(rand(2, 7, 2, 3), ANCHORS[:2]),
    "yolo_box aware of overlap": yolo_box(rand(2, 16, 2, 3), iou_aware=True, iou_aware_factor=0.3, release="2.4"),
    "yolov3_loss": yolo_loss(rand(2, 14, 3, 3), YOLO_TRUTH),
    "yolov3_loss with scores": yolo_loss(
        rand(2, 14, 3, 3), YOLO_TRUTH, given(scores(2, 3)), use_label_smooth=False, scale_x_y=1.5
    ),
    "yolov3_loss with two boxes in a cell": yolo_loss(rand(1, 14, 3, 3), CROWDED, given(scores(1, 3)), grad=False),
    "sigmoid_focal_loss": Sample(L.sigmoid_focal_loss, 3 * rand(4, 3), column(0, 3, -1, 1), fixed(column(2)[0])),
    "sigmoid_focal_loss with options": Sample(
        lambda *x: L.sigmoid_focal_loss(*x, gamma=0.5, alpha=0.6), rand(2, 2), column(2, 0), fixed(column(0)[0])
    ),
}
