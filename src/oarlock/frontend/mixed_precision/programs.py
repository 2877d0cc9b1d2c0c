"""Marks the operators of a finished program with the precision that they run in."""

from collections.abc import Iterable
from contextlib import AbstractContextManager

from oarlock.frontend.mixed_precision.op_lists import AutoMixedPrecisionLists
from oarlock.frontend.places import Place
from oarlock.ir.name_scope import name_scope
from oarlock.ir.program import Program
from oarlock.ir.types import VarType
from oarlock.runtime.scope import Scope

GUARDS = {VarType.FP16: "__use_fp16__", VarType.BF16: "__use_bf16__"}  # Paddle's name scopes


def lower_precision(program: Program, dtype: VarType, lists: AutoMixedPrecisionLists | None, guarded: bool) -> set[str]:
    """Marks operators to run in `dtype`, and returns the names of the parameters that they read.

    If `guarded`, only those built inside that dtype's guard are marked.
    """
    lists, read = lists or AutoMixedPrecisionLists(), set()
    for op in [op for block in program.blocks for op in block.ops]:
        outside = guarded and GUARDS[dtype] not in op.attrs.get("op_namescope", "")
        if outside or lists.keeps_float32(op):
            op.precision = VarType.FP32
        elif op.precision is None:
            op.precision = dtype
            read.update(op.input_arg_names)
    program.changed()
    return read & {each.name for each in program.all_parameters()}


def fp16_guard() -> AbstractContextManager[None]:
    """Marks the operators built inside the block as the only ones to run in low precision, if the guard is in use."""
    return name_scope(GUARDS[VarType.FP16])


def rewrite_program(main_prog: Program, amp_lists: AutoMixedPrecisionLists | None) -> None:
    lower_precision(main_prog, VarType.FP16, amp_lists, guarded=False)


def cast_model_to_fp16(
    program: Program, amp_lists: AutoMixedPrecisionLists | None = None, use_fp16_guard: bool = True
) -> set[str]:
    """Makes the program run in float16, and returns the names of the parameters that this concerns.

    Differs: Variables keep their declared dtype, so feeds, fetches and saved models stay float32.
    """
    return lower_precision(program, VarType.FP16, amp_lists, use_fp16_guard)


def cast_parameters_to_fp16(
    place: Place, program: Program, scope: Scope | None = None, to_fp16_var_names: Iterable[str] | None = None
) -> None:
    """Does nothing.

    Differs: The scope keeps float32 weights, and each run rounds those that it needs, so this has nothing to do.
    """
