"""The same in bfloat16, which needs no loss scaling."""

# ruff: noqa: F401

from oarlock.frontend.mixed_precision.bf16 import (
    AutoMixedPrecisionListsBF16,
    bf16_guard,
    cast_model_to_bf16,
    cast_parameters_to_bf16,
    convert_float_to_uint16,
    decorate_bf16,
    rewrite_program_bf16,
)
