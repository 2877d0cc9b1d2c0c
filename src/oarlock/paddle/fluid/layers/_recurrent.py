"""LSTM and GRU layers. The `dynamic_` ones expect an `fc` before them, which projects each token to its gates."""

import math

from oarlock.errors import ArgumentError, warn
from oarlock.frontend.layers.random import seed_masks
from oarlock.frontend.parameters.attr import ParamAttrLike
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.frontend.parameters.initializers import Initializer
from oarlock.ir.aliases import DTypeLike
from oarlock.ir.variable import Variable
from oarlock.ops.nn.rnn import weight_shapes

__all__ = ["dynamic_gru", "dynamic_lstm", "dynamic_lstmp", "lstm"]


def dynamic_lstm(
    input: Variable,
    size: int,
    h_0: Variable | None = None,
    c_0: Variable | None = None,
    param_attr: ParamAttrLike = None,
    bias_attr: ParamAttrLike = None,
    use_peepholes: bool = True,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    cell_activation: str = "tanh",
    candidate_activation: str = "tanh",
    dtype: DTypeLike = "float32",
    name: str | None = None,
) -> tuple[Variable, Variable]:
    """Runs an LSTM along LoD sequences of shape [tokens, size].

    Returns the hidden states and the cells, each [tokens, size / 4].
    """
    helper, width = LayerHelper("lstm", name=name), size // 4
    weight = helper.create_parameter(param_attr, [width, 4 * width], dtype)
    bias = _lstm_bias(helper, bias_attr, width, use_peepholes, dtype)
    attrs = {
        "use_peepholes": use_peepholes,
        "is_reverse": is_reverse,
        "gate_activation": gate_activation,
        "cell_activation": cell_activation,
        "candidate_activation": candidate_activation,
    }
    return helper.call("lstm", {"Input": input, "H0": h_0, "C0": c_0, "Weight": weight, "Bias": bias}, attrs)[:2]


def dynamic_lstmp(
    input: Variable,
    size: int,
    proj_size: int,
    param_attr: ParamAttrLike = None,
    bias_attr: ParamAttrLike = None,
    use_peepholes: bool = True,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    cell_activation: str = "tanh",
    candidate_activation: str = "tanh",
    proj_activation: str = "tanh",
    dtype: DTypeLike = "float32",
    name: str | None = None,
    h_0: Variable | None = None,
    c_0: Variable | None = None,
    cell_clip: float | None = None,
    proj_clip: float | None = None,
) -> tuple[Variable, Variable]:
    """Runs an LSTM whose hidden state is projected to `proj_size`. Returns the projections and the cells.

    Differs: It warns that, as in Paddle, the projection gets `cell_activation` unless `proj_activation` is "identity".
    """
    if proj_activation not in ("identity", cell_activation):  # saved weights suit only what Paddle computed
        warn(f"as in Paddle, dynamic_lstmp applies {cell_activation} to its projection, not {proj_activation}")
    helper, width = LayerHelper("lstmp", name=name), size // 4
    inputs = {
        "Input": input,
        "H0": h_0,
        "C0": c_0,
        "Weight": helper.create_parameter(param_attr, [proj_size, 4 * width], dtype),
        "ProjWeight": helper.create_parameter(param_attr, [width, proj_size], dtype),
        "Bias": _lstm_bias(helper, bias_attr, width, use_peepholes, dtype),
    }
    attrs = {
        "use_peepholes": use_peepholes,
        "is_reverse": is_reverse,
        "gate_activation": gate_activation,
        "cell_activation": cell_activation,
        "candidate_activation": candidate_activation,
        "proj_activation": proj_activation,
        "cell_clip": cell_clip,
        "proj_clip": proj_clip,
    }
    return helper.call("lstmp", inputs, attrs)[:2]


def _lstm_bias(helper: LayerHelper, attr: ParamAttrLike, width: int, use_peepholes: bool, dtype: DTypeLike) -> Variable:
    if attr is False:
        raise ArgumentError(f"dynamic_{helper.layer_type} needs a bias, so bias_attr cannot be False")
    return helper.create_parameter(attr, [1, (7 if use_peepholes else 4) * width], dtype, is_bias=True)


def dynamic_gru(
    input: Variable,
    size: int,
    param_attr: ParamAttrLike = None,
    bias_attr: ParamAttrLike = None,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    candidate_activation: str = "tanh",
    h_0: Variable | None = None,
    origin_mode: bool = False,
) -> Variable:
    """Runs a GRU along LoD sequences: [tokens, 3 * size] gives [tokens, size].

    For the update gate u and the candidate c, h = (1 - u) h + u c, or in `origin_mode` h = u h + (1 - u) c.
    """
    helper = LayerHelper("gru", input=input)
    dtype = helper.input().dtype
    weight = helper.create_parameter(param_attr, [size, 3 * size], dtype)
    bias = helper.create_parameter(bias_attr, [1, 3 * size], dtype, is_bias=True)
    attrs = {
        "is_reverse": is_reverse,
        "gate_activation": gate_activation,
        "activation": candidate_activation,
        "origin_mode": origin_mode,
    }
    return helper.call("gru", {"Input": input, "H0": h_0, "Weight": weight, "Bias": bias}, attrs)[0]


def lstm(
    input: Variable,
    init_h: Variable,
    init_c: Variable,
    max_len: int,
    hidden_size: int,
    num_layers: int,
    dropout_prob: float = 0.0,
    is_bidirec: bool = False,
    is_test: bool = False,
    name: str | None = None,
    default_initializer: Initializer | None = None,
    seed: int = -1,
) -> tuple[Variable, Variable, Variable]:
    """Runs stacked LSTMs on [steps, batch, width]. Returns the outputs, and the final hidden states and cells.

    Differs: it also runs on a CPU, and for more than `max_len` steps. Paddle runs it only through cuDNN, so it is
    tested against the LSTM equations and not against Paddle.
    """
    helper = LayerHelper("cudnn_lstm", name=name, input=input)
    if len(helper.input().shape) != 3 or input.shape[2] < 0:
        raise ArgumentError(f"lstm needs [steps, batch, width] with a known width, but '{input.name}' is {input.spec}")
    if seed != -1 and dropout_prob and num_layers > 1 and not is_test:
        seed_masks(seed)
    size = sum(map(math.prod, weight_shapes(input.shape[2], hidden_size, num_layers, 1 + bool(is_bidirec))))
    weight = helper.create_parameter(None, [size], input.dtype, default_initializer=default_initializer)
    attrs = {"max_len": max_len, "input_size": input.shape[2], "hidden_size": hidden_size, "num_layers": num_layers}
    modes = {"is_bidirec": is_bidirec, "dropout_prob": dropout_prob, "is_test": is_test, "seed": seed}
    return helper.call(
        "cudnn_lstm", {"Input": input, "InitH": init_h, "InitC": init_c, "W": weight}, {**attrs, **modes}
    )
