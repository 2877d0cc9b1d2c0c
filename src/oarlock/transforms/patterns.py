"""Patterns over a Graph, written as data, and the matcher that finds them.

`Op("sum", [Var("x"), Op("scale", Var("y"), bias=0)])` is x + scale(y) with no bias. A match binds each name to a
value or a node, and a name that appears twice must be the same one both times.
"""

import copy
from collections.abc import Callable, Mapping, Sequence, Set
from types import EllipsisType
from typing import NamedTuple, TypeAlias

from oarlock.ir.schema import OpDef
from oarlock.transforms.graph import Node, Value

Pattern: TypeAlias = "Var | Op | Either"
# A list stands for a slot that holds a list, None for an empty slot, and `...` for anything.
Operand: TypeAlias = "Pattern | list[Pattern] | EllipsisType | None"


class Var(NamedTuple):
    """Matches a value, whatever makes it."""

    name: str
    stored: bool = False  # it must come from the scope, as a weight does
    rank: int | None = None  # as declared


class Op:
    """Matches a node, or as an operand the main output of one.

    `kind` is an operator, its type, or a test of its traits. The operands follow the order of its inputs, or are one
    dict by slot; those left out match anything. An attribute must equal what is given, or be among it if that is a
    set. A node that takes an attribute from a tensor matches only if the pattern names that slot.
    """

    def __init__(
        self, kind: str | OpDef | Callable[[OpDef], object], *operands: "Operand | dict[str, Operand]", **attrs: object
    ) -> None:
        self.kind = kind
        self.by_slot = {slot: each for given in operands if isinstance(given, dict) for slot, each in given.items()}
        self.in_order = [each for each in operands if not isinstance(each, dict)]
        self.attrs = {name: tuple(each) if isinstance(each, Set) else (each,) for name, each in attrs.items()}
        self.name: str | None = None
        self.is_shared = False
        self._operands: dict[OpDef, list[tuple[str, Pattern | list[Pattern] | None]]] = {}

    def named(self, name: str) -> "Op":
        """Binds the node to a name."""
        result = copy.copy(self)
        result.name = name
        return result

    def shared(self) -> "Op":
        """Leaves the node in the graph, so that others may use its result too. By default a rewrite removes it."""
        result = copy.copy(self)
        result.is_shared = True
        return result

    def commuted(self) -> "Either":
        """Matches its two operands in either order."""
        swapped = copy.copy(self)
        swapped.in_order, swapped._operands = self.in_order[::-1], {}
        return Either(self, swapped)

    def operands(self, definition: OpDef) -> list[tuple[str, "Pattern | list[Pattern] | None"]]:
        """What it asks of each of this operator's input slots."""
        if definition not in self._operands:
            pairs = [*zip((slot.name for slot in definition.inputs), self.in_order), *self.by_slot.items()]
            self._operands[definition] = [(slot, each) for slot, each in pairs if not isinstance(each, EllipsisType)]
        return self._operands[definition]

    def admits(self, definition: OpDef) -> bool:
        if definition.on_rows is definition:  # the form for SelectedRows, which shares its type with the dense one
            return False
        if isinstance(self.kind, OpDef):
            return definition is self.kind
        return definition.type == self.kind if isinstance(self.kind, str) else bool(self.kind(definition))


class Either:
    """Matches any of several patterns, which are tried in order."""

    def __init__(self, *options: Pattern) -> None:
        self.options = options


def roots(pattern: Pattern) -> list[Op]:
    """The alternatives for the last node of a pattern."""
    if isinstance(pattern, Either):
        return [root for option in pattern.options for root in roots(option)]
    if isinstance(pattern, Var):
        raise TypeError("a pattern must end in an operator")
    return [pattern]


class Match(NamedTuple):
    names: Mapping[str, Value | Node]
    nodes: tuple[Node, ...]  # those that are not shared, starting with the root

    def binding(self, name: str, found: Value | Node) -> "Match | None":
        if self.names.get(name, found) is not found:
            return None
        return Match({**self.names, name: found}, self.nodes)


class Matcher(NamedTuple):
    producers: Mapping[Value, Node]
    stored: Set[Value]

    def matches(self, pattern: Op, node: Node, so_far: Match = Match({}, ())) -> Sequence[Match]:  # noqa: B008
        """Every way in which the pattern fits the node and what leads to it."""
        definition = node.definition
        if not pattern.admits(definition):
            return ()
        for name, allowed in pattern.attrs.items():
            if node.attrs[name] not in allowed:
                return ()
        for slot in definition.attr_slots:
            if slot in node.inputs and slot not in pattern.by_slot:
                return ()
        match = so_far.binding(pattern.name, node) if pattern.name else so_far
        if match is None:
            return ()
        found = [match if pattern.is_shared else Match(match.names, (*match.nodes, node))]
        for slot, operand in pattern.operands(definition):
            values = node.inputs.get(slot, ())
            expected = [] if operand is None else operand if isinstance(operand, list) else [operand]
            if len(values) != len(expected):
                return ()
            for each, value in zip(expected, values):
                found = [longer for match in found for longer in self._value_matches(each, value, match)]
        return found

    def _value_matches(self, pattern: Pattern, value: Value, so_far: Match) -> Sequence[Match]:
        if isinstance(pattern, Either):
            return [match for option in pattern.options for match in self._value_matches(option, value, so_far)]
        if isinstance(pattern, Op):
            node = self.producers.get(value)
            return self.matches(pattern, node, so_far) if node and node.result is value else ()
        if (pattern.stored and value not in self.stored) or pattern.rank not in (None, value.spec.rank):
            return ()
        match = so_far.binding(pattern.name, value)
        return [match] if match else ()
