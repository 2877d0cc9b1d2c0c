"""Reverse-mode differentiation, which appends gradient operators to the program itself."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

from oarlock.errors import ArgumentError, UnsupportedError
from oarlock.ir import unique_name
from oarlock.ir.block import Block
from oarlock.ir.nesting import building_in, lineage, new_body
from oarlock.ir.operator import Names, Operator
from oarlock.ir.schema import EMPTY, GRAD, OpDef, Slot
from oarlock.ir.types import OpRole, VarType
from oarlock.ir.variable import Variable
from oarlock.transforms.body import RESULTS, SEEDS
from oarlock.transforms.gradient_path import Path, Step, differentiable_outputs
from oarlock.transforms.graph import Graph, Node, Value
from oarlock.transforms.linking import OCCURRENCE
from oarlock.transforms.lower import Lowering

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
    Inside a branch, the gradients go back through the blocks around it too.
    """
    block = targets[0].block.program.current_block()
    if hidden := [target.name for target in targets if block._find_var_recursive(target.name) is None]:
        raise ArgumentError(f"cannot differentiate '{hidden[0]}' here: it exists only inside a loop or a branch")
    visible = lineage(block)
    lowering = Lowering(block).walk(op for each in visible for op in each.ops)
    stopped = {*blocked, *(name for each in visible for name, variable in each.vars.items() if variable.stop_gradient)}
    ends = [lowering.read(target.name) for target in targets]
    dependent = None if sources is None else _dependent_on(lowering.graph, sources)

    def accepts(value: Value) -> bool:
        return value.name not in stopped and (dependent is None or value in dependent)

    with block.program.role_guard(OpRole.Backward):
        backward = _Backward(block, Path(lowering, ends, accepts, blocked), hook)
        for target, end, seed in zip(targets, ends, seeds):
            backward.seed_target(target, end, seed)
        gradients = backward.run()
    made = {value: position for position, node in enumerate(lowering.graph.nodes) for value in node.writes()}
    return {value.name: gradients[value] for value in sorted(gradients, key=lambda value: -made.get(value, -1))}


def _dependent_on(graph: Graph, sources: Collection[str]) -> set[Value]:
    found = {value for name, value in graph.state.items() if name in sources}
    for node in graph.nodes:
        depends = any(value in found for value in node.reads())
        found.update(value for value in node.writes() if depends or value.name in sources)
    return found


