"""Builds a recurrent group: the layers of one step, and their links to the graph around it.

As in v2, the group is itself a layer, with no value. An "agent" is v2's word for a proxy layer. Inside the group one
stands for each outer layer that the step reads, and outside it one stands for each result.
"""

import contextlib
import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NoReturn

from oarlock.errors import ArgumentError
from oarlock.ir.dispatch import call
from oarlock.ir.types import VarType
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._activate import activated
from oarlock.paddle.v2._evaluation import Evaluator
from oarlock.paddle.v2._graph import graph
from oarlock.paddle.v2._layer import LayerBuilder, LayerOutput, Layers, as_layer, as_layers
from oarlock.paddle.v2._layer_value import LayerValue
from oarlock.paddle.v2._lowering import LayerValues, current, variable_of
from oarlock.paddle.v2.topology import with_printers


def supplied_by_loop() -> NoReturn:
    """The forward function of a memory or an agent. The loop supplies their values, so reaching this is an error."""
    raise ArgumentError("it exists only inside its group; return from the step what is needed outside")


class Memory(LayerOutput):
    """A layer whose value is the output of `source` at the previous step."""

    source_name: str | None = None
    source: LayerOutput
    boot: LayerOutput | None = None
    first_id: int | None = None

    def set_input(self, input: LayerOutput) -> None:
        if self.group not in graph().groups[-1:]:
            raise ArgumentError(f"set_input must be called in the step that made '{self.name}'")
        self.source_name = as_layer(input).name

    def find_source(self) -> None:
        if self.source_name is None:
            raise ArgumentError(f"the memory '{self.name}' needs the name of a layer, or set_input", site=self.site)
        if (source := graph().layers.get(f"{self.source_name}@{self.group}")) is None:
            raise ArgumentError(f"the step has no layer called '{self.source_name}' for its memory", site=self.site)
        if source.size != self.size:
            cause = f"'{source.name}' has size {source.size}, but its memory has size {self.size}"
            raise ArgumentError(cause, site=self.site)
        self.source = source

    def first(self, outer: LayerValues, samples: Variable) -> LayerValue:
        """Returns the initial value, as a single Variable. `samples` has one row for each sample in the batch."""
        if self.boot is not None:
            boot = outer[self.boot]
            start = _one_variable(boot, boot.value is None and boot.ids is not None)
            if start.value is not None and (width := start.value.shape[1]) not in (self.size, -1):
                raise ArgumentError(f"the boot layer '{self.boot.name}' has size {width}, and its memory {self.size}")
            return start
        if self.first_id is not None:
            return LayerValue(ids=_filled(samples, 1, VarType.INT64, self.first_id))
        start = LayerValue(_filled(samples, self.size, current().dtype, 0), origin=self.full_name)
        if self.bias:
            start = start.with_data(
                call("elementwise_add", {"X": start.rows, "Y": variable_of(self.bias)}, {"axis": 1})
            )
            if self.activation and self.activation.name:
                start = LayerValue(activated(self.activation.name, start, current().training))
        return start

    def following(self, values: LayerValues) -> LayerValue:
        """Returns the memory's value for the next step, as a single Variable."""
        own, source = values[self], values[self.source]
        if own.level != source.level:
            kinds = "one row", "a sequence", "a nested sequence"
            cause = f"'{self.source.name}' gives {kinds[source.level]} for each sample"
            raise ArgumentError(f"{cause}, but its memory starts from {kinds[own.level]}")
        return _one_variable(source, own.value is None)


def _one_variable(x: LayerValue, as_ids: bool) -> LayerValue:
    variable = x.labels if as_ids else x.rows
    return LayerValue.of_sequences(x.with_lod(variable) if x.level else variable, x.level)


def _filled(samples: Variable, width: int, dtype: VarType, value: float) -> Variable:
    attrs = {"shape": [-1, width], "dtype": dtype, "value": float(value)}
    return call("fill_constant_batch_size_like", {"Input": samples}, attrs)


class Gather(LayerOutput):
    """A group's output: the values of `source` at all steps. Its extras hold the `watched` layers, for evaluators."""

    source: LayerOutput
    watched: Sequence[LayerOutput] = ()

    def pick(self, group: LayerValue) -> LayerValue:
        watched = {each.full_name: group.extras[each.full_name] for each in self.watched}
        return dataclasses.replace(group.extras[self.source.full_name], extras=watched)


