"""Reverse-mode differentiation, which appends gradient operators to the program itself."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence

from oarlock.errors import UnsupportedError
from oarlock.ir import unique_name
from oarlock.ir.block import Block
from oarlock.ir.operator import Operator
from oarlock.ir.schema import EMPTY, GRAD, OpDef, Slot
from oarlock.ir.types import FLOATING, OpRole, VarType
from oarlock.ir.variable import Variable
from oarlock.transforms.graph import Node, Value
from oarlock.transforms.lower import OCCURRENCE, Lowering

# Called with a variable and its gradient once that is complete, before anything reads it.
Hook = Callable[[Variable, Variable], None]


def differentiate(
    targets: Sequence[Variable],
    seeds: Sequence[Variable | None],
    *,
    sources: Collection[str] | None = None,
    blocked: Collection[str] = (),
    hook: Hook | None = None,
) -> dict[str, Variable]:
    """Appends the gradients of the targets, each weighted by its seed (or by ones), and returns them by name.

    With `sources`, only what depends on those variables gets a gradient. None passes through the `blocked` names or
    a variable with `stop_gradient`. For a variable that is overwritten, the gradient is that of its first value.
    """
    block = targets[0].block
    if block.idx != 0:
        raise UnsupportedError("gradients inside a control-flow block are not supported")
    with block.program.role_guard(OpRole.Backward):
        return _Backward(block, sources, blocked, hook).run(targets, seeds)


class _Backward:
    def __init__(self, block: Block, sources: Collection[str] | None, blocked: Collection[str], hook: Hook | None):
        self.block = block
        self.hook = hook
        self.lowering = Lowering(block)
        self.blocked = set(blocked) | {name for name, variable in block.vars.items() if variable.stop_gradient}
        self.dependent = None if sources is None else self._dependent_on(sources)
        self.expected: Counter[Value] = Counter()  # how many terms each gradient is the sum of
        self.terms: defaultdict[Value, list[Variable]] = defaultdict(list)
        self.gradients: dict[Value, Variable] = {}

    def run(self, targets: Sequence[Variable], seeds: Sequence[Variable | None]) -> dict[str, Variable]:
        ends = [self._original(self.lowering.read(target.name)) for target in targets]
        self.expected.update(ends)
        path = []
        for node in reversed(self.lowering.graph.nodes):
            if self._has_incoming(node) and (inputs := [value for _, value in self._receivers(node) if value]):
                self.expected.update(inputs)
                path.append(node)

        for target, end, seed in zip(targets, ends, seeds):
            self._seed(target, end, seed)
        for node in path:
            self._append_gradient(node)
        made = {value: position for position, node in enumerate(self.lowering.graph.nodes) for value in node.writes()}
        latest_first = sorted(self.gradients, key=lambda value: -made.get(value, -1))
        return {value.name: self.gradients[value] for value in latest_first}

    def _dependent_on(self, sources: Collection[str]) -> set[Value]:
        found = {value for name, value in self.lowering.graph.state.items() if name in sources}
        for node in self.lowering.graph.nodes:
            depends = any(value in found for value in node.reads())
            found.update(value for value in node.writes() if depends or value.name in sources)
        return found

    def _original(self, value: Value) -> Value:
        """A parameter is one value before and after an optimizer's update."""
        while value in self.lowering.updated_from:
            value = self.lowering.updated_from[value]
        return value

    def _incoming(self, node: Node) -> Iterator[tuple[Slot, list[Value | None]]]:
        return ((slot, node.outputs.get(slot.name, [])) for slot in node.definition.outputs if slot.differentiable)

    def _has_incoming(self, node: Node) -> bool:
        found = any(value in self.expected for _, values in self._incoming(node) for value in values)
        if found and node.body and any(value for _, value in self._receivers(node)):
            site = node.source.site if node.source else None
            raise UnsupportedError(
                f"no gradient can pass through {node.type}; set stop_gradient on its result", site=site
            )
        return found and node.definition.derive_gradient is not None

    def _receivers(self, node: Node) -> Iterator[tuple[str, Value | None]]:
        """Each differentiable input with its slot, or None in place of one that gets no gradient."""
        for slot in node.definition.inputs:
            for value in map(self._original, node.inputs.get(slot.name, ()) if slot.differentiable else ()):
                receives = value.spec.dtype in FLOATING and value.name not in self.blocked
                yield slot.name, value if receives and (self.dependent is None or value in self.dependent) else None

    def _seed(self, target: Variable, end: Value, seed: Variable | None) -> None:
        term = self._new_term(end)
        if seed is not None:
            self.block.append_op("assign", {"X": seed}, {"Out": term})
        elif target.shape == (1,):
            attrs = {"shape": [1], "dtype": target.dtype, "value": 1.0, "op_role": OpRole.Backward | OpRole.Loss}
            self.block.append_op("fill_constant", {}, {"Out": term}, attrs)
        else:
            self.block.append_op("fill_any_like", {"X": target}, {"Out": term}, {"value": 1.0})
        self._add_up(end)

    def _append_gradient(self, node: Node) -> None:
        forward, definition = node.source, node.definition.gradient
        assert forward is not None and definition is not None
        inputs = {slot: names for slot, names in (forward.inputs | forward.outputs).items() if names}
        twins = self.lowering.matching(forward.type, inputs)
        for slot, values in self._incoming(node):
            # The tape needs no gradient for an output that went unused; a rule or a list gets zeros.
            if any(value in self.gradients for value in values) or (values and (slot.many or not definition.taped)):
                inputs[node.definition.gradient_slot(slot.name)] = tuple(
                    map(self._gradient_or_zeros, _without_gaps(node, slot, values))
                )

        receivers = list(self._receivers(node))
        outputs: dict[str, tuple[str, ...]] = {}
        for slot_name, value in receivers:
            sparse = bool(node.attrs.get(node.definition.sparse_gradient_if.get(slot_name, "")))
            key, name = node.definition.gradient_slot(slot_name), self._new_term(value, sparse).name if value else EMPTY
            outputs[key] = (*outputs.get(key, ()), name)

        op = self._draft(definition, forward, inputs)
        op.outputs = {slot: names for slot, names in outputs.items() if set(names) != {EMPTY}}
        if len(twins) > 1:
            op._set_attr(OCCURRENCE, twins.index(node))
        self.block.add_op(op, {})
        for value in dict.fromkeys(value for _, value in receivers if value):
            self._add_up(value)

    def _draft(self, definition: OpDef, forward: Operator, inputs: dict[str, tuple[str, ...]]) -> Operator:
        op = forward.copy_to(self.block)
        op.type, op.inputs = definition.type, inputs
        if op.has_attr(OCCURRENCE):
            op._remove_attr(OCCURRENCE)
        op._set_attr("op_role", OpRole.Backward)
        op._set_attr("op_role_var", [])
        return op

    def _gradient_or_zeros(self, value: Value) -> str:
        if value in self.gradients:
            if value.spec.kind == VarType.SELECTED_ROWS:
                raise UnsupportedError(f"the sparse gradient '{value.name}' cannot be differentiated again")
            return self.gradients[value].name
        zeros = self._new_variable(f"{value.name}{GRAD}", value)
        self.block.append_op("fill_zeros_like", {"X": value.name}, {"Out": zeros})
        return zeros.name

    def _new_variable(self, name: str, value: Value, sparse: bool = False) -> Variable:
        free = name
        while self.block.has_var(free):
            free = unique_name.generate(name)
        kind = VarType.SELECTED_ROWS if sparse else VarType.LOD_TENSOR
        return self.block.create_var(name=free, shape=value.spec.shape, dtype=value.spec.dtype, type=kind)

    def _new_term(self, value: Value, sparse: bool = False) -> Variable:
        suffix = f"@RENAME@block0@{len(self.terms[value])}" if self.expected[value] > 1 else ""
        self.terms[value].append(self._new_variable(f"{value.name}{GRAD}{suffix}", value, sparse))
        return self.terms[value][-1]

    def _add_up(self, value: Value) -> None:
        terms = self.terms[value]
        if len(terms) < self.expected[value]:
            return
        total = terms[0]
        if len(terms) > 1:
            total = self._new_variable(f"{value.name}{GRAD}", value)
            self.block.append_op("sum", {"X": terms}, {"Out": total})
        self.gradients[value] = total
        if self.hook:
            self.hook(self.block.var(value.name), total)


def _without_gaps(node: Node, slot: Slot, values: list[Value | None]) -> list[Value]:
    """A gradient operator leaves a gap for each input that gets no gradient. A twin of that input has its shape."""
    originals = node.forward.inputs[slot.name.rpartition(GRAD)[0]] if node.forward else []
    return [value or originals[position].twin() for position, value in enumerate(values)]
