"""One step of an LSTM or a GRU, for loops that a program writes itself."""

from oarlock.errors import warn
from oarlock.frontend.layers.common import channel_count, choice
from oarlock.frontend.layers.dense import fc
from oarlock.frontend.layers.tensors import concat
from oarlock.frontend.parameters.attr import ParamAttrLike
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.frontend.parameters.helper_base import CreateParameter, LayerHelperBase
from oarlock.ir.aliases import Attrs, DTypeLike
from oarlock.ir.variable import Parameter, Variable

__all__ = ["gru_unit", "lstm_unit"]

_ACTIVATIONS = ("identity", "sigmoid", "tanh", "relu")


def lstm_unit(
    x_t: Variable,
    hidden_t_prev: Variable,
    cell_t_prev: Variable,
    forget_bias: float = 0.0,
    param_attr: ParamAttrLike = None,
    bias_attr: ParamAttrLike = None,
    name: str | None = None,
) -> tuple[Variable, Variable]:
    """Computes one LSTM step, and returns the next hidden state and cell.

    fc([x, hidden]) gives, in order, the input, forget and output gates and the candidate.
    """
    helper = LayerHelper("lstm_unit", input=cell_t_prev, name=name)
    size = channel_count(helper, "NC", 2)
    gates = fc(concat([x_t, hidden_t_prev], 1), 4 * size, param_attr=param_attr, bias_attr=bias_attr)
    cell, hidden = helper.call("lstm_unit", {"X": gates, "C_prev": cell_t_prev}, {"forget_bias": forget_bias})
    return hidden, cell


def gru_unit(
    input: Variable,
    hidden: Variable,
    size: int,
    param_attr: ParamAttrLike = None,
    bias_attr: ParamAttrLike = None,
    activation: str = "tanh",
    gate_activation: str = "sigmoid",
    origin_mode: bool = False,
) -> tuple[Variable, Variable, Variable]:
    """Computes one GRU step. `size` is the input's width, three times the hidden size.

    Returns the next state, reset * hidden, and the gates [update, reset, candidate].

    The next state is (1 - update) * hidden + update * candidate; `origin_mode` swaps the two weights.

    Differs: It warns that, as in Paddle, its two activations are ignored.
    """
    if gru_activations(activation, gate_activation) != gru_activations("tanh", "sigmoid"):
        # Weights that were trained with Paddle suit only what it computed.
        warn("as in Paddle, layers.gru_unit uses tanh and sigmoid whichever activations it is given")
    helper = LayerHelper("gru_unit", input=input)
    weights = gru_weights(helper.create_parameter, size, helper.input().dtype, param_attr, bias_attr)
    return gru_step(helper, input, hidden, weights, {"origin_mode": origin_mode})


def gru_activations(activation: str, gate_activation: str) -> dict[str, int]:
    given = {"activation": activation, "gate_activation": gate_activation}
    return {argument: _ACTIVATIONS.index(choice(argument, value, *_ACTIVATIONS)) for argument, value in given.items()}


def gru_weights(
    create: CreateParameter, size: int, dtype: DTypeLike, param_attr: ParamAttrLike, bias_attr: ParamAttrLike
) -> tuple[Parameter, Parameter]:
    width = size // 3
    return create(param_attr, [width, 3 * width], dtype), create(bias_attr, [1, 3 * width], dtype, True)


def gru_step(
    helper: LayerHelperBase, x: Variable, hidden: Variable, weights: tuple[Variable, Variable | None], attrs: Attrs
) -> tuple[Variable, Variable, Variable]:
    inputs = {"Input": x, "HiddenPrev": hidden, "Weight": weights[0], "Bias": weights[1]}
    gates, reset_hidden, updated = helper.call("gru_unit", inputs, attrs)
    return updated, reset_hidden, gates
