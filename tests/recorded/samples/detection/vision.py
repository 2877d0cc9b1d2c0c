"""`paddle.vision.ops`, and Viterbi decoding."""

from recorded.harness import HERE, constant, fixed, floats, ids, ints, positive, rand
from recorded.samples._detection import boxes, scores
from recorded.samples._operators import P, function_sample, sizes

REGIONS = constant(floats([0.75, 1, 7, 5.25], [-3.5, 2.5, 12.5, 9.25], [2.25, 1.25, 6.5, 4.75]))
BOXES, SCORES = fixed(boxes(30)), fixed(scores(30))
FLAT = floats([0, 0, 1, 1], [0.5, 0.5, 0.5, 0.5], [0.5, 0.5, 0.5, 0.5], [0, 0, 1, 0.9])
HEAD = {"anchors": [3, 4, 6, 5], "class_num": 2, "downsample_ratio": 8}


def sample(name, *feeds, grad=False, keywords=(), **options):
    """The last feeds are passed as `keywords`. Lists among the results are flattened, and Nones left out."""

    def build(*inputs):
        cut = len(inputs) - len(keywords)
        made = getattr(P.vision.ops, name)(*inputs[:cut], **dict(zip(keywords, inputs[cut:])), **options)
        made = made if isinstance(made, tuple) else [made]
        return [x for each in made for x in (each if isinstance(each, list) else [each]) if x is not None]

    return function_sample(build, *feeds, grad=grad, orders=1, declared=False)


def viterbi(*lengths, **options):
    feeds = rand(len(lengths), 5, 4), fixed(rand(4, 4)), ints(*lengths)
    return function_sample(lambda *x: P.text.viterbi_decode(*x, **options), *feeds, grad=False, declared=False)


DEFORMED = rand(2, 4, 4, 3), rand(2, 8, 3, 2) / 3 + 0.5, fixed(rand(2, 2, 2, 2))
SAMPLES = {
    "nms": sample("nms", BOXES),
    "nms of boxes without area": sample("nms", FLAT),
    "nms by score": sample("nms", BOXES, SCORES, keywords=["scores"], iou_threshold=0.2),
    "nms by category": sample(
        "nms", BOXES, SCORES, fixed(ids(30, below=3)), keywords=["scores", "category_idxs"], categories=[0, 2], top_k=7
    ),
    "matrix_nms": sample(
        "matrix_nms",
        boxes(2, 7),
        scores(2, 3, 7),
        score_threshold=0.2,
        post_threshold=0.3,
        nms_top_k=5,
        keep_top_k=4,
        return_index=True,
    ),
    "roi_pool": sample("roi_pool", rand(2, 2, 4, 5), REGIONS, sizes(1, 2), output_size=(2, 3), grad=True),
    "roi_align": sample("roi_align", rand(2, 2, 4, 5), REGIONS, sizes(1, 2), output_size=2, grad=True),
    "deform_conv2d": sample("deform_conv2d", *DEFORMED, fixed(rand(2)), groups=2, grad=True),
    "deform_conv2d with a mask": sample(
        "deform_conv2d", *DEFORMED, positive(2, 4, 3, 2), keywords=["mask"], groups=2, grad=True
    ),
    "prior_box": sample(
        "prior_box",
        rand(1, 1, 2, 1),
        rand(1, 1, 9, 7),
        min_sizes=[2.0],
        max_sizes=[4.0],
        aspect_ratios=[2.0],
        min_max_aspect_ratios_order=True,
    ),
    "box_coder": sample(
        "box_coder",
        fixed(boxes(3)),
        fixed(positive(3, 4)),
        fixed(rand(3, 2, 4)),
        code_type="decode_center_size",
        axis=1,
    ),
    "yolo_box": sample(
        "yolo_box", rand(1, 16, 2, 3), ints([16, 24], dtype="int32"), conf_thresh=0.4, iou_aware=True, **HEAD
    ),
    "generate_proposals": sample(
        "generate_proposals",
        scores(2, 2, 2, 3),
        rand(2, 8, 2, 3) / 3,
        floats([20, 30], [25, 18]),
        fixed(boxes(2, 3, 2, side=30)),
        fixed(positive(2, 3, 2, 4)),
        post_nms_top_n=4,
        return_rois_num=True,
    ),
    "distribute_fpn_proposals": sample(
        "distribute_fpn_proposals",
        boxes(6, side=300),
        sizes(2, 4),
        keywords=["rois_num"],
        min_level=3,
        max_level=4,
        refer_level=4,
        refer_scale=100,
    ),
    "read_file": sample("read_file", filename=str(HERE / "expected" / "saved_objects" / "binary")),
    "viterbi_decode": viterbi(4, 1, 3, 0),
    "viterbi_decode without end tags": viterbi(2, 5, 1, include_bos_eos_tag=False),
}
