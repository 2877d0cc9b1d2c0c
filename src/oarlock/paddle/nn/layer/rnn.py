"""Recurrences over padded sequences."""

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

from oarlock.frontend import layers
from oarlock.frontend.dygraph.containers import LayerList
from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.layers.common import choice
from oarlock.frontend.layers.nests import flatten, map_structure, pack_sequence_as
from oarlock.frontend.parameters.attr import ParamAttrLike
from oarlock.ir.aliases import Nested
from oarlock.ir.dispatch import call, current_builder
from oarlock.ir.variable import Variable
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn._steps import Name, binary, cast, indicator, require_rank, transpose
from oarlock.paddle.nn.layer.cells import GRUCell, LSTMCell, RNNCellBase, SimpleRNNCell

__all__ = ["GRU", "LSTM", "RNN", "BiRNN", "GRUCell", "LSTMCell", "RNNCellBase", "SimpleRNN", "SimpleRNNCell"]


_CELLS: dict[str, tuple[Any, ...]] = {  # each with the arguments that follow its sizes
    "LSTM": (LSTMCell,),
    "GRU": (GRUCell,),
    "RNN_TANH": (SimpleRNNCell, "tanh"),
    "RNN_RELU": (SimpleRNNCell, "relu"),
}
_LayerResult = tuple[Variable, list[Variable]]  # the outputs, and each component of the final state


def _masked_update(is_active: Variable, new: Variable, old: Variable) -> Variable:
    """Takes the new state in the rows whose sequences have not ended, and the old one in the others."""
    share = indicator(is_active, new)
    return binary("mul", new, share, 0) + binary("mul", old, 1 - share, 0)


def rnn(
    cell: RNNCellBase,
    inputs: Nested[Variable],
    initial_states: Nested[Variable] | None = None,
    sequence_length: Variable | None = None,
    time_major: bool = False,
    is_reverse: bool = False,
    **kwargs: object,
) -> Any:
    states, axis = initial_states, int(not time_major)
    if states is None:
        states = cell.get_initial_states(batch_ref=inputs, batch_dim_idx=1 - axis)
    if not current_builder().is_eager:
        called: Any = SimpleNamespace(call=cell)
        return layers.rnn(called, inputs, states, sequence_length, time_major, is_reverse, **kwargs)
    steps, outputs = list(zip(*(layers.unstack(each, axis) for each in flatten(inputs)))), []
    order = slice(None, None, -1 if is_reverse else 1)
    for time, step in list(enumerate(steps))[order]:
        output, new = cell(pack_sequence_as(inputs, list(step)), states, **kwargs)
        if sequence_length is not None:
            is_active = sequence_length > time
            new = pack_sequence_as(
                new, [_masked_update(is_active, *pair) for pair in zip(flatten(new), flatten(states))]
            )
        states = new
        outputs.append(output)
    return map_structure(lambda *each: layers.stack(list(each), axis), *outputs[order]), states


def birnn(
    cell_fw: RNNCellBase,
    cell_bw: RNNCellBase,
    inputs: Nested[Variable],
    initial_states: Sequence[Nested[Variable]] | None = None,
    sequence_length: Variable | None = None,
    time_major: bool = False,
    **kwargs: object,
) -> Any:
    first, second = (None, None) if initial_states is None else initial_states
    forward, forward_states = rnn(cell_fw, inputs, first, sequence_length, time_major, False, **kwargs)
    backward, backward_states = rnn(cell_bw, inputs, second, sequence_length, time_major, True, **kwargs)
    outputs = map_structure(lambda *both: layers.concat(list(both), -1), forward, backward)
    return outputs, (forward_states, backward_states)


def split_states(states: Nested[Variable], bidirectional: bool = False, state_components: int = 1) -> list[Any]:
    """Turns a stack's states into a list of each layer's, as `RNN` or `BiRNN` takes them."""
    by_cell = [each if state_components > 1 else each[0] for each in zip(*map(layers.unstack, flatten(states)))]
    return list(zip(by_cell[::2], by_cell[1::2])) if bidirectional else by_cell


