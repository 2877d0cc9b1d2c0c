"""Builds a Graph directly, for models that do not come as a Program."""

from collections.abc import Callable, Mapping, Sequence

import oarlock.ops  # noqa: F401  (registers the operators)
from oarlock.errors import ArgumentError
from oarlock.ir import schema
from oarlock.ir.inference import infer
from oarlock.ir.known_attributes import require_known
from oarlock.ir.types import Spec
from oarlock.transforms.graph import UNKNOWN, Graph, Node, Value


class GraphBuilder:
    """Appends nodes to `graph`, and infers the shapes of their results. List the results in `graph.fetches`."""

    def __init__(self) -> None:
        self.graph = Graph()

    def feed(self, name: str, spec: Spec) -> Value:
        value = self.graph.feeds[name] = Value(name, spec)
        with_new_lod(value)
        return value

    def weight(self, name: str, spec: Spec) -> Value:
        """A value that each run reads from the scope."""
        return self.graph.state.setdefault(name, Value(name, spec))

    def add(self, op_type: str, inputs: Mapping[str, Value | Sequence[Value]], **attrs: object) -> Node:
        """Appends an operator. The node's `result` is its main output."""
        definition = schema.lookup(op_type)
        require_known(definition, attrs)
        if definition.binding or definition.effect or definition.updates or definition.forward:
            raise ArgumentError(f"{op_type} needs a Program, since it does more than compute values from its inputs")
        if unknown := inputs.keys() - {*(slot.name for slot in definition.listed_inputs), *definition.attr_slots}:
            raise ArgumentError(f"{op_type} has no input {min(unknown)}")
        given = {slot: [each] if isinstance(each, Value) else list(each) for slot, each in inputs.items()}
        node = Node(definition, given, {}, definition.kernel_attrs(attrs))
        try:
            specs = infer(definition, {slot: [each.spec for each in given[slot]] for slot in given}, node.attrs)
        except ValueError as error:
            raise ArgumentError(f"{op_type}: {error}") from None
        name = f"{op_type}_{len(self.graph.nodes)}"
        add_lod_inputs(node, self.graph)
        add_outputs(node, lambda slot: [Value(f"{name}.{slot.lower()}", spec) for spec in specs.get(slot, [UNKNOWN])])
        self.graph.nodes.append(node)
        return node


def add_lod_inputs(node: Node, graph: Graph) -> None:
    """Fills the slots such as `X.lod`."""
    for slot in node.definition.inputs:
        if slot.lod_of in node.inputs:
            node.inputs[slot.name] = [value.lod or graph.constant(()) for value in node.inputs[slot.lod_of]]


def add_outputs(node: Node, listed: Callable[[str], list[Value | None]]) -> None:
    """Gives a node its outputs and their LoD. `listed` makes the values of a slot that programs list."""
    sharing = node.inputs.get(node.definition.lod or "")
    for slot in node.definition.outputs:
        if slot.lod_of:
            node.outputs[slot.name] = [value and with_new_lod(value) for value in node.outputs.get(slot.lod_of, ())]
        elif slot.private and not slot.differentiable:
            node.outputs[slot.name] = [Value(f"{node.type}.{slot.name.lower()}", UNKNOWN)]
        elif values := listed(slot.name):
            node.outputs[slot.name] = values
            for value in filter(None, values):
                value.lod = sharing[0].lod if sharing else None


def with_new_lod(value: Value) -> Value:
    """Gives the value a LoD of its own, and returns that."""
    value.lod = Value(f"{value.name}@LOD", UNKNOWN)
    return value.lod
