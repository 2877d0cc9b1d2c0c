"""RNN cells. Each computes one time step, and returns its output and its new state."""

from collections.abc import Sequence
from typing import Any

from oarlock import settings
from oarlock.errors import ArgumentError, UnsupportedError
from oarlock.frontend.default_dtype import get_default_dtype
from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.layers.common import choice, without_gradient
from oarlock.frontend.layers.nests import flatten
from oarlock.frontend.layers.shapes import split
from oarlock.frontend.layers.tensors import fill_constant_batch_size_like
from oarlock.frontend.parameters.attr import ParamAttrLike
from oarlock.ir.aliases import DTypeLike, Nested
from oarlock.ir.variable import Variable
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn._steps import Name, binary, matmul
from oarlock.paddle.nn.initializer import Constant, Uniform

__all__ = ["GRUCell", "LSTMCell", "RNNCellBase", "SimpleRNNCell"]


class RNNCellBase(Layer):
    def get_initial_states(
        self,
        batch_ref: Nested[Variable],
        shape: Nested[int] | None = None,
        dtype: Nested[DTypeLike] | None = None,
        init_value: float = 0.0,
        batch_dim_idx: int = 0,
    ) -> Any:
        """Returns a constant tensor for each of the nested state shapes, with the batch size of `batch_ref`."""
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
    def state_shape(self) -> Nested[int]:
        raise UnsupportedError(f"{type(self).__name__} must define state_shape")

    @property
    def state_dtype(self) -> Nested[DTypeLike]:
        return get_default_dtype()


class _Cell(RNNCellBase):
    _gates: int

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        weight_ih_attr: ParamAttrLike = None,
        weight_hh_attr: ParamAttrLike = None,
        bias_ih_attr: ParamAttrLike = None,
        bias_hh_attr: ParamAttrLike = None,
        name: Name = None,
    ) -> None:
        super().__init__()
        if hidden_size < 1:
            raise ArgumentError(f"hidden_size must be positive, but got {hidden_size}")
        self.input_size, self.hidden_size = input_size, hidden_size
        rows = self._gates * hidden_size
        self.weight_ih = self._cell_parameter([rows, input_size], weight_ih_attr)
        self.weight_hh = self._cell_parameter([rows, hidden_size], weight_hh_attr)
        self.bias_ih = self._cell_parameter([rows], bias_ih_attr)
        self.bias_hh = self._cell_parameter([rows], bias_hh_attr)

    def _cell_parameter(self, shape: list[int], attr: ParamAttrLike) -> Variable:
        is_bias, bound = len(shape) == 1, self.hidden_size**-0.5
        if attr is False and settings.current().release.cells_freeze_parameters:
            return without_gradient(self.create_parameter(shape, None, None, is_bias, Constant(float(not is_bias))))
        return self.create_parameter(shape, attr, None, is_bias, Uniform(-bound, bound))

    def _projected(self, inputs: Variable, hidden: Variable) -> tuple[Variable, Variable]:
        return _affine(inputs, self.weight_ih, self.bias_ih), _affine(hidden, self.weight_hh, self.bias_hh)

    @property
    def state_shape(self) -> Nested[int]:
        return (self.hidden_size,)

    def extra_repr(self) -> str:
        return f"{self.input_size}, {self.hidden_size}"


def _affine(x: Variable, weight: Variable, bias: Variable | None) -> Variable:
    out = matmul(x, weight, transpose_y=True)
    return out if bias is None else binary("add", out, bias)


class SimpleRNNCell(_Cell):
    _gates = 1

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        activation: str = "tanh",
        weight_ih_attr: ParamAttrLike = None,
        weight_hh_attr: ParamAttrLike = None,
        bias_ih_attr: ParamAttrLike = None,
        bias_hh_attr: ParamAttrLike = None,
        name: Name = None,
    ) -> None:
        super().__init__(input_size, hidden_size, weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr)
        self.activation = choice("activation", activation, "tanh", "relu")
        self._activation_fn = F.tanh if activation == "tanh" else F.relu

    def forward(self, inputs: Variable, states: Variable | None = None) -> tuple[Variable, Variable]:
        from_input, from_state = self._projected(inputs, self.get_initial_states(inputs) if states is None else states)
        hidden = self._activation_fn(from_input + from_state)
        return hidden, hidden

    def extra_repr(self) -> str:
        return super().extra_repr() + ("" if self.activation == "tanh" else f", activation={self.activation}")


class _GatedCell(_Cell):
    _gate_activation, _activation = staticmethod(F.sigmoid), staticmethod(F.tanh)


class LSTMCell(_GatedCell):
    """One step of an LSTM, whose state is (hidden, cell). The gates' order is input, forget, candidate, output."""

    _gates = 4

    def forward(
        self, inputs: Variable, states: Sequence[Variable] | None = None
    ) -> tuple[Variable, tuple[Variable, Variable]]:
        hidden, cell = self.get_initial_states(inputs) if states is None else states
        input_gate, keep_gate, candidate, output_gate = split(binary("add", *self._projected(inputs, hidden)), 4)
        cell = self._gate_activation(keep_gate) * cell + self._gate_activation(input_gate) * self._activation(candidate)
        hidden = self._gate_activation(output_gate) * self._activation(cell)
        return hidden, (hidden, cell)

    @property
    def state_shape(self) -> Nested[int]:
        return (self.hidden_size,), (self.hidden_size,)


class GRUCell(_GatedCell):
    """One step of a GRU. The gates' order is reset, update, candidate."""

    _gates = 3

    def forward(self, inputs: Variable, states: Variable | None = None) -> tuple[Variable, Variable]:
        hidden = self.get_initial_states(inputs) if states is None else states
        from_input, from_state = (split(each, 3) for each in self._projected(inputs, hidden))
        reset, keep_gate = (self._gate_activation(from_input[gate] + from_state[gate]) for gate in (0, 1))
        candidate = self._activation(from_input[2] + reset * from_state[2])
        hidden = candidate + keep_gate * (hidden - candidate)
        return hidden, hidden
