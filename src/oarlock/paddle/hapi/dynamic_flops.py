"""Counting a network's multiplications, by Paddle's rules.

A rule is a hook that adds to its layer's buffer `total_ops`. Users and toolkits write theirs in the same way.
"""

import math
from collections.abc import Callable, Mapping, Sequence

from oarlock.errors import ArgumentTypeError
from oarlock.frontend.dygraph.layer import Layer
from oarlock.ir.program import Program
from oarlock.ir.variable import Variable
from oarlock.paddle import nn, tensor
from oarlock.paddle.hapi._inspection import inspecting
from oarlock.paddle.hapi.static_flops import Table, static_flops, window_size

Hook = Callable[..., None]

_BUFFERS = ("input_shape", "output_shape", "total_params", "total_ops")


def _for_each_output(count: Callable[..., int]) -> Hook:
    """Makes a rule from `count(layer, input_shape, output_shape)`, the cost of one element of the output."""

    def hook(layer: Layer, inputs: Sequence[Variable], output: Variable) -> None:
        layer.total_ops += count(layer, inputs[0].shape, output.shape) * math.prod(output.shape)

    return hook


def _convolution(layer: Layer, x: Sequence[int], y: Sequence[int]) -> int:
    channels = x[-1] if layer._data_format.endswith("C") else x[1]
    return channels // layer._groups * math.prod(layer.weight.shape[2:]) + (layer.bias is not None)


count_convNd = _for_each_output(_convolution)
count_linear = _for_each_output(lambda layer, x, y: layer.weight.shape[0])
count_adap_avgpool = _for_each_output(lambda layer, x, y: window_size(x, y) + 1)
count_bn = _for_each_output(lambda *_: 2)
count_avgpool = count_leaky_relu = _for_each_output(lambda *_: 1)
count_zero_ops = _for_each_output(lambda *_: 0)

register_hooks: dict[type, Hook] = {
    **dict.fromkeys([nn.Conv1D, nn.Conv2D, nn.Conv3D], count_convNd),
    **dict.fromkeys([nn.Conv1DTranspose, nn.Conv2DTranspose, nn.Conv3DTranspose], count_convNd),
    **dict.fromkeys([nn.BatchNorm, nn.BatchNorm2D], count_bn),
    **dict.fromkeys([nn.ReLU, nn.ReLU6, nn.Dropout], count_zero_ops),
    **dict.fromkeys([nn.AvgPool1D, nn.AvgPool2D, nn.AvgPool3D], count_avgpool),
    **dict.fromkeys([nn.AdaptiveAvgPool1D, nn.AdaptiveAvgPool2D, nn.AdaptiveAvgPool3D], count_adap_avgpool),
    nn.LeakyReLU: count_leaky_relu,
    nn.Linear: count_linear,
}


def count_parameters(layer: Layer, inputs: object, output: object) -> None:
    layer.total_params[0] = sum(math.prod(each.shape) for each in layer.parameters())


def count_io_info(layer: Layer, inputs: object, output: object) -> None:
    for name, value in (("input_shape", inputs), ("output_shape", output)):
        while isinstance(value, (list, tuple)) and value:
            value = value[0]
        layer.register_buffer(name, tensor.to_tensor(list(getattr(value, "shape", ())), "int64"))


def flops(
    net: Layer | Program,
    input_size: Sequence[int],
    custom_ops: Mapping[type, Hook] | None = None,
    print_detail: bool = False,
) -> int:
    """Counts the multiplications of one run, in the layers that have no sublayers. `custom_ops` adds rules by class.

    Differs: a network that is a single layer is counted too, and a channels-last convolution by its real channels.
    In a program, so are the products of `nn.Linear` and `matmul`, which Paddle leaves out.
    """
    if isinstance(net, Program):
        return static_flops(net, print_detail)
    if not isinstance(net, Layer):
        raise ArgumentTypeError(f"flops takes a Layer or a Program, but got {type(net).__name__}")
    return dynamic_flops(net, tensor.randn(input_size), custom_ops, print_detail)


def dynamic_flops(
    model: Layer, inputs: object, custom_ops: Mapping[type, Hook] | None = None, print_detail: bool = False
) -> int:
    rules = {**register_hooks, **(custom_ops or {})}
    leaves = [each for each in model.sublayers(include_self=True) if not list(each.children())]
    if uncounted := sorted({type(each).__name__ for each in leaves if type(each) not in rules}):
        print(f"These layers have no rule, and count as 0: {', '.join(uncounted)}")
    table, operations, parameters = Table(["Layer Name", "Input Shape", "Output Shape", "Params", "Flops"]), 0, 0
    with inspecting(model) as restore:
        for layer in leaves:
            for name in _BUFFERS:
                restore.callback(layer._buffers.pop, name, None)
            for name in ("total_ops", "total_params"):
                layer.register_buffer(name, tensor.zeros([1], "int64"))
            for hook in filter(None, (rules.get(type(layer)), count_parameters, count_io_info)):
                restore.callback(layer.register_forward_post_hook(hook).remove)
        model(inputs)
        for layer in (each for each in leaves if "input_shape" in each._buffers):
            size, count = int(layer.total_params), int(layer.total_ops)
            table.add_row([layer.full_name(), layer.input_shape.tolist(), layer.output_shape.tolist(), size, count])
            operations, parameters = operations + count, parameters + size
    if print_detail:
        table.print_table()
    print(f"Total Flops: {operations}     Total Params: {parameters}")
    return operations