def concat_states(states: Nested[Variable], bidirectional: bool = False, state_components: int = 1) -> Any:
    """The inverse of `split_states`."""
    stacks = tuple(layers.stack(flatten(states)[at::state_components]) for at in range(state_components))
    return stacks if state_components > 1 else stacks[0]


class RNN(Layer):
    """Runs a cell along the time axis. Past a sequence's length, its state stays as it is."""

    def __init__(self, cell: RNNCellBase, is_reverse: bool = False, time_major: bool = False) -> None:
        super().__init__()
        self.cell, self.is_reverse, self.time_major = cell, is_reverse, time_major

    def forward(
        self,
        inputs: Nested[Variable],
        initial_states: Nested[Variable] | None = None,
        sequence_length: Variable | None = None,
        **kwargs: object,
    ) -> Any:
        return rnn(self.cell, inputs, initial_states, sequence_length, self.time_major, self.is_reverse, **kwargs)


class BiRNN(Layer):
    def __init__(self, cell_fw: RNNCellBase, cell_bw: RNNCellBase, time_major: bool = False) -> None:
        super().__init__()
        self.cell_fw, self.cell_bw, self.time_major = cell_fw, cell_bw, time_major

    def forward(
        self,
        inputs: Nested[Variable],
        initial_states: Sequence[Nested[Variable]] | None = None,
        sequence_length: Variable | None = None,
        **kwargs: object,
    ) -> Any:
        return birnn(self.cell_fw, self.cell_bw, inputs, initial_states, sequence_length, self.time_major, **kwargs)


def _weight_list(cells: Sequence[Layer]) -> list[Variable]:
    """Lists the cells' parameters in the order of the `rnn` operator."""
    weights = [each for cell in cells for each in (cell.weight_ih, cell.weight_hh)]
    return weights + [each for cell in cells for each in (cell.bias_ih, cell.bias_hh)]


