"""LSTM and GRU layers. Their input is already projected, by an `fc`, to one row of all the gates for each token."""

from typing import Any

from oarlock.errors import ArgumentError, warn
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.ir.variable import Variable

__all__ = ["dynamic_gru", "dynamic_lstm", "dynamic_lstmp"]


def dynamic_lstm(
    input: Variable,
    size: int,
    h_0: Variable | None = None,
    c_0: Variable | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
    use_peepholes: bool = True,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    cell_activation: str = "tanh",
    candidate_activation: str = "tanh",
    dtype: Any = "float32",
    name: str | None = None,
) -> tuple[Variable, Variable]:
    """[tokens, size] gives the hidden states and the cells, each [tokens, size / 4]."""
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
    param_attr: Any = None,
    bias_attr: Any = None,
    use_peepholes: bool = True,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    cell_activation: str = "tanh",
    candidate_activation: str = "tanh",
    proj_activation: str = "tanh",
    dtype: Any = "float32",
    name: str | None = None,
    h_0: Variable | None = None,
    c_0: Variable | None = None,
    cell_clip: float | None = None,
    proj_clip: float | None = None,
) -> tuple[Variable, Variable]:
    """An LSTM whose hidden state is projected to `proj_size` before it recurs. Gives the projections and the cells.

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


def _lstm_bias(helper: LayerHelper, attr: Any, width: int, use_peepholes: bool, dtype: Any) -> Variable:
    if attr is False:
        raise ArgumentError(f"dynamic_{helper.layer_type} needs a bias, so bias_attr cannot be False")
    return helper.create_parameter(attr, [1, (7 if use_peepholes else 4) * width], dtype, is_bias=True)


def dynamic_gru(
    input: Variable,
    size: int,
    param_attr: Any = None,
    bias_attr: Any = None,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    candidate_activation: str = "tanh",
    h_0: Variable | None = None,
    origin_mode: bool = False,
) -> Variable:
    """[tokens, 3 * size] gives [tokens, size]: h = (1 - u) h + u c, or in `origin_mode` h = u h + (1 - u) c."""
    helper = LayerHelper("gru", input=input)
    weight = helper.create_parameter(param_attr, [size, 3 * size], helper.input_dtype())
    bias = helper.create_parameter(bias_attr, [1, 3 * size], helper.input_dtype(), is_bias=True)
    attrs = {
        "is_reverse": is_reverse,
        "gate_activation": gate_activation,
        "activation": candidate_activation,
        "origin_mode": origin_mode,
    }
    return helper.call("gru", {"Input": input, "H0": h_0, "Weight": weight, "Bias": bias}, attrs)[0]
