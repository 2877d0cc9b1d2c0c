"""Recurrent cells, and `rnn`, which runs one along padded sequences."""

import copy
import numbers
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from oarlock.errors import ArgumentError, warn
from oarlock.frontend.layers import shapes, tensors
from oarlock.frontend.layers.activations import sigmoid, tanh
from oarlock.frontend.layers.arithmetic import elementwise_add, elementwise_mul
from oarlock.frontend.layers.creation import sequence_mask
from oarlock.frontend.layers.dense import matmul
from oarlock.frontend.layers.loops import StaticRNN
from oarlock.frontend.layers.nests import assert_same_structure, flatten, map_structure, pack_sequence_as
from oarlock.frontend.parameters.attr import ParamAttr, ParamAttrLike
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.ir import unique_name
from oarlock.ir.aliases import DTypeLike, Nested
from oarlock.ir.variable import Variable

__all__ = ["GRUCell", "LSTMCell", "RNNCell", "rnn"]

Shapes: TypeAlias = Nested[Sequence[int]]
Activation = Callable[[Variable], Variable]
Weights = tuple[Variable, Variable | None]  # a matrix and its bias


class RNNCell:
    """The base class of recurrent cells.

    A subclass defines `state_shape` and `call(inputs, states)`, which returns the outputs and the new states.
    """

    def call(self, inputs: Any, states: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define call")

    def __call__(self, inputs: Nested[Variable], states: Nested[Variable], **kwargs: object) -> Any:
        return self.call(inputs, states, **kwargs)

    @property
    def state_shape(self) -> Shapes:
        raise NotImplementedError(f"{type(self).__name__} must define state_shape, or be given its initial states")

    @property
    def state_dtype(self) -> Nested[DTypeLike]:
        raise NotImplementedError(f"{type(self).__name__} must define state_dtype")

    def get_initial_states(
        self,
        batch_ref: Nested[Variable],
        shape: Shapes | None = None,
        dtype: Nested[DTypeLike] | None = "float32",
        init_value: float = 0,
        batch_dim_idx: int = 0,
    ) -> Any:
        """Creates constant states with the batch size of `batch_ref`, nested like `shape` or else `state_shape`."""
        shapes, dtypes = _as_leaves(self.state_shape if shape is None else shape), flatten(dtype or self._dtypes())

        def constant(sizes: _Shape, own_dtype: DTypeLike) -> Variable:
            reference = flatten(batch_ref)[0]
            return tensors.fill_constant_batch_size_like(reference, sizes.batched, own_dtype, init_value, batch_dim_idx)

        return map_structure(constant, shapes, dtypes * len(flatten(shapes)) if len(dtypes) == 1 else dtypes)

    def _dtypes(self) -> Nested[DTypeLike]:
        try:
            return self.state_dtype
        except NotImplementedError:
            return "float32"


class _Shape:
    def __init__(self, sizes: Sequence[int]) -> None:
        self.batched = list(sizes) if list(sizes[:1]) == [-1] else [-1, *sizes]


def _as_leaves(shapes: Any) -> object:
    """Wraps each list of integers in a nest in a `_Shape`, so that `flatten` treats it as one leaf."""
    if isinstance(shapes, dict):
        return {key: _as_leaves(value) for key, value in shapes.items()}
    if all(isinstance(size, numbers.Integral) for size in shapes):
        return _Shape(shapes)
    children = map(_as_leaves, shapes)
    return type(shapes)(*children) if hasattr(shapes, "_fields") else type(shapes)(children)


class _GatedCell(RNNCell):
    """The base of GRUCell and LSTMCell. The first call creates the parameters, since it gives the input's width."""

    def __init__(
        self,
        hidden_size: int,
        attrs: Sequence[ParamAttrLike],
        acts: Sequence[Activation | None],
        dtype: DTypeLike,
        name: str,
    ) -> None:
        self.hidden_size, self._attrs, self._dtype = hidden_size, attrs, dtype
        self._gate, self._activation = acts[0] or sigmoid, acts[1] or tanh
        self._helper = LayerHelper("cell", name=unique_name.generate(name))
        self._weights: dict[str, Weights] = {}

    def _weights_for(self, inputs: Variable, count: int, suffix: str = "") -> Weights:
        if suffix not in self._weights:
            weight_attr, bias_attr = (suffixed(attr, suffix) for attr in self._attrs)
            shape = weight_shape(inputs, self.hidden_size, count)
            weight = self._helper.create_parameter(weight_attr, shape, self._dtype)
            self._weights[suffix] = weight, self._helper.create_parameter(bias_attr, shape[1:], self._dtype, True)
        return self._weights[suffix]


def weight_shape(inputs: Variable, hidden_size: int, count: int) -> list[int]:
    """Returns the shape of a weight that maps [inputs, hidden] to `count` vectors of `hidden_size`."""
    if inputs.shape[-1] < 0:
        raise ArgumentError(f"a cell needs to know the width of its input, but '{inputs.name}' is {inputs.spec}")
    return [inputs.shape[-1] + hidden_size, count * hidden_size]


def _project(inputs: Variable, hidden: Variable, weights: Weights) -> Variable:
    product = matmul(tensors.concat([inputs, hidden], 1), weights[0])
    return product if weights[1] is None else elementwise_add(product, weights[1])


def gru_step(
    inputs: Variable, hidden: Variable, gates: Weights, candidates: Weights, gate: Activation, activation: Activation
) -> Variable:
    reset, update = shapes.split(gate(_project(inputs, hidden, gates)), 2, 1)
    candidate = activation(_project(inputs, reset * hidden, candidates))
    return update * hidden + (1 - update) * candidate


def lstm_step(
    inputs: Variable, hidden: Variable, cell: Variable, weights: Weights, forget_bias: float
) -> tuple[Variable, Variable]:
    input_gate, candidate, forget_gate, output_gate = shapes.split(_project(inputs, hidden, weights), 4, 1)
    cell = cell * sigmoid(forget_gate + forget_bias) + sigmoid(input_gate) * tanh(candidate)
    return tanh(cell) * sigmoid(output_gate), cell


def suffixed(given: ParamAttrLike, suffix: str) -> ParamAttrLike:
    """Returns a copy of a ParamAttr with `suffix` added to its name, if it has one."""
    attr = copy.copy(ParamAttr._to_attr(given))
    if isinstance(attr, ParamAttr) and attr.name:
        attr.name += suffix
    return attr


class GRUCell(_GatedCell):
    """A gated recurrent unit.

    r, u = gate([x, h] @ w0 + b0); the new h is u * h + (1 - u) * activation([x, r * h] @ w1 + b1).
    """

    def __init__(
        self,
        hidden_size: int,
        param_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        gate_activation: Activation | None = None,
        activation: Activation | None = None,
        dtype: DTypeLike = "float32",
        name: str = "GRUCell",
    ) -> None:
        attrs, acts = (param_attr, bias_attr), (gate_activation, activation)
        super().__init__(hidden_size, attrs, acts, dtype, f"{name}/BasicGRUUnit")

    def call(self, inputs: Variable, states: Variable) -> tuple[Variable, Variable]:  # type: ignore[override]
        weights = self._weights_for(inputs, 2, "_gate"), self._weights_for(inputs, 1, "_candidate")
        hidden = gru_step(inputs, states, *weights, self._gate, self._activation)
        return hidden, hidden

    @property
    def state_shape(self) -> list[int]:
        return [self.hidden_size]


class LSTMCell(_GatedCell):
    """A long short-term memory cell, whose states are [h, c].

    The weight's columns are, in order, the input gate, the candidate, the forget gate and the output gate.

    Differs: It warns that, as in Paddle, its two activations are ignored.
    """

    def __init__(
        self,
        hidden_size: int,
        param_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        gate_activation: Activation | None = None,
        activation: Activation | None = None,
        forget_bias: float = 1.0,
        dtype: DTypeLike = "float32",
        name: str = "LSTMCell",
    ) -> None:
        if gate_activation not in (None, sigmoid) or activation not in (None, tanh):
            warn("LSTMCell uses sigmoid and tanh whichever activations it is given, as in Paddle")
        super().__init__(hidden_size, (param_attr, bias_attr), (None, None), dtype, f"{name}/BasicLSTMUnit")
        self._forget_bias = forget_bias

    def call(self, inputs: Variable, states: Sequence[Variable]) -> tuple[Variable, list[Variable]]:  # type: ignore[override]
        hidden, cell = states
        hidden, cell = lstm_step(inputs, hidden, cell, self._weights_for(inputs, 4), self._forget_bias)
        return hidden, [hidden, cell]

    @property
    def state_shape(self) -> list[list[int]]:
        return [[self.hidden_size], [self.hidden_size]]


def swap_batch_and_time(x: Variable) -> Variable:
    return shapes.transpose(x, [1, 0, *range(2, len(x.shape))])


def blend(chosen: Variable, other: Variable, mask: Variable) -> Variable:
    """Takes `chosen` where the mask is 1 and `other` where it is 0. The mask covers the leading axes."""
    return elementwise_mul(chosen, mask, axis=0) + elementwise_mul(other, 1 - mask, axis=0)


def rnn(
    cell: RNNCell,
    inputs: Nested[Variable],
    initial_states: Nested[Variable] | None = None,
    sequence_length: Variable | None = None,
    time_major: bool = False,
    is_reverse: bool = False,
    **kwargs: object,
) -> tuple[Any, Any]:
    """Runs a cell along padded sequences. Returns the outputs of every step, and the final states.

    The states of a sequence stop changing after its `sequence_length`.
    """

    def in_step_order(x: Variable) -> Variable:
        return tensors.reverse(x, [0]) if is_reverse else x

    if initial_states is None:
        initial_states = cell.get_initial_states(batch_ref=inputs, batch_dim_idx=int(time_major))
    for state in flatten(initial_states):
        state.stop_gradient = False
    inputs = inputs if time_major else map_structure(swap_batch_and_time, inputs)
    if sequence_length is not None:
        steps, dtype = shapes.shape(flatten(inputs)[0])[0], flatten(initial_states)[0].dtype
        mask = in_step_order(swap_batch_and_time(sequence_mask(sequence_length, steps, dtype)))
    inputs = map_structure(in_step_order, inputs)

    loop = StaticRNN()
    with loop.step():
        step_inputs, states = map_structure(loop.step_input, inputs), map_structure(loop.memory, initial_states)
        outputs, new_states = cell.call(step_inputs, map_structure(lambda x: x, states), **kwargs)
        assert_same_structure(states, new_states, check_types=False)
        if sequence_length is not None:
            step_mask = loop.step_input(mask)
            new_states = map_structure(lambda new, old: blend(new, old, step_mask), new_states, states)
        map_structure(loop.update_memory, states, new_states)
        loop.output(*flatten(outputs), *flatten(new_states))
    stacked, count = flatten(loop()), len(flatten(outputs))
    ordered = [in_step_order(x) if time_major else swap_batch_and_time(in_step_order(x)) for x in stacked[:count]]
    return pack_sequence_as(outputs, ordered), pack_sequence_as(new_states, [x[-1] for x in stacked[count:]])
