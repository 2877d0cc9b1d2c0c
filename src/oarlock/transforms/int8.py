"""Runs a quantized model on integers. `ops/quant/quantize.py` describes how such a model is written."""

from collections import defaultdict

from oarlock.ir.schema import OpDef
from oarlock.ir.types import Spec, VarType
from oarlock.ops.fused.inference import fold_batch_norm
from oarlock.ops.nn.composites import conv_bias, linear
from oarlock.ops.nn.embedding import lookup
from oarlock.ops.quant import int8
from oarlock.ops.quant.quantize import TIES_TO_EVEN
from oarlock.ops.quant.roles import is_never_negative, only_selects
from oarlock.transforms.dead_code import remove_dead_code
from oarlock.transforms.graph import UNKNOWN, Graph, Node, UseDef, Value
from oarlock.transforms.patterns import Either, Op, Var
from oarlock.transforms.rewrite import rewrite, rule
from oarlock.transforms.serving import only_predicts

X, SCALE = Var("x"), Var("scale", stored=True)


def find_int8(graph: Graph) -> None:
    """Replaces quantize/dequantize pairs with int8 casts, and marks dequantized weights as weights."""
    if not _applies(graph):
        return
    fixed = {value for name, value in graph.state.items() if name not in graph.stores}
    unsigned: set[Value | None] = set()
    for node in graph.nodes:
        operands = [value in unsigned for slot in ("X", "Y") for value in node.inputs.get(slot, ())]
        if is_never_negative(node.definition, operands):
            unsigned.add(node.result)
        if node.type == "dequantize_linear" and fixed.issuperset(node.reads()):
            (weight,) = node.writes()
            weight.spec = Spec(node.input("X").spec.shape, node.input("Scale").spec.dtype)
            graph.weights.add(weight)
    rewrite(graph, [cast_to_bytes], fixed=fixed, unsigned=unsigned)
    graph.nodes.sort(key=lambda node: node.definition is not int8.grid_of)  # an earlier layer may come to need one
    remove_dead_code(graph)


def use_int8(graph: Graph) -> None:
    """Gives integer kernels to the layers that read bytes and int8 weights, and has them write bytes where they can."""
    if not _applies(graph):
        return
    rewrite(graph, [int8_lookup, int8_conv, int8_linear, int8_dynamic_linear], weights=graph.weights)
    remove_dead_code(graph)
    _Narrowing(graph).run()
    remove_dead_code(graph)


def _applies(graph: Graph) -> bool:
    is_quantized = any(node.type == "dequantize_linear" for node in graph.nodes)
    return is_quantized and graph.device == "cpu" and graph.arguments is None and only_predicts(graph)


def _add(nodes: list[Node], definition: OpDef, inputs: dict[str, list[Value]], origin: Node, **attrs: object) -> Value:
    result = Value(definition.type, UNKNOWN)
    nodes.append(Node(definition, inputs, {"Out": [result]}, attrs, origin.source))
    return result


_QUANTIZED = Op("quantize_linear", X, SCALE, quant_axis=-1, round_type=TIES_TO_EVEN).named("first").shared()


@rule(Op("dequantize_linear", _QUANTIZED, SCALE, quant_axis=-1))
def cast_to_bytes(
    root: Node, first: Node, x: Value, scale: Value, fixed: set[Value], unsigned: set[Value]
) -> list[Node] | None:
    """dequantize(quantize(x)), for float32, one fixed scale and at most 8 bits."""
    bits, nodes = root.attrs["bit_length"], list[Node]()
    if bits != first.attrs["bit_length"] or bits > 8 or scale not in fixed or x.spec.dtype != VarType.FP32:
        return None
    grid = _add(nodes, int8.grid_of, {"X": [scale]}, root, bit_length=bits, signed=x not in unsigned)
    narrow = _add(nodes, int8.to_bytes, {"X": [x], "Grid": [grid]}, root)
    return [*nodes, Node(int8.from_bytes, {"X": [narrow], "Grid": [grid]}, {"Out": [root.result]}, {}, root.source)]


def _dequantized(*axes: int) -> Op:
    return Op("dequantize_linear", quant_axis=set(axes)).named("levels").shared()


def _int8_weight(axis: int) -> Either:
    """Matches int8 values with one scale, or one along this axis. A batch norm may have been folded into them."""
    return Either(_dequantized(-1, axis), Op(fold_batch_norm, _dequantized(-1, axis)).named("folding").shared())


def _is_float32_weight(levels: Node, rank: int, weights: set[Value]) -> bool:
    (weight,) = levels.writes()
    return weight in weights and weight.spec.dtype == VarType.FP32 and weight.spec.rank == rank


@rule(Op(lookup, _dequantized(0)))
def int8_lookup(root: Node, levels: Node, weights: set[Value]) -> Node | None:
    inputs = {"W": levels.inputs["X"], "Scale": levels.inputs["Scale"], "Ids": root.inputs["Ids"]}
    attrs = {**root.attrs, "bit_length": levels.attrs["bit_length"]}
    node = Node(int8.int8_lookup, inputs, root.outputs, attrs, root.source)
    return node if _is_float32_weight(levels, 2, weights) else None


