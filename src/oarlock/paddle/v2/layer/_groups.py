"""`recurrent_group`, which runs a user-defined step along sequences, and its inputs and memories."""

from collections.abc import Callable
from typing import Any

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.ir.aliases import OneOrMany
from oarlock.paddle.v2._aliases import Activation, BiasAttr
from oarlock.paddle.v2._graph import graph, name_for
from oarlock.paddle.v2._group import Group, Memory, make_group, supplied_by_loop
from oarlock.paddle.v2._group_loop import run_steps
from oarlock.paddle.v2._layer import LayerBuilder, LayerOutput, Layers, as_layer
from oarlock.paddle.v2.data_type import whole_number

__all__ = ["StaticInput", "SubsequenceInput", "memory", "recurrent_group"]


class StaticInput:
    """Marks an input that every step sees whole, even if it is a sequence."""

    def __init__(self, input: LayerOutput, is_seq: bool = False, size: int | None = None) -> None:
        self.input = as_layer(input)
        if size not in (None, input.size):
            raise ArgumentError(f"size is {size}, but '{input.name}' has size {input.size}")


def SubsequenceInput(input: LayerOutput) -> LayerOutput:
    """Returns its input. A group steps through a nested sequence without being told."""
    return input


def memory(
    name: str | None,
    size: int,
    memory_name: str | None = None,
    is_seq: bool = False,
    boot_layer: LayerOutput | None = None,
    boot_bias: BiasAttr = None,
    boot_bias_active_type: Activation | None = None,
    boot_with_const_id: int | None = None,
) -> LayerOutput:
    """Returns the previous step's output of the layer called `name`. It is a sequence if `boot_layer` is one."""
    if not graph().groups:
        raise ArgumentError("a memory can be made only in the step of a recurrent_group or a beam_search")
    if sum(each is not None for each in (boot_layer, boot_bias, boot_with_const_id)) > 1:
        raise ArgumentError("give at most one of boot_layer, boot_bias and boot_with_const_id")
    if boot_layer is not None and as_layer(boot_layer).group == graph().groups[-1]:
        raise ArgumentError(f"the boot layer '{boot_layer.name}' must be made outside the step")
    own_name = name_for(memory_name, "memory")  # the counter advances even if this goes unused
    builder = LayerBuilder(
        "agent", own_name if name is None else f"{name}+delay1", None, size, boot_bias_active_type, node=Memory
    )
    layer = builder.layer
    assert isinstance(layer, Memory)
    layer.source_name, layer.boot = name, boot_layer
    if boot_with_const_id is not None:
        layer.first_id = whole_number("boot_with_const_id", boot_with_const_id)
    builder.bias(boot_bias, on=False, added=False)
    return builder.finish(supplied_by_loop)


def recurrent_group(
    step: Callable[..., Layers],
    input: OneOrMany[LayerOutput | StaticInput | int],
    reverse: bool = False,
    name: str | None = None,
    targetInlink: LayerOutput | None = None,
) -> Any:
    """Runs the layers that `step` makes for each row of a sequence, or for each sub-sequence of a nested one.

    `step` itself is called only once.

    An input that is neither a layer nor a StaticInput, such as a size, goes to the step as it is.

    Differs: The step may also read a layer from outside that is no input, which it sees as a StaticInput.

    Raises: For a batch in which every sequence is empty.
    """
    inputs = step_inputs(step, input)
    if not any(isinstance(each, (LayerOutput, StaticInput)) for each in inputs):
        raise ArgumentTypeError(f"input must have a layer to step along, but got {input!r}")

    def make_layers(group: Group) -> Layers:
        group.reverse = reverse
        for each in dict.fromkeys(each for each in inputs if isinstance(each, LayerOutput)):
            group.link(each, "scatter_agent", each.name)
        return step(*(static_agent(group, each) if isinstance(each, StaticInput) else each for each in inputs))

    return make_group(name_for(name, "recurrent_group"), make_layers, run_steps)


def step_inputs(step: object, input: object) -> list[object]:
    if not callable(step):
        raise ArgumentTypeError(f"step must be a function, but got {type(step).__name__}")
    return list(input) if isinstance(input, (list, tuple)) else [input]


def static_agent(group: Group, given: StaticInput) -> LayerOutput:
    return group.link(given.input, "agent", name_for(None, "memory"))
