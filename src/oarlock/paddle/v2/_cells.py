"""What LSTMs and GRUs share, whether they take whole sequences or one step."""

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._aliases import Activation
from oarlock.paddle.v2._layer import LayerOutput, as_layer
from oarlock.paddle.v2._layer_value import reshaped
from oarlock.paddle.v2._lowering import variable_of
from oarlock.paddle.v2._weight import Weight
from oarlock.paddle.v2.activation import Base

CELL_ACTIVATIONS = ("identity", "sigmoid", "tanh", "relu")  # gru_unit takes their positions


def cell_activation(argument: str, act: Activation | None, default: str) -> str:
    if act is None:
        return default
    if not isinstance(act, Base):
        raise ArgumentTypeError(f"{argument} must be an object such as paddle.activation.Relu(), but got {act!r}")
    if (name := act.name or "identity") not in CELL_ACTIVATIONS:
        raise ArgumentError(f"{argument} must be Sigmoid, Tanh, Relu or Linear, but got {act}")
    return name


def cell_size(input: LayerOutput, parts: int, size: int | None) -> int:
    """Returns the state size of a cell whose input is `parts` blocks side by side: its gates and its candidate."""
    found, left = divmod(as_layer(input).size, parts)
    if left or size not in (None, found):
        needed = f"a multiple of {parts}" if size is None else f"{parts} times {size}"
        raise ArgumentError(f"the size of the input '{input.name}' must be {needed}, but is {input.size}")
    return found


def as_row(bias: Weight | None) -> Variable | None:
    return bias and reshaped(variable_of(bias), 1, *bias.shape)