class RNNBase(LayerList):
    """A stack of recurrent layers, in one direction or both.

    Each state is [layers * directions, batch, hidden]. The cells' parameters are also named `weight_ih_l0` and so on.
    """

    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: ParamAttrLike = None,
        weight_hh_attr: ParamAttrLike = None,
        bias_ih_attr: ParamAttrLike = None,
        bias_hh_attr: ParamAttrLike = None,
    ) -> None:
        super().__init__()
        cell, *options = _CELLS[choice("mode", mode, *_CELLS)]
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        self.mode, self.input_size, self.hidden_size, self.num_layers = mode, input_size, hidden_size, num_layers
        self.num_directions = (
            1 if choice("direction", direction, "forward", "bidirect", "bidirectional") == "forward" else 2
        )
        self.time_major, self.dropout, self.state_components = time_major, dropout, 1 + (mode == "LSTM")
        for depth in range(num_layers):
            size = self.num_directions * hidden_size if depth else input_size
            cells = [cell(size, hidden_size, *options, *attrs) for _ in range(self.num_directions)]
            self.append(BiRNN(cells[0], cells[1], time_major) if cells[1:] else RNN(cells[0], False, time_major))
            for each, suffix in zip(cells, ("", "_reverse")):
                for name, attr in zip(("weight_ih", "weight_hh", "bias_ih", "bias_hh"), attrs):
                    if attr is not False:
                        self.add_parameter(f"{name}_l{depth}{suffix}", getattr(each, name))
        self.could_use_cudnn = all(each is not None for each in self._all_weights)

    def extra_repr(self) -> str:
        options = {"num_layers": (self.num_layers, 1), "time_major": (self.time_major, 0), "dropout": (self.dropout, 0)}
        unusual = [f"{name}={value}" for name, (value, usual) in options.items() if value != usual]
        return ", ".join([str(self.input_size), str(self.hidden_size), *unusual])

    @property
    def _all_weights(self) -> list[Variable]:
        return _weight_list([cell for layer in self for cell in layer.children()])

    def flatten_parameters(self) -> None:
        """Does nothing: the kernels do not need the weights in one buffer."""

    def forward(
        self, inputs: Variable, initial_states: Nested[Variable] | None = None, sequence_length: Variable | None = None
    ) -> tuple[Variable, Any]:
        require_rank(type(self).__name__, inputs, 3)
        if initial_states is None:
            shape = [self.num_layers * self.num_directions, -1, self.hidden_size]
            zeros = layers.fill_constant_batch_size_like(inputs, shape, inputs.dtype, 0, int(self.time_major), 1)
            initial_states = [zeros] * self.state_components
        states = flatten(initial_states)
        if self.could_use_cudnn:
            lengths = None if sequence_length is None else cast(sequence_length, "int32")
            out, states = self._run_layers(self._run_fused, self._swap_batch_and_time(inputs), states, lengths)
            out = self._swap_batch_and_time(out)
        else:
            out, states = self._run_layers(self._run_stepwise, inputs, states, sequence_length)
        return out, tuple(states) if self.state_components == 2 else states[0]

    def _swap_batch_and_time(self, x: Variable) -> Variable:
        return x if self.time_major else transpose(x, 1, 0, 2)

    def _run_layers(
        self,
        run: Callable[[Layer, Variable, list[Variable], Variable | None], _LayerResult],
        x: Variable,
        states: list[Variable],
        lengths: Variable | None,
    ) -> _LayerResult:
        if self.num_layers == 1:
            return run(self[0], x, states, lengths)
        finals: list[list[Variable]] = []
        factors: Variable | None = None
        for layer, *own in zip(self, *(layers.split(each, self.num_layers, 0) for each in states)):
            if finals and self.training and self.dropout:
                if factors is None or not self.could_use_cudnn:  # Paddle's fused kernel has one mask for all layers
                    factors = F.dropout(layers.ones_like(x), self.dropout)
                x = x * factors
            x, last = run(layer, x, own, lengths)
            finals.append(last)
        return x, [layers.concat(list(each), 0) for each in zip(*finals)]

    def _run_fused(self, layer: Layer, x: Variable, states: list[Variable], lengths: Variable | None) -> _LayerResult:
        cells = list(layer.children())
        attrs = {"mode": self.mode, "input_size": cells[0].input_size, "hidden_size": self.hidden_size}
        attrs.update(is_bidirec=self.num_directions == 2, is_test=not self.training)
        inputs = {"Input": x, "PreState": states, "WeightList": _weight_list(cells), "SequenceLength": lengths}
        out, *_, last = call("rnn", inputs, attrs, key=f"{self._full_name}.tmp")
        return out, last

    def _run_stepwise(
        self, layer: Layer, x: Variable, states: list[Variable], lengths: Variable | None
    ) -> _LayerResult:
        layout = self.num_directions == 2, self.state_components
        out, last = layer(x, split_states(states, *layout)[0], lengths)
        return out, flatten(concat_states(last, *layout))


class SimpleRNN(RNNBase):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        activation: str = "tanh",
        weight_ih_attr: ParamAttrLike = None,
        weight_hh_attr: ParamAttrLike = None,
        bias_ih_attr: ParamAttrLike = None,
        bias_hh_attr: ParamAttrLike = None,
        name: Name = None,
    ) -> None:
        self.activation = choice("activation", activation, "tanh", "relu")
        options = num_layers, direction, time_major, dropout, weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__(f"RNN_{activation.upper()}", input_size, hidden_size, *options)


class _Gated(RNNBase):
    _mode: str

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: ParamAttrLike = None,
        weight_hh_attr: ParamAttrLike = None,
        bias_ih_attr: ParamAttrLike = None,
        bias_hh_attr: ParamAttrLike = None,
        name: Name = None,
    ) -> None:
        options = num_layers, direction, time_major, dropout, weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__(self._mode, input_size, hidden_size, *options)


class LSTM(_Gated):
    _mode = "LSTM"


class GRU(_Gated):
    _mode = "GRU"