class Group(LayerOutput):
    """The layer that stands for a whole recurrent group."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.scattered: dict[LayerOutput, LayerOutput] = {}  # agent -> the outer layer that is read step by step
        self.static: dict[LayerOutput, LayerOutput] = {}  # agent -> the outer layer that every step sees whole
        self.gathers: list[Gather] = []

    def link(self, outer: LayerOutput, kind: str, name: str) -> LayerOutput:
        """Makes the agent through which the step reads an outer layer."""
        agent = _shaped_like(LayerBuilder(kind, name, None, outer.size), outer).finish(supplied_by_loop)
        (self.scattered if kind == "scatter_agent" else self.static)[agent] = outer
        return agent

    def planned(self) -> tuple[list[LayerOutput], list[LayerOutput]]:
        """Returns the layers of the step that the current program needs, and those among them that are outputs."""
        gathers = [each for each in self.gathers if each in current().planned]
        results = (layer for each in gathers for layer in (each.source, *each.watched))
        return _in_order(layer for each in gathers for layer in each.inner), _in_order(results)


def _shaped_like(builder: LayerBuilder, layer: LayerOutput) -> LayerBuilder:
    return builder.as_image(layer.num_filters, layer.height, layer.width, layer.depth)


def _in_order(layers: Iterable[LayerOutput]) -> list[LayerOutput]:
    return sorted(set(layers), key=lambda each: each.serial)


def make_group(
    name: str,
    step: Callable[[Group], Layers],
    run: Callable[[Group, LayerValues], LayerValues],
    generates: bool = False,
) -> Any:
    """Builds a group and returns its output layers: one, or a list if the step returns several.

    `step` is called now, to make the layers. `run` is called at lowering, and maps the values of the outer layers to
    those of the results.
    """
    with _rolling_back_on_error():
        builder = LayerBuilder("recurrent_layer_group", name, None, 1, node=Group)
        group, first_evaluator = builder.layer, len(graph().evaluators)
        assert isinstance(group, Group)
        group.size, graph().layers[group.full_name] = 0, group
        with graph().inside(name):
            results = as_layers(step(group))
            inside = _connect(group)
            results = list(map(inside, results))
            evaluators = [(each, list(map(inside, each.inputs))) for each in graph().evaluators[first_evaluator:]]
        if not results:
            raise ArgumentError("the step must return a layer, or a list of them")
        group.gathers = [_gather(group, each) for each in dict.fromkeys(results)]
        graph().evaluators[first_evaluator:] = [_outer_evaluator(group, *each) for each in evaluators]

    needed = _in_order(layer for each in group.gathers for layer in each.inner)
    static = [outer for agent, outer in group.static.items() if generates or agent in needed]
    boots = [each.boot for each in needed if isinstance(each, Memory) and each.boot]
    read = list(dict.fromkeys([*group.scattered.values(), *static, *boots]))
    group.parents = list(read)  # a group around this one will put its agents here

    def forward(*values: LayerValue) -> LayerValue:
        return LayerValue(extras={layer.full_name: each for layer, each in run(group, dict(zip(read, values))).items()})

    builder.finish(forward)
    by_source = {each.source: each for each in group.gathers}
    return by_source[results[0]] if len(results) == 1 else [by_source[each] for each in results]


@contextlib.contextmanager
def _rolling_back_on_error() -> Iterator[None]:
    """Unregisters the layers and parameters of a step that raises, so that it can be fixed and run again."""
    known = graph()
    before = dict(known.layers), dict(known.parameters), dict(known.initializers), list(known.evaluators)
    try:
        yield
    except BaseException:
        known.layers, known.parameters, known.initializers, known.evaluators = before
        raise


def _connect(group: Group) -> Callable[[LayerOutput], LayerOutput]:
    """Replaces the outer layers that the step reads with agents. Returns the function that does so for one layer."""
    agents = {outer: agent for agent, outer in (group.static | group.scattered).items()}

    def inside(layer: LayerOutput) -> LayerOutput:
        if layer.group == group.full_name:
            return layer
        if layer not in agents:
            agents[layer] = group.link(layer, "agent", f"{layer.name}+static")
        return agents[layer]

    for layer in [each for each in graph().layers.values() if each.group == group.full_name]:
        if layer.data_type:
            raise ArgumentError(f"the data layer '{layer.name}' must be made outside the step", site=layer.site)
        layer.parents = list(map(inside, layer.parents))
        if isinstance(layer, Memory):
            layer.find_source()
    return inside


def _gather(group: Group, source: LayerOutput) -> Gather:
    builder = _shaped_like(LayerBuilder("gather_agent", source.name, group, source.size, node=Gather), source)
    gather = builder.layer
    assert isinstance(gather, Gather)
    gather.source, gather.reverse = source, group.reverse
    gather.activation, gather.applies_activation = source.activation, True  # costs ask whether it is Softmax
    found, waiting = {source}, [source]
    while waiting:
        layer = waiting.pop()
        new = {*layer.parents, *([layer.source] if isinstance(layer, Memory) else ())} - found
        found |= new
        waiting += new
    gather.inner = with_printers(found)
    builder.finish(gather.pick)
    return gather


def _outer_evaluator(group: Group, evaluator: Evaluator, inputs: list[LayerOutput]) -> Evaluator:
    """Moves an evaluator out of the step. It measures all steps at once, through an output that needs its inputs."""
    gather = next((each for each in group.gathers if set(inputs) <= set(each.inner)), None)
    if gather is None:
        return evaluator
    gather.watched = [*gather.watched, *inputs]
    return evaluator._replace(
        inputs=[gather], measure=lambda x: evaluator.measure(*(x.extras[each.full_name] for each in inputs))
    )
