"""Rewrite rules, each a pattern and a function that builds its replacement, and the driver that applies them."""

import functools
import inspect
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from oarlock.ir.schema import OpDef
from oarlock.transforms.graph import Graph, Node, UseDef, Value
from oarlock.transforms.patterns import Match, Matcher, Op, Pattern, roots

Replacement = Node | list[Node] | None


@dataclass(frozen=True, eq=False)
class Rule:
    patterns: Sequence[Op]
    build: Callable[..., Replacement]
    parameters: Sequence[str]
    keeps_shape: bool
    differentiates: bool


def rule(
    pattern: Pattern, *, keeps_shape: bool = False, differentiates: bool = False
) -> Callable[[Callable[..., Replacement]], Rule]:
    """Makes a rule of a function, which returns the nodes that replace a match, or None to leave it.

    Its parameters are names in the pattern, or `root` for the last node. A name that the match did not bind is None.
    The function must not change the graph, because the driver drops its result if something else still needs a value
    that would vanish.

    keeps_shape     those values have the shape of the result, which stands in for them where only a shape is needed
    differentiates  the replacement is one node, and its own gradient replaces those of the matched nodes
    """
    return lambda build: Rule(
        roots(pattern), build, list(inspect.signature(build).parameters), keeps_shape, differentiates
    )


def rewrite(graph: Graph, rules: Sequence[Rule], **given: object) -> None:
    """Offers each node, in order, to the rules until one applies. Its replacement can be part of a later match.

    `given` holds further arguments that the rules' functions may ask for by name.
    """
    rules = tuple(rules)
    offers = [(node, found) for node in graph.nodes if (found := _candidates(node.definition, rules))]
    if not offers:
        return
    rewriter = _Rewriter(graph, given)
    for node, candidates in offers:
        for pattern, each in candidates:
            if node not in rewriter.positions or rewriter.offer(node, pattern, each):
                break
    graph.nodes = [node for place in rewriter.places for node in place]


@functools.lru_cache(maxsize=4096)
def _candidates(definition: OpDef, rules: tuple[Rule, ...]) -> list[tuple[Op, Rule]]:
    return [(pattern, each) for each in rules for pattern in each.patterns if pattern.admits(definition)]


class _Rewriter:
    def __init__(self, graph: Graph, given: dict[str, object]) -> None:
        self.given = given
        self.uses = UseDef(graph)
        self.matcher = Matcher(self.uses.producers, graph.stored())
        self.places = [[node] for node in graph.nodes]  # what stands where each node stood
        self.positions = {node: at for at, node in enumerate(graph.nodes)}

    @functools.cached_property
    def gradients(self) -> defaultdict[Node | None, list[Node]]:
        """By forward node."""
        found = defaultdict[Node | None, list[Node]](list)
        for node in self.positions:
            found[node.forward].append(node)
        return found

    def offer(self, root: Node, pattern: Op, rule: Rule) -> bool:
        for match in self.matcher.matches(pattern, root):
            names = {**self.given, **match.names, "root": root}
            built = rule.build(*map(names.get, rule.parameters))
            if built and self._apply(match, built if isinstance(built, list) else [built], rule):
                return True
        return False

    def _apply(self, match: Match, built: list[Node], rule: Rule) -> bool:
        old, last = set(match.nodes), built[-1]
        new = dict.fromkeys(built, self.positions[match.nodes[0]])
        last.parts = tuple(part for node in match.nodes for part in node.parts or [node])
        if rule.differentiates and (replaced := [each for part in last.parts for each in self.gradients[part]]):
            if not (gradient := _gradient_of(last, replaced)):
                return False
            old.update(replaced)
            new[gradient] = self.positions[replaced[0]]

        made = {value: position for node, position in new.items() for value in node.writes()}
        lost = [value for node in old for value in node.writes() if value not in made]
        if not self._is_safe(old, new, made, lost, rule.keeps_shape):
            return False
        for node in old:
            self.uses.remove(node)
            self.places[self.positions.pop(node)].remove(node)
        for node, position in new.items():
            self.uses.add(node)
            self.places[position].append(node)
            self.positions[node] = position
        for value in lost:
            for user in self.uses.users(value):
                self.uses.substitute(user, {value: next(last.writes())})
        return True

    def _is_safe(
        self, old: set[Node], new: dict[Node, int], made: dict[Value, int], lost: list[Value], keeps_shape: bool
    ) -> bool:
        """Whether each value would still be there for every node that needs it."""
        uses, (start, *_) = self.uses, new.values()
        for node in old:
            if node.has_effect:
                return False
        for node in new:
            own = set(node.writes())
            for value in node.uses():
                if value in lost or value in own:
                    return False
        for value in lost:
            if value in uses.results or not old.issuperset(uses.readers(value) if keeps_shape else uses.users(value)):
                return False
        for value in (*made, *lost):
            position = made.get(value, start)
            for user in uses.users(value):
                if self.positions[user] <= position and user not in old:
                    return False
        return True


def _gradient_of(node: Node, replaced: Sequence[Node]) -> Node | None:
    """The one gradient node that does the work of those of the node's parts, if they form a closed chain."""
    definition, last, first = node.definition.gradient, node.parts[0], replaced[0]
    by_part = {each.forward: each for each in replaced}
    if (
        definition is None
        or len(by_part) < len(replaced)
        or first.forward is not last
        or node.result is not last.result
    ):
        return None
    seed = first.input(last.definition.gradient_slot(last.definition.main_output))
    # An outside value would be a gradient that joins midway, or a weight that an optimizer has updated since.
    given = {*node.uses(), *(value for each in (*node.parts, *replaced) for value in each.writes())}
    if any(value not in given and (each, value) != (first, seed) for each in replaced for value in each.reads()):
        return None

    gradients = defaultdict[Value, list[Value | None]](list)  # of the node's inputs, one for each use
    for part in reversed(node.parts):
        found = by_part[part].outputs if part in by_part else {}
        for slot, (value,) in part.inputs.items():
            gradients[value] += found.get(part.definition.gradient_slot(slot)) or [None]
    outputs = {node.definition.gradient_slot(slot): [gradients[v].pop(0)] for slot, (v,) in node.inputs.items()}
    results = {slot: list(filter(None, values)) for slot, values in node.outputs.items()}
    available = node.inputs | results | {node.definition.gradient_slot(node.definition.main_output): [seed]}
    inputs = {slot.name: list(available[slot.name]) for slot in definition.inputs if slot.name in available}
    return Node(definition, inputs, outputs, definition.kernel_attrs(node.attrs), first.source, node)
