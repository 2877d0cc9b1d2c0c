"""Rewrite rules, each a pattern and a function that builds its replacement, and the driver that applies them."""

import inspect
from collections.abc import Callable, Sequence
from typing import NamedTuple

from oarlock.ir.schema import OpDef
from oarlock.transforms.graph import Graph, Node, UseDef
from oarlock.transforms.patterns import Match, Matcher, Op, Pattern, roots

Replacement = Node | list[Node] | None


class Rule(NamedTuple):
    patterns: Sequence[Op]
    build: Callable[..., Replacement]
    parameters: Sequence[str]
    keeps_shape: bool


def rule(pattern: Pattern, *, keeps_shape: bool = False) -> Callable[[Callable[..., Replacement]], Rule]:
    """Makes a rule of a function, which returns the nodes that replace a match, or None to leave it.

    Its parameters are names in the pattern, or `root` for the last node. A name that the match did not bind is None.
    The function must not change the graph, because the driver drops its result if something else still needs a value
    that would vanish. `keeps_shape` says that those values have the shape of the result, which then stands in for
    them wherever only a shape is needed.
    """
    return lambda build: Rule(roots(pattern), build, list(inspect.signature(build).parameters), keeps_shape)


def rewrite(graph: Graph, rules: Sequence[Rule], **given: object) -> None:
    """Offers each node, in order, to the rules until one applies. Its replacement can be part of a later match.

    `given` holds further arguments that the rules' functions may ask for by name.
    """
    candidates: dict[OpDef, list[tuple[Op, Rule]]] = {
        definition: [(pattern, each) for each in rules for pattern in each.patterns if pattern.admits(definition)]
        for definition in {node.definition for node in graph.nodes}
    }
    if not any(candidates.values()):
        return
    rewriter = _Rewriter(graph, given)
    for node in graph.nodes:
        for pattern, each in candidates[node.definition]:
            if rewriter.offer(node, pattern, each):
                break
    graph.nodes = [node for place in rewriter.places for node in place]


class _Rewriter:
    def __init__(self, graph: Graph, given: dict[str, object]) -> None:
        self.given = given
        self.uses = UseDef(graph)
        self.matcher = Matcher(self.uses.producers, graph.stored())
        self.places = [[node] for node in graph.nodes]  # what stands where each node stood
        self.positions = {node: at for at, node in enumerate(graph.nodes)}

    def offer(self, root: Node, pattern: Op, rule: Rule) -> bool:
        for match in self.matcher.matches(pattern, root):
            names = {**self.given, **match.names, "root": root}
            built = rule.build(*map(names.get, rule.parameters))
            if built and self._replace(match, built if isinstance(built, list) else [built], rule):
                return True
        return False

    def _replace(self, match: Match, new: list[Node], rule: Rule) -> bool:
        root, old, uses = match.nodes[0], set(match.nodes), self.uses
        position, written = self.positions[root], {value for node in old for value in node.writes()}
        if any(node.has_effect for node in old) or any(not written.isdisjoint(node.uses()) for node in new):
            return False
        lost = written.difference(*(node.writes() for node in new))
        for value in written:
            users = [user for user in uses.users(value) if user not in old]
            if any(self.positions[user] <= position for user in users):
                return False
            if value in lost and (value in uses.results or not old.issuperset(uses.readers(value))):
                return False
            if value in lost and users and not rule.keeps_shape:
                return False

        for node in old:
            uses.remove(node)
            self.places[self.positions.pop(node)].remove(node)
        for node in new:
            uses.add(node)
            self.places[position].append(node)
            self.positions[node] = position
        for value in lost:
            for user in uses.users(value):
                uses.substitute(user, {value: next(new[-1].writes())})
        return True
