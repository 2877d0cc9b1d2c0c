"""Builds one graph for a training step on several places.

Each place has its own copy of what depends on its feed or on chance. The parameters' gradients are added up across
places, so all that follows from those alone, such as clipping and the optimizer, is the same everywhere and runs once.
"""

import itertools
from collections.abc import Collection, Iterator, Sequence

from oarlock.ir import schema
from oarlock.ir.block import Block
from oarlock.ir.operator import Operator
from oarlock.ir.schema import GRAD
from oarlock.ir.types import OpRole
from oarlock.transforms.graph import Graph, Node, Value
from oarlock.transforms.lower import lower


def name_at(name: str, place: int) -> str:
    return f"{name}@PLACE{place}" if place else name


def loss_seeds(block: Block) -> list[Operator]:
    """The operators that set a loss's own gradient to 1."""
    losses = {name for op in block.ops if op.role == OpRole.Loss for name in op.output_arg_names}
    fills = [op for op in block.ops if op.type in ("fill_constant", "fill_any_like") and op._is_backward_op()]
    return [op for op in fills if op.output("Out")[0].partition(GRAD)[0] in losses]


def lower_on_places(
    block: Block,
    feed_names: Sequence[str],
    fetch_names: Sequence[str],
    count: int,
    apart: Collection[str],
    loss_weight: float,
    pools: bool = False,
) -> tuple[Graph, set[str]]:
    """Lowers a block for all places. Also returns the feeds and persistables that each place has its own of.

    Those are the ones in `apart`, and the persistables that come to differ, such as batch norm's statistics. The graph
    knows them by `name_at`. It has the first place's fetches, then the second's, and so on. If it `pools`, a
    persistable that one operator reads and overwrites is not kept apart: the places update it in turn.
    """
    graphs = [lower(block, feed_names, fetch_names) for _ in range(count)]
    seeds, apart = set(loss_seeds(block)), set(apart)
    for graph in graphs:
        for node in graph.nodes:
            if node.source in seeds:
                node.attrs["value"] *= loss_weight
    while True:
        repeated, differing = _differences(graphs[0], apart)
        more = {name for name, value in graphs[0].stores.items() if value in differing} - apart
        pooled = [name for name in sorted(more) if pools and _updater(graphs[0], name)]
        if not (more := more.difference(pooled)):
            for name in pooled:
                _pool(graphs, name)
            return _merge(graphs, repeated, apart), apart
        apart |= more


def _updater(graph: Graph, name: str) -> Node | None:
    """The node that makes a persistable's last value straight from its first."""
    first, last = graph.state.get(name), graph.stores[name]
    return next((node for node in graph.nodes if last in node.writes() and first in set(node.reads())), None)


def _pool(graphs: list[Graph], name: str) -> None:
    for before, graph in itertools.pairwise(graphs):
        updater = _updater(graph, name)
        assert updater is not None
        updater.substitute({graph.state[name]: before.stores[name]})
    graphs[0].stores[name] = graphs[-1].stores[name]


def _parameter_gradients(node: Node) -> Iterator[Value]:
    if node.source and node.source._is_backward_op():
        names = node.source.attrs.get("op_role_var", ())[1::2]
        yield from (value for value in node.writes() if value.name in names)


def _is_random(op: Operator) -> bool:
    if bodies := op.sub_blocks():
        return any(_is_random(inner) for body in bodies for inner in body.ops)
    definition = schema.find(op.type)
    return definition is not None and definition.random


def _differences(graph: Graph, apart: Collection[str]) -> tuple[set[Node], set[Value]]:
    """The nodes that each place must run, and the values that are not the same everywhere."""
    given = [value for name, value in (*graph.feeds.items(), *graph.state.items()) if name in apart]
    differing = {*given, *(value.lod for value in given if value.lod)}
    differentiated = {node.forward for node in graph.nodes}
    repeated = set()
    for node in graph.nodes:
        is_taped = node.body and node in differentiated  # its tape serves one gradient only
        is_random = node.source and _is_random(node.source)
        if is_taped or is_random or not differing.isdisjoint(node.uses()):
            repeated.add(node)
            differing.update(set(node.writes()).difference(_parameter_gradients(node)))
    return repeated, differing


def _merge(graphs: list[Graph], repeated: set[Node], apart: Collection[str]) -> Graph:
    first, merged = graphs[0], Graph()
    same: dict[Value, Value] = {}  # what stands for a value in the merged graph
    kept: dict[Node, Node] = {}

    def share(values: Sequence[Value]) -> None:
        same.update(dict.fromkeys(values[1:], same.get(values[0], values[0])))

    for place, graph in enumerate(graphs):
        for own, firsts, everyones in (
            (graph.feeds, first.feeds, merged.feeds),
            (graph.state, first.state, merged.state),
        ):
            for name, value in own.items():
                if name in apart or not place:
                    everyones[name_at(name, place)] = value
                    continue
                same[value] = firsts[name]
                if value.lod:
                    same[value.lod] = firsts[name].lod  # type: ignore[assignment]
    merged.constants = first.constants
    for constants in zip(*(graph.constants for graph in graphs)):
        share(constants)

    for nodes in zip(*(graph.nodes for graph in graphs)):
        for node in nodes if nodes[0] in repeated else nodes[:1]:
            node.substitute(same)
            node.forward = node.forward and kept.get(node.forward, node.forward)
            for value in node.writes():
                value.lod = value.lod and same.get(value.lod, value.lod)
            merged.nodes.append(node)
        if nodes[0] not in repeated:
            kept.update(dict.fromkeys(nodes, nodes[0]))
            for values in zip(*(node.writes() for node in nodes)):
                share(values)
        for terms in zip(*map(_parameter_gradients, nodes)):
            total = Value(terms[0].name, terms[0].spec)
            inputs = {"X": [same.get(term, term) for term in terms]}
            merged.nodes.append(Node(schema.lookup("sum"), inputs, {"Out": [total]}, source=nodes[0].source))
            same.update(dict.fromkeys(terms, total))

    for place, graph in enumerate(graphs):
        merged.fetches += [same.get(value, value) for value in graph.fetches]
        for name, value in graph.stores.items():
            if name in apart or not place:
                merged.stores[name_at(name, place)] = same.get(value, value)
    return merged
