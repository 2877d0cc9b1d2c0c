"""Data parallelism across processes: the operators that it adds to programs, and the pass that makes them cheap."""

import math

from oarlock.distributed import collectives
from oarlock.ir.operator import Operator
from oarlock.ir.program import Program
from oarlock.ir.types import OpRole
from oarlock.ops.control.collective import finish_sum, start_sum
from oarlock.transforms.data_parallel import loss_seeds
from oarlock.transforms.graph import UNKNOWN, Graph, Node, Value

_DONE = "spans_workers"  # an attribute of the operators that have been dealt with


def share_gradients(program: Program, loss_weight: float) -> None:
    """Sums each parameter's gradient over the workers as soon as it exists, and so before clipping and weight decay."""
    block = program.global_block()
    for seed in filter(_is_new, loss_seeds(block)):
        seed._set_attr("value", seed.attr("value") * loss_weight)
        seed._set_attr(_DONE, True)
    attrs = {"op_role": int(OpRole.Backward), "op_role_var": [], _DONE: True}
    for at, op in reversed(list(enumerate(block.ops))):
        if op._is_backward_op() and _is_new(op) and (names := op.attrs.get("op_role_var", ())[1::2]):
            op._set_attr(_DONE, True)
            for name in names:
                block._insert_op(at + 1, "c_allreduce_sum", {"X": [name]}, {"Out": [name]}, attrs)


def _is_new(op: Operator) -> bool:
    return not op.attrs.get(_DONE)


def share_parameters(startup: Program) -> None:
    """Ends a startup program by giving every worker the parameters of rank 0."""
    block = startup.global_block()
    shared = {op.input("X")[0] for op in block.ops if op.type == "c_broadcast"}
    made = {name for op in block.ops for name in op.output_arg_names}
    for name in [each.name for each in block.all_parameters() if each.name in made and each.name not in shared]:
        block.append_op("c_broadcast", {"X": [name]}, {"Out": [name]}, {"root": 0})


def overlap_exchanges(graph: Graph) -> None:
    """All-reduces gradients in buckets during the backward pass, and delays the nodes that read the sums.

    The buckets follow from the operators with effects alone, so workers that fetch different things still agree.
    """
    if not any(map(_sums_gradient, graph.nodes)):
        return
    schedule = _Schedule()
    for node in graph.nodes:
        waits = not schedule.awaited.isdisjoint(node.uses())
        if _sums_gradient(node):
            if waits:
                schedule.finish()
            schedule.send(node)
        elif node.has_effect or (node.definition.forward and node.definition.forward.effect):
            schedule.finish()
            schedule.nodes.append(node)
        elif waits:
            schedule.hold(node)
        else:
            schedule.nodes.append(node)
    schedule.finish()
    graph.nodes = schedule.nodes


def _sums_gradient(node: Node) -> bool:
    return node.type == "c_allreduce_sum" and node.source is not None and node.source._is_backward_op()


class _Schedule:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.awaited: set[Value] = set()
        self._bucket: list[Node] = []
        self._held: list[Node] = []
        self._finishes: list[Node] = []
        self._bytes = 0

    def send(self, node: Node) -> None:
        if node.definition.on_rows is node.definition:  # its size is known only once the workers have compared theirs
            self.nodes.append(node)
            return
        spec = node.input("X").spec
        if self._bucket and self._bucket[0].input("X").spec.dtype != spec.dtype:
            self._start()
        self._bucket.append(node)
        self.awaited.update(node.writes())
        self._bytes += 4 * abs(math.prod(spec.shape))
        if self._bytes >= (collectives.BUCKET_BYTES if self._finishes else collectives.FIRST_BUCKET_BYTES):
            self._start()

    def hold(self, node: Node) -> None:
        self._held.append(node)
        self.awaited.update(node.writes())

    def _start(self) -> None:
        if self._bucket:
            transfer, source = Value("transfer", UNKNOWN), self._bucket[0].source
            terms, sums = [n.input("X") for n in self._bucket], [n.outputs["Out"][0] for n in self._bucket]
            self.nodes.append(Node(start_sum, {"X": terms}, {"Transfer": [transfer]}, source=source))
            self._finishes.append(Node(finish_sum, {"Transfer": [transfer]}, {"Out": sums}, source=source))
        self._bucket, self._bytes = [], 0

    def finish(self) -> None:
        self._start()
        self.nodes += [*self._finishes, *self._held]
        self._finishes, self._held, self.awaited = [], [], set()
