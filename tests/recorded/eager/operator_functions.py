"""`_C_ops` and `_legacy_C_ops`: the order of each function's arguments and results."""

import importlib

import numpy as np

from recorded.eager import Scenarios, tensor
from recorded.samples._operators import P

SCENARIOS = Scenarios()


def x(*shape):
    return tensor(*np.cos(np.arange(np.prod(shape or (2, 3))) * 1.7).reshape(shape or (2, 3)) * 2)


def image():
    return x(1, 2, 3, 3)


def ids(*values, dtype="int64"):
    return tensor(*values, dtype=dtype, constant=True)


def positive():
    return tensor(0.5, 2, constant=True)


def boxes():
    return tensor([0, 0, 2, 2], [0, 1, 2, 2], [0, 0, 300, 300], constant=True)


def by_level(function, *arguments):
    return function(boxes(), ids(3, dtype="int32"), *arguments)


def proposals(function, *settings):
    anchors, size = boxes().reshape([1, 1, 3, 4]), ids([400, 400], dtype="float32")
    return function(x(1, 3, 1, 1), x(1, 12, 1, 1) / 9, size, anchors, anchors * 0 + 1, *settings)


def scored():
    return boxes().unsqueeze(0), x(1, 1, 3).abs().detach()


def pairs(**attrs):
    return [each for pair in attrs.items() for each in pair]


