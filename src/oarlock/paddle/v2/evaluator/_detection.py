"""The mean average precision of a detector."""

from collections import Counter, defaultdict

import numpy as np

from oarlock.errors import ArgumentError
from oarlock.kernels.detection.boxes import average_precision, outcomes_of
from oarlock.paddle.v2._evaluation import add_evaluator
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import LayerOutput, Layers, as_layer, as_layers
from oarlock.runtime.lod_tensor import LoDTensor

__all__ = ["detection_map"]


class _Precision:
    def __init__(self, threshold: float, counts_difficult: bool, integral: bool, background: int | None) -> None:
        self._background = background
        self._threshold, self._counts_difficult, self._integral = threshold, counts_difficult, integral
        self._counts: Counter[int] = Counter()
        self._outcomes: defaultdict[int, list[np.ndarray]] = defaultdict(list)

    def add(self, *measured: LoDTensor) -> None:
        detections, labels = measured
        found = np.array(detections).reshape(-1, 7)
        for image, truth in enumerate(np.split(np.array(labels), labels.lod()[-1][1:-1])):
            rows, classes = found[found[:, 0] == image, 1:], truth[:, 0].astype(int)
            counted = (np.abs(truth[:, 5]) < 1e-6) | self._counts_difficult
            self._counts.update(classes[counted].tolist())
            for label in np.unique(rows[:, 0]):
                own = classes == label
                outcomes = outcomes_of(rows[rows[:, 0] == label], truth[own, 1:5], counted[own], self._threshold)
                self._outcomes[int(label)] += [outcomes] if len(outcomes) else []

    def metrics(self, name: str) -> dict[str, float]:
        scores = [
            average_precision(np.concatenate(self._outcomes[label]), count, self._integral)
            if self._outcomes[label]
            else 0
            for label, count in self._counts.items()
            if label != self._background
        ]
        return {name: 100 * sum(scores) / max(len(scores), 1)}


def detection_map(
    input: Layers,
    label: LayerOutput,
    overlap_threshold: float = 0.5,
    background_id: int = 0,
    evaluate_difficult: bool = False,
    ap_type: str = "11point",
    name: str | None = None,
) -> None:
    """Reports the mean average precision, as a percentage.

    Differs: A class that is never detected scores 0, and a `background_id` other than 0 is left out. v2 left out the
    former and not the latter.
    """
    if ap_type not in ("11point", "Integral"):
        raise ArgumentError(f"ap_type must be '11point' or 'Integral', but got {ap_type!r}")
    if len(inputs := as_layers(input)) != 1 or inputs[0].size % 7 or as_layer(label).size != 6:
        raise ArgumentError("detection_map needs one layer of detections, and a label of size 6")
    add_evaluator(
        name_for(name, "detection_map_evaluator"),
        [*inputs, label],
        lambda found, truth: [found.rows, truth.sequences],
        lambda: _Precision(overlap_threshold, bool(evaluate_difficult), ap_type == "Integral", background_id or None),
    )
