"""The layers of a single-shot detector."""

import math
from collections.abc import Sequence

from oarlock.errors import ArgumentError, UnsupportedError
from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._arguments import positive, real
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import Cost, LayerBuilder, LayerOutput, Layers, as_layer, as_layers
from oarlock.paddle.v2._layer_value import LayerValue, reshaped
from oarlock.paddle.v2.data_type import whole_number
from oarlock.paddle.v2.layer._image_geometry import declared_image_shape, image_shape_of

__all__ = ["detection_output", "multibox_loss", "priorbox"]


def _reals(what: str, given: Sequence[float]) -> list[float]:
    if not isinstance(given, (list, tuple)):
        raise ArgumentError(f"{what} must be a list, but got {given!r}")
    numbers = [real(what, each) for each in given]
    if min(numbers, default=1) <= 0:
        raise ArgumentError(f"{what} must be positive, but got {given}")
    return numbers


def priorbox(
    input: LayerOutput,
    image: LayerOutput,
    aspect_ratio: Sequence[float],
    variance: Sequence[float],
    min_size: Sequence[float],
    max_size: Sequence[float] = (),
    name: str | None = None,
) -> LayerOutput:
    """Generates the prior boxes of an SSD: one row for the whole batch, with 4 corners and 4 variances for each box.

    Differs: The order is 0.11's: the small square, the large one, then each ratio and its inverse. Later builds put the
    large square last.

    Raises: A ratio must not be listed twice, nor with its inverse.
    """
    features, picture = image_shape_of(input), declared_image_shape(image)
    small, large = _reals("min_size", min_size), _reals("max_size", max_size)
    ratios = [each for each in _reals("aspect_ratio", aspect_ratio) if abs(each - 1) >= 1e-6]
    if len({round(abs(math.log(each)), 5) for each in ratios}) < len(ratios):
        raise UnsupportedError(f"aspect_ratio repeats a ratio, or has the inverse that each brings: {aspect_ratio}")
    if not small or len(large) not in (0, len(small)) or len(variance := _reals("variance", variance)) != 4:
        raise ArgumentError("priorbox needs a min_size, a max_size for each or for none, and four variances")
    attrs = {"min_sizes": small, "max_sizes": large, "aspect_ratios": ratios, "variances": variance}
    options = {"flip": True, "clip": True, "min_max_aspect_ratios_order": True}

    def forward(x: LayerValue, y: LayerValue) -> LayerValue:
        parts = call("prior_box", {"Input": features.of(x), "Image": picture.of(y)}, attrs | options)
        return LayerValue(reshaped(call("concat", {"X": list(parts)}, {"axis": 3}), 1, -1))

    count = len(small) * (1 + 2 * len(ratios)) + len(large)
    builder = LayerBuilder(
        "priorbox", name_for(name, "priorbox"), [input, image], math.prod(features.extent) * count * 8
    )
    builder.layer.num_filters = count * 4
    return builder.finish(forward)


class _Heads:
    """The detector's output layers: those that predict each prior's offsets, and those that predict its scores."""

    def __init__(self, input_loc: Layers, input_conf: Layers, num_classes: int, background_id: int) -> None:
        shifts, scores = as_layers(input_loc), as_layers(input_conf)
        if not shifts or len(shifts) != len(scores):
            raise ArgumentError(f"input_loc has {len(shifts)} layers, and input_conf {len(scores)}; they must pair up")
        self.layers, self._classes = shifts + scores, positive("num_classes", num_classes)
        self.background = whole_number("background_id", background_id)
        if not 0 <= self.background < self._classes:
            raise ArgumentError(f"background_id must be from 0 to {self._classes - 1}, but got {background_id}")

    def __call__(self, values: Sequence[LayerValue]) -> tuple[Variable, Variable]:
        """Returns the offsets as [images, priors, 4] and the scores as [images, priors, classes]."""
        rows, half = list(map(_by_pixel, self.layers, values)), len(values) // 2
        shifts, scores = (call("concat", {"X": each}, {"axis": 1}) for each in (rows[:half], rows[half:]))
        return reshaped(shifts, 0, -1, 4), reshaped(scores, 0, -1, self._classes)