def _layer(
    definition: OpDef, inputs: dict[str, list[Value]], root: Node, levels: Node, folding: Node | None, **attrs: object
) -> list[Node]:
    """The integer form of a layer, after the nodes that prepare its weights."""
    nodes: list[Node] = []
    parts = {"X": levels.inputs["X"], "Scale": levels.inputs["Scale"], "Bias": root.inputs.get("Bias", [])}
    if folding:  # it multiplies each channel, so the scales can take it and leave the levels alone
        scale, bias = Value("scale", UNKNOWN), Value("bias", UNKNOWN)
        given, flat = {**folding.inputs, "Weight": parts["Scale"]}, {**folding.attrs, "channel_axis": 0}
        nodes.append(Node(fold_batch_norm, given, {"WeightOut": [scale], "BiasOut": [bias]}, flat, folding.source))
        parts.update(Scale=[scale], Bias=[bias])
    if definition is int8.int8_dynamic_linear:
        inputs = {**inputs, "Bias": parts.pop("Bias")}
    packed = _add(nodes, int8.int8_weights, parts, root, bit_length=levels.attrs["bit_length"])
    inputs = {**inputs, "Weights": [packed]}
    return [*nodes, Node(definition, inputs, {"Out": [root.result]}, root.attrs | attrs, root.source)]


_BYTES = Op(int8.from_bytes).shared()


@rule(
    Either(
        Op(conv_bias, _BYTES.named("cast"), _int8_weight(0), ..., _BYTES.named("residual")),
        Op(conv_bias, _BYTES.named("cast"), _int8_weight(0)),
    )
)
def int8_conv(
    root: Node, cast: Node, levels: Node, folding: Node | None, residual: Node | None, weights: set[Value]
) -> list[Node] | None:
    inputs = dict(cast.inputs)
    if residual:
        inputs.update(Residual=residual.inputs["X"], ResidualGrid=residual.inputs["Grid"])
    elif "Residual" in root.inputs:
        inputs.update(Residual=root.inputs["Residual"])
    return _layer(int8.int8_conv, inputs, root, levels, folding) if _is_float32_weight(levels, 4, weights) else None


@rule(Op(linear, _BYTES.named("cast"), _int8_weight(1)))
def int8_linear(root: Node, cast: Node, levels: Node, folding: Node | None, weights: set[Value]) -> list[Node] | None:
    fits = _is_float32_weight(levels, 2, weights)
    return _layer(int8.int8_linear, cast.inputs, root, levels, folding) if fits else None


def _rounded_by_row(x: Var | Op) -> Op:
    return Op("fake_channel_wise_quantize_dequantize_abs_max", x, quant_axis=0, bit_length=8).shared()


# An input with more than two axes is rounded as a matrix, and then given its shape again.
_ROUNDED_AS_MATRIX = Op(
    "reshape2",
    {"X": _rounded_by_row(Op("flatten2", X).named("flattening").shared()), "Shape": Op("shape", X).shared()},
).shared()


@rule(Op(linear, Either(_rounded_by_row(X), _ROUNDED_AS_MATRIX), _int8_weight(1)))
def int8_dynamic_linear(
    root: Node, x: Value, flattening: Node | None, levels: Node, folding: Node | None, weights: set[Value]
) -> list[Node] | None:
    """A product whose input is rounded with a range that each run measures."""
    if x.spec.dtype != VarType.FP32 or x.spec.rank < 2 - bool(flattening) or not _is_float32_weight(levels, 2, weights):
        return None
    axis = flattening.attrs["axis"] if flattening else 1
    if flattening and axis != root.attrs["x_num_col_dims"] % x.spec.rank:
        return None
    return _layer(int8.int8_dynamic_linear, {"X": [x]}, root, levels, folding, range_axis=axis)


class _Narrowing:
    """Moves each cast to bytes earlier: past operators that only select elements, and into the layer before them."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.uses = graph, UseDef(graph)
        self.used_once = set(filter(self.uses.is_used_once, self.uses.producers))
        self.before: defaultdict[Node, list[Node]] = defaultdict(list)

    def run(self) -> None:
        moved: dict[Value, Value] = {}
        for node in self.graph.nodes:
            node.substitute(moved)
            if node.definition is int8.to_bytes:
                moved[next(node.writes())] = self._bytes_of(node.input("X"), node.input("Grid"), node)
        self.graph.nodes = [each for node in self.graph.nodes for each in (*self.before[node], node)]

    def _bytes_of(self, value: Value, grid: Value, reader: Node) -> Value:
        node = self.uses.producers.get(value) if value in self.used_once else None
        if node and node.type == "relu" and not self.uses.producers[grid].attrs["signed"]:
            return self._bytes_of(node.input("X"), grid, node)  # the grid starts at zero
        if node and node.definition in (int8.int8_conv, int8.int8_linear):
            node.inputs["OutGrid"] = [grid]
        elif node and only_selects(node.definition, node.attrs):
            node.inputs["X"] = [self._bytes_of(each, grid, node) for each in node.inputs["X"]]
            node.definition = int8.int8_max_pool if node.type == "pool2d" else node.definition
        else:
            value = _add(self.before[reader], int8.to_bytes, {"X": [value], "Grid": [grid]}, reader)
        value.spec = value.spec._replace(dtype=VarType.UINT8)
        return value
