"""The driver for rules that merge a node with the one that feeds it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from oarlock.transforms.graph import Graph, Node, Value


class Rewriter:
    """What a rule may ask about the graph around the node that it is offered."""

    def __init__(self, graph: Graph) -> None:
        self.nodes: list[Node] = []
        self._state = graph.stored()
        self._readers = Counter([*graph.results(), *(value for node in graph.nodes for value in node.reads())])
        self._producers: dict[Value, Node] = {}
        self._measured: set[Value] = set()
        self._measurers: defaultdict[Value, list[Node]] = defaultdict(list)
        for node in graph.nodes:
            for value in node.measures():
                self._measurers[value].append(node)

    def is_stored(self, value: Value) -> bool:
        return value in self._state

    def absorbable(self, value: Value) -> Node | None:
        """The node that makes this value and nothing else, if the offered node is its only reader."""
        producer = self._producers.get(value)
        if producer is None or self._readers[value] != 1 or value in self._measured:
            return None
        return producer if list(producer.writes()) == [value] else None

    def add(self, node: Node) -> None:
        """Puts a node before the offered one."""
        self._measured.update(node.measures())
        self._producers.update(dict.fromkeys(node.writes(), node))
        self.nodes.append(node)

    def offer(self, node: Node, rules: Sequence["Rule"]) -> None:
        for rule in rules:
            if (merged := rule(node, self)) is not None:
                (result,) = merged.writes()
                for absorbed in set(node.reads()) - set(merged.reads()) - self._state:
                    self._measurers[result] += self._measurers[absorbed]
                    for measurer in self._measurers.pop(absorbed):
                        measurer.substitute({absorbed: result})
                node = merged
                break
        self.add(node)


# Returns a node that does the work of the offered one and of those it absorbs, or None. What it absorbs must have
# the shape of the result, which takes its place wherever only a shape was needed.
Rule = Callable[[Node, Rewriter], Node | None]


def rewrite(graph: Graph, rules: Sequence[Rule]) -> None:
    """One sweep in order, so a merged node can be absorbed in its turn. Absorbed nodes are left as dead code."""
    rewriter = Rewriter(graph)
    for node in graph.nodes:
        rewriter.offer(node, rules)
    graph.nodes = rewriter.nodes