def _by_pixel(layer: LayerOutput, x: LayerValue) -> Variable:
    if len(x.numbers.shape) != 4 and not layer.height:
        return x.rows
    image = x.numbers if len(x.numbers.shape) == 4 else declared_image_shape(layer).of(x)
    return LayerValue(call("transpose2", {"X": image}, {"axis": [0, 2, 3, 1]})).rows


def multibox_loss(
    input_loc: Layers,
    input_conf: Layers,
    priorbox: LayerOutput,
    label: LayerOutput,
    num_classes: int,
    overlap_threshold: float = 0.5,
    neg_pos_ratio: float = 3.0,
    neg_overlap: float = 0.5,
    background_id: int = 0,
    name: str | None = None,
) -> LayerOutput:
    """The training loss of an SSD. A label is a sequence of boxes, each a class, 4 corners and a difficulty flag.

    Differs: A fraction in `neg_pos_ratio` counts. v2 rounded it down.
    """
    heads = _Heads(input_loc, input_conf, num_classes, background_id)
    attrs = {
        "overlap_threshold": real("overlap_threshold", overlap_threshold),
        "negatives_per_match": real("neg_pos_ratio", neg_pos_ratio),
        "neg_overlap": real("neg_overlap", neg_overlap),
        "background": heads.background,
    }

    def forward(priors: LayerValue, truth: LayerValue, *maps: LayerValue) -> LayerValue:
        if label.size != 6:
            raise ArgumentError(f"a true box is a class, four corners and a flag, but '{label.name}' has {label.size}")
        inputs = dict(
            zip(("Shifts", "Scores"), heads(maps)), Priors=reshaped(priors.rows, -1, 8), Label=truth.sequences
        )
        return LayerValue(call("v2_multibox_loss", inputs, attrs))

    parents = [as_layer(priorbox), as_layer(label), *heads.layers]
    return LayerBuilder("multibox_loss", name_for(name, "multibox_loss"), parents, 1).finish(forward, Cost())


def detection_output(
    input_loc: Layers,
    input_conf: Layers,
    priorbox: LayerOutput,
    num_classes: int,
    nms_threshold: float = 0.45,
    nms_top_k: int = 400,
    keep_top_k: int = 200,
    confidence_threshold: float = 0.01,
    background_id: int = 0,
    name: str | None = None,
) -> LayerOutput:
    """Decodes boxes and applies non-maximum suppression. Each row is a detection: image, class, score, 4 corners."""
    heads = _Heads(input_loc, input_conf, num_classes, background_id)
    attrs = {
        "nms_threshold": real("nms_threshold", nms_threshold),
        "nms_top_k": whole_number("nms_top_k", nms_top_k) or -1,
        "keep_top_k": positive("keep_top_k", keep_top_k),
        "score_threshold": real("confidence_threshold", confidence_threshold),
        "background_label": heads.background,
    }

    def forward(priors: LayerValue, *maps: LayerValue) -> LayerValue:
        (shifts, scores), table = heads(maps), reshaped(priors.rows, -1, 8)
        corners, variances = (
            call("slice", {"Input": table}, {"axes": [1], "starts": [start], "ends": [start + 4]}) for start in (0, 4)
        )
        coded = {"PriorBox": corners, "PriorBoxVar": variances, "TargetBox": shifts}
        boxes = call("box_coder", coded, {"code_type": "decode_center_size"})
        by_class = call("transpose2", {"X": call("softmax", {"X": scores})}, {"axis": [0, 2, 1]})
        found, _ = call("multiclass_nms2", {"BBoxes": boxes, "Scores": by_class}, attrs)
        return LayerValue(call("v2_list_detections", {"X": found}))

    name, parents = name_for(name, "detection_output"), [as_layer(priorbox), *heads.layers]
    return LayerBuilder("detection_output", name, parents, keep_top_k * 7).finish(forward)
