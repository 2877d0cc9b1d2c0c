"""A table of a network's layers, with their shapes and numbers of parameters."""

import math
import numbers
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias, cast

from oarlock.errors import ArgumentError
from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.layers.nests import flatten
from oarlock.ir.aliases import DTypeLike, OneOrMany
from oarlock.ir.variable import Variable
from oarlock.paddle import nn, tensor
from oarlock.paddle.hapi._inspection import inspecting
from oarlock.paddle.static.input import InputSpec

InputSize: TypeAlias = int | InputSpec | Sequence["InputSize | None"]

_COLUMNS = {"Layer (type)": 15, "Input Shape": 20, "Output Shape": 20, "Param #": 15}  # with their least widths
_MEGABYTES = 4 / 2**20  # for each number, which is taken to be a float32


class _Row(NamedTuple):
    inputs: object
    outputs: object
    activations: int
    parameters: int
    trainable: int


def summary(
    net: Layer, input_size: InputSize | None = None, dtypes: OneOrMany[DTypeLike] | None = None, input: object = None
) -> dict[str, int]:
    """Runs the network on `input`, or on random tensors of `input_size`, and prints a row for each layer that ran.

    Returns "total_params" and "trainable_params", of those layers. A size of None or -1 stands for 1.

    Differs: by default an input has the dtype of its InputSpec, and each layer stays in the mode that it was in.
    """
    text, counts = summary_string(net, input_size, dtypes, input)
    print(text)
    return counts


def summary_string(
    model: Layer, input_size: InputSize | None = None, dtypes: OneOrMany[DTypeLike] | None = None, input: object = None
) -> tuple[str, dict[str, int]]:
    if input is None and input_size is None:
        raise ArgumentError("summary needs input_size or input")
    rows: dict[str, _Row] = {}

    def note(layer: Layer, inputs: object, outputs: object) -> None:
        number = layer.full_name().rpartition("_")[2]
        own = [each for each in layer._parameters.values() if each is not None]
        trainable = [each for each in own if each.trainable and not each.stop_gradient]
        rows[f"{type(layer).__name__}-{(int(number) if number.isdigit() else len(rows)) + 1}"] = _Row(
            _shapes(inputs, None), _shapes(outputs, []), _count(outputs), _count(own), _count(trainable)
        )

    with inspecting(model) as restore:
        for layer in model.sublayers(include_self=True):
            is_container = isinstance(layer, (nn.Sequential, nn.LayerList)) or (layer is model and model.sublayers())
            if not is_container or isinstance(layer, (nn.SimpleRNN, nn.LSTM, nn.GRU)):
                restore.callback(layer.register_forward_post_hook(note).remove)
        made = _random(input_size, dtypes) if input is None else [input]
        arguments = made if isinstance(made, list) else [made]
        model(*arguments)
    total, trainable = sum(row.parameters for row in rows.values()), sum(row.trainable for row in rows.values())
    return _report(rows, _count(arguments), total, trainable), {"total_params": total, "trainable_params": trainable}


def _random(size: "InputSize | None", dtypes: OneOrMany[DTypeLike | None]) -> Variable | list[object]:
    """Makes a tensor of a size, or a list of them for a list of sizes."""
    if isinstance(size, InputSpec):
        return _random(size.shape, dtypes or size.dtype)
    sizes = list(size) if isinstance(size, Sequence) else [size]
    listed = cast("Sequence[DTypeLike | None]", dtypes if isinstance(dtypes, (list, tuple)) else [dtypes] * len(sizes))
    if not all(each is None or isinstance(each, numbers.Integral) for each in sizes):
        return [_random(each, dtype) for each, dtype in zip(sizes, listed)]
    shape = [1 if each in (None, -1) else each for each in cast("list[int]", sizes)]
    if min(shape, default=0) < 1:
        raise ArgumentError(f"each size of an input must be positive, None or -1, but got {size}")
    return tensor.rand(shape).astype(listed[0] or "float32")


def _shapes(value: object, otherwise: object) -> object:
    if isinstance(value, (list, tuple)):
        return [_shapes(each, otherwise) for each in value]
    return list(value.shape) if isinstance(value, Variable) else otherwise


def _count(nest: object) -> int:
    return sum(abs(math.prod(each.shape)) for each in flatten(nest) if isinstance(each, Variable))


def _report(rows: Mapping[str, _Row], inputs: int, total: int, trainable: int) -> str:
    table = [[name, str(row.inputs), str(row.outputs), f"{row.parameters:,}"] for name, row in rows.items()]
    widths = [max([least, *(len(line[at]) for line in table)]) for at, least in enumerate(_COLUMNS.values())]
    head, *body = (" ".join(f"{cell:^{width}}" for cell, width in zip(line, widths)) for line in [_COLUMNS, *table])
    thin, thick = "-" * (sum(widths) + 5), "=" * (sum(widths) + 5)
    counts = {"Total": total, "Trainable": trainable, "Non-trainable": total - trainable}
    sizes = {
        "Input size": inputs,
        "Forward/backward pass size": 2 * sum(row.activations for row in rows.values()),
        "Params size": total,
    }
    sizes["Estimated Total Size"] = sum(sizes.values())
    return "\n".join([
        thin, head, thick, *body, thick,
        *(f"{name} params: {count:,}" for name, count in counts.items()), thin,
        *(f"{name} (MB): {count * _MEGABYTES:.2f}" for name, count in sizes.items()), thin, "",
    ])  # fmt: skip