class _Backward:
    """Differentiates one block. For a loop's body, the gradients of its `arguments` are those of one step."""

    def __init__(self, block: Block, path: Path, hook: Hook | None, arguments: Collection[Value] = ()) -> None:
        self.block, self.path, self.hook, self.arguments = block, path, hook, arguments
        self.terms: defaultdict[Value, list[Variable]] = defaultdict(list)
        self.gradients: dict[Value, Variable] = {}
        from_bodies = (value for node in path.lowering.graph.nodes if node.body for value in node.writes())
        self._maybe_absent = {*arguments, *from_bodies}

    def run(self) -> dict[Value, Variable]:
        for step in self.path.steps:
            self._append_gradient(step)
        return self.gradients

    def seed_target(self, target: Variable, end: Value, seed: Variable | None) -> None:
        if seed is not None:
            self._seed(end, "assign", {"X": seed})
        elif target.shape == (1,):
            role = OpRole.Backward | OpRole.Loss
            self._seed(end, "fill_constant", {}, shape=[1], dtype=target.dtype, value=1.0, op_role=role)
        else:
            self._seed(end, "fill_any_like", {"X": target}, value=1.0)

    def _seed(self, end: Value, op_type: str, inputs: dict[str, object], **attrs: object) -> None:
        end = self.path.original(end)
        self.block.append_op(op_type, inputs, {"Out": self._new_term(end)}, attrs)
        self._add_up(end)

    def _append_gradient(self, step: Step) -> None:
        node = step.node
        forward, definition = node.source, node.definition.gradient
        assert forward is not None and definition is not None
        inputs = {slot: names for slot, names in (forward.inputs | forward.outputs).items() if names}
        candidates = self.path.lowering.linker.matching(forward.type, inputs)
        op = self._draft(definition, forward, inputs | self._incoming(node, definition))
        if len(candidates) > 1:
            op._set_attr(OCCURRENCE, candidates.index(node))

        if step.inner:
            sparse = self._differentiate_body(step, step.inner, op)
        else:
            sparse = [bool(node.attrs.get(node.definition.sparse_gradient_if.get(at, ""))) for at, _ in step.receivers]
        outputs: Names = {}
        for (slot, value), is_sparse in zip(step.receivers, sparse):
            key, name = node.definition.gradient_slot(slot), self._new_term(value, is_sparse).name if value else EMPTY
            outputs[key] = (*outputs.get(key, ()), name)
        op.outputs = {slot: names for slot, names in outputs.items() if set(names) != {EMPTY}}
        self.block.add_op(op, {})
        for value in dict.fromkeys(value for _, value in step.receivers if value):
            self._add_up(value)

    def _incoming(self, node: Node, definition: OpDef) -> Names:
        """Finds the gradients of a node's outputs. An unused output gets zeros, unless the rule can do without."""
        found: Names = {}
        optional = {slot.name for slot in definition.inputs if slot.optional}
        for slot, values in differentiable_outputs(node):
            key = node.definition.gradient_slot(slot.name)
            if node.body:
                found[key] = tuple(self.gradients[value].name if value in self.gradients else EMPTY for value in values)
            elif any(value in self.gradients for value in values) or (values and (slot.many or key not in optional)):
                found[key] = tuple(map(self._gradient_or_zeros, _without_gaps(node, slot, values)))
        return found

    def _differentiate_body(self, step: Step, path: Path, op: Operator) -> list[bool]:
        """Builds the gradient operator's body.

        Returns, for each differentiable input, whether its gradient is sparse.
        """
        body = step.node.body
        assert body is not None
        with building_in(new_body(body.lowering.block)) as block:
            block.forward_block_idx = block.parent_idx
            inner = _Backward(block, path, self.hook, set(body.arguments))
            sent = [end and inner._new_variable(f"{end.name}{GRAD}@SENT", end) for end in step.seeds]
            for end, seed in zip(step.seeds, sent):
                if end:
                    inner._seed(end, "gradient_or_zero", {"Gradient": seed, "X": end.name})
            found = inner.run()
            for value in (*body.stepwise, *body.carried):
                if value in found and found[value].type == VarType.SELECTED_ROWS:
                    rows, found[value] = found[value], inner._new_variable(f"{value.name}{GRAD}", value)
                    block.append_op("assign", {"X": rows}, {"Out": found[value]})
        results = list(map(found.get, body.arguments))
        kinds = [each.type if each else own.spec.kind for each, own in zip(results, body.arguments)]
        op._set_attr("sub_block", block)
        op._set_attr("kinds", [kind if value else -1 for kind, (_, value) in zip(kinds, step.receivers)])
        op._set_attr(SEEDS, [each.name if each else EMPTY for each in sent])
        op._set_attr(RESULTS, [each.name if each else EMPTY for each in results])
        return [kind == VarType.SELECTED_ROWS for kind in kinds]

    def _draft(self, definition: OpDef, forward: Operator, inputs: Names) -> Operator:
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
        while self.block._find_var_recursive(free):
            free = unique_name.generate(name)
        is_array = value.spec.kind == VarType.LOD_TENSOR_ARRAY
        kind = VarType.SELECTED_ROWS if sparse else value.spec.kind if is_array else VarType.LOD_TENSOR
        return self.block.create_var(name=free, shape=value.spec.shape, dtype=value.spec.dtype, type=kind)

    def _new_term(self, value: Value, sparse: bool = False) -> Variable:
        suffix = f"@RENAME@block{self.block.idx}@{len(self.terms[value])}" if self.path.expected[value] > 1 else ""
        self.terms[value].append(self._new_variable(f"{value.name}{GRAD}{suffix}", value, sparse))
        return self.terms[value][-1]

    def _add_up(self, value: Value) -> None:
        terms = self.terms[value]
        if len(terms) < self.path.expected[value]:
            return
        total = terms[0]
        if len(terms) > 1:
            sparse = all(term.type == VarType.SELECTED_ROWS for term in terms)
            total = self._new_variable(f"{value.name}{GRAD}", value, sparse)
            is_plain = value.spec.kind != VarType.LOD_TENSOR_ARRAY and value not in self._maybe_absent
            self.block.append_op("sum" if is_plain else "sum_gradients", {"X": terms}, {"Out": total})
        self.gradients[value] = total
        if self.hook and value not in self.arguments:
            self.hook(self.block._var_recursive(value.name), total)


def _without_gaps(node: Node, slot: Slot, values: list[Value | None]) -> list[Value]:
    """Fills the places of inputs that get no gradient with stand-ins of the same shape."""
    originals = node.forward.inputs[slot.name.rpartition(GRAD)[0]] if node.forward else []
    return [value or originals[position].new_version() for position, value in enumerate(values)]
