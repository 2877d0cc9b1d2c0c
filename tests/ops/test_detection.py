"""What recorded samples cannot show: sampling, empty results, state between runs and bad input."""

import numpy as np
import pytest
from recorded.harness import fixed, floats, rand
from recorded.samples._detection import boxes, column, forward, given, scores
from recorded.samples.detection import proposals as regions
from recorded.samples.detection import suppression

from oarlock.errors import OarlockError
from oarlock.paddle import fluid

L = fluid.layers


def runs(sample, exe, count=1):
    with sample.built() as outputs:
        fetched = [exe.run(feed=sample.feed(), fetch_list=outputs, return_numpy=False) for _ in range(count)]
    return [list(map(np.array, each)) for each in fetched]


def test_anchors_are_drawn_afresh_and_within_the_quota(exe, mode):
    anchors = np.concatenate([np.tile(floats(0, 0, 9, 9), (20, 1)), np.tile(floats(20, 20, 29, 29), (20, 1))])
    numbers = np.arange(40, dtype="float32").reshape(1, 40, 1)
    truth = given(anchors[:1], [1]), given(column(0), [1]), floats([40, 40, 1])
    sample = forward(L.rpn_target_assign, rand(1, 40, 4), numbers, anchors, anchors, *truth, rpn_batch_size_per_im=8)
    seen = set()
    for drawn, _, labels, *_ in runs(sample, exe, 100):
        assert labels.ravel().tolist() == (drawn.ravel() < 20).tolist() == [1] * 4 + [0] * 4
        assert len(set(drawn.flat)) == 8
        seen.update(drawn.flat)
    assert len(seen) == 40


def test_regions_are_drawn_afresh_and_keep_their_labels(exe, mode):
    truth = floats([0, 0, 9, 9], [20, 20, 29, 29])
    proposed = np.concatenate([truth, truth + 40]).repeat(5, 0) + rand(20, 4) / 2
    feeds = given(proposed, [20]), given(column(1, 2), [2]), given(column(0, 0), [2]), given(truth, [2])
    sample = forward(L.generate_proposal_labels, *feeds, floats([80, 80, 1]), batch_size_per_im=8, class_nums=3)
    results = runs(sample, exe, 10)
    for rois, labels, *_ in results:
        assert labels.ravel().tolist() == [{0: 1, 1: 2}.get(round(left / 20), 0) for left in rois[:, 0]]
        assert (labels.ravel() > 0).tolist() == [True] * 2 + [False] * 6
    assert len({rois.tobytes() for rois, *_ in results}) > 1


def test_an_image_without_objects_is_all_background(exe, mode):
    truth = given(boxes(1, side=30), [0, 1]), given(column(1), [0, 1]), given(column(0), [0, 1]), regions.INFO
    anchors = boxes(6, side=30)
    sample = forward(L.retinanet_target_assign, rand(2, 6, 4), rand(2, 6, 1), anchors, anchors, *truth)
    _, _, labels, _, _, counts = runs(sample, exe)[0]
    assert not labels[:6].any()
    assert counts[0] == 1


def test_empty_results_keep_their_columns(exe, mode):
    sample = forward(suppression.NMS2, suppression.BOXES, suppression.SCORES, **suppression.NOTHING)
    assert [each.shape for each in runs(sample, exe)[0]] == [(0, 6), (0, 1)]
    sample = forward(regions.distribute, given(boxes(3), [3]))
    assert [each.shape for each in runs(sample, exe)[0]] == [(3, 4), (0, 4), (0, 4), (3, 1)]


@pytest.mark.parametrize("module", [fluid.metrics, fluid.evaluator])
def test_mean_precision_accumulates_until_it_is_reset(module, exe, mode):
    found, label = fluid.data("found", [-1, 6], lod_level=1), fluid.data("label", [-1, 1], "int32", 1)
    metric = module.DetectionMAP(found, label, fluid.data("box", [-1, 4], lod_level=1), class_num=2)
    exe.run(fluid.default_startup_program())

    def score(*detection):
        arrays = {"found": floats(detection), "label": column(1), "box": floats([0, 0, 0.5, 0.5])}
        feed = {name: fluid.create_lod_tensor(array, [[1]], fluid.CPUPlace()) for name, array in arrays.items()}
        return [each.item() for each in exe.run(feed=feed, fetch_list=metric.get_map_var())]

    hit, miss = (1, 0.8, 0, 0, 0.5, 0.5), (1, 0.9, 0.6, 0.6, 1, 1)
    assert score(*hit) == [1, 1]
    assert score(*miss) == [0, 0.25]  # half of the boxes are found, at a precision of a half
    metric.reset(exe)
    assert score(*hit) == [1, 1]


def test_names_by_position_as_in_1_6():
    x, sizes = fluid.data("x", [-1, 7, 2, 2]), fluid.data("sizes", [-1, 2], "int32")
    assert L.yolo_box(x, sizes, [4, 6], 2, 0.1, 8, "head")[0].name == "head.tmp_0"
    assert L.iou_similarity(*[fluid.data("boxes", [-1, 4])] * 2, "overlap").name == "overlap.tmp_0"


def yolo_loss(centre, label):
    options = {"anchors": [4, 6], "anchor_mask": [0], "class_num": 2, "ignore_thresh": 0.5, "downsample_ratio": 8}
    return forward(L.yolov3_loss, rand(1, 7, 2, 2), floats([[centre, 0.5, 0.2, 0.2]]), column(label), **options)


@pytest.mark.parametrize(
    ("sample", "cause"),
    [
        (yolo_loss(17, 0), "centres in GTBox must be at least 0 and below 1"),
        (yolo_loss(0.5, 2), "label 2 is out of range"),
        (forward(L.box_coder, boxes(3), boxes(3), boxes(2), code_type="decode"), "code_type must be"),
        (forward(L.multiclass_nms, boxes(1, 5), scores(1, 5, 3), **suppression.LIMITS), r"Scores must be \[images"),
        (forward(L.target_assign, given(rand(2, 1, 1), [1, 1]), column(1, 0)), "a row that its image does not have"),
        (forward(regions.distribute, fixed(boxes(3))), "FpnRois has no LoD"),
    ],
)
def test_bad_input_names_its_cause(sample, cause, exe, mode):
    with pytest.raises(OarlockError, match=cause):
        runs(sample, exe)
