"""Layers that pass their input on unchanged."""

from oarlock.frontend import unique_name
from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.layers.common import apply, without_gradient
from oarlock.frontend.parameters.attr import ParamAttr
from oarlock.ir.aliases import DTypeLike
from oarlock.ir.variable import Variable
from oarlock.paddle.nn._steps import Name
from oarlock.paddle.nn.initializer import Constant

__all__ = ["MovingAverageAbsMaxScale", "QuantStub", "Stub"]


class MovingAverageAbsMaxScale(Layer):
    """In training, keeps in `_scale` a moving average of the input's largest magnitude.

    With `reduce_type="max"` the scale is the largest of all the workers'.
    """

    def __init__(
        self, name: Name = None, moving_rate: float = 0.9, dtype: DTypeLike = "float32", reduce_type: str | None = None
    ) -> None:
        super().__init__()
        self._moving_rate, self._reduce_type = moving_rate, reduce_type
        for part in ("scale", "state", "accum"):
            attr = ParamAttr(unique_name.generate(f"{name or 'outscale'}.{part}"), Constant(0.0), trainable=False)
            setattr(self, f"_{part}", without_gradient(self.create_parameter([1], attr, dtype)))

    def forward(self, input: Variable) -> Variable:
        inputs = {"X": input, "InAccum": self._accum, "InState": self._state}
        attrs = {"moving_rate": self._moving_rate, "is_test": not self.training}
        kept = {"OutScale": self._scale, "OutState": self._state, "OutAccum": self._accum}
        out = apply("moving_average_abs_max_scale", inputs, attrs, **kept)[0]
        if self.training and self._reduce_type == "max":
            apply("c_allreduce_max", {"X": self._scale}, Out=self._scale)
        return out


QuantStub = MovingAverageAbsMaxScale


class Stub(Layer):
    """Marks a place for an observer. As in Paddle, it does nothing until a quantization tool replaces it."""

    def __init__(self, observer: object = None) -> None:
        super().__init__()
        self._observer = observer

    def forward(self, input: Variable) -> Variable:
        return input
