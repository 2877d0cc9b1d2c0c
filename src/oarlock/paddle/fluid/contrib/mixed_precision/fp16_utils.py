"""Marks the operators of a finished program with the precision that they run in."""

# ruff: noqa: F401

from oarlock.frontend.mixed_precision.op_lists import AutoMixedPrecisionLists
from oarlock.frontend.mixed_precision.programs import (
    cast_model_to_fp16,
    cast_parameters_to_fp16,
    fp16_guard,
    rewrite_program,
)
