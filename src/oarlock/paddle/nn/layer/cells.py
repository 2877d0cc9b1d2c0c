"""One step of a recurrence. Each cell gives its output and its new state."""

from typing import Any

from oarlock.errors import ArgumentError, UnsupportedError
from oarlock.frontend.default_dtype import get_default_dtype
from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.layers.common import choice
from oarlock.frontend.layers.nests import flatten
from oarlock.frontend.layers.shapes import split
from oarlock.frontend.layers.tensors import fill_constant_batch_size_like
from oarlock.ir.variable import Variable
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn._steps import Name, binary, product
from oarlock.paddle.nn.initializer import Uniform

__all__ = ["GRUCell", "LSTMCell", "RNNCellBase", "SimpleRNNCell"]


class RNNCellBase(Layer):
    def get_initial_states(
        self, batch_ref: Any, shape: Any = None, dtype: Any = None, init_value: float = 0.0, batch_dim_idx: int = 0
    ) -> Any:
        """A constant tensor for each shape of the nest, with as many rows as `batch_ref`."""
        shapes, reference = self.state_shape if shape is None else shape, flatten(batch_ref)[0]
        try:
            dtypes = self.state_dtype if dtype is None else dtype
        except NotImplementedError:
            dtypes = get_default_dtype()
        remaining = list(flatten(dtypes))

        def filled(nest: Any) -> Any:
            if isinstance(nest, dict):
                return {key: filled(nest[key]) for key in sorted(nest)}
            if not all(isinstance(size, int) for size in nest):
                return type(nest)(map(filled, nest))
            sizes, own = (
                list(nest) if nest[0] == -1 else [-1, *nest],
                remaining.pop(0) if remaining[1:] else remaining[0],
            )
            return fill_constant_batch_size_like(reference, sizes, own, init_value, batch_dim_idx)

        return filled(shapes)

    @property
    def state_shape(self) -> Any:
        raise UnsupportedError(f"{type(self).__name__} must define state_shape")

    @property
    def state_dtype(self) -> Any:
        return get_default_dtype()


class _Cell(RNNCellBase):
    _gates: int

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        name: Name = None,
    ) -> None:
        super().__init__()
        if hidden_size < 1:
            raise ArgumentError(f"hidden_size must be positive, but got {hidden_size}")
        self.input_size, self.hidden_size = input_size, hidden_size
        rows, spread = self._gates * hidden_size, Uniform(-(hidden_size**-0.5), hidden_size**-0.5)
        self.weight_ih = self.create_parameter([rows, input_size], weight_ih_attr, default_initializer=spread)
        self.weight_hh = self.create_parameter([rows, hidden_size], weight_hh_attr, default_initializer=spread)
        self.bias_ih = self.create_parameter([rows], bias_ih_attr, is_bias=True, default_initializer=spread)
        self.bias_hh = self.create_parameter([rows], bias_hh_attr, is_bias=True, default_initializer=spread)

    def _projected(self, inputs: Variable, hidden: Variable) -> tuple[Variable, Variable]:
        return _affine(inputs, self.weight_ih, self.bias_ih), _affine(hidden, self.weight_hh, self.bias_hh)

    @property
    def state_shape(self) -> Any:
        return (self.hidden_size,)

    def extra_repr(self) -> str:
        return f"{self.input_size}, {self.hidden_size}"


def _affine(x: Variable, weight: Variable, bias: Any) -> Variable:
    out = product(x, weight, transpose_y=True)
    return out if bias is None else binary("add", out, bias)


class SimpleRNNCell(_Cell):
    _gates = 1

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        activation: str = "tanh",
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        name: Name = None,
    ) -> None:
        super().__init__(input_size, hidden_size, weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr)
        self.activation = choice("activation", activation, "tanh", "relu")

    def forward(self, inputs: Variable, states: Any = None) -> Any:
        from_input, from_state = self._projected(inputs, self.get_initial_states(inputs) if states is None else states)
        hidden = (F.tanh if self.activation == "tanh" else F.relu)(from_input + from_state)
        return hidden, hidden


class LSTMCell(_Cell):
    """The state is (hidden, cell). The gates are in the order input, forget, candidate, output."""

    _gates = 4

    def forward(self, inputs: Variable, states: Any = None) -> Any:
        hidden, cell = self.get_initial_states(inputs) if states is None else states
        take, keep, candidate, show = split(binary("add", *self._projected(inputs, hidden)), 4)
        cell = F.sigmoid(keep) * cell + F.sigmoid(take) * F.tanh(candidate)
        hidden = F.sigmoid(show) * F.tanh(cell)
        return hidden, (hidden, cell)

    @property
    def state_shape(self) -> Any:
        return (self.hidden_size,), (self.hidden_size,)


class GRUCell(_Cell):
    """The gates are in the order reset, update, candidate."""

    _gates = 3

    def forward(self, inputs: Variable, states: Any = None) -> Any:
        hidden = self.get_initial_states(inputs) if states is None else states
        from_input, from_state = (split(each, 3) for each in self._projected(inputs, hidden))
        reset, keep = (F.sigmoid(from_input[gate] + from_state[gate]) for gate in (0, 1))
        candidate = F.tanh(from_input[2] + reset * from_state[2])
        hidden = candidate + keep * (hidden - candidate)
        return hidden, hidden
