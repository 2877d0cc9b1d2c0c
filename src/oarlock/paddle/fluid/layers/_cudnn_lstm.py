"""`layers.lstm`."""

import math
from typing import Any

from oarlock.errors import ArgumentError
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.ir.variable import Variable
from oarlock.ops.nn.rnn import weight_shapes
from oarlock.paddle.fluid.layers._random import seed_masks

__all__ = ["lstm"]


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
    default_initializer: Any = None,
    seed: int = -1,
) -> tuple[Variable, Variable, Variable]:
    """Stacked LSTM layers over [steps, batch, width]: the outputs, and the last hidden states and cells.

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
