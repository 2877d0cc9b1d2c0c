"""From a block to a Graph."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import oarlock.ops  # noqa: F401  (registers the operators)
from oarlock.errors import ArgumentError, RunError, UnsupportedError
from oarlock.ir import schema
from oarlock.ir.block import Block
from oarlock.ir.operator import Operator
from oarlock.ir.program import Program
from oarlock.ir.schema import EMPTY, GRAD, LOD, OpDef
from oarlock.ir.types import Spec, VarType
from oarlock.ir.variable import Parameter
from oarlock.transforms.graph import Graph, Node, Value

# Set on a gradient operator when several forward operators match it, as after `x = relu(x)` twice in place.
OCCURRENCE = "forward_occurrence"

_UNKNOWN = Spec((), VarType.FP32)
# The executor's feeds and fetches take the place of these.
_BOUNDARY = ("feed", "fetch", "read", "create_py_reader", "create_double_buffer_reader")


def lower(block: Block, feed_names: Iterable[str] = (), fetch_names: Iterable[str] = ()) -> Graph:
    lowering = Lowering(block, feed_names)
    graph = lowering.graph
    for name in fetch_names:
        if block._find_var_recursive(name) is None:
            raise ArgumentError(f"cannot fetch '{name}': the program being run has no such variable")
        graph.fetches.append(lowering.read(name))
    for name, value in lowering.current.items():
        variable = block._find_var_recursive(name)
        if variable is not None and variable.persistable and value is not graph.state.get(name):
            graph.stores[name] = value
    return graph


def lacking_operators(program: Program) -> list[str]:
    types = {op.type for block in program.blocks for op in block.ops}
    return sorted(name for name in types if name not in _BOUNDARY and schema.find(name) is None)


class Lowering:
    """Walks a block, keeping the current version of each variable."""

    def __init__(self, block: Block, feed_names: Iterable[str] = ()) -> None:
        self.block = block
        self.graph = Graph()
        self.current: dict[str, Value] = {}
        self.updated_from: dict[Value, Value] = {}  # an optimizer's result -> what it overwrote
        self._updated_to: dict[Value, Value] = {}
        self._writers: defaultdict[tuple[str, str], list[Node]] = defaultdict(list)  # by type and variable
        self._positions: dict[Node, int] = {}

        ops = [op for op in block.ops if op.type not in _BOUNDARY]
        if block.idx == 0 and (lacking := lacking_operators(block.program)):
            raise UnsupportedError(f"the program uses operators that oarlock lacks: {', '.join(lacking)}")
        for name in feed_names:
            self.graph.feeds[name] = self.current[name] = self._source(name)
        for op in ops:
            self._add(op, schema.lookup(op.type))

    def read(self, name: str) -> Value:
        if name not in self.current:
            self.graph.state[name] = self.current[name] = self._source(name)
        return self.current[name]

    def matching(self, forward_type: str, inputs: dict[str, tuple[str, ...]]) -> list[Node]:
        """The nodes that a gradient operator with these inputs could belong to."""
        names = {each for listed in inputs.values() for name in listed for each in (name, _forward_name(name))}
        nearby = {node for name in names for node in self._writers.get((forward_type, name), ())}
        return sorted((node for node in nearby if _belongs(inputs, node)), key=self._positions.__getitem__)

    def _value(self, name: str) -> Value:
        variable = self.block._find_var_recursive(name)
        return Value(name, _UNKNOWN if variable is None else variable.spec)

    def _source(self, name: str) -> Value:
        value = self._value(name)
        if not isinstance(self.block._find_var_recursive(name), Parameter):
            _with_new_lod(value)
        return value

    def _add(self, op: Operator, definition: OpDef) -> None:
        node = self._gradient_node(op, definition) if definition.forward else self._forward_node(op, definition)
        if "body" in definition.context:
            self._attach_body(node, op)
        sharing = node.inputs.get(definition.lod or "")
        for slot in definition.outputs:
            if slot.lod_of:
                continue
            if slot.private:
                node.outputs[slot.name] = [Value(f"{op.type}.{slot.name.lower()}", _UNKNOWN)]
            elif op.outputs.get(slot.name):
                node.outputs[slot.name] = [
                    None if name == EMPTY else self._value(name) for name in op.output(slot.name)
                ]
                for value in filter(None, node.outputs[slot.name]):
                    value.lod = sharing[0].lod if sharing else None
                    self.current[value.name] = value
        for owner in filter(None, (slot.lod_of for slot in definition.outputs)):
            node.outputs[owner + LOD] = [value and _with_new_lod(value) for value in node.outputs.get(owner, ())]
        for output, overwritten in definition.updates.items():
            for new in filter(None, node.outputs.get(output, ())):
                if new.name == node.input(overwritten).name:
                    self.updated_from[new], self._updated_to[node.input(overwritten)] = node.input(overwritten), new

        for name in op.output_arg_names:
            self._writers[op.type, name].append(node)
        self._positions[node] = len(self.graph.nodes)
        self.graph.nodes.append(node)

    def _forward_node(self, op: Operator, definition: OpDef) -> Node:
        for name, only in definition.fixed_attrs.items():
            if op.attrs.get(name, only) != only:
                raise UnsupportedError(f"{op.type} supports only {name}={only!r}, not {op.attrs[name]!r}", site=op.site)
        known = [slot.name for slot in definition.listed_inputs] + list(definition.attr_slots)
        for slot_name, names in op.inputs.items():
            if names and slot_name not in known:
                raise UnsupportedError(f"{op.type} does not support the input {slot_name}", site=op.site)
        for slot in definition.listed_inputs:
            if not (slot.optional or op.inputs.get(slot.name)):
                raise RunError(f"{op.type} lacks its input {slot.name}", site=op.site)
        if "body" in definition.context:
            known = ["Cond"]  # what the body reads is found from the body itself
        inputs = {slot: [self.read(name) for name in op.inputs[slot]] for slot in known if op.inputs.get(slot)}
        for owner in filter(inputs.__contains__, (slot.lod_of or "" for slot in definition.inputs)):
            inputs[owner + LOD] = [value.lod or self._constant(()) for value in inputs[owner]]
        return Node(definition, inputs, {}, _attrs(definition, op.attrs), op)

    def _attach_body(self, node: Node, op: Operator) -> None:
        inner = Lowering(op.attr("sub_block"))
        node.body = body = inner.graph
        body.fetches = [inner.read(name) for name in op.output("Out")]
        for value in body.fetches:
            value.lod = None
        body.feeds, body.state = body.state, {}
        captured = [self.read(name) for name in body.feeds]
        lods = [outer.lod or self._constant(()) for outer, value in zip(captured, body.feeds.values()) if value.lod]
        node.inputs["Input"] = captured + lods
        exists = [name in self.current or self.block._var_recursive(name).persistable for name in op.output("Out")]
        previous = zip(op.output("Out"), exists)
        node.inputs["Previous"] = [self.read(name) if found else self._constant(None) for name, found in previous]

    def _constant(self, constant: Any) -> Value:
        value = Value("nothing", _UNKNOWN)
        self.graph.constants[value] = constant
        return value

    def _gradient_node(self, op: Operator, definition: OpDef) -> Node:
        """Forward values come from the forward node, so overwriting their variables since then does no harm."""
        assert definition.forward is not None
        candidates = self.matching(definition.forward.type, op.inputs)
        output_slots = {slot.name for slot in definition.outputs}
        if not candidates or any(names and slot not in output_slots for slot, names in op.outputs.items()):
            raise UnsupportedError(f"{op.type} matches no earlier {definition.forward.type} operator", site=op.site)
        forward = candidates[min(op.attrs.get(OCCURRENCE, -1), len(candidates) - 1)]

        inputs = {}
        gradient_slots = {definition.forward.gradient_slot(slot.name) for slot in definition.forward.outputs}
        for slot in (*(slot.name for slot in definition.inputs), *definition.attr_slots):
            if slot in gradient_slots:
                found = [self.read(name) for name in op.input(slot)]
            else:
                used = [*forward.inputs.get(slot, ()), *forward.outputs.get(slot, ())]
                found = [self._latest(value) for value in used if value]
            if found:
                inputs[slot] = found
        return Node(definition, inputs, {}, _attrs(definition, forward.attrs), op, forward)

    def _latest(self, value: Value) -> Value:
        """A parameter that an optimizer has updated in the meantime is read as it now is, as in Paddle."""
        while value in self._updated_to:
            value = self._updated_to[value]
        return value


def _with_new_lod(value: Value) -> Value:
    """Gives the value a LoD of its own, and returns that."""
    value.lod = Value(f"{value.name}@LOD", _UNKNOWN)
    return value.lod


def _attrs(definition: OpDef, given: dict[str, Any]) -> dict[str, Any]:
    return {name: given.get(name, attr.default) for name, attr in definition.attrs.items()}


def _forward_name(name: str) -> str:
    """Paddle marks the names of a second backward pass with a prefix."""
    return re.sub("^(grad/)+", "", name).partition(GRAD)[0]


def _belongs(inputs: dict[str, tuple[str, ...]], node: Node) -> bool:
    """Our gradient operators repeat all the forward slots; Paddle's repeat some, and name an output's gradient."""
    assert node.source is not None
    for slot, names in (node.source.inputs | node.source.outputs).items():
        if inputs.get(slot):
            if inputs[slot] != names:
                return False
        elif slot in node.source.outputs and tuple(map(_forward_name, inputs.get(slot + GRAD, ()))) not in ((), names):
            return False
    return True
