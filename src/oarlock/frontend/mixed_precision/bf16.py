"""Mixed-precision training in bfloat16, which needs no loss scaling."""

from collections.abc import Iterable
from contextlib import AbstractContextManager

import numpy as np

from oarlock.frontend.mixed_precision.op_lists import AutoMixedPrecisionLists, Names
from oarlock.frontend.mixed_precision.optimizer import LowPrecisionOptimizer
from oarlock.frontend.mixed_precision.programs import GUARDS, lower_precision
from oarlock.frontend.optim.base import Optimizer
from oarlock.frontend.places import Place
from oarlock.ir.aliases import ArrayLike
from oarlock.ir.name_scope import name_scope
from oarlock.ir.program import Program
from oarlock.ir.types import VarType
from oarlock.runtime.scope import Scope


class AutoMixedPrecisionListsBF16(AutoMixedPrecisionLists):
    def __init__(
        self, custom_bf16_list: Names = None, custom_fp32_list: Names = None, custom_fp32_varnames: Names = None
    ) -> None:
        super().__init__(custom_bf16_list, custom_fp32_list, custom_fp32_varnames)
        self.bf16_list, self.fp32_list, self.fp32_varnames = self.white_list, self.black_list, self.black_varnames


Lists = AutoMixedPrecisionLists | None


def bf16_guard() -> AbstractContextManager[None]:
    """Marks the operators built inside the block as the only ones to run in low precision, if the guard is in use."""
    return name_scope(GUARDS[VarType.BF16])


def decorate_bf16(
    optimizer: Optimizer, amp_lists: Lists = None, use_pure_bf16: bool = False, use_bf16_guard: bool | None = None
) -> LowPrecisionOptimizer:
    """Wraps an optimizer so that it trains in bfloat16.

    Differs: Weights, fetches and saved models stay float32, also with `use_pure_bf16`.
    """
    return LowPrecisionOptimizer(optimizer, VarType.BF16, amp_lists, use_pure_bf16 and use_bf16_guard is not False)


def rewrite_program_bf16(main_prog: Program, amp_lists: Lists = None) -> None:
    lower_precision(main_prog, VarType.BF16, amp_lists, guarded=False)


def cast_model_to_bf16(
    program: Program, startup_prog: Program | None = None, amp_lists: Lists = None, use_bf16_guard: bool = True
) -> set[str]:
    """Makes the program run in bfloat16, and returns the names of the parameters that this concerns.

    Differs: Variables keep their declared dtype, so feeds, fetches and saved models stay float32.
    """
    return lower_precision(program, VarType.BF16, amp_lists, use_bf16_guard)


def cast_parameters_to_bf16(
    place: Place, program: Program, scope: Scope | None = None, to_bf16_var_names: Iterable[str] | None = None
) -> None:
    """Does nothing.

    Differs: The scope keeps float32 weights, and each run rounds those that it needs, so this has nothing to do.
    """


def convert_float_to_uint16(in_list: ArrayLike) -> np.ndarray:
    """Returns the bits of each number as bfloat16, rounded towards zero."""
    return (np.asarray(in_list, "float32").view("uint32") >> 16).astype("uint16")
