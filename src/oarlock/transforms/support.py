"""Finds what in a program oarlock cannot run, before any of it has run."""

from collections.abc import Iterator

import oarlock.ops  # noqa: F401  (registers the operators)
from oarlock.ir import schema
from oarlock.ir.inference import infer
from oarlock.ir.known_attributes import refusal
from oarlock.ir.operator import Operator
from oarlock.ir.program import Program
from oarlock.ir.schema import EMPTY, OpDef
from oarlock.ir.types import Spec, VarType

# The executor's feeds and fetches take the place of these.
BOUNDARY = ("feed", "fetch", "read", "create_py_reader", "create_double_buffer_reader")


def lacking_operators(program: Program) -> list[str]:
    types = {op.type for block in program.blocks for op in block.ops}
    return sorted(name for name in types if name not in BOUNDARY and schema.find(name) is None)


def unsupported_uses(program: Program) -> Iterator[tuple[Operator, str]]:
    """Each operator that oarlock has but cannot run as the program uses it, with the reason."""
    ops = [op for block in program.blocks for op in block.ops]
    has_scalars = bool(ops) and program.has_scalars
    read = {name for op in ops for names in op.inputs.values() for name in names} if has_scalars else set()
    for op in ops:
        # A gradient operator takes its attributes and values from its forward one.
        if (definition := schema.find(op.type)) and not definition.forward:
            reason = refusal(definition, op.attrs) or _unknown_input(op, definition)
            if has_scalars and not reason:
                reason = _scalar_that_matters(op, definition, read)
            if reason:
                yield op, reason


def _unknown_input(op: Operator, definition: OpDef) -> str | None:
    if definition.binding:  # what a body reads is found from the body itself
        return None
    known = {slot.name for slot in definition.listed_inputs}.union(definition.attr_slots)
    unknown = [slot for slot, names in op.inputs.items() if names and slot not in known]
    return f"{op.type} does not support the input {unknown[0]}" if unknown else None


def _scalar_that_matters(op: Operator, definition: OpDef, read: set[str]) -> str | None:
    """Kernels hold a 0-D tensor with shape [1]. That matters where it gives another shape than the file declares."""
    declared = {slot: list(_specs(op, names)) for slot, names in op.inputs.items()}
    scalars = [spec for slot in definition.listed_inputs for spec in declared.get(slot.name, ()) if not spec.shape]
    if not scalars or definition.binding:
        return None
    given = {slot: [spec._replace(shape=spec.shape or (1,)) for spec in specs] for slot, specs in declared.items()}
    try:
        found = infer(definition, given, op.attrs)
    except (ValueError, IndexError):
        agrees = False
    else:
        pairs = [
            (ours, theirs)
            for slot, names in op.outputs.items()
            if slot != "XShape" and read.intersection(names)
            for ours, theirs in zip(found.get(slot, ()), _specs(op, names))
            if theirs.kind == VarType.LOD_TENSOR
        ]
        agrees = all(ours.admits(theirs.shape or (1,)) for ours, theirs in pairs)
    return None if agrees else f"{op.type} does not support a 0-D tensor, which Paddle has from 2.5 on"


def _specs(op: Operator, names: tuple[str, ...]) -> Iterator[Spec]:
    variables = (op.block._find_var_recursive(name) for name in names if name != EMPTY)
    return (variable.spec for variable in variables if variable is not None)
