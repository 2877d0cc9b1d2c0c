"""Runs a quantized model's layers on integers. `ops/quant/quantize.py` describes the patterns to look for."""

from collections import Counter, defaultdict

from oarlock.ir.schema import OpDef
from oarlock.ir.types import Spec, VarType
from oarlock.ops.fused.inference import fold_batch_norm
from oarlock.ops.math.matrix import linear, row_axes
from oarlock.ops.nn.convolution import conv_bias
from oarlock.ops.quant import int8
from oarlock.ops.quant.quantize import TIES_TO_EVEN
from oarlock.ops.quant.roles import CONVOLUTIONS, LOOKUPS, is_never_negative, only_selects
from oarlock.transforms.dead_code import remove_dead_code
from oarlock.transforms.graph import UNKNOWN, Graph, Node, Value
from oarlock.transforms.serving import only_predicts

_LAYERS = (int8.int8_conv, int8.int8_linear)


def find_int8(graph: Graph) -> None:
    """Makes each rounding a pair of conversions to and from bytes, and lets int8 weights be fused like any others."""
    if not _applies(graph):
        return
    fixed = {value for name, value in graph.state.items() if name not in graph.stores}
    producers = _producers(graph)
    unsigned: set[Value] = set()
    grids, nodes = list[Node](), list[Node]()
    for node in graph.nodes:
        operands = [value in unsigned for slot in ("X", "Y") for value in node.inputs.get(slot, ())]
        if is_never_negative(node.type, operands):
            unsigned.update(filter(None, node.outputs.get(node.definition.outputs[0].name, ())))

        if node.type == "dequantize_linear" and fixed.issuperset(node.reads()):
            (weight,) = node.writes()
            weight.spec = Spec(node.input("X").spec.shape, node.input("Scale").spec.dtype)
            graph.weights.add(weight)
        elif (x := _rounded(node, producers, fixed)) is not None:
            attrs = {"bit_length": node.attrs["bit_length"], "signed": x not in unsigned}
            grid = _add(grids, int8.grid_of, {"X": node.inputs["Scale"]}, attrs, node)
            narrow = _add(nodes, int8.to_bytes, {"X": [x], "Grid": [grid]}, {}, node)
            node = Node(int8.from_bytes, {"X": [narrow], "Grid": [grid]}, {"Out": [*node.writes()]}, {}, node.source)
        nodes.append(node)
    graph.nodes = grids + nodes
    remove_dead_code(graph)


def use_int8(graph: Graph) -> None:
    """Gives integer kernels to the layers that read bytes and int8 weights, and has them write bytes where they can."""
    if not _applies(graph):
        return
    producers, nodes = _producers(graph), list[Node]()
    for node in graph.nodes:
        nodes.append(_as_lookup(node, producers, graph) or _as_layer(node, producers, graph, nodes) or node)
    graph.nodes = nodes
    remove_dead_code(graph)
    _Narrowing(graph).run()
    remove_dead_code(graph)


def _applies(graph: Graph) -> bool:
    is_quantized = any(node.type == "dequantize_linear" for node in graph.nodes)
    return is_quantized and graph.device == "cpu" and graph.arguments is None and only_predicts(graph)


def _producers(graph: Graph) -> dict[Value, Node]:
    return {value: node for node in graph.nodes for value in node.writes()}


def _add(nodes: list[Node], definition: OpDef, inputs: dict[str, list[Value]], attrs: dict, origin: Node) -> Value:
    result = Value(definition.type, UNKNOWN)
    nodes.append(Node(definition, inputs, {"Out": [result]}, attrs, origin.source))
    return result


def _rounded(node: Node, producers: dict[Value, Node], fixed: set[Value]) -> Value | None:
    """The float32 value that this node ends rounding to one grid of at most 8 bits."""
    first = producers.get(node.input("X")) if node.type == "dequantize_linear" else None
    if first is None or first.type != "quantize_linear" or first.inputs["Scale"] != node.inputs["Scale"]:
        return None
    if first.attrs != {**node.attrs, "round_type": TIES_TO_EVEN, "quant_axis": -1} or node.attrs["quant_axis"] >= 0:
        return None
    if node.input("Scale") not in fixed:
        return None
    return first.input("X") if node.attrs["bit_length"] <= 8 and first.input("X").spec.dtype == VarType.FP32 else None


def _measured(value: Value, producers: dict[Value, Node]) -> Value | None:
    """The float32 value of which this is the dynamic rounding."""
    node = producers.get(value)
    if node is None or node.type != "fake_channel_wise_quantize_dequantize_abs_max" or node.outputs["Out"] != [value]:
        return None
    x, is_by_row = node.input("X"), (node.attrs["quant_axis"], node.attrs["bit_length"]) == (0, 8)
    return x if is_by_row and x.spec.dtype == VarType.FP32 and x.spec.rank > 1 else None


def _measured_rows(value: Value, leading: int, producers: dict[Value, Node]) -> tuple[Value, int] | None:
    """The same for the input of a product, which may be rounded as a matrix, and the axis at which a range starts."""
    if x := _measured(value, producers):
        return x, 1
    restoring = producers.get(value)
    if restoring is None or restoring.type != "reshape2" or "Shape" not in restoring.inputs:
        return None
    matrix = _measured(restoring.input("X"), producers)
    flattening, shape = producers.get(matrix) if matrix else None, producers.get(restoring.input("Shape"))
    if flattening is None or shape is None or (flattening.type, shape.type) != ("flatten2", "shape"):
        return None
    x, axis = flattening.input("X"), flattening.attrs["axis"]
    return (x, axis) if shape.input("Input") is x and axis == leading % x.spec.rank else None


