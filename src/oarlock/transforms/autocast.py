"""Runs each operator in the precision that its definition asks for.

Only values that are declared float32 change. Whatever leaves the graph is float32 again, and that includes what a loop
carries from step to step.
"""

from torch import Tensor

from oarlock.ir.precision import LOW, stays_float32, working_dtype
from oarlock.ir.schema import Slot
from oarlock.ir.types import FLOATING, OpRole, VarType
from oarlock.kernels.tensors import torch_dtype
from oarlock.ops.define import fused
from oarlock.transforms.body import READS
from oarlock.transforms.graph import Graph, Node, Value, apply

FP32 = VarType.FP32


@fused("convert: X -> Out", layout="keeps")
def convert(x: Tensor, *, dtype: int = FP32) -> Tensor:
    return x.to(torch_dtype(dtype))


def autocast(graph: Graph) -> None:
    if lowers_precision(graph):
        _Caster(graph).run()


def lowers_precision(graph: Graph) -> bool:
    nodes = [*graph.nodes, *(inner for node in graph.nodes if node.body for inner in node.body.graph.nodes)]
    return any(_wanted(node, graph) in LOW for node in nodes)


def _wanted(node: Node, graph: Graph) -> VarType:
    """Returns a node's precision: that of the autocast block it was built in, or else runs in.

    A disabled block wins.
    """
    source = node.source
    if graph.precision == FP32 or (source and source.role & (OpRole.Optimize | OpRole.LRSched)):
        return FP32
    return (source and source.precision) or graph.precision or FP32


def _is_float32(value: Value) -> bool:
    return value.spec.dtype == FP32 and value.spec.kind == VarType.LOD_TENSOR


class _Caster:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.nodes: list[Node] = []
        self.dtypes = dict.fromkeys(graph.sources(), FP32)
        self.copies: dict[tuple[Value, VarType], Value] = {}
        self.originals: dict[Value, Value] = {}
        self.wide_gradients: set[Value] = set()  # of float32 values, so that they are added up in float32
        trained = {node.input(slot) for node in graph.nodes for slot in node.definition.updates.values()}
        accumulated = {value for name, value in graph.state.items() if name in graph.stores} - trained
        self.weights = graph.stored() - accumulated

    def run(self) -> None:
        for node in self.graph.nodes:
            self._visit(node)
        self.graph.fetches = [self._as(value, FP32) for value in self.graph.fetches]
        self.graph.stores = {name: self._as(value, FP32) for name, value in self.graph.stores.items()}
        self.graph.nodes = self.nodes

    def _visit(self, node: Node) -> None:
        definition = node.definition
        slots = [slot for slot in definition.inputs if not slot.shape_only and slot.name in node.inputs]
        dtype = node.precision = self._choose(node, [slot for slot in slots if not slot.private])

        def dtype_of(slot: Slot) -> VarType:
            return FP32 if slot.private or stays_float32(definition, slot) else dtype

        for slot in slots if definition.precision != "any" else ():
            node.inputs[slot.name] = [self._as(value, dtype_of(slot), node) for value in node.inputs[slot.name]]
        if READS in node.inputs and node.body:
            node.inputs[READS] = [self._for_body(node, *pair) for pair in zip(node.inputs[READS], node.body.captured)]
        for slot in definition.outputs:
            for value in filter(None, node.outputs.get(slot.name, ())):
                self.dtypes[value] = dtype_of(slot) if _is_float32(value) else FP32
        if node.forward:
            self._note_wide_gradients(node, node.forward)
        self.nodes.append(node)

    def _choose(self, node: Node, slots: list[Slot]) -> VarType:
        if node.forward and node.forward.precision:  # which it lacks if it has been fused away
            return node.forward.precision
        given = [
            value for slot in slots if not stays_float32(node.definition, slot) for value in node.inputs[slot.name]
        ]
        floats = [value for value in given if value.spec.dtype in FLOATING]
        if not floats or not all(map(_is_float32, floats)):
            return FP32
        activations = [FP32 if v in self.wide_gradients else self.dtypes[v] for v in floats if v not in self.weights]
        return working_dtype(node.definition, _wanted(node, self.graph), activations)

    def _as(self, value: Value, dtype: VarType, reader: Node | None = None) -> Value:
        if self.dtypes[value] == dtype or not _is_float32(value):
            return value
        if (value, dtype) not in self.copies:
            node, copy = apply(convert, value, reader.source if reader else None)
            node.attrs["dtype"] = dtype
            self.nodes.append(node)
            self.copies[value, dtype], self.dtypes[copy], self.originals[copy] = copy, dtype, value
        return self.copies[value, dtype]

    def _for_body(self, node: Node, value: Value, argument: Value) -> Value:
        """Casts a weight that a loop only multiplies by once, outside it, instead of at every step."""
        assert node.body is not None
        readers = [inner for inner in node.body.graph.nodes if argument in inner.reads()]
        dtypes = {working_dtype(inner.definition, _wanted(inner, self.graph), ()) for inner in readers}
        if value not in self.weights or len(dtypes) != 1 or argument in (*node.body.emitted, *node.body.kept):
            return value
        self.graph.weights.add(rounded := self._as(value, dtypes.pop(), node))
        return rounded

    def _note_wide_gradients(self, node: Node, forward: Node) -> None:
        for slot, values in forward.inputs.items():
            for value, gradient in zip(values, node.outputs.get(forward.definition.gradient_slot(slot), ())):
                if gradient and self.dtypes.get(self.originals.get(value, value)) == FP32:
                    self.wide_gradients.add(gradient)
