"""Connectionist temporal classification. A sequence that is too short for its label costs 0 and has no gradient."""

from typing import Any

from oarlock.errors import ArgumentError
from oarlock.ir.dispatch import call
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import Cost, Draft, LayerOutput, one_layer
from oarlock.paddle.v2._signal import Signal
from oarlock.paddle.v2.data_type import whole_number

__all__ = ["ctc", "warp_ctc"]


def _draft(kind: str, name: str | None, input: Any, label: Any, size: Any, layer_attr: Any) -> Draft:
    classes = one_layer(label).size + 1
    if size not in (None, classes):
        raise ArgumentError(f"size must be {classes}, for the label's classes and the blank, but got {size}")
    return Draft(kind, name_for(name, f"{kind}_layer"), [input, label], classes, layer_attr=layer_attr)


def ctc(
    input: LayerOutput,
    label: LayerOutput,
    size: int | None = None,
    name: str | None = None,
    norm_by_times: bool = False,
    layer_attr: Any = None,
) -> LayerOutput:
    """Takes probabilities, with the blank last. `norm_by_times` divides only the gradient by the count of steps.

    Differs: v2's cost stopped at 87.3, where a probability leaves the range of float32. This one has no such limit.
    """

    def formula(x: Signal, y: Signal) -> Signal:
        inputs = {"X": x.whole_sequences, "Label": y.whole_labels}
        return Signal(call("v2_ctc", inputs, {"norm_by_times": bool(norm_by_times)}))

    return _draft("ctc", name, input, label, size, layer_attr).computed_by(formula, Cost())


def warp_ctc(
    input: LayerOutput,
    label: LayerOutput,
    size: int | None = None,
    name: str | None = None,
    blank: int = 0,
    norm_by_times: bool = False,
    layer_attr: Any = None,
) -> LayerOutput:
    """Takes logits.

    Differs: Its gradient is added to those that other layers send to its input. In v2 it replaced some.
    """
    if activation := getattr(one_layer(input).activation, "name", ""):
        raise ArgumentError(f"warp_ctc applies Softmax itself, so '{input.name}' must be Linear, but has {activation}")
    if not 0 <= whole_number("blank", blank) < input.size:
        raise ArgumentError(f"blank must be from 0 to {input.size - 1}, but got {blank}")

    def formula(x: Signal, y: Signal) -> Signal:
        inputs = {"Logits": x.whole_sequences, "Label": y.whole_labels}
        return Signal(call("warpctc", inputs, {"blank": int(blank), "norm_by_times": bool(norm_by_times)})[0])

    return _draft("warp_ctc", name, input, label, size, layer_attr).computed_by(formula, Cost())