NMS = pairs(background_label=-1, score_threshold=0.1, nms_top_k=5, keep_top_k=5, normalized=True)
PROPOSALS = pairs(pre_nms_topN=5, post_nms_topN=5, nms_thresh=0.7, min_size=0.1, eta=1.0)
LEVELS = pairs(min_level=2, max_level=3, refer_level=3, refer_scale=224, pixel_offset=False)
LEGACY = {
    "argsort": lambda f: f(x(), "axis", 0, "descending", True),
    "batch_norm": lambda f: f(image(), x(2), x(2), *[positive() for _ in "mv"], None, positive(), positive())[0],
    "box_coder": lambda f: f(boxes(), None, boxes(), "code_type", "encode_center_size", "variance", [0.5] * 4),
    "concat": lambda f: f([x(), x()], P.ones([1]), "axis", 1),
    "distribute_fpn_proposals": lambda f: by_level(f, 2, 2, *LEVELS),
    "elementwise_add_": lambda f: [(f(y, x(2), "axis", 0), y) for y in [x() * 1]],
    "generate_proposals_v2": lambda f: proposals(f, *PROPOSALS),
    "layer_norm": lambda f: f(x(), x(3), x(3), "epsilon", 0.001, "begin_norm_axis", 1),
    "lookup_table_v2": lambda f: f(x(), ids(1, 0)),
    "matmul_v2": lambda f: f(x(), x(), "trans_x", True),
    "matrix_nms": lambda f: f(*scored(), *NMS, "post_threshold", 0.1),
    "multiclass_nms3": lambda f: f(*scored(), None, *NMS, "nms_threshold", 0.3),
    "prior_box": lambda f: f(x(1, 1, 1, 2), image(), *pairs(min_sizes=[1.0], aspect_ratios=[1.0], variances=[0.1] * 4)),
    "reshape2": lambda f: f(x(), None, "shape", [3, 2])[0],
    "slice": lambda f: f(x(), None, None, None, None, "axes", [1], "starts", [1], "ends", [3], "infer_flags", [1]),
    "softmax_with_cross_entropy": lambda f: f(x(), ids([1], [2])),
    "split": lambda f: f(x(), [P.ones([1]) for _ in range(3)], "num", 3, "axis", 1),
    "top_k_v2": lambda f: f(x(), "k", 2),
    "unstack": lambda f: f(x(), 2, "axis", 0, "num", 2),
}
POSITIONAL = {
    "add_": lambda f: [(f(y, x()), y) for y in [x() * 1]],
    "argmax": lambda f: f(x(), 1, True, False, P.int64),
    "argsort": lambda f: f(x(), 0, True),
    "box_coder": lambda f: f(boxes(), None, boxes(), "encode_center_size", True, 0, [0.5] * 4),
    "cast": lambda f: f(x(), P.int32),
    "clip": lambda f: f(x(), -0.5, 1.0),
    "concat": lambda f: f([x(), x()], 1),
    "conv2d_transpose": lambda f: f(image(), x(2, 1, 1, 1), [1, 1], [0, 0], [], [], "EXPLICIT", 1, [1, 1], "NCHW"),
    "cross_entropy_with_softmax": lambda f: f(x(), ids([1], [2]), False, True, True, -100, -1),
    "cumsum": lambda f: f(x(), 1, False, True, True),
    "distribute_fpn_proposals": lambda f: by_level(f, 2, 3, 3, 224, False),
    "dropout": lambda f: f(x(), None, 0.25, True, "downgrade_in_infer", 0, False)[0],
    "embedding": lambda f: f(ids(1, 0), x(), 0, False),
    "flatten": lambda f: f(image(), 1, 2),
    "full": lambda f: f([2], 1.5, P.float64, P.CPUPlace()),
    "gather": lambda f: f(x(), ids(2, 0), 1),
    "gelu": lambda f: f(x(), True),
    "group_norm": lambda f: f(image(), x(2), x(2), 0.1, 1, "NCHW"),
    "instance_norm": lambda f: f(image(), x(2), x(2), 0.1),
    "kldiv_loss": lambda f: f(x(), x().abs(), "none"),
    "leaky_relu": lambda f: f(x(), 0.3),
    "linear": lambda f: f(x(), x(3, 2), x(2)),
    "matmul": lambda f: f(x(), x(), True, False),
    "matrix_nms": lambda f: f(*scored(), 0.1, 5, 5, 0.1, False, 2.0, -1, True),
    "max": lambda f: f(x(), [1], True),
    "mean": lambda f: f(x(), [1], False),
    "mean_all": lambda f: f(x()),
    "multiclass_nms3": lambda f: f(*scored(), None, 0.1, 5, 5, 0.3, True, 1.0, -1),
    "p_norm": lambda f: f(x(), 3.0, 1, 1e-12, True, False),
    "pad": lambda f: f(x(), [0, 1, 1, 0], 5.0),
    "prelu": lambda f: f(image(), x(2), "NCHW", "channel"),
    "roi_align": lambda f: f(image(), boxes()[:2], ids(2, dtype="int32"), 1, 2, 1.0, 2, True),
    "scale": lambda f: f(x(), 2.0, 1.0, False),
    "sigmoid": lambda f: f(x()),
    "slice": lambda f: f(x(), [0], [1], [2], [1], [0]),
    "split": lambda f: f(x(), [1, 2], 1),
    "sum": lambda f: f(x(), [0], P.float64, True),
    "tanh": lambda f: f(x()),
    "where": lambda f: f(x() > 0, x(), x() * 0),
}
CONVOLVED = [1, 1], [0, 0], "EXPLICIT"
POOLED = [2, 2], [1, 1], [0, 0], False, True, "NCHW", "avg", False, False, "EXPLICIT"
CHANGED = {
    "2.4": {
        "batch_norm": lambda f: f(image(), x(2), x(2), positive(), positive(), 0.9, 0.1, "NCHW", True, *[False] * 3)[0],
        "conv2d": lambda f: f(image(), x(1, 2, 2, 2), *CONVOLVED, 1, [2, 1], "NCHW", False, -1, False),
        "equal": lambda f: f(x(), x(), -1),
        "generate_proposals_v2": lambda f: proposals(f, 5, 5, 0.7, 0.1, 1.0, False),
        "layer_norm": lambda f: f(x(), x(3), x(3), 0.1, 1, False),
        "pool2d": lambda f: f(image(), *POOLED, True),
        "relu6": lambda f: f(x(), 1.0),
        "top_k": lambda f: f(x(), 2, 1, False, True),
    },
    "2.6": {
        "batch_norm": lambda f: f(image(), positive(), positive(), x(2), x(2), True, 0.9, 0.1, "NCHW", False, False)[0],
        "conv2d": lambda f: f(image(), x(1, 2, 2, 2), *CONVOLVED, [2, 1], 1, "NCHW"),
        "equal": lambda f: f(x(), x()),
        "layer_norm": lambda f: f(x(), x(3), x(3), 0.001, 1),
        "pool2d": lambda f: f(image(), *POOLED),
        "topk": lambda f: f(x(), 2, 1, False, True),
    },
}


def function(module, name):
    return getattr(importlib.import_module(f"{P.__name__}.{module}"), name)


@SCENARIOS.add(*LEGACY, releases=("2.4",))
def by_name(name):
    yield LEGACY[name](function("_legacy_C_ops", name))


@SCENARIOS.add(*POSITIONAL, releases=("2.4", "2.6"))
def by_position(name):
    yield POSITIONAL[name](function("_C_ops", name))


for release, calls in CHANGED.items():

    @SCENARIOS.add(*calls, releases=(release,))
    def as_in_this_release(name, calls=calls):
        yield calls[name](function("_C_ops", name))
