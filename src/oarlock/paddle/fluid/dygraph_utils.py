"""The last two steps of Paddle's own layers, which programs that adapt a `forward` method call too."""

from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable


def _append_activation_in_dygraph(
    input: Variable, act: str | None = None, use_cudnn: bool | None = None, use_mkldnn: bool | None = None
) -> Variable:
    return input if act is None else call(act, {"X": input})


def _append_bias_in_dygraph(
    input: Variable, bias: Variable | None = None, axis: int = 1, use_mkldnn: bool = False
) -> Variable:
    return input if bias is None else call("elementwise_add", {"X": input, "Y": bias}, {"axis": axis})