def _levels(weight: Value, axis: int, producers: dict[Value, Node], graph: Graph) -> Node | None:
    """The node that widens this weight, if it has one scale or one along this axis."""
    node = producers.get(weight)
    if node is None or weight not in graph.weights or weight.spec.dtype != VarType.FP32:
        return None
    return node if node.type == "dequantize_linear" and node.attrs["quant_axis"] in (-1, axis) else None


def _as_lookup(node: Node, producers: dict[Value, Node], graph: Graph) -> Node | None:
    table = _levels(node.input("W"), 0, producers, graph) if node.type in LOOKUPS else None
    if table is None or table.attrs["quant_axis"] != 0:
        return None
    inputs = {"W": table.inputs["X"], "Scale": table.inputs["Scale"], "Ids": node.inputs["Ids"]}
    attrs = {**node.attrs, "op_type": node.type, "bit_length": table.attrs["bit_length"]}
    return Node(int8.int8_lookup, inputs, node.outputs, attrs, node.source)


def _as_layer(node: Node, producers: dict[Value, Node], graph: Graph, nodes: list[Node]) -> Node | None:
    """Adds the nodes that prepare its weights to `nodes`."""

    def as_bytes(slot: str) -> Node | None:
        found = producers.get(node.input(slot))
        return found if found and found.definition is int8.from_bytes else None

    attrs = {"epilogue": "none", **node.attrs}
    if node.definition is conv_bias or node.type in CONVOLUTIONS:
        definition, x, weight, axis, rank = int8.int8_conv, as_bytes("Input"), node.input("Filter"), 0, 4
    elif node.definition is linear or row_axes(node.type, node.attrs):
        definition, x, weight, axis, rank = int8.int8_linear, as_bytes("X"), node.input("Y"), 1, 2
        attrs.setdefault("x_num_col_dims", -1)
    else:
        return None
    folding = producers[weight] if weight in producers and producers[weight].definition is fold_batch_norm else None
    levels = _levels(folding.input("Weight") if folding else weight, axis, producers, graph)
    measured = _measured_rows(node.input("X"), attrs["x_num_col_dims"], producers) if rank == 2 else None
    if not (x or measured) or levels is None or weight.spec.rank != rank:
        return None

    parts = {"X": levels.inputs["X"], "Scale": levels.inputs["Scale"], "Bias": node.inputs.get("Bias", [])}
    if folding:  # it multiplies each channel, so the scales can take it and leave the levels alone
        scale, bias = Value("scale", UNKNOWN), Value("bias", UNKNOWN)
        given, flat = {**folding.inputs, "Weight": parts["Scale"]}, {**folding.attrs, "channel_axis": 0}
        nodes.append(Node(fold_batch_norm, given, {"WeightOut": [scale], "BiasOut": [bias]}, flat, folding.source))
        parts.update(Scale=[scale], Bias=[bias])
    if measured:
        definition, inputs = int8.int8_dynamic_linear, {"X": [measured[0]], "Bias": parts.pop("Bias")}
        attrs["range_axis"] = measured[1]
    elif x:
        inputs = dict(x.inputs)
    inputs["Weights"] = [_add(nodes, int8.int8_weights, parts, {"bit_length": levels.attrs["bit_length"]}, node)]
    if "Residual" in node.inputs:
        inputs["Residual"] = node.inputs["Residual"]
        if residual := as_bytes("Residual"):
            inputs.update(Residual=residual.inputs["X"], ResidualGrid=residual.inputs["Grid"])
    return Node(definition, inputs, {"Out": [*node.writes()]}, attrs, node.source)


class _Narrowing:
    """Moves each conversion to bytes up through the operators that only select, and into the layer above those."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.producers = graph, _producers(graph)
        self.readers = Counter([*graph.results(), *(value for node in graph.nodes for value in node.reads())])
        self.before: defaultdict[Node, list[Node]] = defaultdict(list)

    def run(self) -> None:
        moved: dict[Value, Value] = {}
        for node in self.graph.nodes:
            node.substitute(moved)
            if node.definition is int8.to_bytes:
                moved[next(node.writes())] = self._bytes_of(node.input("X"), node.input("Grid"), node)
        self.graph.nodes = [each for node in self.graph.nodes for each in (*self.before[node], node)]

    def _bytes_of(self, value: Value, grid: Value, reader: Node) -> Value:
        node = self.producers.get(value) if self.readers[value] == 1 else None
        if node and node.type == "relu" and not self.producers[grid].attrs["signed"]:
            return self._bytes_of(node.input("X"), grid, node)  # the grid starts at zero
        if node and node.definition in _LAYERS:
            node.inputs["OutGrid"] = [grid]
        elif node and only_selects(node.type, node.attrs):
            node.inputs["X"] = [self._bytes_of(each, grid, node) for each in node.inputs["X"]]
            node.definition = int8.int8_max_pool if node.type == "pool2d" else node.definition
        else:
            value = _add(self.before[reader], int8.to_bytes, {"X": [value], "Grid": [grid]}, {}, reader)
        value.spec = value.spec._replace(dtype=VarType.UINT8)
        return value
