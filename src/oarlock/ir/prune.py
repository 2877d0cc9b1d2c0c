"""Removes operators and variables from a program, in place, for testing or inference."""

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.ir.operator import Operator
from oarlock.ir.types import OpRole, VarType
from oarlock.ir.variable import Variable

if TYPE_CHECKING:
    from oarlock.ir.program import Program

_TRAINING = OpRole.Backward | OpRole.Optimize | OpRole.LRSched


def set_is_test(program: "Program") -> None:
    for block in program.blocks:
        for op in block.ops:
            if op.has_attr("is_test"):
                op._set_attr("is_test", True)


def drop_training(program: "Program") -> None:
    """Removes the gradient, optimizer and schedule operators, and the variables that only they used.

    As in Paddle, a program with no loss yet is left whole, so a schedule that it already has goes on counting.
    """
    if not any(op.role == OpRole.Loss for block in program.blocks for op in block.ops):
        return
    before = _mentioned(program)
    for block in program.blocks:
        block.ops = [op for op in block.ops if not op.role & _TRAINING]
    _drop_variables(program, before - _mentioned(program))


def drop_readers(program: "Program") -> None:
    """Removes the readers, so that their variables are fed instead."""
    block = program.global_block()
    readers = {name for name, variable in block.vars.items() if variable.type == VarType.READER}
    block.ops = [op for op in block.ops if readers.isdisjoint(op.input_arg_names + op.output_arg_names)]
    _drop_variables(program, readers)


def as_target(program: "Program", target: object) -> str | int:
    """A target as a variable's name or an operator's index, which stay valid in a clone of the program."""
    if isinstance(target, Operator):
        if target.block is not program.global_block():
            raise ArgumentError(f"the target operator {target.type} is not in this program's main block")
        return target.idx
    if not isinstance(target, (Variable, str)):
        raise ArgumentTypeError(f"a target must be a Variable, a name or an Operator, but got {type(target).__name__}")
    return program.global_block().var(target if isinstance(target, str) else target.name).name


def keep_needed(program: "Program", fed: Collection[str], targets: Iterable[str | int]) -> None:
    """Keeps the operators that lead to the targets. An optimizer's update stays only if it is a target itself."""
    block, wanted = program.global_block(), set(targets)
    names = {target for target in wanted if isinstance(target, str)}
    # A write to a tensor array adds to the earlier ones.
    arrays = {name for name, variable in block.vars.items() if variable.type == VarType.LOD_TENSOR_ARRAY}
    needed, kept = names - set(fed), []
    for position, op in reversed(list(enumerate(block.ops))):
        written = set(op.output_arg_names)
        is_update = op._is_optimize_op() and "ParamOut" in op.outputs
        if position in wanted or (written & needed and not is_update):
            kept.append(op)
            if not op.sub_blocks():  # a body may not run, and then the earlier value stands
                needed -= written - arrays
            needed |= _reads(op) - set(fed)
    block.ops = kept[::-1]

    live = {0} | {body.idx for op in _nested(kept) for body in op.sub_blocks()}
    for body in program.blocks:
        if body.idx not in live:
            body.ops = []
    _drop_variables(program, {variable.name for variable in program.list_vars()} - _mentioned(program) - names - {*fed})


def _nested(ops: Iterable[Operator]) -> Iterable[Operator]:
    for op in ops:
        yield op
        for body in op.sub_blocks():
            yield from _nested(body.ops)


def _reads(op: Operator) -> set[str]:
    return {name for inner in _nested([op]) for name in inner.input_arg_names}


def _mentioned(program: "Program") -> set[str]:
    return {name for block in program.blocks for op in block.ops for name in op.input_arg_names + op.output_arg_names}


def _drop_variables(program: "Program", names: Collection[str]) -> None:
    for block in program.blocks:
        block.vars = {name: variable for name, variable in block.vars.items() if name not in names}
    program.changed()
